//! What the model is told of a response, or of its absence.

use dizgin_core::text::is_blank;
use encoding_rs::{Encoding, UTF_8};
use reqwest::header::{CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Response, StatusCode};

use super::Method;
use crate::ToolError;
use crate::http::describe;

const LARGEST_BODY: usize = 16 << 20;

pub(super) async fn read(
    sent: reqwest::Result<Response>,
    method: Method,
) -> Result<String, ToolError> {
    let mut response = sent.map_err(|error| match error.is_connect() || error.is_builder() {
        true => format!("Nothing was sent: {}.", describe(error)).into(),
        false => ToolError::effect_unknown(format!("No response came: {}.", describe(error))),
    })?;
    let status = response.status();
    if status.is_redirection() {
        let to = header(&response, LOCATION);
        let message = format!("HTTP {status}: the redirect to `{to}` was not followed.");
        // A server that has taken a form often answers with the page that shows the result.
        let may_be_done = matches!(status, StatusCode::FOUND | StatusCode::SEE_OTHER);
        return Err(ToolError::new(message, may_be_done && method != Method::Get));
    }
    let mut body = Vec::new();
    let broke = |error| {
        ToolError::effect_unknown(format!("HTTP {status}, then it broke: {}.", describe(error)))
    };
    while let Some(chunk) = response.chunk().await.map_err(broke)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_BODY {
            let mib = LARGEST_BODY >> 20;
            let message = format!("HTTP {status}, with a body over the limit of {mib} MiB.");
            return Err(ToolError::new(message, method != Method::Get));
        }
    }
    let text = decode(&body, &header(&response, CONTENT_TYPE).to_ascii_lowercase());
    match status {
        _ if !status.is_success() => Err(ToolError::new(
            format!("HTTP {status}\n{text}").trim_end().into(),
            // A gateway gave up, and the server behind it may have gone on.
            matches!(status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT),
        )),
        _ if is_blank(&text) => Ok(format!("HTTP {status}")),
        _ => Ok(text),
    }
}

fn header(response: &Response, name: HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn decode(body: &[u8], content_type: &str) -> String {
    let label = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let encoding = label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    match encoding.unwrap_or(UTF_8).decode(body).0 {
        text if text.contains('\0') => format!("[{} bytes that are not text.]", body.len()),
        text => text.into_owned(),
    }
}
