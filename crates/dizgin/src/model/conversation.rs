//! One run's exchange with its model.

use std::sync::Arc;

use bytes::Bytes;
use dizgin_core::text::clip;
use dizgin_core::{Billed, Failure, FailureKind, Message, Purpose, Reply, Request, Run};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::Map;

use super::Endpoint;
use super::endpoint::read_small;
use super::rejection::permanent;
use super::wire::{self, Assembler, Encoder, Show};
use crate::builtin::recall;
use crate::{Agent, Delta};

const LONGEST_ERROR: usize = 1000;
/// A shorter request is written again in microseconds, and keeping it would be a third of a waiting
/// run's memory.
const WORTH_KEEPING: usize = 32 * 1024;

/// Sends a run's requests. It keeps a long history as bytes, so that a step encodes only what is new.
pub struct Conversation {
    endpoint: Arc<Endpoint>,
    /// The last request. Its bytes are taken back once the transport has let go of them.
    sent: Bytes,
    /// How much of that request the next one starts with.
    kept: Option<Kept>,
}

#[derive(Clone, Copy)]
struct Kept {
    epoch: u32,
    messages: usize,
    bytes: usize,
    open_role: Option<&'static str>,
}

#[derive(Deserialize)]
struct Count {
    input_tokens: u64,
}

impl Conversation {
    /// A conversation with this agent's model, for one run.
    pub fn new(agent: &Agent) -> Self {
        Self { endpoint: agent.endpoint().clone(), sent: Bytes::new(), kept: None }
    }

    /// Asks the provider how many tokens the request's prompt has, and gives that up if `abandon`
    /// ends first. None if the server offers no count.
    ///
    /// # Errors
    ///
    /// If it gives no answer, or refuses. A count is free.
    pub async fn count(
        &mut self,
        run: &Run,
        request: &Request,
        abandon: impl Future<Output = ()>,
    ) -> Result<Option<u64>, Failure> {
        let Some(route) = wire::of(run.spec().model.api).routes().1 else { return Ok(None) };
        let body = self.encode(run, request, false);
        let count = async {
            let response = self.endpoint.post(route, &request.cue, body).await?;
            if response.is_unserved() {
                return Ok(None);
            }
            let body = read_small(response.accepted().await?.body).await;
            // A server that does not know the route may answer it as a request.
            Ok(serde_json::from_slice(&body).ok().map(|count: Count| count.input_tokens))
        };
        let counted = unless_abandoned(abandon, count).await;
        counted.map_err(|failure| self.cleaned(Failure { billed: Billed::Nothing, ..failure }))
    }

    /// Sends the request that `run` has in flight, once, and gives it up if `abandon` ends first.
    ///
    /// # Errors
    ///
    /// If there is no whole reply. The failure says what may have been billed.
    pub async fn send(
        &mut self,
        run: &Run,
        request: &Request,
        show: &(dyn Fn(Delta<'_>) + Sync),
        abandon: impl Future<Output = ()>,
    ) -> Result<Reply, Failure> {
        let body = self.encode(run, request, true);
        let mut assembler = wire::of(run.spec().model.api).assembler();
        let mut has_left = false;
        let exchange = async {
            has_left = true;
            self.exchange(run, request, body, &mut *assembler, show).await
        };
        unless_abandoned(abandon, exchange).await.map_err(|failure| {
            show(Delta::Discard);
            let is_free = !has_left || failure.billed == Billed::Nothing;
            let billed = if is_free { Billed::Nothing } else { assembler.billed() };
            self.cleaned(Failure { billed, ..failure })
        })
    }

    fn cleaned(&self, failure: Failure) -> Failure {
        let message = clip(&self.endpoint.secrets.redact(failure.message), LONGEST_ERROR).into();
        Failure { message, ..failure }
    }

    async fn exchange(
        &self,
        run: &Run,
        request: &Request,
        body: Bytes,
        assembler: &mut dyn Assembler,
        show: Show<'_>,
    ) -> Result<Reply, Failure> {
        let route = wire::of(run.spec().model.api).routes().0;
        let response = self.endpoint.request(route, &request.cue, body).await?;
        let kind = response.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if let Some(kind) =
            kind.filter(|kind| !kind.to_ascii_lowercase().starts_with("text/event-stream"))
        {
            let body = read_small(response.body).await;
            let said = String::from_utf8_lossy(&body);
            return Err(permanent(format!(
                "the server answered with {kind}, not a stream (check the base URL): {}",
                said.trim()
            )));
        }
        wire::read_reply(response.body, assembler, show).await
    }

    /// The bytes of the request, or of its count unless `is_sent`.
    fn encode(&mut self, run: &Run, request: &Request, is_sent: bool) -> Bytes {
        let (spec, history) = (&*recall::spec_as_sent(run), run.history());
        let wire = wire::of(spec.model.api);
        let mut body = Encoder::default();
        let kept = self.kept.filter(|kept| kept.epoch == history.epoch());
        body.bytes = std::mem::take(&mut self.sent).into();
        body.bytes.truncate(kept.map_or(0, |kept| kept.bytes));
        match kept {
            Some(kept) => body.open_role = kept.open_role,
            None => wire.open(spec, &mut body),
        }
        for message in &history.messages()[kept.map_or(0, |kept| kept.messages)..] {
            wire.append(message, &mut body);
        }
        self.kept = Some(Kept {
            epoch: history.epoch(),
            messages: history.messages().len(),
            bytes: body.bytes.len(),
            open_role: body.open_role,
        });
        if let Some(results) = run.results_so_far() {
            wire.append(&results, &mut body);
        }
        // A step's words are in the history from the moment that it is sent.
        let is_said = request.cue.purpose == Purpose::Step && is_sent;
        if let Some(words) = request.say.as_ref().filter(|_| !is_said) {
            wire.append(&Message::User(words.into()), &mut body);
        }
        let no_extra = Map::new();
        let extra = if is_sent { &spec.model.extra } else { &no_extra };
        body.close(wire.settings(spec, request, is_sent), extra);
        if body.bytes.len() < WORTH_KEEPING {
            self.kept = None;
            return body.bytes.into();
        }
        self.sent = body.bytes.into();
        self.sent.clone()
    }
}

async fn unless_abandoned<T>(
    abandon: impl Future<Output = ()>,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    // In a set, it is polled only when it wakes, not for every piece of the reply.
    let mut abandon = FuturesUnordered::from_iter([abandon]);
    tokio::select! {
        biased;
        _ = abandon.next() => Err(Failure { kind: FailureKind::Abandoned, ..permanent("the request was given up") }),
        result = work => result,
    }
}
