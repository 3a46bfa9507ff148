//! The JSON API of `dizgin serve`.

use std::process::Stdio;

use dizgin::testing::{Fault, Script, Step};
use serde_json::{Value, json};

use crate::agents::{folder, has_all, note, note_and_answer, notes};
use crate::served::{Events, Owned, Sent, Served};
use crate::support::{Folder, wait_until};

const RUN: [&str; 5] = ["run", "agent.toml", "Note milk.", "--script", "script.json"];

fn task() -> Value {
    json!({"task": "Note milk."})
}

fn first_call(run: &Value) -> Value {
    json!({"call": run["pending"][0]["call"]})
}

fn stalling() -> Folder {
    folder(&Script::new([Step::say("At last.").fault(Fault::Stalled)]))
}

#[test]
fn a_program_starts_follows_and_approves_a_run_and_its_yes_counts_once() {
    let folder = folder(&note_and_answer());
    let served = Served::agent(&folder);
    assert_eq!(served.get("/agents")[0]["name"], "noter");
    let (status, started) = served.post("/runs", task());
    let Sent { name, data: waiting, .. } = served.events().last().expect("events");
    assert_eq!((status, &*name, &waiting["run"]), (201, "result", &started["run"]));
    assert_eq!(served.get("/inbox")["runs"][0]["pending"][0]["input"], json!({"text": "milk"}));
    assert_eq!(notes(&folder), 0);

    let yes = json!({"call": waiting["pending"][0]["call"], "by": "the night shift"});
    let mut answers = std::thread::scope(|scope| {
        let click = || served.post("/runs/last/approve", yes.clone()).0;
        [(); 6].map(|()| scope.spawn(click)).map(|thread| thread.join().expect("an answer"))
    });
    answers.sort_unstable();
    assert!(
        answers[0] == 202 && answers[1..].iter().all(|code| [404, 409].contains(code)),
        "{answers:?}"
    );
    let answered = served.until("answered");
    assert_eq!(answered["receipt"][1]["calls"][0]["decisions"][0]["by"], "the night shift (web)");
    assert_eq!(served.post("/runs/last/approve", yes).0, 404);
    assert_eq!((notes(&folder), &served.get("/inbox")["runs"]), (1, &json!([])));
    assert_eq!(answered, folder.run(&["show", "last", "--json"]).json());
}

#[test]
fn the_events_add_up_to_the_receipt_also_for_a_client_that_reconnects() {
    let read = Step::call("read", json!({"section": "Unruly"})).and_say("Reading.");
    let folder =
        folder(&Script::new([read, Step::say("All is read.")].map(|step| step.delay_ms(20))));
    let served = Served::agent(&folder);
    served.post("/runs", task());
    let mut events: Vec<_> = served.events().take(2).collect();
    let id = events.iter().rev().find_map(|event| event.id.clone()).expect("an id");
    events.extend(Events::of(served.request("/runs/last/events").header("last-event-id", id)));

    let mut receipt = Vec::new();
    for Sent { mut data, .. } in events.into_iter().filter(|event| event.name == "entry") {
        let index = data.as_object_mut().and_then(|entry| entry.remove("index")?.as_u64());
        let index = index.expect("an index") as usize;
        receipt.resize(receipt.len().max(index + 1), Value::Null);
        receipt[index] = data;
    }
    assert_eq!(Value::from(receipt), served.until("answered")["receipt"]);
}

#[test]
fn a_reply_streams_and_a_cancelled_run_resumes() {
    let folder = stalling();
    let served = Served::agent(&folder);
    served.post("/runs", task());
    let mut events = served.events();
    let words = events.find(|event| event.name == "text").expect("words").data;
    assert!("At last.".starts_with(words["text"].as_str().expect("text")) && words["index"] == 1);
    assert_eq!(served.post("/runs/last/resume", json!({})).0, 409);

    assert_eq!(served.post("/runs/last/cancel", json!({})).0, 202);
    assert_eq!(events.last().expect("a result").data["status"], "cancelled");
    assert_eq!(served.post("/runs/last/cancel", json!({})).0, 409);
    assert_eq!(served.post("/runs/last/resume", json!({})).0, 202);
    assert_eq!(served.until("answered")["answer"], "At last.");
}

#[test]
fn another_processs_run_is_followed_and_cancelled() {
    let folder = stalling();
    let served = Served::store(&folder);
    let mut other = Owned(folder.command(&RUN).stderr(Stdio::null()).spawn().expect("it starts"));
    served.until("running");
    let mut events = served.events();
    events.find(|event| event.data["type"] == "request").expect("its request");
    served.post("/runs/last/cancel", json!({}));
    assert_eq!(events.last().expect("a result").data["status"], "cancelled");
    assert_eq!(other.0.wait().expect("it ends").code(), Some(130));
}

#[test]
fn a_stored_run_is_decided_with_the_agent_file_that_it_stored() {
    let boss = Script::new([Step::call("helper", task()), "Done.".into()]);
    let folder =
        folder(&boss.agent("helper", Script::new([note("milk"), note("eggs"), "Ok.".into()])));
    folder.run(&["run", "boss.toml", "Delegate.", "--script", "script.json"]).ends(4, &[]);
    std::fs::remove_file(folder.path("agent.toml")).unwrap();
    let served = Served::store(&folder);
    served.post("/runs/last/approve", first_call(&served.until("waiting")));
    let call = &served.until("waiting")["pending"][0]["call"];
    served.post("/runs/last/deny", json!({"call": call, "reason": "We have eggs."}));

    let denied = &served.until("answered")["sub_agents"][0]["receipt"];
    has_all(&denied.to_string(), &["\"outcome\":\"denied\"", "We have eggs."]);
    assert_eq!(notes(&folder), 1);
}

