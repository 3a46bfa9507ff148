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
    ["bound to a different conversation", "cannot be modified", "invalid `signature`"];
/// An empty account, under whatever status. No wait will cure it.
const OUT_OF_CREDIT: [&str; 14] = [
    "billing_error",
    "billing_hard_limit",
    "spend_limit_reached",
    "spending limit",
    "api usage limits",
    "insufficient_quota",
    "insufficient balance",
    "insufficient_balance",
    "insufficient credit",
    "insufficient funds",
    "credit balance",
    "balance is",
    "out of credits",
    "credits are depleted",
];
const MEDIA: [&str; 5] = ["image", "pdf", "document", "media", "vision"];
const PERMANENT_TYPES: [&str; 3] = ["authentication_error", "permission_error", "not_found_error"];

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
    let is_retried = match header(headers, "x-should-retry") {
        Some(verdict) => verdict == "true",
        None => status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429),
    };
    let (code, wait) = (status.as_u16(), retry_after(headers));
    let kind = by_wording(&text).unwrap_or(match code {
        402 => FailureKind::Billing,
        413 => FailureKind::TooLarge,
        // Some servers say with a 404 or a 500 that their model cannot see.
        400 | 404 | 415 | 422 | 500 if is_about_media(&text) => FailureKind::BadMedia,
        400 | 415 | 422 if !is_retried => FailureKind::BadRequest,
        _ if !is_retried => FailureKind::Permanent,
        429 => FailureKind::RateLimited(wait),
        501.. if !is_gateway_timeout(status) => FailureKind::Unavailable(wait),
        _ => FailureKind::Transient(wait),
    });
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
    let billed = if is_gateway_timeout(status) { Billed::Unknown } else { Billed::Nothing };
    Failure { kind, message, billed }
}

/// The model behind the gateway may have worked on, and been paid.
fn is_gateway_timeout(status: StatusCode) -> bool {
    matches!(status.as_u16(), 504 | 524)
}

/// Reads an error that came inside an accepted response. One that comes before the reply has begun
/// is a rejection, and free.
pub(super) fn in_stream(error: &Value, has_begun: bool) -> Failure {
    let text = error.to_string();
    let name = error["type"].as_str().unwrap_or_default();
    let code = error["code"].as_u64().unwrap_or_default();
    let is_timeout = name == "timeout_error" || matches!(code, 504 | 524);
    let kind = by_wording(&text).unwrap_or(match (name, code) {
        ("invalid_request_error", _) if has_begun => FailureKind::Permanent,
        ("invalid_request_error", _) | (_, 400) if is_about_media(&text) => FailureKind::BadMedia,
        ("invalid_request_error", _) => FailureKind::BadRequest,
        _ if PERMANENT_TYPES.contains(&name) => FailureKind::Permanent,
        (_, 402) => FailureKind::Billing,
        _ if has_begun => FailureKind::Transient(None),
        ("rate_limit_error", _) | (_, 429) => FailureKind::RateLimited(None),
        ("overloaded_error", _) | (_, 502 | 503 | 529) => FailureKind::Unavailable(None),
        _ => FailureKind::Transient(None),
    });
    let billed = if has_begun || is_timeout { Billed::Unknown } else { Billed::Nothing };
    Failure { kind, message: describe(error).unwrap_or(text), billed }
}

fn by_wording(text: &str) -> Option<FailureKind> {
    let wordings = [
        (&TOO_LONG[..], FailureKind::TooLong),
        (&STALE_THINKING[..], FailureKind::StaleThinking),
        (&OUT_OF_CREDIT[..], FailureKind::Billing),
    ];
    let text = text.to_lowercase();
    let is_said = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    wordings.into_iter().find_map(|(phrases, kind)| is_said(phrases).then_some(kind))
}

fn is_about_media(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|character: char| !character.is_ascii_alphabetic());
    words.any(|word| MEDIA.contains(&word.trim_end_matches('s')))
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
