//! Serves a [`Mock`] over HTTP on the loopback address.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse};
use axum::routing::post;
use axum::serve::ListenerExt;
use dizgin_core::Cue;
use futures_util::StreamExt;
use tokio::net::TcpSocket;
use tokio::sync::watch;

use crate::json::Document;
use crate::messages::Version;
use crate::refusal::Checked;
use crate::{Endpoint, Mock, Refusal, Response};

/// Enough for a large batch whose runs all connect at once.
const BACKLOG: u32 = 4096;

/// A running server. Dropping it stops it, and ends the replies that are under way.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    _alive: watch::Sender<()>,
}

impl Server {
    /// The base URL, such as `http://127.0.0.1:8080`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Mock {
    /// Serves the three [`Endpoint`]s on 127.0.0.1. Port 0 picks a free one.
    ///
    /// Any API key is accepted, or none. A request's cue is read from the [`Cue::HEADER`] header.
    pub async fn serve(&self, port: u16) -> io::Result<Server> {
        let socket = TcpSocket::new_v4()?;
        // On Windows the option would let two servers share a port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        let address = socket.local_addr()?;
        let listener = socket.listen(BACKLOG)?.tap_io(|connection| {
            connection.set_nodelay(true).ok();
        });

        let (alive, lifetime) = watch::channel(());
        let site = Site { mock: self.clone(), lifetime: Lifetime(lifetime) };
        let end = site.lifetime.clone().end();
        tokio::spawn(
            axum::serve(listener, site.router()).with_graceful_shutdown(end).into_future(),
        );
        Ok(Server { address, _alive: alive })
    }
}

#[derive(Clone)]
struct Lifetime(watch::Receiver<()>);

impl Lifetime {
    async fn end(mut self) {
        self.0.changed().await.ok();
    }
}

#[derive(Clone)]
struct Site {
    mock: Mock,
    lifetime: Lifetime,
}

impl Site {
    fn router(self) -> Router {
        let route = |endpoint: Endpoint| {
            post(move |State(site): State<Self>, headers: HeaderMap, body: Body| async move {
                site.answer(endpoint, &headers, body).await
            })
        };
        Router::new()
            .route("/v1/messages", route(Endpoint::Messages))
            .route("/v1/messages/count_tokens", route(Endpoint::CountTokens))
            .route("/v1/chat/completions", route(Endpoint::ChatCompletions))
            .route("/chat/completions", route(Endpoint::ChatCompletions))
            .fallback(async || Refusal::with_status(404, None))
            .with_state(self)
    }

    async fn answer(
        self,
        endpoint: Endpoint,
        headers: &HeaderMap,
        body: Body,
    ) -> Checked<Response> {
        let body = to_bytes(body, Document::MOST_BYTES).await;
        let body = body.map_err(|_| Refusal::with_status(413, None))?;
        let response =
            self.mock.respond_as(version(endpoint, headers)?, endpoint, cue(headers)?, body);
        Ok(Response { body: response.body.take_until(self.lifetime.end()).boxed(), ..response })
    }
}

fn version(endpoint: Endpoint, headers: &HeaderMap) -> Checked<Version> {
    const HEADER: &str = "anthropic-version";
    match headers.get(HEADER) {
        Some(version) if version == "2023-06-01" => Ok(Version::Of2023),
        None if endpoint != Endpoint::ChatCompletions => {
            Err(Refusal::new("header is required").within(HEADER))
        }
        _ => Ok(Version::Current),
    }
}

fn cue(headers: &HeaderMap) -> Checked<Option<Cue>> {
    let cue = headers.get(Cue::HEADER).map(|cue| serde_json::from_slice(cue.as_bytes()));
    cue.transpose().map_err(|error| Refusal::new(error.to_string()).within(Cue::HEADER))
}

impl IntoResponse for Response {
    fn into_response(self) -> axum::response::Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, AppendHeaders(self.headers), Body::from_stream(self.body)).into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> axum::response::Response {
        Response::from(self).into_response()
    }
}
