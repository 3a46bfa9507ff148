//! The simulated provider.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use dizgin_core::{Cue, Price, Purpose, Usd};
use serde_json::{Value, json};

use crate::cache::Cache;
use crate::fill::filled;
use crate::messages::{self, Version};
use crate::prompt::{Meter, Prompt};
use crate::refusal::Checked;
use crate::reply::Reply;
use crate::response::Delivery;
use crate::{Fault, Quirk, Response, Script, Step, chat};

/// Which part of an API a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// Anthropic's `/v1/messages`.
    Messages,
    /// Anthropic's `/v1/messages/count_tokens`.
    CountTokens,
    /// OpenAI's `/v1/chat/completions`.
    ChatCompletions,
}

/// A request that a [`Mock`] was sent.
#[derive(Clone, Debug)]
pub struct Request {
    /// Where it went.
    pub endpoint: Endpoint,
    /// The cue that came with it, or else the one inferred from its history.
    pub cue: Cue,
    /// The bytes, as they came.
    pub body: Bytes,
}

impl Request {
    /// The body, or `null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// A scripted model behind a strict API. Clones share their records, cache and bill.
#[derive(Clone)]
pub struct Mock {
    source: Arc<Source>,
    state: Arc<Mutex<State>>,
    meter: Meter,
    price: Option<Price>,
    forgetful: bool,
    chunk_bytes: usize,
    delta_bytes: usize,
    quirks: Arc<[Quirk]>,
    us_only: bool,
    count_faults: Arc<[Fault]>,
}

enum Source {
    Script(Box<Script>),
    Function(Box<dyn Fn(&Request) -> Step + Send + Sync>),
}

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    bill: Usd,
    cache: Cache,
    /// The steps that were asked for, by their script's key under `agents` and their index.
    reached: HashSet<(Option<String>, u32)>,
    /// How often each step was asked for without a cue.
    attempts: HashMap<u32, u32>,
    /// How many requests for a count were accepted.
    counts: usize,
    /// The fields of scripted raw blocks. The API takes back any field that it sent.
    own_fields: HashSet<String>,
}

impl State {
    fn learn_fields(&mut self, step: &Step) {
        let blocks = step.blocks.iter().filter_map(Value::as_object);
        self.own_fields.extend(blocks.flat_map(|block| block.keys().cloned()));
    }

    fn infer_cue(&mut self, index: u32) -> Cue {
        let attempts = self.attempts.entry(index).or_default();
        *attempts += 1;
        Cue { index, attempt: *attempts - 1, ..Cue::default() }
    }
}

impl Mock {
    /// A model that follows a script.
    pub fn new(script: Script) -> Self {
        let mut state = State::default();
        let steps = script.family().into_iter().flat_map(|(_, script)| &script.steps);
        steps.for_each(|step| state.learn_fields(step));
        Self::with(Source::Script(Box::new(script)), state)
    }

    /// A model whose reply to each accepted request is what `reply` returns.
    pub fn from_fn(reply: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Self {
        Self::with(Source::Function(Box::new(reply)), State::default())
    }

    fn with(source: Source, state: State) -> Self {
        Self {
            source: Arc::new(source),
            state: Arc::new(Mutex::new(state)),
            meter: Meter::default(),
            price: None,
            forgetful: false,
            chunk_bytes: usize::MAX,
            delta_bytes: 24,
            quirks: Arc::default(),
            us_only: false,
            count_faults: Arc::default(),
        }
    }

    /// Bills at this price. Default: the catalog's for the model asked for, or else nothing.
    pub fn price(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }

    /// Records no requests, for a long life or a large load.
    pub fn forgetful(self) -> Self {
        Self { forgetful: true, ..self }
    }

    /// Sets how many bytes of content make a token, at least 1. Default: 3.3.
    pub fn bytes_per_token(mut self, bytes: f64) -> Self {
        self.meter.bytes_per_token = bytes.max(1.0);
        self
    }

    /// Sets how many tokens the model holds. Default: the catalog's figure.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.meter.context_window = Some(tokens);
        self
    }

