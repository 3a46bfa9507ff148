//! What can be told of an agent from its files, before anything is loaded.

use dizgin_core::{Effect, Limits, Spec};
use toml::Spanned;

use super::{AgentFile, folder};
use crate::builtin::{recall, search};
use crate::tools::mcp::McpServer;
use crate::tools::protected::Protected;
use crate::{Env, Result};

/// An agent with its sub-agents.
#[derive(Default)]
pub(crate) struct Outline {
    /// The brakes that its own file states.
    pub(crate) limits: Limits,
    /// The names of the tools under `[[tools]]` and `[files]`.
    own_tools: Vec<String>,
    /// The names of those that write files by themselves.
    pub(crate) file_writers: Vec<String>,
    pub(crate) servers: Vec<McpServer>,
}

impl Outline {
    pub(crate) fn has_own_tool(&self, name: &str) -> bool {
        self.own_tools.iter().any(|own| own == name)
    }

    pub(crate) fn is_built_in(&self, name: &str) -> bool {
        [recall::NAME, search::NAME, Spec::CALL_TOOL].contains(&name) && !self.has_own_tool(name)
    }
}

impl AgentFile {
    /// The variables that should hold its models' keys, and are not set.
    ///
    /// # Errors
    ///
    /// If a model could not be reached even with a key, as when its address is not a URL.
    pub fn missing_keys(&self, env: &Env) -> Result<Vec<String>> {
        let mut missing = Vec::new();
        for path in self.texts.keys() {
            let model = self.document(path)?.model;
            let key = model.get_ref().missing_key(env);
            let key = key.map_err(|error| self.at(path, model.span().start, error))?;
            missing.extend(key.filter(|key| !missing.contains(key)));
        }
        Ok(missing)
    }

    /// Whether it names a program that is told when a run waits.
    pub fn has_on_wait(&self) -> bool {
        self.document(&self.path).is_ok_and(|document| document.on_wait.is_some())
    }

    pub(crate) fn outline(&self) -> Result<Outline> {
        let mut outline = Outline::default();
        for path in self.texts.keys() {
            let document = self.document(path)?;
            if *path == self.path {
                outline.limits = document.limits;
            }
            for entry in document.tools.into_iter().map(Spanned::into_inner) {
                outline.file_writers.extend(entry.save.map(|_| entry.name.clone()));
                outline.own_tools.push(entry.name);
            }
            // A root that is missing is reported, with its line, when the agent is loaded.
            let tools = document
                .files
                .and_then(|files| files.get_ref().tools(folder(path), &Protected::default()).ok());
            for tool in tools.iter().flatten() {
                let name = tool.spec.name.to_string();
                outline
                    .file_writers
                    .extend((tool.spec.effect == Effect::Write).then(|| name.clone()));
                outline.own_tools.push(name);
            }
            outline.servers.extend(document.mcp.into_iter().map(Spanned::into_inner));
        }
        Ok(outline)
    }
}
