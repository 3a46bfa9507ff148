//! A tool that is one HTTP request.

mod address;
mod response;
mod template;

use std::collections::BTreeMap;
use std::sync::Arc;

use dizgin_core::{CallKey, Output, Schema, ToolSpec};
use reqwest::Client;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::address::Address;
use self::template::{Piece, Variables};
use crate::env::Secrets;
use crate::{Env, Error, Result, Tool, ToolError};

/// An HTTP request that the model fills in. Its values cannot change the host, the shape of the path
/// or the headers. The body is its input as JSON, less the fields that the URL used.
///
/// ```
/// use dizgin::tools::http::{Http, Method};
/// use dizgin::{Env, Schema};
///
/// #[derive(schemars::JsonSchema)]
/// struct Comment {
///     ticket: u32,
///     text: String,
/// }
///
/// let env = Env::default().with([("TICKET_TOKEN", "an example")]);
/// let tool = Http::new(Method::Post, "http://localhost:8080/tickets/{ticket}/comments")
///     .header("Authorization", "Bearer ${TICKET_TOKEN}")
///     .tool("comment", "Comments on a ticket.", Schema::of::<Comment>(), &env)?;
/// assert_eq!(tool.spec().effect, dizgin::Effect::Write);
/// # Ok::<(), dizgin::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Http {
    /// The request's method.
    #[serde(default)]
    pub method: Method,
    /// The address. `{field}` is a value of the model's, `${NAME}` is a variable, and `{call_key}`
    /// is the call's stable key.
    pub url: String,
    /// Headers, whose values may hold `${NAME}` and `{call_key}`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

/// An HTTP method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Method {
    #[default]
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

impl From<Method> for reqwest::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Get => Self::GET,
            Method::Post => Self::POST,
            Method::Put => Self::PUT,
            Method::Patch => Self::PATCH,
            Method::Delete => Self::DELETE,
        }
    }
}

impl Http {
    /// A request with no headers of its own.
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), headers: BTreeMap::new() }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// The tool. Whatever the method, it is a write until it is declared otherwise.
    ///
    /// # Errors
    ///
    /// If a variable is unset, the URL or a header is malformed, or a field is not in the schema or
    /// stands where it could change the host or a header.
    pub fn tool(
        &self,
        name: &str,
        description: impl Into<String>,
        input_schema: Schema,
        env: &Env,
    ) -> Result<Tool> {
        let mut variables = Variables::new(env);
        let address = Address::parse(&self.url, &mut variables)?;
        self.check_fields(&address, &input_schema)?;
        let headers = self.headers.iter().map(|(name, value)| {
            Header::parse(name, value, &mut variables)
                .map_err(|error| error.within(format_args!("header `{name}`")))
        });
        let endpoint = Arc::new(Endpoint {
            method: self.method,
            headers: headers.collect::<Result<_>>()?,
            client: crate::http::client(address.example(), env)?,
            address,
            secrets: variables.into_secrets(),
        });
        let shown = format!("{} {}", reqwest::Method::from(self.method), self.url);
        let spec = ToolSpec::new(name, description, input_schema);
        let tool = Tool::from_spec(spec, move |input, context| {
            let endpoint = endpoint.clone();
            async move { endpoint.call(input, &context.key).await }
        });
        Ok(tool.preview(move |_| Some(shown.clone())))
    }

    fn check_fields(&self, address: &Address, schema: &Schema) -> Result<()> {
        let properties = schema.json()["properties"].as_object();
        let known = Vec::from_iter(properties.into_iter().flat_map(Map::keys).map(String::as_str));
        if let Some(field) = address.fields().find(|field| !known.contains(field)) {
            let hint = dizgin_core::text::did_you_mean(field, known);
            return Err(Error::invalid(format_args!(
                "the URL has {{{field}}}, which is not a property of input_schema; {}",
                hint.as_deref().unwrap_or("add it there, or write `${NAME}` for a variable")
            )));
        }
        match known.into_iter().find(|&field| address.fields().all(|used| used != field)) {
            Some(field) if self.method == Method::Get => Err(Error::invalid(format_args!(
                "a GET has no body, so `{field}` would not be sent. Add {field}={{{field}}} to the \
                 URL's query, or set another method"
            ))),
            _ => Ok(()),
        }
    }
}

struct Endpoint {
    method: Method,
    address: Address,
    headers: Vec<Header>,
    client: Client,
    secrets: Secrets,
}

impl Endpoint {
    async fn call(&self, input: Value, key: &CallKey) -> Result<Output, ToolError> {
        match self.send(serde_json::from_value(input)?, key).await {
            Ok(text) => Ok(self.secrets.redact(text).into()),
            Err(error) => Err(ToolError { message: self.secrets.redact(error.message), ..error }),
        }
    }

    async fn send(
        &self,
        mut input: Map<String, Value>,
        key: &CallKey,
    ) -> Result<String, ToolError> {
        let mut request = self.client.request(self.method.into(), self.address.fill(&input, key)?);
        input.retain(|name, _| self.address.fields().all(|used| used != name));
        let has_body = match self.method {
            Method::Get => false,
            Method::Delete => !input.is_empty(),
            Method::Post | Method::Put | Method::Patch => true,
        };
        if has_body {
            let body = Value::from(input).to_string();
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        let headers = self.headers.iter().map(|header| header.fill(key));
        let request = request.headers(headers.collect::<Result<HeaderMap>>()?);
        response::read(request.send().await, self.method).await
    }
}

struct Header {
    name: HeaderName,
    value: Vec<Piece>,
}

impl Header {
    fn parse(name: &str, value: &str, variables: &mut Variables<'_>) -> Result<Self> {
        let name = HeaderName::try_from(name)
            .map_err(|_| Error::invalid("this is not a name. Use letters, digits and hyphens"))?;
        let header = Self { name, value: template::parse(value, variables, |_| false)? };
        header.fill(&"key".into())?;
        Ok(header)
    }

    fn fill(&self, key: &CallKey) -> Result<(HeaderName, HeaderValue)> {
        let text = self.value.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::CallKey => Ok(key.to_string()),
            Piece::Field(field) => Err(Error::invalid(format_args!(
                "the model's values cannot go in a header. Move {{{field}}} to the URL or the \
                 body, or write ${{{field}}} for a variable"
            ))),
        });
        let mut value = HeaderValue::try_from(text.collect::<Result<String>>()?).map_err(|_| {
            Error::invalid("its value has a line break or a control character. Remove it")
        })?;
        value.set_sensitive(true);
        Ok((self.name.clone(), value))
    }
}
