use dizgin_core::{Cue, Purpose};
use dizgin_mock::{Endpoint, Fault, Mock, Script, Step};
use serde_json::json;

use crate::support::*;

/// The words of the reply, or of the error.
fn words(mock: &Mock, purpose: Purpose, index: u32, sub_agent: Option<&str>) -> String {
    let cue = Cue { purpose, index, sub_agent: sub_agent.map(Into::into), ..Cue::default() };
    let answer = [body(post(mock, Some(cue), &hello(json!({}))))];
    [strings(&answer, "/content/0/text"), strings(&answer, "/error/message")].concat().concat()
}

#[test]
fn json_and_the_builder_make_the_same_script() {
    let json = r#"{
        "steps": [
            {"thinking": "", "calls": [{"tool": "look"}, {"tool": "leap", "input": {"far": true}}]},
            {"say": "cut o", "stop_reason": "max_tokens", "output_tokens": 9, "delay_ms": 5,
             "faults": [529, {"status": 429, "retry_after": 2}, "broken", "eof", "stalled", "error"]}],
        "summaries": ["One", {"say": "Two", "faults": [500]}],
        "closing": "So far",
        "agents": {"helper": {"steps": ["Helped"]}}}"#;
    let calls = Step::call("look", json!({})).and_call("leap", json!({"far": true})).thinking("");
    let statuses = [Fault::status(529), Fault::retry_after(429, 2)];
    let faults =
        statuses.into_iter().chain([Fault::Broken, Fault::Eof, Fault::Stalled, Fault::Error]);
    let cut = Step::say("cut o").stop_reason("max_tokens").output_tokens(9).delay_ms(5);
    let script = Script::new([calls, faults.fold(cut, Step::fault)])
        .summaries([Step::say("One"), Step::say("Two").fault(Fault::status(500))])
        .closing("So far")
        .agent("helper", Script::new([Step::say("Helped")]));

    let as_windows_saves_it = format!("\u{feff}{}", json.replace('\n', "\r\n"));
    for text in [json, &as_windows_saves_it, &serde_json::to_string(&script).unwrap()] {
        assert_eq!(Script::parse(text).unwrap(), script);
    }
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (line, cause) in [
        (r#""step": []"#, "unknown field `step`, expected one of `steps`"),
        (r#""steps": [{"says": "Hi"}]"#, "unknown field `says`"),
        (r#""summaries": [{"txt": "Hi"}]"#, "unknown field `txt`"),
        (r#""steps": [7]"#, "expected a text, or a step"),
        (r#""steps": [{"calls": [{"input": {}}]}]"#, "missing field `tool`"),
        (r#""steps": [{"faults": ["brokn"]}]"#, r#"from 400 to 599, "broken""#),
        (r#""steps": [{"faults": [200]}]"#, "from 400 to 599"),
        (r#""steps": [{"faults": [{"status": 429, "retry": 1}]}]"#, "unknown field `retry`"),
        (r#""steps": [{"usage": {"outputs": 1}}]"#, "unknown field `outputs`"),
        (r#""steps": ["Hi",]"#, "trailing comma"),
    ] {
        let error = Script::parse(&format!("{{\n\n{line}\n}}")).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("at line 3"), "{error}");
    }
}

#[test]
fn the_cue_picks_the_reply_in_any_order() {
    let inner = Script::new([Step::say("inner")]);
    let script = Script::new([Step::say("one"), Step::say("two"), Step::say("three")])
        .summaries(["summary"])
        .closing("closing")
        .agent("helper", Script::new([Step::say("helper")]).agent("inner", inner));
    let mock = Mock::new(script);
    assert_eq!(mock.unused_steps().len(), 5);
    for (purpose, index, agent, expected) in [
        (Purpose::Step, 1, None, "two"),
        (Purpose::Step, 0, Some("inner"), "inner"),
        (Purpose::Summary, 0, None, "summary"),
        (Purpose::Closing, 2, None, "closing"),
        (Purpose::Step, 1, None, "two"),
        (Purpose::Step, 0, Some("helper"), "helper"),
    ] {
        assert_eq!(words(&mock, purpose, index, agent), expected);
    }
    assert_eq!(mock.unused_steps().len(), 2);
}

#[test]
fn a_script_that_has_run_out_names_the_request() {
    let mock = Mock::new(Script::new([Step::say("one")]).agent("helper", Script::default()));
    for (purpose, index, agent, expected) in [
        (Purpose::Step, 2, None, "the script has no step 3"),
        (Purpose::Summary, 0, None, "the script has no summary 1"),
        (Purpose::Closing, 0, None, "the script has no closing answer"),
        (Purpose::Step, 0, Some("helper"), "the script has no step 1 for the agent `helper`"),
        (Purpose::Step, 0, Some("other"), "the script has no entry for `other` under `agents`"),
    ] {
        assert_eq!(words(&mock, purpose, index, agent), expected);
    }
}

#[test]
fn without_a_cue_the_history_picks_the_step_and_the_request_is_recorded() {
    let mock = Mock::from_fn(|request| Step::say(format!("step {}", request.cue.index + 1)));
    let history = request([user("a"), assistant("b"), assistant("c"), user("d")]);
    assert_eq!(send(&mock, &history)["content"][0]["text"], "step 2");
    send(&mock.clone().forgetful(), &history);

    let [recorded] = &mock.requests()[..] else { panic!("{:?}", mock.requests()) };
    assert_eq!((recorded.endpoint, recorded.json()), (Endpoint::Messages, history));
}
