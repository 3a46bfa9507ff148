//! The agents and scripts that these tests run.

use dizgin::testing::{Script, Step};
use serde_json::json;

use crate::support::Folder;

/// Markup, Markdown, a terminal code and a direction override, none of which may act.
pub(crate) const UNRULY: &str = "<script>document.title='acted'</script><img src=\"/named.png\"> \
    ![a picture](/named.png) \u{1b}[31mred\u{7} \u{202e}txt.exe";

/// `note` adds its input to a file, so that a second run of one call would show.
const NOTER: &str = r#"
name = "noter"
[model]
name = "claude-opus-5-5"
[[tools]]
name = "note"
description = "Adds a line to the log."
command = ["sh", "-c", "cat >> log.txt; echo >> log.txt; echo Noted."]
input_schema = { type = "object", properties = { text = { type = "string" } } }
[[tools]]
name = "read"
description = "Returns a section."
sections = "notes.md"
"#;

const BOSS: &str = r#"
[model]
name = "claude-opus-5-5"
[[tools]]
name = "helper"
description = "Takes notes."
agent = "agent.toml"
"#;

/// A folder with `agent.toml`, `boss.toml`, which has that as its sub-agent, and this script.
pub(crate) fn folder(script: &Script) -> Folder {
    let folder = Folder::new().with("agent.toml", NOTER).with("boss.toml", BOSS);
    folder.with("notes.md", format!("# Unruly\n\n{UNRULY}\n")).with_script(script)
}

pub(crate) fn note(text: &str) -> Step {
    Step::call("note", json!({"text": text}))
}

pub(crate) fn note_and_answer() -> Script {
    Script::new([note("milk").and_say("I will note that."), Step::say("It is noted.")])
}

/// Puts [`UNRULY`] in a reply, a tool's name, a result, and the input of a call that waits.
pub(crate) fn unruly() -> Script {
    let first = Step::say(UNRULY).and_call(UNRULY, json!({}));
    let first = first.and_call("read", json!({"section": "Unruly"}));
    Script::new([first, note(&format!("{UNRULY}\nzero\u{200b}width")), Step::say(UNRULY)])
}

#[track_caller]
pub(crate) fn has_all(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

/// How many times `note` has run.
pub(crate) fn notes(folder: &Folder) -> usize {
    folder.read("log.txt").unwrap_or_default().matches("\"text\"").count()
}
