//! The tools of a Model Context Protocol server, over standard streams or Streamable HTTP.

mod client;
mod connection;
mod failure;
mod local;
mod names;
mod output;
mod remote;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::text::did_you_mean;
use dizgin_core::{Approval, Effect, Schema, ToolSpec};
use rmcp::model::Tool as Offered;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::client::Client;
use self::connection::{Connection, Endpoint};
use self::remote::Remote;
use super::process::{self, Program};
use crate::{Env, Error, Result, Tool};

const START_TIMEOUT: Duration = Duration::from_secs(30);

/// An MCP server. Each of its tools is a write, and asks first, unless it is listed otherwise.
///
/// ```no_run
/// use dizgin::{Env, tools::mcp::McpServer};
///
/// # async fn start() -> dizgin::Result<()> {
/// let git = McpServer::command("git", ["mcp-server-git", "-r", "."]);
/// let git = McpServer { read: vec!["git_status".into()], ..git };
/// let tools = git.tools(".".as_ref(), &Env::default()).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// What its tools' names start with: the model sees `<name>_<tool>`.
    pub name: String,
    /// The program that is the server, and its arguments. Give this or `url`.
    pub command: Option<Vec<String>>,
    /// The address of a Streamable HTTP server, in which `${NAME}` is a variable.
    pub url: Option<String>,
    /// Headers for `url`, in whose values `${NAME}` is a variable.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Variables that `command` is given. Their values are taken out of its results.
    #[serde(default)]
    pub env: Vec<String>,
    /// The tools that change nothing, by the server's own names. They run without a question.
    #[serde(default)]
    pub read: Vec<String>,
    /// The only tools that the model gets, by the server's own names. The default is all.
    pub only: Option<Vec<String>>,
    /// The writes that run without a question, by the server's own names.
    #[serde(default)]
    pub allow: Vec<String>,
    /// The writes that the model may make twice running, by the server's own names.
    #[serde(default)]
    pub repeatable: Vec<String>,
    /// Whether to believe the server when it says that a tool only reads, or is idempotent.
    #[serde(default)]
    pub trust_annotations: bool,
    /// Whether to answer a form that the server puts to the user with its defaults, if every field
    /// has one. Any other question is declined.
    #[serde(default)]
    pub accept_defaults: bool,
    /// How long a call, or the server's start, may take. The defaults are 120 and 30.
    pub timeout_seconds: Option<NonZeroU64>,
}

impl McpServer {
    /// A server that is a program, spoken to over its standard streams.
    pub fn command(name: &str, argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let command = Some(argv.into_iter().map(Into::into).collect());
        Self { name: name.into(), command, ..Self::default() }
    }

    /// A server that is spoken to over Streamable HTTP.
    pub fn url(name: &str, url: impl Into<String>) -> Self {
        Self { name: name.into(), url: Some(url.into()), ..Self::default() }
    }

    /// Starts the server in `folder`, or connects to it, and returns its tools, sorted by the
    /// server's own names. The connection lives on the current runtime, and ends, with the program
    /// and all that it started, when the last of these tools is dropped.
    ///
    /// # Errors
    ///
    /// If a key is wrong, a program or a variable is missing, or the server fails to list its
    /// tools in time.
    pub async fn tools(&self, folder: &Path, env: &Env) -> Result<Vec<Tool>> {
        let tools = self.start(folder, env).await;
        tools.map_err(|error| error.within(format_args!("the MCP server `{}`", self.name)))
    }

    /// The program, and those of its arguments that are files: what the model must not change.
    pub fn files(&self, folder: &Path) -> Vec<PathBuf> {
        process::files(self.command.as_deref().unwrap_or_default(), folder)
    }

    async fn start(&self, folder: &Path, env: &Env) -> Result<Vec<Tool>> {
        names::check_server_name(&self.name)?;
        let endpoint = self.endpoint(folder, env)?;
        let timeout = self.timeout().unwrap_or(START_TIMEOUT);
        let client = Client { accepts_defaults: self.accept_defaults };
        let (connection, offered) = Connection::open(&endpoint, client, timeout).await?;
        let connection = Arc::new(connection);
        let chosen = self.choose(offered)?;
        chosen.into_iter().map(|offered| self.tool(offered, connection.clone())).collect()
    }

