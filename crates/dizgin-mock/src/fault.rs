//! Ways in which a request fails.

use std::fmt;

use serde::de::{self, Unexpected, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

/// What goes wrong with one attempt. All but a status and an early error strike after the reply's
/// first delta.
///
/// In JSON: `529`, `{"status": 429, "retry_after": 2}`, `"broken"`, `"eof"`, `"stalled"`, `"error"`,
/// `"early_error"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The connection breaks.
    Broken,
    /// The body ends as if it were complete.
    Eof,
    /// Nothing more comes, and the connection stays open.
    Stalled,
    /// An `overloaded_error` event comes. A request that is not streamed gets status 529.
    Error,
    /// The status is 200, and the only event is an `overloaded_error`. It is not billed. A request
    /// that is not streamed gets status 529.
    EarlyError,
    /// The request is rejected, and not billed.
    #[serde(untagged)]
    Status {
        /// The HTTP status.
        status: u16,
        /// The `retry-after` header, in seconds.
        #[serde(skip_serializing_if = "Option::is_none")]
        retry_after: Option<u64>,
        /// The error's text. Default: the usual one for the status.
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
}

impl Fault {
    /// A rejection with this HTTP status.
    pub fn status(status: u16) -> Self {
        Self::Status { status, retry_after: None, message: None }
    }

    /// A rejection with this HTTP status that asks the client to wait.
    pub fn retry_after(status: u16, seconds: u64) -> Self {
        Self::Status { status, retry_after: Some(seconds), message: None }
    }
}

impl<'de> Deserialize<'de> for Fault {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyFault)
    }
}

struct AnyFault;

impl AnyFault {
    fn error_status<E: de::Error>(&self, number: i64) -> Result<u16, E> {
        u16::try_from(number)
            .ok()
            .filter(|status| (400..600).contains(status))
            .ok_or_else(|| E::invalid_value(Unexpected::Signed(number), self))
    }
}

impl<'de> de::Visitor<'de> for AnyFault {
    type Value = Fault;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"an HTTP status from 400 to 599, "broken", "eof", "stalled", "error" or "early_error""#)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Fault, E> {
        self.error_status(number).map(Fault::status)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Fault, E> {
        self.visit_i64(number.try_into().unwrap_or(i64::MAX))
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Fault, E> {
        match name {
            "broken" => Ok(Fault::Broken),
            "eof" => Ok(Fault::Eof),
            "stalled" => Ok(Fault::Stalled),
            "error" => Ok(Fault::Error),
            "early_error" => Ok(Fault::EarlyError),
            _ => Err(E::invalid_value(Unexpected::Str(name), &self)),
        }
    }

    fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Fault, M::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Rejection {
            status: i64,
            retry_after: Option<u64>,
            message: Option<String>,
        }

        let Rejection { status, retry_after, message } =
            Rejection::deserialize(MapAccessDeserializer::new(map))?;
        Ok(Fault::Status { status: self.error_status(status)?, retry_after, message })
    }
}
