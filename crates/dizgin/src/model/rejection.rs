//! What a server's error means for a run.

use std::time::{Duration, SystemTime};

use dizgin_core::{Billed, Failure, FailureKind};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde::Deserialize;
use serde_json::Value;

const TOO_LONG: [&str; 4] = [
    "prompt is too long",
    "exceed_context_size_error",
    "context_length_exceeded",
    "maximum context length",
];
const STALE_THINKING: [&str; 3] =
    ["bound to a different conversation", "cannot be modified", "Invalid `signature`"];
/// A 429 that no wait will cure.
const OUT_OF_CREDIT: [&str; 2] = ["spend_limit_reached", "insufficient_quota"];
const PERMANENT_TYPES: [&str; 5] = [
    "invalid_request_error",
    "authentication_error",
    "billing_error",
    "permission_error",
    "not_found_error",
];

/// The `error` of a body or of a stream's event. Servers agree on little but these two fields.
#[derive(Deserialize)]
struct Described {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
}

/// A failure that another attempt may not meet.
pub(super) fn transient(message: impl Into<String>) -> Failure {
    Failure { kind: FailureKind::Transient(None), message: message.into(), billed: Billed::Unknown }
}

/// A failure that another attempt would meet too.
pub(super) fn permanent(message: impl Into<String>) -> Failure {
    Failure { kind: FailureKind::Permanent, ..transient(message) }
}

/// Reads a response whose status is not a success.
pub(super) fn classify(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Failure {
    let text = String::from_utf8_lossy(body);
    let should_retry = match header(headers, "x-should-retry") {
        Some(verdict) => verdict == "true",
        None => status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429),
    };
    let kind = match by_wording(&text) {
        Some(kind) => kind,
        None if status == StatusCode::PAYLOAD_TOO_LARGE => FailureKind::TooLong,
        None if should_retry && status == StatusCode::TOO_MANY_REQUESTS => {
            FailureKind::RateLimited(retry_after(headers))
        }
        None if should_retry => FailureKind::Transient(retry_after(headers)),
        None => FailureKind::Permanent,
    };
    let remedy = match status.as_u16() {
        300..=399 => " (redirects are not followed: set the base URL to the final address)",
        401 | 403 => " (check the API key)",
        404 => " (check the model's name and the base URL)",
        _ => "",
    };
    let described =
        serde_json::from_str(&text).ok().and_then(|body: Value| describe(&body["error"]));
    let cause = described.unwrap_or_else(|| text.trim().to_owned());
    let message = format!("HTTP {}{remedy}: {cause}", status.as_u16());
    Failure { kind, message, billed: Billed::Nothing }
}

/// Reads an error that came inside an accepted response.
pub(super) fn in_stream(error: &Value) -> Failure {
    let text = error.to_string();
    let is_permanent = PERMANENT_TYPES.iter().any(|&kind| error["type"] == kind);
    let by_type = if is_permanent { FailureKind::Permanent } else { FailureKind::Transient(None) };
    let kind = by_wording(&text).unwrap_or(by_type);
    Failure { kind, ..transient(describe(error).unwrap_or(text)) }
}

fn by_wording(text: &str) -> Option<FailureKind> {
    let wordings = [
        (&TOO_LONG[..], FailureKind::TooLong),
        (&STALE_THINKING[..], FailureKind::StaleThinking),
        (&OUT_OF_CREDIT[..], FailureKind::Permanent),
    ];
    let is_said = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    wordings.into_iter().find_map(|(phrases, kind)| is_said(phrases).then_some(kind))
}

fn describe(error: &Value) -> Option<String> {
    let Described { kind, message } = Described::deserialize(error).ok()?;
    Some(kind.map_or_else(|| message.clone(), |kind| format!("{message} ({kind})")))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds =
        |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    let until = |text| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let in_milliseconds = header(headers, "retry-after-ms").and_then(|text| seconds(text, 0.001));
    in_milliseconds.or_else(|| {
        let text = header(headers, RETRY_AFTER.as_str())?;
        seconds(text, 1.0).or_else(|| until(text))
    })
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
