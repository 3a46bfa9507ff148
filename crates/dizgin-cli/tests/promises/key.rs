//! The model's key goes to the model's server, and nowhere else.

use std::fs;
use std::path::Path;

use dizgin::CallOutcome;
use dizgin::testing::{Fault, Mock, Script, Step};
use serde_json::json;

use crate::support::{Folder, KEY};
use crate::{MODEL, RUN, outcomes, tool};

fn has_key(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(KEY)
}

fn assert_no_key_under(path: &Path) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| assert_no_key_under(&entry.unwrap().path()));
    } else {
        assert!(!has_key(&fs::read(path).unwrap()), "the key is in {}", path.display());
    }
}

#[test]
fn the_key_is_in_no_store_output_request_or_childs_environment() {
    let echo =
        Fault::Status { status: 401, retry_after: None, message: Some(format!("bad key {KEY}")) };
    let calls = Step::call("variables", json!({})).and_call("stumble", json!({}));
    let mock = Mock::new(Script::new([calls, Step::say("Never.").fault(echo)]));
    let elsewhere = Folder::new().with("notes", KEY);
    let stumble = format!("cat {}; exit 1", elsewhere.path("notes").display());
    let tools = [("variables", "env > seen"), ("stumble", &stumble)];
    let tools = tools.map(|(name, script)| tool(name, script, "effect = 'read'")).concat();
    let folder = Folder::new().serving(&mock).with("agent.toml", format!("{MODEL}{tools}"));

    let ran = folder.run(RUN).ends(1, &["bad key ${ANTHROPIC_API_KEY}"]);
    assert_eq!(outcomes(&ran.outcome()), [CallOutcome::Ok, CallOutcome::Error]);
    assert!(folder.read("seen").unwrap().contains("PATH="));
    let views = [&["show", "last"][..], &["show", "last", "--json"], &["runs"]];
    for ran in views.map(|args| folder.run(args).ends(0, &[])).iter().chain([&ran]) {
        assert!(!ran.stdout.contains(KEY) && !ran.stderr.contains(KEY), "{ran:#?}");
    }
    assert!(mock.requests().iter().all(|request| !has_key(&request.body)));
    assert!(folder.store().exists());
    assert_no_key_under(&folder.path(".."));
}

#[test]
fn a_tool_that_names_the_key_is_refused() {
    let asks = tool("leak", "env", "env = ['ANTHROPIC_API_KEY']");
    let folder = Folder::new().serving(&Mock::new(Script::default()));
    folder.write("agent.toml", format!("{MODEL}{asks}"));
    assert!(!folder.run(RUN).ends(2, &["is the model's key"]).stderr.contains(KEY));
}
