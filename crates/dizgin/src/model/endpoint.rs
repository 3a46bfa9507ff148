//! Where requests go: a server over HTTP, or the scripted model in this process.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::Context;
use std::time::Duration;

use bytes::Bytes;
use dizgin_core::{Api, Billed, Cue, Failure, FailureKind};
use dizgin_mock::{Endpoint as Route, Mock};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use tokio::time::{Instant, timeout};

use super::{ModelSettings, rejection};
use crate::env::Secrets;
use crate::{Env, Error, Result, http};

const ANTHROPIC_VERSION: &str = "2026-10-21";
const STALL: Duration = Duration::from_secs(300);
/// A script that stalls on purpose should not hold a test up for minutes.
const SCRIPTED_STALL: Duration = Duration::from_secs(2);
/// How long every run holds back after a 429 that names no wait.
const RATE_LIMIT_PAUSE: Duration = Duration::from_secs(1);
/// More than any error's or count's body.
const SMALL_BODY_BYTES: usize = 64 * 1024;

pub(super) type Body = BoxStream<'static, io::Result<Bytes>>;

/// One server, shared by all the runs of an agent.
pub(crate) struct Endpoint {
    transport: Transport,
    pub(crate) secrets: Secrets,
    /// The longest silence that is waited out.
    stall: Duration,
    made: Instant,
    /// After a 429, no run sends anything until this many milliseconds after `made`.
    paused_until: AtomicU64,
    /// The server has answered before, so failing to connect to it is an outage.
    has_answered: AtomicBool,
}

enum Transport {
    Http { client: Client, base: Url, headers: HeaderMap },
    Scripted(Mock),
}

pub(super) struct Response {
    status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Body,
}

impl Endpoint {
    pub(super) fn http(settings: &ModelSettings, env: &Env) -> Result<Self> {
        let base = base_url(settings, env)?;
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if settings.api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        if let Some((variable, key)) = key(settings, env)? {
            let (name, value) = key_header(settings.api, variable, key.trim())?;
            headers.insert(name, value);
        }
        let transport = Transport::Http { client: http::client(&base, env)?, base, headers };
        Ok(Self::new(transport, settings, env, STALL))
    }

    pub(super) fn scripted(settings: &ModelSettings, mock: Mock, env: &Env) -> Self {
        Self::new(Transport::Scripted(mock), settings, env, SCRIPTED_STALL)
    }

    fn new(transport: Transport, settings: &ModelSettings, env: &Env, stall: Duration) -> Self {
        Self {
            transport,
            secrets: env.clone().with_key_names(settings.api_key_env.clone()).model_keys(),
            stall: settings
                .stall_seconds
                .map_or(stall, |seconds| Duration::from_secs(seconds.get())),
            made: Instant::now(),
            paused_until: AtomicU64::new(0),
            has_answered: AtomicBool::new(false),
        }
    }

    /// The server's origin, or none for a scripted model.
    pub(crate) fn origin(&self) -> Option<String> {
        self.base().map(|base| base.origin().ascii_serialization())
    }

    pub(super) fn base(&self) -> Option<&Url> {
        if let Transport::Http { base, .. } = &self.transport { Some(base) } else { None }
    }

    /// How much is left of the wait that the last 429 asked of any run.
    pub(crate) fn rate_limit_wait(&self) -> Duration {
        let until = Duration::from_millis(self.paused_until.load(Ordering::Relaxed));
        until.saturating_sub(self.made.elapsed())
    }

    /// Sends a request, and returns the response, whatever its status.
    pub(super) async fn post(
        &self,
        route: Route,
        cue: &Cue,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let response = timeout(self.stall, self.exchange(route, cue, body)).await;
        let mut response = response.map_err(|_| rejection::transient(silence(self.stall)))??;
        response.body = until_stalled(response.body, self.stall);
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(response)
    }

    /// Sends a request for a reply, and returns the response if it was accepted.
    pub(super) async fn request(
        &self,
        route: Route,
        cue: &Cue,
        body: Bytes,
    ) -> Result<Response, Failure> {
        // Only a resume sends during a pause. If that is accepted, the pause is over for all.
        let pause = self.paused_until.load(Ordering::Relaxed);
        let accepted = self.post(route, cue, body).await?.accepted().await;
        match &accepted {
            Ok(_) => {
                let order = Ordering::Relaxed;
                self.paused_until.compare_exchange(pause, 0, order, order).ok();
            }
            Err(Failure { kind: FailureKind::RateLimited(wait), .. }) => {
                let until = self.made.elapsed().saturating_add(wait.unwrap_or(RATE_LIMIT_PAUSE));
                let until = u64::try_from(until.as_millis()).unwrap_or(u64::MAX);
                self.paused_until.fetch_max(until, Ordering::Relaxed);
            }
            Err(_) => {}
        }
        accepted
    }

    async fn exchange(&self, route: Route, cue: &Cue, body: Bytes) -> Result<Response, Failure> {
        match &self.transport {
            Transport::Scripted(mock) => Ok(mock.respond(route, Some(cue.clone()), body).into()),
            Transport::Http { client, base, headers } => {
                // The client cannot copy a wrapped body, so it lets go of it once it is sent.
                let body = reqwest::Body::wrap(reqwest::Body::from(body));
                let mut request = client.post(url(base, route)).headers(headers.clone()).body(body);
                if http::is_loopback(base) {
                    request = request.header(Cue::HEADER, dizgin_core::Raw::of(cue).get());
                }
                request.send().await.map(Response::from).map_err(|error| self.unsent(base, error))
            }
        }
    }

