//! Puts a reply on the wire: its headers, its pace, and where a fault cuts it off.

use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use serde_json::Value;

use crate::refusal::REQUEST_ID;
use crate::{Fault, Refusal};

/// What an HTTP server would answer.
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// The headers, with names in lower case.
    pub headers: Vec<(&'static str, String)>,
    /// The body, piece by piece. An error stands for a broken connection.
    pub body: BoxStream<'static, io::Result<Bytes>>,
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response")
            .field("status", &self.status)
            .field("headers", &self.headers)
            .finish_non_exhaustive()
    }
}

impl Response {
    pub(crate) fn json(status: u16, body: &Value) -> Self {
        Self::new(status, JSON, stream::iter([Ok(body.to_string().into())]).boxed())
    }

    /// The answer of a fault that strikes before any reply begins, if this is one.
    pub(crate) fn rejection(fault: &Fault, is_stream: bool) -> Option<Self> {
        match fault {
            Fault::Status { status, retry_after, message } => {
                let mut response = Self::from(Refusal::with_status(*status, message.as_deref()));
                response.headers.extend(retry_after.map(|wait| ("retry-after", wait.to_string())));
                Some(response)
            }
            Fault::Error | Fault::EarlyError if !is_stream => {
                Some(Refusal::with_status(529, None).into())
            }
            Fault::EarlyError => {
                let body = stream::iter([Ok(Event::overloaded().text.into())]);
                Some(Self::new(200, EVENT_STREAM, body.boxed()))
            }
            Fault::Error | Fault::Broken | Fault::Eof | Fault::Stalled => None,
        }
    }

    fn new(status: u16, content_type: &str, body: BoxStream<'static, io::Result<Bytes>>) -> Self {
        let headers =
            vec![("content-type", content_type.into()), ("request-id", REQUEST_ID.into())];
        Self { status, headers, body }
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        Self::json(refusal.status(), &refusal.to_json())
    }
}

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream; charset=utf-8";

/// One server-sent event.
pub(crate) struct Event {
    text: String,
    is_delta: bool,
}

impl Event {
    pub(crate) fn named(name: &str, data: impl fmt::Display) -> Self {
        Self { text: format!("event: {name}\ndata: {data}\n\n"), is_delta: false }
    }

    pub(crate) fn unnamed(data: impl fmt::Display) -> Self {
        Self { text: format!("data: {data}\n\n"), is_delta: false }
    }

    fn overloaded() -> Self {
        Self::named("error", Refusal::with_status(529, None).to_json())
    }

    /// Marks the event as one that carries a piece of the content.
    pub(crate) fn delta(self) -> Self {
        Self { is_delta: true, ..self }
    }
}

/// How one reply travels.
pub(crate) struct Delivery<'a> {
    pub(crate) fault: Option<&'a Fault>,
    pub(crate) delay: Option<Duration>,
    pub(crate) chunk_bytes: usize,
}

impl Delivery<'_> {
    pub(crate) fn whole(&self, body: &Value) -> Response {
        let mut body = Bytes::from(body.to_string());
        if self.fault.is_some() {
            body.truncate(body.len() / 2);
        }
        self.send(JSON, vec![(body, self.delay)])
    }

    pub(crate) fn stream(&self, mut events: Vec<Event>) -> Response {
        if let Some(fault) = self.fault {
            events.truncate(events.iter().position(|event| event.is_delta).unwrap_or(0) + 1);
            if *fault == Fault::Error {
                events.push(Event::overloaded());
            }
        }
        let paced = |event: Event| (event.text.into(), self.delay.filter(|_| event.is_delta));
        self.send(EVENT_STREAM, events.into_iter().map(paced).collect())
    }

    fn send(&self, content_type: &str, pieces: Vec<(Bytes, Option<Duration>)>) -> Response {
        let chunk_bytes = self.chunk_bytes;
        let chunks = pieces.into_iter().flat_map(move |(mut piece, mut wait)| {
            std::iter::from_fn(move || {
                let chunk = piece.split_to(piece.len().min(chunk_bytes));
                (!chunk.is_empty()).then(|| (chunk, wait.take()))
            })
        });
        let body = stream::iter(chunks).then(|(chunk, wait)| async move {
            if let Some(wait) = wait {
                tokio::time::sleep(wait).await;
            }
            Ok(chunk)
        });
        let body = match self.fault {
            Some(Fault::Broken) => body.chain(stream::once(break_connection())).boxed(),
            Some(Fault::Stalled) => body.chain(stream::pending()).boxed(),
            _ => body.boxed(),
        };
        Response::new(200, content_type, body)
    }
}

async fn break_connection() -> io::Result<Bytes> {
    // An HTTP server sends what it has buffered only when the body makes it wait.
    tokio::task::yield_now().await;
    Err(io::Error::new(io::ErrorKind::ConnectionReset, "the script broke the connection"))
}
