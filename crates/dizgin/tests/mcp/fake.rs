//! A Streamable HTTP server on loopback, whose calls do what their input says.

use std::io;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::post};
use dizgin::tools::mcp::McpServer;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;

const PAGE: usize = 2;
pub(crate) const NEWEST: &str = "2026-07-28";

pub(crate) struct Fake {
    tools: Vec<Value>,
    revision: &'static str,
    requests: Mutex<Vec<(HeaderMap, Value)>>,
    arrival: Notify,
}

pub(crate) fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// A server named `s` that answers with this router.
pub(crate) async fn serve(router: Router) -> McpServer {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let url = format!("http://{}/mcp", listener.local_addr().expect("an address"));
    tokio::spawn(async { axum::serve(listener, router).await });
    McpServer::url("s", url)
}

pub(crate) async fn offering(tools: impl IntoIterator<Item = Value>) -> McpServer {
    Fake::start("2025-11-25", tools).await.1
}

impl Fake {
    pub(crate) async fn start(
        revision: &'static str,
        tools: impl IntoIterator<Item = Value>,
    ) -> (Arc<Self>, McpServer) {
        let (tools, (requests, arrival)) = (tools.into_iter().collect(), Default::default());
        let fake = Arc::new(Self { tools, revision, requests, arrival });
        let route = post(answer).layer(DefaultBodyLimit::disable()).with_state(fake.clone());
        (fake, serve(Router::new().route("/mcp", route)).await)
    }

    /// Waits for the first request with this method.
    pub(crate) async fn request(&self, method: &str) -> (HeaderMap, Value) {
        loop {
            let requests = self.requests.lock().expect("no panic").clone();
            match requests.into_iter().find(|(_, request)| request["method"] == method) {
                Some(found) => return found,
                None => self.arrival.notified().await,
            }
        }
    }

    fn page(&self, cursor: &Value) -> Value {
        let start = cursor.as_str().map_or(0, |cursor| cursor.parse().expect("our cursor"));
        let tools: Vec<_> = self.tools.iter().skip(start).take(PAGE).collect();
        let next = (start + PAGE < self.tools.len()).then(|| (start + PAGE).to_string());
        json!({"tools": tools, "nextCursor": next})
    }
}

async fn answer(
    State(fake): State<Arc<Fake>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    fake.requests.lock().expect("no panic").push((headers, request.clone()));
    fake.arrival.notify_one();
    let (params, is_new) = (&request["params"], fake.revision == NEWEST);
    let input = &params["arguments"];
    let reply = |key: &str, value: Value| {
        Json(json!({"jsonrpc": "2.0", "id": request["id"], key: value})).into_response()
    };
    let result = match request["method"].as_str().unwrap_or_default() {
        _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" if !is_new => json!({
            "protocolVersion": fake.revision,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "fake", "version": "1"},
        }),
        "server/discover" if is_new => json!({
            "resultType": "complete",
            "supportedVersions": [NEWEST],
            "capabilities": {"tools": {}},
            "ttlMs": 0,
            "cacheScope": "private",
        }),
        "tools/list" => fake.page(&params["cursor"]),
        "tools/call" if input["error"].is_object() => {
            return reply("error", input["error"].clone());
        }
        "tools/call" if input["result"].is_object() => input["result"].clone(),
        "tools/call" if input["fault"].is_string() => return fault(&input["fault"]).await,
        "tools/call" => json!({"content": [{"type": "text", "text": params["name"]}]}),
        _ => {
            let unknown = reply("error", json!({"code": -32601, "message": "no such method"}));
            return (StatusCode::BAD_REQUEST, unknown).into_response();
        }
    };
    reply("result", result)
}

async fn fault(kind: &Value) -> Response {
    let broken = |media_type, start: &'static str| {
        let failure = stream::once(async {
            tokio::task::yield_now().await;
            Err(io::Error::other("broken on purpose"))
        });
        let body = Body::from_stream(stream::iter([Ok(start)]).chain(failure));
        ([("content-type", media_type)], body).into_response()
    };
    match kind.as_str().unwrap_or_default() {
        "cut body" => broken("application/json", "{"),
        "cut stream" => broken("text/event-stream", ": working\n\n"),
        "cut resumable stream" => broken("text/event-stream", "id: 1\nretry: 1\ndata:\n\n"),
        "empty stream" => ([("content-type", "text/event-stream")], "").into_response(),
        "gateway" => StatusCode::BAD_GATEWAY.into_response(),
        _ => std::future::pending().await,
    }
}
