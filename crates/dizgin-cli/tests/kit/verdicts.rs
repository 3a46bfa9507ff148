//! What passes, what fails, and how that is reported.

use serde_json::json;

use crate::{MODEL, note_taker, test, tool};

const ECHOES: &str = r#"
script.steps = [{ calls = [{ tool = "echo", input = { n = 5, unit = "TL" } }] }, "It is 5 TL."]
"#;
const NOTES: &str = "script.steps = [{ calls = [{ tool = 'note' }] }, 'Done.']\n";

#[test]
fn each_expectation_can_hold() {
    let expect = "[expect]
        status = 'answered'
        steps = 2
        calls = [{ tool = 'echo', input = { n = 5.0 }, result = { contains = 'TL' } }]
        called = 'echo'
        not_called = 'note'
        answer = { contains = ['5', 'TL'], lacks = 'USD', matches = '^It is \\d' }
        files = { 'notes.txt' = { exists = false } }
        max_usd = 0.05";
    test(&note_taker(), &format!("{ECHOES}{expect}")).prints(0, &["ok    a.test.toml"]);
}

#[test]
fn each_expectation_can_fail_and_shows_expected_beside_actual_with_the_step() {
    let (folder, echo) = (note_taker(), r#"echo {"n":5,"unit":"TL"}: ok"#);
    for (expect, what, expected, actual) in [
        ("status = 'waiting'", "the status, after step 2", "waiting", "answered"),
        ("steps = 3", "the number of steps", "3", "2"),
        ("calls = ['note']", "step 1, call 1", "note: ok", echo),
        ("calls = []", "step 1, call 1", "no further call", echo),
        ("calls = ['echo', 'note']", "call 2 of 2", "note: ok", "no call after step 1"),
        ("calls = [{ tool = 'echo', input.n = 6 }]", "step 1, call 1", r#"echo {"n":6}: ok"#, echo),
        ("called = { tool = 'echo', outcome = 'denied' }", "step 1, call 1", "echo: denied", echo),
        ("called = { tool = 'echo', result = 'x' }", "the result of echo", r#""x""#, r#""{\"n\""#),
        ("called = 'note'", "the calls", "note: ok", "echo"),
        ("not_called = 'echo'", "step 1, call 1", "no call of echo", echo),
        (
            "answer = 'It is 6 TL.'",
            "the answer, after step 2",
            r#""It is 6 TL.""#,
            r#""It is 5 TL.""#,
        ),
        ("answer.contains = '6'", "after step 2", r#"a text with "6""#, r#""It is"#),
        ("answer.lacks = '5'", "after step 2", r#"a text without "5""#, r#""It is"#),
        ("answer.matches = '^5'", "after step 2", r#"a text that matches "^5""#, r#""It is"#),
        ("output = { n = 5 }", "the output, after step 2", r#"{"n":5}"#, "none"),
        ("files.'notes.txt'.exists = true", "the file notes.txt", "a text", "none"),
        ("max_usd = 0.0001", "the cost, after step 2", "at most $0.0001", "$0.00"),
    ] {
        let report = format!("{what}\n        expected: {expected}\n        actual:   {actual}");
        test(&folder, &format!("{ECHOES}expect.{expect}"))
            .prints(1, &["FAIL  a.test.toml", &report]);
    }
}

#[test]
fn a_run_must_be_answered_unless_the_scenario_says_otherwise() {
    let too_short = "script.steps = [{ calls = [{ tool = 'echo' }] }]\nexpect.calls = ['echo']";
    test(&note_taker(), too_short).prints(1, &["failed", "the script has no step 2"]);
}

#[test]
fn whatever_the_scenario_offers_must_be_used() {
    let folder = note_taker();
    for (rest, phrase) in [
        ("script.steps = ['Done.', 'More.', 'Yet more.']", "the script's step 2 and 1 more"),
        ("script = { steps = ['Done.'], agents.helper.steps = ['Hi.'] }", "step 1 of `helper`"),
        ("script.steps = ['Done.']\ndecisions.note = 'no'", "actual:   0 questions"),
        ("script.steps = ['Done.']\nresults = [{ tool = 'note' }]", "canned result 1"),
    ] {
        test(&folder, &format!("expect.answer = 'Done.'\n{rest}")).prints(1, &[phrase]);
    }
}

#[test]
fn a_scripted_call_that_the_agent_refuses_fails_unless_it_is_expected() {
    let (folder, script) = (note_taker(), ECHOES.replace("echo", "ecko"));
    test(&folder, &format!("{script}expect.status = 'answered'"))
        .prints(1, &["did you mean `echo`"]);
    test(&folder, &format!("{script}expect.called = {{ tool = 'ecko', outcome = 'error' }}"))
        .prints(0, &[]);
}

#[test]
fn a_question_with_no_decision_leaves_the_run_waiting() {
    test(&note_taker(), &format!("{NOTES}expect.steps = 2"))
        .prints(1, &["waiting, with no decision on note"]);
}

#[test]
fn decisions_and_canned_results_are_taken_in_order_and_the_last_goes_on() {
    let call = |n| format!("{{ tool = 'note', input.n = {n} }}");
    let scenario = format!(
        "script.steps = [{{ calls = [{}] }}, 'Done.']
        decisions.note = [{{ no = 'Not yet.' }}, 'yes']
        results = [
          {{ tool = 'note', input.n = 5, outcome = 'unknown', text = 'Lost.' }},
          {{ tool = 'note', outcome = 'error', text = 'Full.' }},
          {{ tool = 'note', text = 'Kept.' }},
        ]
        expect.calls = [
          {{ tool = 'note', outcome = 'denied', result.contains = 'Not yet.' }},
          {{ tool = 'note', outcome = 'error', result = 'Full.' }},
          {{ tool = 'note', result = 'Kept.' }},
          {{ tool = 'note', result = 'Kept.' }},
          {{ tool = 'note', outcome = 'unknown' }},
        ]",
        [1, 2, 3, 4, 5].map(call).join("] }, { calls = [")
    );
    test(&note_taker(), &scenario).prints(0, &[]);
}

#[test]
fn faults_thinking_usage_and_stop_reasons_work_in_an_inline_script() {
    let scenario = "
        [[script.steps]]
        faults = [{ status = 429, retry_after = 0 }, 'broken', 'stalled']
        thinking = 'Let me look.'
        calls = [{ tool = 'echo' }]
        usage = { input = 1000, output = 10 }
        [[script.steps]]
        say = 'cut o'
        stop_reason = 'refusal'
        [expect]
        status = 'model_stopped'
        calls = ['echo']";
    test(&note_taker(), scenario).prints(0, &[]);
}

#[test]
fn a_tool_that_gives_only_bare_words_is_noted_and_still_passes() {
    let folder = note_taker();
    for (output, is_noted) in [("mid easy", true), ("900", false), ("She plays mid.", false)] {
        folder.write(
            "agent.toml",
            format!("{MODEL}{}", tool("echo", &format!("echo {output}"), "effect = 'pure'")),
        );
        let ran = test(&folder, &format!("{ECHOES}expect.steps = 2")).prints(0, &[]);
        assert_eq!(ran.stdout.contains("echo returns bare words"), is_noted, "{output}");
    }
}

#[test]
fn a_suite_runs_to_its_end_and_reports_in_json_and_junit() {
    let scenario = |answer| {
        format!(
            "agent = '../agent.toml'\ntask = 'Go.'\nscript.steps = [\"<b>&\\u001b[2J\"]\nexpect.answer.contains = '{answer}'"
        )
    };
    let folder = note_taker()
        .with("tests/a.test.toml", "task =")
        .with("tests/b.test.toml", scenario("nope"))
        .with("tests/c.test.toml", scenario("<b>"))
        .with(".hidden/d.test.toml", "");
    let report =
        folder.run(&["test", "--json", "--junit", "reports/junit.xml"]).ends(2, &[]).json();
    assert_eq!((&report["passed"], &report["failed"]), (&json!(1), &json!(2)));
    assert_eq!(report["scenarios"][1]["mismatches"][0]["expected"], r#"a text with "nope""#);

    let xml = folder.read("reports/junit.xml").unwrap();
    assert!(xml.contains(r#"tests="3" failures="1" errors="1""#), "{xml}");
    assert!(xml.contains("&lt;b&gt;&amp;") && !xml.contains('\x1b'), "{xml}");
    folder
        .run(&["test", "tests/b.test.toml", "tests/c.test.toml"])
        .prints(1, &["1 passed, 1 failed"]);
}
