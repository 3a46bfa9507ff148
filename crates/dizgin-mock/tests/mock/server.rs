use dizgin_core::Cue;
use dizgin_mock::{Fault, Server, Step};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

fn unversioned(server: &Server, path: &str, request: &Value) -> RequestBuilder {
    let client = Client::builder().no_proxy().tls_certs_only([]).build().expect("a client");
    client.post(format!("{}{path}", server.url())).body(request.to_string())
}

fn message(server: &Server, request: &Value) -> RequestBuilder {
    unversioned(server, "/v1/messages", request).header("anthropic-version", "2026-10-21")
}

async fn status_and_body(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.expect("the server answers");
    let status = response.status().as_u16();
    (status, serde_json::from_slice(&response.bytes().await.expect("a body")).expect("JSON"))
}

#[tokio::test]
async fn the_cue_header_picks_the_reply() {
    let server = playing([Step::say("one"), Step::say("two")]).serve(0).await.unwrap();
    let cued =
        |cue: &str| status_and_body(message(&server, &hello(json!({}))).header(Cue::HEADER, cue));
    let second = serde_json::to_string(&Cue { index: 1, ..Cue::default() }).unwrap();
    assert_eq!(cued(&second).await.1["content"], json!([text("two")]));
    assert_eq!(cued("second").await.0, 400);
    assert!(server.url().starts_with("http://127.0.0.1:"));
}

#[tokio::test]
async fn the_version_header_is_required_and_obeyed() {
    let server = playing([Step::say("Hi")]).serve(0).await.unwrap();
    let sampled = hello(json!({"temperature": 0}));
    let bare = |path: &str| unversioned(&server, path, &sampled);
    let (_, refusal) = status_and_body(bare("/v1/messages")).await;
    assert_eq!(refusal["error"]["message"], "anthropic-version: header is required");
    for (request, status) in [
        (message(&server, &sampled), 400),
        (bare("/v1/messages").header("anthropic-version", "2023-06-01"), 200),
        (bare("/v1/chat/completions"), 200),
        (bare("/v1/complete"), 404),
    ] {
        assert_eq!(status_and_body(request).await.0, status);
    }
}

#[tokio::test]
async fn a_body_of_several_megabytes_is_read() {
    let server = playing([Step::say("Hi")]).serve(0).await.unwrap();
    let long = request([user("x".repeat(3_000_000))]);
    assert_eq!(status_and_body(message(&server, &long)).await.0, 200);
}

#[tokio::test]
async fn a_broken_stream_delivers_its_start_first() {
    let server = playing([Step::say("Hi").fault(Fault::Broken)]).serve(0).await.unwrap();
    let mut response = message(&server, &hello(json!({"stream": true}))).send().await.unwrap();
    let mut bytes = Vec::new();
    while let Ok(chunk) = response.chunk().await {
        bytes.extend(chunk.expect("the body does not end cleanly"));
    }
    assert_eq!(strings(&events(&bytes), "/delta/text"), ["Hi"]);
}

#[tokio::test]
async fn dropping_the_server_ends_a_stalled_reply() {
    let server = playing([Step::say("Hi").fault(Fault::Stalled)]).serve(0).await.unwrap();
    let response = message(&server, &hello(json!({"stream": true}))).send().await.unwrap();
    drop(server);
    let events = events(&response.bytes().await.unwrap());
    assert_eq!(strings(&events, "/type").last(), Some(&"content_block_delta"));
}

#[tokio::test]
async fn a_port_that_is_taken_is_an_error() {
    let mock = playing([]);
    let server = mock.serve(0).await.unwrap();
    let port = server.url().rsplit(':').next().unwrap().parse().unwrap();
    assert_eq!(mock.serve(port).await.unwrap_err().kind(), std::io::ErrorKind::AddrInUse);
}
