//! A script survives being stored with its run, and the scripted model can play it.

#![no_main]

use dizgin::testing::{Endpoint, Mock, Script};

const REQUEST: &str = r#"{"model": "claude-opus-5-5", "max_tokens": 20, "stream": true,
    "messages": [{"role": "user", "content": "Hi"}]}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(script) = Script::parse(text) else { return };
    let stored = serde_json::to_string(&script).expect("a script encodes");
    assert_eq!(Script::parse(&stored).expect("a stored script can be read"), script);
    let mock = Mock::new(script);
    for endpoint in [Endpoint::Messages, Endpoint::ChatCompletions] {
        mock.respond(endpoint, None, REQUEST.into());
    }
});
