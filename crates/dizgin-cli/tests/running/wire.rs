//! The binary against the scripted model over loopback HTTP.

use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{Purpose, Status, Usd};
use serde_json::{Value, json};

use crate::support::{Folder, KEY, RUNTIME};
use crate::{NOTE_TAKER, note};

fn serve(script: Script) -> (Folder, Mock) {
    let mock = Mock::new(script).chunk_bytes(1);
    (Folder::new().with("agent.toml", NOTE_TAKER).serving(&mock), mock)
}

fn last_message(mock: &Mock) -> Value {
    mock.requests().last().unwrap().json()["messages"].as_array().unwrap().last().unwrap().clone()
}

#[test]
fn two_calls_get_two_results_in_one_message_and_the_bill_is_the_providers() {
    let (folder, mock) = serve(Script::new([
        note("a").and_call("note", json!({"text": "b"})).thinking(""),
        Step::say("Done."),
    ]));
    let outcome = folder.outcome(&["run", "agent.toml", "Go.", "--allow", "note"]);

    assert_eq!((outcome.status, outcome.usd), (Status::Answered, mock.bill()));
    assert_eq!(last_message(&mock)["content"].as_array().unwrap().len(), 2);
}

#[test]
fn a_turkish_task_data_and_answer_pass_unchanged_a_byte_at_a_time_over_both_apis() {
    let (task, answer) = ("Iğdır'ın plakası kaç?", "IĞDIR için 76: şüphesiz. İyi günler!");
    for api in ["anthropic", "openai"] {
        let (folder, mock) =
            serve(Script::new([Step::call("il", json!({"ad": "ığdır"})), Step::say(answer)]));
        folder.write("iller.csv", "ad;plaka\nIĞDIR;76\n");
        let tool =
            "[[tools]]\nname = 'il'\ndescription = 'Bir il.'\ntable = 'iller.csv'\nkey = 'ad'";
        folder.write(
            "agent.toml",
            format!("[model]\nname = 'claude-opus-5-5'\napi = '{api}'\n{tool}"),
        );
        let ran = folder
            .run_with_input(&["run", "agent.toml"], format!("\u{feff}{task}\r\n"))
            .ends(0, &[]);

        assert_eq!(ran.stdout, format!("{answer}\n"));
        assert!(mock.requests()[0].json().to_string().contains(&format!("\"{task}\"")));
        assert!(last_message(&mock).to_string().contains("IĞDIR"));
    }
}

#[test]
fn no_steps_or_no_money_send_nothing_and_a_small_cap_holds() {
    let (folder, mock) = serve(Script::new([note("a").output_tokens(1000), note("b")]));
    folder.run(&["run", "agent.toml", "Go.", "--max-steps", "0"]).ends(3, &["step_limit"]);
    folder.run(&["run", "agent.toml", "Go.", "--max-usd", "0"]).ends(3, &["budget_limit"]);
    assert!(mock.requests().is_empty());

    folder
        .run(&["run", "agent.toml", "Go.", "--max-usd", "0.04"])
        .ends(3, &["budget_limit · 1 step"]);
    assert!(Usd::ZERO < mock.bill() && mock.bill() < Usd::from_cents(4));
}

#[test]
fn a_summary_is_paid_for_and_a_run_goes_on_from_it_in_another_process() {
    let script = Script::new([note("a").output_tokens(500), note("b"), Step::say("Done.")])
        .summaries(["Noted a."]);
    let (folder, mock) = serve(script);
    folder.write("agent.toml", format!("{NOTE_TAKER}\n[memory]\nsummarize_at_tokens = 400"));
    let mut outcome = folder.outcome(&["run", "agent.toml", "Go."]);
    while let Some(pending) = outcome.pending.pop() {
        outcome = folder.outcome(&["approve", "last", pending.call.as_str()]);
    }

    assert_eq!(
        (outcome.status, outcome.steps, outcome.usd, outcome.calls.len()),
        (Status::Answered, 3, mock.bill(), 2)
    );
    assert_eq!(mock.requests()[1].cue.purpose, Purpose::Summary);
}

#[test]
fn each_way_of_stopping_has_its_exit_status() {
    let stops = [
        (note("a").stop_reason("refusal"), 5, "model_stopped"),
        (note("a").stop_reason("novel"), 5, "`novel`"),
        (note("a").fault(Fault::status(400)), 1, "HTTP 400"),
        (note("a"), 1, "no step 2"),
    ];
    for (step, code, phrase) in stops {
        let ran_tool = phrase == "no step 2";
        let (folder, _) = serve(Script::new([step]));
        folder.run(&["run", "agent.toml", "Go.", "--allow", "note"]).ends(code, &[phrase]);
        assert_eq!(folder.read("notes.txt").is_some(), ran_tool);
    }
}

#[test]
fn flags_override_the_file_and_a_resume_keeps_them() {
    let (folder, mock) = serve(Script::new([note("a"), Step::say("One."), Step::say("Two.")]));
    folder.write("report.txt", "Q3 was fine.");
    let flags = [
        "--model",
        "claude-haiku-5-5",
        "--tool-choice",
        "note",
        "--on-ask",
        "deny",
        "--attach",
        "report.txt",
        "--attach",
        "-",
    ];
    folder
        .run_with_input(
            &[&["run", "agent.toml", "Go."], &flags[..]].concat(),
            b"GIF89a\x01\0\x01\0",
        )
        .ends(0, &[]);
    folder.run(&["resume", "last", "More."]).ends(0, &[]);

    let (first, last) = (mock.requests()[1].json(), mock.requests().last().unwrap().json());
    assert_eq!(
        (&first["tool_choice"]["name"], &last["model"]),
        (&json!("note"), &json!("claude-haiku-5-5"))
    );
    assert_eq!(first["messages"][0]["content"][1]["source"]["media_type"], "image/gif");
}

#[test]
fn a_server_that_the_file_names_gets_a_key_only_if_the_file_says_so() {
    let seen = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let keys = seen.clone();
    let refuse = async move |headers: axum::http::HeaderMap| {
        let key = headers.get("x-api-key").map(|key| key.to_str().unwrap().to_owned());
        keys.lock().unwrap().push(key.clone());
        (axum::http::StatusCode::UNAUTHORIZED, format!("bad key {key:?}"))
    };
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let model = format!(
        "[model]\nname = 'claude-opus-5-5'\nbase_url = 'http://{}'",
        listener.local_addr().unwrap()
    );
    RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(refuse)).into_future());

    let (folder, _) = serve(Script::default());
    for more in ["", "api_key_env = 'ANTHROPIC_API_KEY'"] {
        folder.write("agent.toml", format!("{model}\n{more}"));
        assert!(
            !folder.run(&["run", "agent.toml", "Go."]).ends(1, &["HTTP 401"]).stderr.contains(KEY)
        );
    }
    assert_eq!(*seen.lock().unwrap(), [None, Some(KEY.to_owned())]);
}
