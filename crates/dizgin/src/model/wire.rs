//! What the wire formats have in common: a request that only grows, and a stream that becomes a reply.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use dizgin_core::{
    Api, Attachment, Billed, Call, Cue, Failure, Listing, Message, Reply, Request, Spec, ToolSpec,
    Usd, bounds,
};
use dizgin_mock::Endpoint as Route;
use futures_util::{Stream, StreamExt};
use serde::Serialize;
use serde_json::{Map, Value};
use sse_stream::SseByteStream;

use super::anthropic::Messages;
use super::endpoint::Body;
use super::openai::ChatCompletions;
use super::rejection::{permanent, transient};
use crate::Delta;

/// How long the end of a finished stream is waited for, so that its connection can be used again.
const DRAIN: Duration = Duration::from_millis(50);

/// Is shown a reply's pieces as they arrive.
pub(super) type Show<'a> = &'a (dyn Fn(Delta<'_>) + Sync);

/// One API's way of writing requests and reading replies.
pub(super) trait Wire: Sync {
    /// Where requests go, and where counts do, if anywhere.
    fn routes(&self) -> (Route, Option<Route>);

    /// Writes all that never changes in a run, up to the first message.
    fn open(&self, spec: &Spec, body: &mut Encoder);

    /// Writes one message.
    fn append(&self, message: &Message, body: &mut Encoder);

    /// The fields that follow the messages. Unless `is_sent`, they are those of a count.
    fn settings(&self, spec: &Spec, request: &Request, is_sent: bool) -> Map<String, Value>;

    /// A reader for one reply.
    fn assembler(&self) -> Box<dyn Assembler>;

    fn fixed_bytes(&self, spec: &Spec) -> u64 {
        let request = Request {
            cue: Cue::default(),
            say: None,
            tool_choice: spec.model.tool_choice.clone(),
            max_tokens: spec.model.max_tokens,
            limited_by: None,
            is_side_branch: false,
            reserved_input: Usd::ZERO,
            reserved_output: Usd::ZERO,
        };
        let mut body = Encoder::default();
        self.open(spec, &mut body);
        body.close(self.settings(spec, &request, true), &spec.model.extra);
        body.bytes.len() as u64
    }
}

pub(super) fn of(api: Api) -> &'static dyn Wire {
    match api {
        Api::Anthropic => &Messages,
        Api::OpenAi => &ChatCompletions,
    }
}

/// Builds a whole reply from a stream's events.
pub(super) trait Assembler: Send {
    /// Takes one event's name and data, and says whether it was the last.
    fn take(&mut self, name: Option<&str>, data: &str, show: Show<'_>) -> Result<bool, Failure>;

    /// What is known of the bill, should the stream fail now.
    fn billed(&self) -> Billed;

    /// The reply, if the stream has given all of it.
    fn finish(&mut self) -> Option<Reply>;
}

/// Feeds a response's body to an assembler.
pub(super) async fn read_reply(
    body: Body,
    assembler: &mut dyn Assembler,
    show: Show<'_>,
) -> Result<Reply, Failure> {
    let mut bytes = 0;
    let mut events = SseByteStream::new(body.map(|chunk| {
        let chunk = chunk?;
        bytes += chunk.len();
        if bytes > bounds::REPLY_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok::<_, io::Error>(chunk)
        }
    }));
    let broke = loop {
        match events.next().await {
            Some(Ok(event)) => {
                if let Some(data) = event.data.filter(|data| !data.trim().is_empty())
                    && assembler.take(event.event.as_deref(), &data, show)?
                {
                    tokio::time::timeout(DRAIN, events.next()).await.ok();
                    break None;
                }
            }
            Some(Err(error)) => break Some(error.to_string()),
            None => break None,
        }
    };
    drop(events);
    match broke {
        _ if bytes > bounds::REPLY_BYTES => Err(permanent(format!(
            "the reply is over the limit of {} MiB. Lower max_tokens",
            bounds::REPLY_BYTES >> 20
        ))),
        Some(error) => Err(transient(format!("the reply broke off: {error}"))),
        None => assembler.finish().ok_or_else(|| transient("the reply ended before it was whole")),
    }
}

/// Reads the body of a streamed response, in whatever pieces it comes, as a whole reply.
///
/// # Errors
///
/// If the stream breaks, carries an error, or ends early.
pub async fn assemble(
    api: Api,
    body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Result<Reply, Failure> {
    read_reply(body.boxed(), &mut *of(api).assembler(), &|_| {}).await
}

/// A request's bytes so far, inside its list of messages.
#[derive(Default)]
pub(super) struct Encoder {
    pub(super) bytes: Vec<u8>,
    /// The role of a message whose list of blocks is still open.
    pub(super) open_role: Option<&'static str>,
}

impl Encoder {
    /// Writes the request's fixed fields, and opens its messages.
    pub(super) fn open(&mut self, fields: &impl Serialize) {
        self.json(fields);
        self.bytes.pop();
        self.bytes.extend(br#","messages":["#);
    }

    /// Adds to the list that is open.
    pub(super) fn item(&mut self, item: &(impl Serialize + ?Sized)) {
        self.separate();
        self.json(item);
    }

    /// Adds a block to the last message, or starts a message if that has another role.
    pub(super) fn block(&mut self, role: &'static str, block: &(impl Serialize + ?Sized)) {
        if self.open_role != Some(role) {
            self.close_message();
            self.separate();
            self.bytes.extend(
                [r#"{"role":""#, role, r#"","content":["#].iter().flat_map(|part| part.bytes()),
            );
            self.open_role = Some(role);
        }
        self.item(block);
    }

    /// Ends the messages and the request. Where a setting and an extra are both objects, they merge.
    pub(super) fn close(&mut self, mut settings: Map<String, Value>, extra: &Map<String, Value>) {
        for (key, value) in extra {
            match (settings.entry(key).or_insert(Value::Null), value.clone()) {
                (Value::Object(own), Value::Object(more)) => own.extend(more),
                (own, value) => *own = value,
            }
        }
        self.close_message();
        self.bytes.push(b']');
        for (key, value) in &settings {
            self.item(key);
            self.bytes.push(b':');
            self.json(value);
        }
        self.bytes.push(b'}');
    }

    fn close_message(&mut self) {
        if self.open_role.take().is_some() {
            self.bytes.extend(b"]}");
        }
    }

    fn separate(&mut self) {
        if self.bytes.last() != Some(&b'[') {
            self.bytes.push(b',');
        }
    }

    fn json(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.bytes, value).expect("a value with text keys encodes");
    }
}

/// The tools that a request names.
pub(super) fn listed(spec: &Spec) -> impl Iterator<Item = &ToolSpec> {
    spec.tools.iter().filter(|tool| tool.listing != Listing::Deferred)
}

/// A text file as the model is shown it, or else the picture or PDF.
pub(super) fn as_text(attachment: &Attachment) -> Result<String, &dizgin_core::Media> {
    match attachment {
        Attachment::Text { name, text } => Ok(format!("<file name={name:?}>\n{text}\n</file>")),
        Attachment::Media(media) => Err(media),
    }
}

/// A call whose input came as this text. One that is not a JSON object, or that reading would
/// change, is kept as text.
pub(super) fn call(id: String, name: String, input: &str) -> Call {
    let input = if input.trim().is_empty() { "{}" } else { input };
    let is_readable = |value: &Value| {
        value.is_object() && !bounds::is_too_deep(value) && bounds::inexact_number(input).is_none()
    };
    match serde_json::from_str(input).ok().filter(is_readable) {
        Some(input) => Call { id, name, input, ..Call::default() },
        None => Call { id, name, unreadable: Some(input.into()), ..Call::default() },
    }
}

/// The failure for an event that cannot be read.
pub(super) fn garbled(error: serde_json::Error) -> Failure {
    transient(format!("the reply has an event that cannot be read: {error}"))
}

/// A cost that a server states, in dollars. One that is no amount says nothing.
pub(super) fn stated_cost(dollars: f64) -> Option<Usd> {
    format!("{dollars:.9}").parse().ok()
}
