//! Each kind of tool, from the agent file.

use dizgin::testing::{Script, Step};
use dizgin::{CallOutcome, Status};
use serde_json::json;

use crate::support::{Folder, RUNTIME};
use crate::{NOTE_TAKER, note};

const MODEL: &str = "[model]\nname = \"claude-opus-5-5\"\n";

fn run<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&["run", "agent.toml", "Go.", "--script", "script.json"], flags].concat()
}

fn manager() -> Folder {
    let tool =
        "[[tools]]\nname = 'clerk'\ndescription = 'Keeps notes.'\nagent = 'office/clerk.toml'";
    let clerk = Script::new([note("a"), Step::say("Noted.")]);
    let script = Script::new([Step::call("clerk", json!({"task": "Note a."})), Step::say("Done.")])
        .agent("clerk", clerk);
    Folder::new()
        .with("agent.toml", format!("{MODEL}{tool}"))
        .with("office/clerk.toml", NOTE_TAKER)
        .with_script(&script)
}

#[test]
fn a_sub_agents_call_is_approved_on_the_parent_and_runs_in_its_own_folder() {
    let folder = manager();
    let waiting = folder.run(&run(&["--json"])).ends(4, &["clerk › note"]).outcome();
    let (child, call) = (format!("{}-1-1", waiting.run), waiting.pending[0].call.as_str());
    folder.run(&["approve", &child, call]).ends(2, &["the run that started it"]);

    assert_eq!(folder.outcome(&["approve", "last", call]).status, Status::Answered);
    assert_eq!(folder.read("office/notes.txt").unwrap().lines().count(), 1);
}

#[test]
fn a_sub_agents_denied_write_is_in_the_closing_line() {
    let ran = manager().run(&run(&["--on-ask", "deny"])).ends(0, &[]);
    assert!(ran.stderr.lines().last().unwrap().contains("denied: note"), "{ran:?}");
}

#[test]
fn a_cycle_through_two_files_is_refused() {
    let back = "[[tools]]\nname = 'boss'\ndescription = 'Decides.'\nagent = '../agent.toml'";
    manager()
        .with("office/clerk.toml", format!("{MODEL}{back}"))
        .run(&run(&[]))
        .ends(2, &["agent.toml -> office/clerk.toml -> agent.toml"]);
}

/// An agent whose root holds all that is its own, and the outcomes of these calls.
fn inside_own_folder(
    table: &str,
    calls: impl IntoIterator<Item = Step>,
    allowed: &str,
) -> (Folder, Vec<CallOutcome>, String) {
    let tool =
        "[[tools]]\nname = 'report'\ndescription = 'Reports.'\ncommand = ['sh', 'report.sh']\n";
    let script = Script::new(calls.into_iter().chain([Step::say("Done.")]));
    let agent = format!("{MODEL}[limits]\nmax_errors = 20\n{tool}{table}");
    let folder = Folder::new()
        .with("agent.toml", agent)
        .with("report.sh", "echo fine")
        .with("vars", "TOKEN=hush-hush")
        .with_script(&script);
    let ran = folder
        .run(&run(&["--json", "--store", "runs.db", "--env-file", "vars", "--allow", allowed]))
        .ends(0, &[]);
    let outcomes = ran.outcome().calls.iter().map(|call| call.outcome).collect();
    (folder, outcomes, ran.stderr)
}

