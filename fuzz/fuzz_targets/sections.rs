//! Every heading that is offered can be read, and line endings and a byte order mark change nothing.

#![no_main]

use std::collections::BTreeMap;

use dizgin::tools::data::Sections;
use dizgin_fuzz::call;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let sections = read_all(text);
    if !text.contains('\r') {
        assert_eq!(sections, read_all(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    }
});

fn read_all(text: &str) -> Option<BTreeMap<String, String>> {
    let tool = Sections::parse(text).ok()?.tool("read", "");
    let names = &tool.spec().input_schema.json()["properties"]["section"]["enum"];
    let mut sections = BTreeMap::new();
    for name in names.as_array().expect("the headings are listed") {
        let section = call(&tool, json!({"section": name})).expect("a listed section is there");
        assert!(sections.insert(name.to_string(), section).is_none(), "{name} is listed twice");
    }
    Some(sections)
}
