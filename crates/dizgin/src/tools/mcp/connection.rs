//! A session with one server: the handshake, the list of tools, and calls.

use std::time::Duration;

use dizgin_core::{CallKey, Output};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, JsonObject, ProtocolVersion, Tool as Offered};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use serde_json::Value;
use tokio::time::Instant;

use super::client::Client;
use super::failure::Failure;
use super::local::Local;
use super::output;
use super::remote::Remote;
use crate::env::Secrets;
use crate::tools::process::Program;
use crate::{Error, Result, ToolError};

/// Where, in a request's `_meta`, a server finds the call's key.
const CALL_KEY: &str = "dizgin/callKey";

type Service = RunningService<RoleClient, Client>;

/// Where a server is to be found.
pub(super) enum Endpoint {
    Local(Program),
    Remote(Remote),
}

/// Dropping it ends the session, and the program if there is one.
pub(super) struct Connection {
    service: Service,
    local: Option<Local>,
    secrets: Secrets,
}

impl Connection {
    /// Connects, and lists the tools.
    ///
    /// The older handshake goes first. Most servers know it, whereas some that know only it answer
    /// the newer one by exiting or by silence.
    pub(super) async fn open(
        endpoint: &Endpoint,
        client: Client,
        timeout: Duration,
    ) -> Result<(Self, Vec<Offered>)> {
        let started = Instant::now();
        let attempt = |lifecycle| Self::attempt(endpoint, client, lifecycle, started, timeout);
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let opened = match attempt(ClientLifecycleMode::Initialize).await {
            Err(failure @ Failure::Handshake(_)) => {
                match attempt(ClientLifecycleMode::Discover { preferred_versions }).await {
                    Err(Failure::Handshake(_) | Failure::Ended(_)) => Err(failure),
                    second => second,
                }
            }
            first => first,
        };
        opened.map_err(|failure| Error::invalid(endpoint.secrets().redact(failure.for_user())))
    }

    async fn attempt(
        endpoint: &Endpoint,
        client: Client,
        lifecycle: ClientLifecycleMode,
        started: Instant,
        timeout: Duration,
    ) -> Result<(Self, Vec<Offered>), Failure> {
        let mut local = None;
        let talk = async {
            let service = match endpoint {
                Endpoint::Local(program) => {
                    let (running, transport) = Local::start(program).await?;
                    local = Some(running);
                    client.serve_with_lifecycle(transport, lifecycle).await?
                }
                Endpoint::Remote(remote) => {
                    client.serve_with_lifecycle(remote.transport(), lifecycle).await?
                }
            };
            let offered = service.list_all_tools().await?;
            Ok((service, offered))
        };
        let left = timeout.saturating_sub(started.elapsed());
        match tokio::time::timeout(left, talk).await.unwrap_or(Err(Failure::slow(timeout))) {
            Ok((service, offered)) => {
                Ok((Self { service, local, secrets: endpoint.secrets().clone() }, offered))
            }
            Err(failure) => Err(failure.explained_by(local.as_ref()).await),
        }
    }

    /// Calls a tool. Dropping the future tells the server that the call is cancelled.
    pub(super) async fn call(
        &self,
        tool: String,
        input: Value,
        key: &CallKey,
    ) -> Result<Output, ToolError> {
        let Value::Object(arguments) = input else {
            return Err("The input must be a JSON object.".into());
        };
        let mut request = CallToolRequestParams::new(tool).with_arguments(arguments);
        request.meta = Some(JsonObject::from_iter([(CALL_KEY.into(), key.as_str().into())]).into());

        let was_open = !self.service.is_transport_closed();
        let result = match self.service.call_tool(request).await {
            Ok(result) => output::of(result),
            Err(error) => Err(Failure::from(error)
                .explained_by(self.local.as_ref())
                .await
                .for_model(was_open)),
        };
        result
            .map(|output| Output { text: self.redact(output.text), ..output })
            .map_err(|error| ToolError { message: self.redact(error.message), ..error })
    }

    pub(super) fn redact(&self, text: String) -> String {
        self.secrets.redact(text)
    }
}

impl Endpoint {
    fn secrets(&self) -> &Secrets {
        match self {
            Self::Local(program) => program.secrets(),
            Self::Remote(remote) => remote.secrets(),
        }
    }
}