    fn unsent(&self, base: &Url, error: reqwest::Error) -> Failure {
        let (kind, billed) = match (error.is_connect(), self.has_answered.load(Ordering::Relaxed)) {
            (true, true) => (FailureKind::Unavailable(None), Billed::Nothing),
            (true, false) => (FailureKind::Unreachable, Billed::Nothing),
            (false, _) => (FailureKind::Transient(None), Billed::Unknown),
        };
        let (origin, why) = (base.origin().ascii_serialization(), http::describe(error));
        Failure { kind, message: format!("cannot reach {origin}: {why}"), billed }
    }
}

impl Response {
    /// Whether the server says that it has no such route.
    pub(super) fn is_unserved(&self) -> bool {
        matches!(self.status.as_u16(), 404 | 405 | 501)
    }

    pub(super) async fn accepted(self) -> Result<Self, Failure> {
        if self.status.is_success() {
            return Ok(self);
        }
        Err(rejection::classify(self.status, &self.headers, &read_small(self.body).await))
    }
}

/// As much of a short body as arrives.
pub(super) async fn read_small(mut body: Body) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < SMALL_BODY_BYTES
        && let Some(Ok(chunk)) = body.next().await
    {
        bytes.extend_from_slice(&chunk);
    }
    bytes
}

/// Makes a long silence an error. Any byte, a ping's too, shows that the server is still there.
fn until_stalled(body: Body, stall: Duration) -> Body {
    // Putting one timer off costs far less than setting a new one for each chunk.
    let (mut body, mut timer) = (body.fuse(), Box::pin(tokio::time::sleep(stall)));
    let next = move |context: &mut Context<'_>| {
        let chunk = body.poll_next_unpin(context);
        if chunk.is_pending() {
            return timer.poll_unpin(context).map(|()| Some(Err(io::Error::other(silence(stall)))));
        }
        if let Some(later) = Instant::now().checked_add(stall) {
            timer.as_mut().reset(later);
        }
        chunk
    };
    stream::poll_fn(next).boxed()
}

fn silence(stall: Duration) -> String {
    format!("the server was silent for {stall:?}")
}

impl From<reqwest::Response> for Response {
    fn from(mut response: reqwest::Response) -> Self {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let chunks = stream::try_unfold(response, |mut response| async {
            Ok(response.chunk().await?.map(|chunk| (chunk, response)))
        });
        let body = chunks.map_err(|error| io::Error::other(http::describe(error))).boxed();
        Self { status, headers, body }
    }
}

impl From<dizgin_mock::Response> for Response {
    fn from(response: dizgin_mock::Response) -> Self {
        let header =
            |(name, value): (&str, String)| Some((name.parse().ok()?, value.parse().ok()?));
        Self {
            status: StatusCode::from_u16(response.status).unwrap_or(StatusCode::BAD_REQUEST),
            headers: response.headers.into_iter().filter_map(header).collect(),
            body: response.body,
        }
    }
}

fn url(base: &Url, route: Route) -> Url {
    let path = match route {
        Route::Messages => "v1/messages",
        Route::CountTokens => "v1/messages/count_tokens",
        Route::ChatCompletions => "chat/completions",
    };
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

pub(super) fn base_url(settings: &ModelSettings, env: &Env) -> Result<Url> {
    let (variable, official) = match settings.api {
        Api::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
        Api::OpenAi => ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    };
    let Some(stated) = &settings.base_url else {
        let url = env.get(variable).unwrap_or_else(|| official.into());
        return http::parse_url(&url).map_err(|error| error.within(variable));
    };
    // One server's address is written with and without `/v1`, and the two APIs differ on which is right.
    let mut url = http::parse_url(stated)?;
    match (settings.api, url.path().trim_end_matches('/')) {
        (Api::OpenAi, "") => url.set_path("/v1"),
        (Api::Anthropic, "/v1") => url.set_path(""),
        _ => {}
    }
    Ok(url)
}

/// The variables that may hold the key. A server that the agent names gets no key unasked.
pub(super) fn key_variables(settings: &ModelSettings) -> Vec<&str> {
    match (&settings.api_key_env, &settings.base_url, settings.api) {
        (Some(variable), ..) => vec![variable],
        (None, Some(_), _) => Vec::new(),
        (None, None, Api::Anthropic) => vec!["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        (None, None, Api::OpenAi) => vec!["OPENAI_API_KEY"],
    }
}

/// The key's variable and its value.
fn key<'a>(settings: &'a ModelSettings, env: &Env) -> Result<Option<(&'a str, String)>> {
    let variables = key_variables(settings);
    let Some(usual) = variables.first() else { return Ok(None) };
    let found = variables.iter().find_map(|&variable| Some((variable, env.get(variable)?)));
    found.map(Some).ok_or_else(|| {
        Error::invalid(format_args!(
            "{usual} is not set. Set it to your key, or try the agent for free on a script (--script)"
        ))
    })
}

fn key_header(api: Api, variable: &str, key: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = if api == Api::Anthropic && variable != "ANTHROPIC_AUTH_TOKEN" {
        (HeaderName::from_static("x-api-key"), key.to_owned())
    } else {
        (AUTHORIZATION, format!("Bearer {key}"))
    };
    let mut value = HeaderValue::try_from(value).map_err(|_| {
        Error::invalid(format_args!("{variable} has characters that no key has. Copy it again"))
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}