    /// Sends a reply in pieces of at most so many bytes, wherever that splits it.
    pub fn chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: bytes.max(1), ..self }
    }

    /// Sets how much content each delta of a stream carries. Default: 24.
    pub fn delta_bytes(self, bytes: usize) -> Self {
        Self { delta_bytes: bytes.max(1), ..self }
    }

    /// Answers Chat Completions as a server with these habits does.
    pub fn quirks(self, quirks: impl IntoIterator<Item = Quirk>) -> Self {
        Self { quirks: quirks.into_iter().collect(), ..self }
    }

    /// Acts as a workspace whose default region is the US: every Messages reply reports
    /// `inference_geo: "us"`, and costs 1.1 times as much.
    pub fn us_only(self) -> Self {
        Self { us_only: true, ..self }
    }

    /// Makes the first requests to `count_tokens` fail, with one of these faults each.
    pub fn count_faults(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { count_faults: faults.into_iter().collect(), ..self }
    }

    /// Every request so far, refused ones included.
    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// What the simulated provider has charged. A rejection is free. A reply that a fault cuts off
    /// costs its prompt and one delta. Any other is charged in full when it begins.
    pub fn bill(&self) -> Usd {
        self.state().bill
    }

    /// The steps that no request has reached, as "step 3" or "step 1 of `researcher`".
    pub fn unused_steps(&self) -> Vec<String> {
        let Source::Script(script) = &*self.source else { return Vec::new() };
        let (state, mut unused) = (self.state(), Vec::new());
        for (key, script) in script.family() {
            let owner = key.map_or(String::new(), |key| format!(" of `{key}`"));
            let indices = (0..).take(script.steps.len());
            let left =
                indices.filter(|&index| !state.reached.contains(&(key.map(Into::into), index)));
            unused.extend(left.map(|index| format!("step {}{owner}", index + 1)));
        }
        unused
    }

    /// Answers one request.
    ///
    /// The cue picks the reply. Without one, a request with `n` assistant turns gets step `n + 1`,
    /// and each such request counts as one more attempt at that step.
    pub fn respond(&self, endpoint: Endpoint, cue: Option<Cue>, body: Bytes) -> Response {
        self.respond_as(Version::Current, endpoint, cue, body)
    }

    pub(crate) fn respond_as(
        &self,
        version: Version,
        endpoint: Endpoint,
        cue: Option<Cue>,
        body: Bytes,
    ) -> Response {
        let prompt = self.read(version, endpoint, &body);
        let cue = cue.unwrap_or_else(|| match &prompt {
            Ok(prompt) if endpoint != Endpoint::CountTokens => {
                self.state().infer_cue(prompt.assistant_turns)
            }
            _ => Cue::default(),
        });
        let request = Request { endpoint, cue, body };
        if !self.forgetful {
            self.state().requests.push(request.clone());
        }
        prompt.and_then(|prompt| self.answer(&request, &prompt)).unwrap_or_else(Response::from)
    }

    fn read(&self, version: Version, endpoint: Endpoint, body: &[u8]) -> Checked<Prompt> {
        if endpoint == Endpoint::ChatCompletions {
            return chat::read(body, self.meter);
        }
        let reader = messages::Reader {
            meter: self.meter,
            version,
            only_counts: endpoint == Endpoint::CountTokens,
            is_own_field: &|field| self.state().own_fields.contains(field),
        };
        let mut prompt = reader.read(body)?;
        prompt.extras.us_only |= self.us_only;
        Ok(prompt)
    }

    fn answer(&self, request: &Request, prompt: &Prompt) -> Checked<Response> {
        if request.endpoint == Endpoint::CountTokens {
            return Ok(self.count(prompt));
        }
        let step = self.step(request)?;
        let fault = step.faults.get(request.cue.attempt as usize).cloned();
        let rejection = fault.as_ref().and_then(|fault| Response::rejection(fault, prompt.stream));
        Ok(rejection.unwrap_or_else(|| {
            let step = filled(step, &request.cue, prompt, self.meter);
            self.generate(request, prompt, &step, fault.as_ref())
        }))
    }

    fn count(&self, prompt: &Prompt) -> Response {
        let mut state = self.state();
        let fault = self.count_faults.get(state.counts);
        state.counts += 1;
        let delivery = Delivery { fault, delay: None, chunk_bytes: self.chunk_bytes };
        let rejection = fault.and_then(|fault| Response::rejection(fault, false));
        rejection.unwrap_or_else(|| delivery.whole(&json!({"input_tokens": prompt.tokens()})))
    }

    fn step(&self, request: &Request) -> Checked<Cow<'_, Step>> {
        let cue = &request.cue;
        match &*self.source {
            Source::Script(script) => {
                let (key, step) = script.pick(cue)?;
                if cue.purpose == Purpose::Step {
                    self.state().reached.insert((key.map(Into::into), cue.index));
                }
                Ok(Cow::Borrowed(step))
            }
            Source::Function(reply) => {
                let step = reply(request);
                self.state().learn_fields(&step);
                Ok(Cow::Owned(step))
            }
        }
    }

    fn generate(
        &self,
        request: &Request,
        prompt: &Prompt,
        step: &Step,
        fault: Option<&Fault>,
    ) -> Response {
        let is_chat = request.endpoint == Endpoint::ChatCompletions;
        let served = self.state().cache.serve(&prompt.prefixes, prompt.traits.cache_min_tokens);
        let quirks = if is_chat { &*self.quirks } else { &[] };
        let mut reply = Reply::new(step, &request.cue, prompt, served, self.meter, quirks);
        if is_chat && !quirks.contains(&Quirk::CacheWrites) {
            // That API charges nothing extra for writing to its cache.
            reply.usage.input += std::mem::take(&mut reply.usage.cache_write);
        }
        let generated = fault.map_or(u64::MAX, |_| self.meter.tokens(self.delta_bytes));
        let cost = reply.cost(generated, self.price.unwrap_or(prompt.traits.price), prompt);
        self.state().bill += cost;

        let delay = step.delay_ms.map(Duration::from_millis);
        let delivery = Delivery { fault, delay, chunk_bytes: self.chunk_bytes };
        let completion = chat::Completion { prompt, reply: &reply, quirks };
        let message = messages::Message { prompt, reply: &reply };
        match (is_chat, prompt.stream) {
            (true, true) => delivery.stream(completion.events(self.delta_bytes)),
            (true, false) => delivery.whole(&completion.whole()),
            (false, true) => delivery.stream(message.events(self.delta_bytes)),
            (false, false) => delivery.whole(&message.whole()),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Mock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mock").field("bill", &self.bill()).finish_non_exhaustive()
    }
}
