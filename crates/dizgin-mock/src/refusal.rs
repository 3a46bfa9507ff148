//! The API's errors.

use std::fmt;

use serde_json::{Value, json};

pub(crate) type Checked<T = ()> = Result<T, Refusal>;

/// Why a request is rejected. It displays as the API words it, with the path of the bad value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    status: u16,
    code: Option<&'static str>,
    path: String,
    problem: String,
}

impl Refusal {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self { status: 400, code: None, path: String::new(), problem: problem.into() }
    }

    /// A rejection with the usual text for its status, unless `message` gives one.
    pub(crate) fn with_status(status: u16, message: Option<&str>) -> Self {
        Self { status, ..Self::new(message.unwrap_or(kind_and_text(status).1)) }
    }

    /// Adds the `error_code` by which clients tell this refusal from others.
    pub(crate) fn with_code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    /// The same refusal, as seen from the value that holds the bad one under `key`.
    pub(crate) fn within(mut self, key: impl fmt::Display) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        self.path = format!("{key}{dot}{}", self.path);
        self
    }

    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The error as the API sends it. Clients of Chat Completions read the same `error` object.
    pub(crate) fn to_json(&self) -> Value {
        let mut error = json!({"type": kind_and_text(self.status).0, "message": self.to_string()});
        if let Some(code) = self.code {
            error["details"] = json!({"error_code": code});
        }
        json!({"type": "error", "error": error, "request_id": REQUEST_ID})
    }
}

pub(crate) const REQUEST_ID: &str = "req_scripted";

fn kind_and_text(status: u16) -> (&'static str, &'static str) {
    match status {
        401 => ("authentication_error", "invalid x-api-key"),
        402 => ("billing_error", "Your credit balance is too low"),
        403 => ("permission_error", "Your API key may not use this resource"),
        404 => ("not_found_error", "Not found"),
        409 => ("conflict_error", "The request conflicts with another"),
        413 => ("request_too_large", "Request exceeds the maximum allowed number of bytes"),
        429 => ("rate_limit_error", "This request would exceed your rate limit"),
        408 | 504 => ("timeout_error", "Request timed out"),
        529 => ("overloaded_error", "Overloaded"),
        500.. => ("api_error", "Internal server error"),
        _ => ("invalid_request_error", "Invalid request"),
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{}", self.path, self.problem)
    }
}

impl std::error::Error for Refusal {}

/// Refuses the request, with a formatted text, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Refusal::new(format!($($problem)+)));
        }
    };
}

pub(crate) use require;
