//! The keys of an agent file.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use dizgin_core::{Approval, Effect, Limits, Memory, Schema};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::on_wait::{OnWait, list_or_table};
use crate::ModelSettings;
use crate::tools::computer::Computer;
use crate::tools::files::Files;
use crate::tools::http::Http;
use crate::tools::mcp::McpServer;
use crate::tools::shell::Shell;
use crate::tools::web::{WebFetch, WebSearch};

/// An agent for dizgin. Paths are relative to this file, and commands run in its folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "dizgin agent file")]
pub(super) struct Document {
    /// What the agent is called. The default is the file's name without its extension.
    pub(super) name: Option<String>,
    /// The system prompt.
    #[serde(default)]
    pub(super) system: String,
    /// Makes the answer JSON that fits this schema.
    #[schemars(with = "Option<Schema>")]
    pub(super) output_schema: Option<Spanned<Schema>>,
    /// How many tools the model is shown when there are many. It searches for the rest. The default is 15.
    pub(super) listed_tools: Option<usize>,
    /// A program that is told when a run waits for a decision, so that a message can go out.
    #[serde(default, deserialize_with = "list_or_table")]
    #[schemars(with = "Option<OnWaitForms>")]
    pub(super) on_wait: Option<Spanned<OnWait>>,
    /// The model.
    #[schemars(with = "ModelSettings")]
    pub(super) model: Spanned<ModelSettings>,
    /// The brakes.
    #[serde(default)]
    pub(super) limits: Limits,
    /// How the history is kept small.
    #[serde(default)]
    pub(super) memory: Memory,
    /// The tools.
    #[serde(default)]
    #[schemars(with = "Vec<ToolEntry>")]
    pub(super) tools: Vec<Spanned<ToolEntry>>,
    /// Tools that list, search, read and edit files under one folder.
    #[schemars(with = "Option<Files>")]
    pub(super) files: Option<Spanned<Files>>,
    /// A shell in a sandbox.
    #[schemars(with = "Option<Shell>")]
    pub(super) shell: Option<Spanned<Shell>>,
    /// Computer use on an X display.
    #[schemars(with = "Option<Computer>")]
    pub(super) computer: Option<Spanned<Computer>>,
    /// Servers whose tools the agent has too.
    #[serde(default)]
    #[schemars(with = "Vec<McpServer>")]
    pub(super) mcp: Vec<Spanned<McpServer>>,
    /// The provider's web search.
    pub(super) web_search: Option<WebSearch>,
    /// The provider's reading of web pages.
    pub(super) web_fetch: Option<WebFetch>,
}

impl Document {
    /// What the agent in the file at this path is called.
    pub(super) fn name(&self, path: &Path) -> String {
        let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into();
        self.name.clone().unwrap_or_else(stem)
    }
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it only describes what `list_or_table` reads")]
enum OnWaitForms {
    Command(Vec<String>),
    Table(OnWait),
}

/// One tool. It has exactly one of `command`, `sections`, `table`, `save`, `agent` and `http`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolEntry {
    /// What the model calls it.
    pub(super) name: String,
    /// What it does, and when to use it.
    #[serde(default)]
    pub(super) description: String,
    /// A program and its arguments. It gets the input as JSON on standard input.
    pub(super) command: Option<Vec<String>>,
    /// A Markdown file, one section of which a call returns.
    pub(super) sections: Option<PathBuf>,
    /// A CSV or JSON table, in which a call looks up the rows with one key.
    pub(super) table: Option<PathBuf>,
    /// The file that a call replaces.
    pub(super) save: Option<PathBuf>,
    /// Another agent's file.
    pub(super) agent: Option<PathBuf>,
    /// A request to a web service.
    pub(super) http: Option<Http>,
    /// For `table`, the column to look in.
    pub(super) key: Option<String>,
    /// For `table` and `sections`, the file's encoding, such as `windows-1254`. The default is UTF-8.
    pub(super) encoding: Option<String>,
    /// For `command` and `http`, the JSON Schema of the input. The default is no input.
    pub(super) input_schema: Option<Schema>,
    /// For `command`, the variables that it is given.
    pub(super) env: Option<Vec<String>>,
    /// For `command`, the exit statuses that mean success. The default is 0 alone.
    pub(super) ok_exit_codes: Option<Vec<i32>>,
    /// For `command` and `http`, what a call does to the world. The default is `write`.
    pub(super) effect: Option<Effect>,
    /// What the gate does. The default is to ask before a write, and to allow the rest.
    pub(super) approval: Option<Approval>,
    /// Running a call twice does no more than once, so it is run again after a crash.
    pub(super) idempotent: Option<bool>,
    /// The model may make the same call again.
    pub(super) repeatable: Option<bool>,
    /// It is called until something changes, so its calls are never a cycle.
    pub(super) polls: Option<bool>,
    /// The provider holds the model to the schema.
    pub(super) strict: Option<bool>,
    /// The provider streams the input as the model writes it.
    pub(super) eager_input: Option<bool>,
    /// How long a call may take. The default is 120.
    pub(super) timeout_seconds: Option<NonZeroU64>,
}