#[test]
fn a_run_at_its_cap_goes_on_under_a_new_one_and_an_answered_one_with_a_message() {
    let folder = folder(&Script::new(["One.".into(), "Two.".into()]));
    let served = Served::agent(&folder);
    served.post("/runs", json!({"task": "Count.", "limits": {"max_usd": 0.0001}}));
    served.until("budget_limit");
    served.post("/runs/last/resume", json!({"limits": {"max_usd": "0.50"}}));
    assert_eq!(served.until("answered")["max_usd"], 0.5);
    assert_eq!(served.post("/runs/last/resume", json!({})).0, 400);
    served.post("/runs/last/resume", json!({"message": "More."}));
    assert_eq!(served.until("answered")["answer"], "Two.");
}

#[test]
fn on_wait_hears_of_a_served_run() {
    let folder = folder(&note_and_answer());
    let agent = folder.read("agent.toml").expect("the agent");
    folder.write("agent.toml", format!("on_wait = ['sh', '-c', 'cat > told.json']\n{agent}"));
    let served = Served::agent(&folder);
    served.post("/runs", task());
    wait_until("it is told", || folder.read("told.json").is_some_and(|told| told.contains("milk")));
}

#[cfg(unix)]
#[test]
fn ctrl_c_cancels_the_servers_runs_and_tells_their_followers() {
    use rustix::process::{Pid, Signal, kill_process};

    let folder = stalling();
    let mut served = Served::agent(&folder);
    served.post("/runs", task());
    let mut events = served.events();
    events.find(|event| event.name == "text").expect("words");
    kill_process(Pid::from_child(&served.process.0), Signal::INT).expect("a signal");
    assert_eq!(events.last().expect("a result").data["status"], "cancelled");
    assert!(served.process.0.wait().expect("it ends").success());
    assert_eq!(folder.outcome(&["resume", "last"]).answer.as_deref(), Some("At last."));
}

#[test]
fn the_list_comes_in_pages_with_the_total_of_all() {
    let folder = folder(&Script::new(["Done.".into()]));
    let served = Served::agent(&folder);
    let runs = [(); 3].map(|()| served.post("/runs", task()).1["run"].clone());
    wait_until("all end", || served.get("/runs?status=answered")["total"]["runs"] == 3);
    let first = served.get("/runs?limit=2");
    assert_eq!((&first["runs"][0]["run"], &first["next"]), (&runs[2], &runs[1]));
    let second = served.get(&format!("/runs?limit=2&before={}", runs[1].as_str().expect("an id")));
    assert_eq!((&second["runs"][0]["run"], &second["next"]), (&runs[0], &Value::Null));
    assert_eq!(second["total"], first["total"]);
    assert_eq!(served.get("/runs?agent=other")["runs"], json!([]));
}

#[test]
fn a_wrong_request_gets_an_error_that_names_the_cause_and_starts_nothing() {
    let folder = folder(&note_and_answer());
    let served = Served::agent(&folder);
    for (path, body, status, cause) in [
        ("/runs", json!({}), 400, "missing field `task`"),
        ("/runs", json!({"task": " "}), 400, "the message is empty"),
        ("/runs", json!({"task": "Go.", "agent": "boss.toml"}), 400, "`noter`"),
        ("/runs", json!({"task": "Go.", "max_usd": 1}), 400, "unknown field `max_usd`"),
        ("/runs", json!({"task": "Go.", "limits": {"max_usd": "0,5"}}), 400, "decimal point"),
        ("/runs", json!({"task": "x".repeat(17 << 20)}), 400, "16 MiB"),
        ("/runs/nope/approve", json!({"call": "x"}), 404, "no run `nope`"),
        ("/nothing", json!({}), 404, "no such path"),
    ] {
        let (answer, problem) = served.post(path, body);
        has_all(&problem["error"].to_string(), &[cause]);
        assert_eq!(answer, status, "{cause}");
    }
    has_all(&served.get("/runs?status=asleep").to_string(), &["`waiting`", "`crashed`"]);
    assert_eq!(served.get("/runs")["total"]["runs"], 0);
}

#[test]
fn a_server_that_cannot_work_says_why_at_once() {
    let folder = folder(&note_and_answer());
    folder.run(&["serve", "agent.toml"]).ends(2, &["ANTHROPIC_API_KEY"]);
    let twice = ["serve", "agent.toml", "agent.toml", "--script", "script.json"];
    folder.run(&twice).ends(2, &["two agents are named `noter`"]);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = taken.local_addr().expect("an address").port().to_string();
    folder.run(&["serve", "--port", &port]).ends(1, &["--port 0"]);
}

#[test]
fn a_write_that_a_killed_server_left_is_asked_about_again() {
    let folder = folder(&note_and_answer());
    let agent = folder.read("agent.toml").expect("the agent");
    folder.write("agent.toml", agent.replace("echo Noted.", "sleep 600"));
    let killed = Served::agent(&folder);
    killed.post("/runs", task());
    killed.post("/runs/last/approve", first_call(&killed.until("waiting")));
    wait_until("it has written", || notes(&folder) == 1);
    drop(killed);

    let served = Served::store(&folder);
    served.until("crashed");
    served.post("/runs/last/resume", json!({}));
    let waiting = served.until("waiting");
    assert_eq!(waiting["pending"][0]["why"], "interrupted");
    served.post("/runs/last/deny", first_call(&waiting));
    assert_eq!(
        (&served.until("answered")["calls"][0]["outcome"], notes(&folder)),
        (&json!("unknown"), 1)
    );
}
