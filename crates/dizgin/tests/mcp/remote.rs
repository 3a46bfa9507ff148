//! Servers at a URL.

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::response::Redirect;
use dizgin::{Context, Env};
use serde_json::json;

use crate::fake::{Fake, NEWEST, offering, serve, tool};
use crate::{assert_has, call, refusal, tools};

const TOKEN: &str = "marked-token";

fn env() -> Env {
    Env::default().with([("TOKEN", TOKEN)])
}

#[tokio::test]
async fn every_revision_of_the_protocol_is_spoken() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", NEWEST] {
        let (fake, server) = Fake::start(revision, [tool("t")]).await;
        assert_eq!(call(&tools(&server).await, "s_t", json!({})).await.unwrap().text, "t");
        let (headers, request) = fake.request("tools/call").await;
        assert_eq!(headers["mcp-protocol-version"], revision);
        assert_eq!(request["params"]["_meta"]["dizgin/callKey"], "key-1");
    }
}

#[tokio::test]
async fn a_variable_reaches_the_header_and_its_value_is_never_shown() {
    let (fake, mut server) = Fake::start("2025-11-25", [tool("t")]).await;
    server.headers.insert("Authorization".into(), "Bearer ${TOKEN}".into());
    let all = server.tools(".".as_ref(), &env()).await.unwrap();
    assert_eq!(fake.request("tools/list").await.0["authorization"], format!("Bearer {TOKEN}"));

    let echo = json!({"result": {"content": [{"type": "text", "text": TOKEN}]}});
    assert_eq!(call(&all, "s_t", echo).await.unwrap().text, "${TOKEN}");
    let echo = json!({"error": {"code": 1, "message": TOKEN}});
    assert_has(&call(&all, "s_t", echo).await.unwrap_err().message, &["${TOKEN}"]);
}

#[tokio::test]
async fn a_wrong_address_or_token_is_explained_without_the_secret() {
    let missing = async |uri: Uri| (StatusCode::NOT_FOUND, format!("nothing at {uri}"));
    let long_page = (StatusCode::FORBIDDEN, format!("{TOKEN} ").repeat(999));
    let denied = (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]);
    for (router, expected) in [
        (Router::new().fallback(missing), ["404", "Check that the URL"]),
        (Router::new().fallback(long_page), ["403", "…"]),
        (Router::new().fallback(denied), ["denied access", "`headers`"]),
        (Router::new().fallback(StatusCode::UNAUTHORIZED), ["401", "`headers`"]),
        (Router::new().fallback("Welcome!"), ["text/plain", "Check that the URL"]),
        (Router::new().fallback(Redirect::temporary("/other")), ["307", "Check that the URL"]),
    ] {
        let mut server = serve(router).await;
        server.url = server.url.map(|url| url + "?key=${TOKEN}");
        let message = server.tools(".".as_ref(), &env()).await.unwrap_err().to_string();
        assert_has(&message, &expected);
        assert!(!message.contains(" ma") && !message.contains(TOKEN), "{message}");
        assert!(message.len() < 2000);
    }
}

#[tokio::test]
async fn a_server_that_is_not_running_or_never_answers_is_an_error() {
    let mut server = serve(Router::new().fallback(std::future::pending::<()>)).await;
    server.timeout_seconds = 1.try_into().ok();
    assert_has(&refusal(&server).await, &["within 1 s", "timeout_seconds"]);

    // Bound, so that the port stays ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    server.url = Some(format!("http://{}/mcp", socket.local_addr().unwrap()));
    server.timeout_seconds = None;
    assert_has(&refusal(&server).await, &["cannot be reached", "that it is running"]);
}

#[tokio::test]
async fn a_connection_that_breaks_during_a_call_is_an_unknown_effect_and_the_next_call_works() {
    let all = tools(&offering([tool("t")]).await).await;
    for fault in ["cut body", "cut stream", "cut resumable stream", "empty stream", "gateway"] {
        let error = call(&all, "s_t", json!({"fault": fault})).await.unwrap_err();
        assert!(error.effect_unknown, "{fault}: {error:?}");
        assert_eq!(call(&all, "s_t", json!({})).await.unwrap().text, "t");
    }
}

#[tokio::test]
async fn a_slow_call_holds_up_no_other_and_is_cancelled_when_dropped() {
    let (fake, server) = Fake::start("2025-11-25", [tool("t")]).await;
    let all = tools(&server).await;
    let slow = tokio::spawn(all[0].call(json!({"fault": "silence"}), Context::new("k")));
    let (_, request) = fake.request("tools/call").await;
    assert_eq!(call(&all, "s_t", json!({})).await.unwrap().text, "t");

    slow.abort();
    let (_, cancellation) = fake.request("notifications/cancelled").await;
    assert_eq!(cancellation["params"]["requestId"], request["id"]);
}
