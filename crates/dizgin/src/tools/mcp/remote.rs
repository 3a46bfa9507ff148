//! A server at a URL.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use dizgin_core::bounds::TOOL_OUTPUT_BYTES;
use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as Config;

use crate::env::Secrets;
use crate::{Env, Error, Result, http};

/// How often a broken stream is picked up again. Without a limit, a dead server is a hang.
const RECONNECTIONS: usize = 3;

pub(super) struct Remote {
    client: Client,
    config: Config,
    secrets: Secrets,
}

impl Remote {
    pub(super) fn new(url: &str, headers: &BTreeMap<String, String>, env: &Env) -> Result<Self> {
        let mut secrets = Secrets::default();
        let parsed = http::parse_url(&expand(url, env, &mut secrets)?);
        let url = parsed.map_err(|error| Error::invalid(secrets.redact(error.to_string())))?;
        let headers = headers
            .iter()
            .map(|(name, value)| header(name, &expand(value, env, &mut secrets)?))
            .collect::<Result<HashMap<_, _>>>()?;

        let mut backoff = ExponentialBackoff::default();
        backoff.max_times = Some(RECONNECTIONS);
        let mut config = Config::with_uri(url.as_str())
            .custom_headers(headers)
            .max_sse_event_size(TOOL_OUTPUT_BYTES)
            .max_json_response_size(TOOL_OUTPUT_BYTES);
        config.retry_config = Arc::new(backoff);
        Ok(Self { client: http::client(&url, env)?, config, secrets })
    }

    pub(super) fn transport(&self) -> StreamableHttpClientTransport<Client> {
        StreamableHttpClientTransport::with_client(self.client.clone(), self.config.clone())
    }

    pub(super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let (Ok(legal_name), Ok(mut value)) = (name.parse(), HeaderValue::from_str(value)) else {
        return Err(Error::invalid(format_args!(
            "the header `{name}` cannot be sent. Take spaces out of its name, and line breaks out of its value"
        )));
    };
    value.set_sensitive(true);
    Ok((legal_name, value))
}

/// Puts its value in the place of each `${NAME}`.
fn expand(template: &str, env: &Env, secrets: &mut Secrets) -> Result<String> {
    let mut parts = template.split("${");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part
            .split_once('}')
            .ok_or_else(|| Error::invalid("a `${` is not closed. Write a variable as ${NAME}"))?;
        let value = env.for_tool(name)?;
        secrets.add(name, &value);
        text.extend([value.as_str(), rest]);
    }
    Ok(text)
}
