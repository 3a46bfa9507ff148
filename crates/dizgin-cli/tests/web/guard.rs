//! Whom the server answers.

use serde_json::json;

use crate::agents::{folder, has_all, note_and_answer, notes};
use crate::served::{CLIENT, Served, text};
use crate::support::{RUNTIME, Ran};

#[test]
fn a_request_without_the_token_or_from_another_site_is_refused_and_changes_nothing() {
    let folder = folder(&note_and_answer());
    let served = Served::agent(&folder);
    served.post("/runs", json!({"task": "A private task."}));
    let yes = json!({"call": served.until("waiting")["pending"][0]["call"]}).to_string();
    let (root, token) = (served.address.api.trim_end_matches("/api"), &served.address.token);

    let reads = ["/", "/inbox", "/runs/last", "/api/runs", "/api/inbox", "/api/runs/last/events"];
    let reads = reads.map(|path| CLIENT.get(format!("{root}{path}")));
    let approval = CLIENT.post(format!("{root}/api/runs/last/approve")).body(yes);
    for request in reads.iter().chain([&approval]) {
        let bare = || request.try_clone().expect("a plain body");
        for (refused, status) in [
            (bare(), 401),
            (bare().bearer_auth(&token[1..]), 401),
            (bare().bearer_auth(token).header("origin", "https://other.example"), 403),
            (bare().bearer_auth(token).header("origin", "http://127.0.0.1:1"), 403),
            (bare().bearer_auth(token).header("origin", "null"), 403),
            (bare().bearer_auth(token).header("host", "localhost.other.example"), 403),
        ] {
            let (answer, body) = text(refused);
            assert_eq!(answer, status, "{request:?}");
            assert!(!body.contains("private") && !body.contains(token), "{body}");
        }
    }
    assert_eq!((&served.get("/runs/last")["status"], notes(&folder)), (&json!("waiting"), 0));
    assert_eq!(text(approval.bearer_auth(token).header("origin", root)).0, 202);
}

#[test]
fn a_page_may_load_only_from_its_server_and_is_never_framed() {
    let folder = folder(&note_and_answer());
    let served = Served::store(&folder);
    let page =
        RUNTIME.block_on(async { CLIENT.get(served.page("/")).send().await }).expect("a page");
    assert_eq!(page.status(), 200);
    let policy = page.headers()["content-security-policy"].to_str().expect("text");
    has_all(policy, &["default-src 'none'", "frame-ancestors 'none'"]);
    assert!(!policy.contains("unsafe") && served.address.url.starts_with("http://127.0.0.1:"));
}

#[test]
fn the_token_is_new_each_time_unless_a_long_one_is_set() {
    let folder = folder(&note_and_answer());
    assert_ne!(Served::store(&folder).address.token, Served::store(&folder).address.token);
    let with = |token| {
        let mut command = folder.command(&["serve"]);
        command.env("DIZGIN_TOKEN", token);
        command
    };
    assert_eq!(Served::start(with("a-token-for-this-test")).address.token, "a-token-for-this-test");
    Ran::from(with("short").output().expect("it starts")).ends(2, &["at least 16"]);
}
