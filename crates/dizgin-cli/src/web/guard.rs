//! Who may talk to the server: whoever has its token, on this machine, and from no other site.
//!
//! There is no cookie, because a browser sends one to every port of a host. Each address has the token.

use std::fmt;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use dizgin::{Digest, Env, Error, Result};
use serde::Deserialize;

use super::problem::{Problem, ProblemPage};
use super::{Shared, view};
use crate::exit;

const VARIABLE: &str = "DIZGIN_TOKEN";
const SHORTEST: usize = 16;

/// The secret that every request must have. It is safe in an address as it is.
pub(crate) struct Token(String);

#[derive(Deserialize)]
struct InAddress {
    token: String,
}

impl Token {
    /// The one that the user has set, or else a new one.
    pub(crate) fn new(env: &Env) -> Result<Self> {
        let Some(token) = env.get(VARIABLE) else {
            let mut bits = [0; 16];
            getrandom::fill(&mut bits).map_err(exit::failed)?;
            return Ok(Self(format!("{:032x}", u128::from_le_bytes(bits))));
        };
        if token.len() < SHORTEST || !token.chars().all(dizgin::is_name_char) {
            return Err(Error::invalid(format_args!(
                "{VARIABLE} must have at least {SHORTEST} characters, each a letter, a digit, - or _. \
                 Unset it to get a random one"
            )));
        }
        Ok(Self(token))
    }

    /// Hashes are compared, so the time that it takes says nothing of the token.
    fn is(&self, given: &str) -> bool {
        Digest::of(&self.0) == Digest::of(given)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) async fn check(State(server): Shared, request: Request, next: Next) -> Response {
    let mut response = match admit(&server.token, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) if request.uri().path().starts_with("/api") => problem.into_response(),
        Err(problem) => ProblemPage::from(problem).into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, view::POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn admit(token: &Token, request: &Request) -> Result<(), Problem> {
    let value = |name: HeaderName| {
        request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
    };
    let host = value(header::HOST).unwrap_or_default();
    // Any port will do, so that a tunnel works.
    let is_local = |name: Authority| matches!(name.host(), "127.0.0.1" | "localhost" | "[::1]");
    if !host.parse().is_ok_and(is_local) {
        let error = "this server answers only to the names 127.0.0.1 and localhost";
        return Err(Problem::new(StatusCode::FORBIDDEN, error));
    }
    if value(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "requests from other sites are refused"));
    }
    let bearer = value(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    let in_address = Query::<InAddress>::try_from_uri(request.uri()).ok();
    let has_token = bearer.or(in_address.as_ref().map(|query| &*query.token));
    // The style sheet is no secret, and the page that refuses a request needs it.
    if has_token.is_some_and(|given| token.is(given)) || request.uri().path() == view::STYLE_PATH {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::UNAUTHORIZED,
        "the token is missing or out of date. Use the address that `dizgin serve` printed; \
         a program sends the token as `Authorization: Bearer TOKEN`",
    ))
}
