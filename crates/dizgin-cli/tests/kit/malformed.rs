//! Scenarios and scripts that are wrong, or merely saved another way.

use crate::support::Folder;
use crate::{note_taker, test};

#[test]
fn a_malformed_scenario_is_reported_with_its_line() {
    let folder = note_taker();
    for (fourth_line, phrase) in [
        ("scrpit = 'a.json'", "did you mean `script`"),
        ("script.steps = [{ cals = [] }]", "did you mean `calls`"),
        ("script.steps = [{ faults = [200] }]", "from 400 to 599"),
        ("script.steps = [{ calls = [{ tool = 'echo', input.day = 2027-01-04 }] }]", "Put quotes"),
        ("decisions.note = 'yse'", "one of `yes`, `no`"),
        ("decisions.note = true", "a text in quotes"),
        ("expect.status = 'answerd'", "did you mean `answered`"),
        ("expect.calls = [{ tool = 'echo', inptu = {} }]", "did you mean `input`"),
        ("expect.answer = {}", "every text fits this"),
        ("expect.answer.contains = ''", "every text fits this"),
        ("expect.answer.matches = '('", "not a regular expression"),
        ("limits.max_steps = -1", "a whole number"),
        ("real = ['unclosed", ""),
    ] {
        test(&folder, &format!("\n{fourth_line}")).prints(2, &["a.test.toml, line 4", phrase]);
    }
}

#[test]
fn a_malformed_script_is_reported_with_its_line() {
    let folder = note_taker().with("bad.json", "{\"steps\": [\n  {\"sya\": \"Hi\"}]}");
    test(&folder, "script = 'bad.json'\nexpect.steps = 1")
        .prints(2, &["bad.json", "`sya`", "line 2"]);
    folder.run(&["mock", "bad.json"]).ends(2, &["bad.json", "line 2"]);
}

#[test]
fn a_scenario_that_cannot_show_anything_fails() {
    let folder = note_taker();
    folder.run(&["test"]).ends(2, &["no scenario"]);
    folder.run(&["test", "missing.test.toml"]).prints(2, &["cannot read missing.test.toml"]);
    test(&folder, "script.steps = ['Hi.']").prints(2, &["it expects nothing"]);
    test(&folder, "script.steps = ['Hi.']\n[expect]\ncalled = []")
        .prints(2, &["it expects nothing"]);
    test(&folder, "expect.steps = 1").prints(2, &["it has no script"]);
    test(&folder, "script.steps = ['Hi.']\nexpect.not_called = 'ntoe'")
        .prints(1, &["did you mean `note`?"]);
}

#[test]
fn a_scenario_saved_on_windows_gives_the_same_result() {
    let scenario = "agent = 'agent.toml'\ntask = 'Go.'\nscript.steps = [\"a\\nb\"]\nexpect.answer = '''\na\nb'''\n";
    let folder: Folder =
        note_taker().with("a.test.toml", format!("\u{feff}{}", scenario.replace('\n', "\r\n")));
    folder.run(&["test"]).prints(0, &["1 passed"]);
}