    fn endpoint(&self, folder: &Path, env: &Env) -> Result<Endpoint> {
        match (&self.command, &self.url) {
            (Some(_), None) if !self.headers.is_empty() => {
                Err(Error::invalid("`headers` goes with `url`. Give a command variables by `env`"))
            }
            (None, Some(_)) if !self.env.is_empty() => {
                Err(Error::invalid("`env` goes with `command`. Write ${NAME} in a header instead"))
            }
            (Some(argv), None) => Program::find(argv, folder, &self.env, env).map(Endpoint::Local),
            (None, Some(url)) => Remote::new(url, &self.headers, env).map(Endpoint::Remote),
            _ => Err(Error::invalid("give it exactly one of `command` and `url`")),
        }
    }

    /// Sorts the tools, since a server's order can change from start to start, and the prompt
    /// cache needs the same bytes.
    fn choose(&self, mut offered: Vec<Offered>) -> Result<Vec<Offered>> {
        offered.sort_by(|a, b| a.name.cmp(&b.name));
        offered.dedup_by(|a, b| a.name == b.name);
        let known: Vec<_> = offered.iter().map(|tool| &*tool.name).collect();
        let only = self.only.as_deref().unwrap_or_default();
        let lists: [(_, &[_]); 4] = [
            ("only", only),
            ("read", &self.read),
            ("allow", &self.allow),
            ("repeatable", &self.repeatable),
        ];
        for (key, names) in lists {
            if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
                let hint = did_you_mean(name, known.iter().copied())
                    .unwrap_or_else(|| format!("it has [{}]", known.join(", ")));
                return Err(Error::invalid(format_args!(
                    "`{key}` names `{name}`, which is not one of its tools; {hint}"
                )));
            }
        }
        offered.retain(|tool| self.keeps(&names::for_model(&self.name, &tool.name)));
        Ok(offered)
    }

    fn tool(&self, offered: Offered, connection: Arc<Connection>) -> Result<Tool> {
        let description = offered.description.as_deref().or(offered.title.as_deref());
        let mut spec = ToolSpec::new(
            &names::for_model(&self.name, &offered.name),
            connection.redact(description.unwrap_or(&offered.name).to_owned()),
            Schema::from(Value::Object((*offered.input_schema).clone())),
        );
        spec.input_schema.compile().map_err(|problem| {
            Error::invalid(format_args!(
                "the schema of `{}` is not usable: {problem}. List the other tools under `only`",
                offered.name
            ))
        })?;

        let hints = offered.annotations.as_ref().filter(|_| self.trust_annotations);
        if hints.and_then(|hint| hint.read_only_hint) == Some(true) {
            spec.effect = Effect::Read;
        }
        spec.idempotent = hints.and_then(|hint| hint.idempotent_hint) == Some(true);

        let name = offered.name;
        Ok(Tool::from_spec(self.declare(spec), move |input, context| {
            let (connection, name) = (connection.clone(), name.to_string());
            async move { connection.call(name, input, &context.key).await }
        }))
    }

    /// Whether the model gets the tool that it would know by this name.
    pub(crate) fn keeps(&self, tool: &str) -> bool {
        self.only.as_ref().is_none_or(|only| self.lists(only, tool))
    }

    /// Whether the tool that the model knows by this name is one of this server's.
    #[cfg(feature = "agent-file")]
    pub(crate) fn owns(&self, tool: &str) -> bool {
        tool.starts_with(&names::for_model(&self.name, "")) && self.keeps(tool)
    }

    pub(crate) fn lists_as_read(&self, tool: &str) -> bool {
        self.lists(&self.read, tool)
    }

    /// Applies the user's rules to one of the server's tools.
    pub(crate) fn declare(&self, spec: ToolSpec) -> ToolSpec {
        ToolSpec {
            effect: if self.lists_as_read(&spec.name) { Effect::Read } else { spec.effect },
            approval: self.lists(&self.allow, &spec.name).then_some(Approval::Allow),
            repeatable: self.lists(&self.repeatable, &spec.name),
            timeout: self.timeout().or(spec.timeout),
            ..spec
        }
    }

    fn lists(&self, own_names: &[String], tool: &str) -> bool {
        own_names.iter().any(|name| names::for_model(&self.name, name) == tool)
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout_seconds.map(|seconds| Duration::from_secs(seconds.get()))
    }
}