#[test]
fn file_tools_cannot_read_the_store_or_the_env_file_or_change_the_agents_own_files() {
    let read = |path| Step::call("read_file", json!({"path": path}));
    let write = |path| Step::call("write_file", json!({"path": path, "text": "changed"}));
    let calls = [
        read("runs.db"),
        read("runs.db-wal"),
        read("vars"),
        write("agent.toml"),
        write("report.sh"),
        write("new.txt"),
    ];
    let (folder, outcomes, _) =
        inside_own_folder("[files]\nroot = '.'\nwrite = true", calls, "write_file");

    assert_eq!(outcomes, [&[CallOutcome::Error; 5][..], &[CallOutcome::Ok]].concat());
    assert_eq!(folder.read("report.sh").unwrap(), "echo fine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn nor_can_the_shell() {
    let shell = |command| Step::call("shell", json!({"command": command}));
    let calls = [
        "cat vars",
        "head -c 6 runs.db",
        "echo changed > report.sh; rm -f agent.toml",
        "echo made > new.txt",
    ]
    .map(shell);
    let (folder, _, shown) = inside_own_folder("[shell]\nroot = '.'", calls, "shell");

    assert!(!shown.contains("hush-hush") && !shown.contains("SQLite"), "{shown}");
    assert_eq!(
        (folder.read("report.sh").unwrap(), folder.read("new.txt").unwrap()),
        ("echo fine".into(), "made\n".into())
    );
    assert!(folder.path("agent.toml").exists());
}

#[test]
fn an_http_write_that_timed_out_asks_again_keeps_its_key_across_processes_and_stores_no_token() {
    let seen = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let keys = seen.clone();
    let hang_once = async move |headers: axum::http::HeaderMap| {
        keys.lock().unwrap().push(headers["idempotency-key"].clone());
        if keys.lock().unwrap().len() == 1 {
            std::future::pending::<()>().await;
        }
        format!("opened for {:?}", headers["authorization"])
    };
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let tool = format!(
        "[[tools]]\nname = 'open'\ndescription = 'Opens.'\napproval = 'allow'\ntimeout_seconds = 2\n[tools.http]\nmethod = 'POST'\nurl = 'http://{}/'\n{}",
        listener.local_addr().unwrap(),
        "headers = { Authorization = 'Bearer ${TOKEN}', Idempotency-Key = '{call_key}' }"
    );
    RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(hang_once)).into_future());
    let open = || Step::call("open", json!({}));
    let folder = Folder::new()
        .with("agent.toml", format!("{MODEL}{tool}"))
        .with("vars", "TOKEN=hush-hush-hush");
    let folder = folder.with_script(&Script::new([open(), open(), Step::say("Opened.")]));

    let waiting = folder
        .run(&run(&["--json", "--env-file", "vars", "--allow", "open"]))
        .ends(4, &["effect unknown: open"])
        .outcome();
    folder
        .run(&["approve", "last", waiting.pending[0].call.as_str(), "--env-file", "vars"])
        .ends(0, &["Bearer ${TOKEN}"]);
    let keys = seen.lock().unwrap();
    assert_eq!((keys.len(), &keys[0]), (2, &keys[1]));
    assert!(
        !String::from_utf8_lossy(&std::fs::read(folder.store()).unwrap()).contains("hush-hush")
    );
}

#[test]
fn a_later_yes_does_not_overwrite_lines_that_its_diff_did_not_show() {
    let edit = |old, new| json!({"path": "list.txt", "old_text": old, "new_text": new});
    let edits =
        Step::call("edit_file", edit("one", "1\n1")).and_call("edit_file", edit("two", "2"));
    let script = Script::new([
        edits,
        Step::call("write_file", json!({"path": "list.txt", "text": "new\n"})),
        Step::say("Done."),
    ]);
    let agent = format!("{MODEL}[files]\nroot = '.'\nwrite = true");
    let folder =
        Folder::new().with("agent.toml", agent).with("list.txt", "one\ntwo\n").with_script(&script);
    let approve = |waiting: dizgin::Outcome| {
        folder.outcome(&["approve", "last", waiting.pending[0].call.as_str()])
    };
    let waiting = approve(approve(folder.outcome(&run(&[]))));
    assert_eq!(
        folder.read("list.txt").unwrap(),
        "1\n1\n2\n",
        "lines that only moved are no obstacle"
    );

    folder.write("list.txt", "1\n1\n2\nmine\n");
    assert_eq!(approve(waiting).calls[2].outcome, CallOutcome::Error);
    assert!(folder.read("list.txt").unwrap().ends_with("mine\n"));
}

#[test]
fn a_key_that_is_not_in_use_is_kept_out_of_results_and_diffs() {
    let file = json!({"path": "config.txt", "text": "gone\n"});
    let script = Script::new([
        Step::call("read_file", json!({"path": "config.txt"})),
        Step::call("write_file", file),
    ]);
    let folder = Folder::new()
        .with("agent.toml", format!("{MODEL}[files]\nroot = '.'\nwrite = true"))
        .with_script(&script);
    let folder = folder
        .with("config.txt", "sk-other-provider\n")
        .with("vars", "OPENAI_API_KEY=sk-other-provider");
    folder.run(&run(&["--env-file", "vars"])).ends(4, &["-${OPENAI_API_KEY}"]);
    assert!(!String::from_utf8_lossy(&std::fs::read(folder.store()).unwrap()).contains("sk-other"));
}
