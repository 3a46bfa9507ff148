//! Agents described in TOML.
//!
//! ```no_run
//! use dizgin::file::{AgentFile, Setup};
//!
//! # async fn example() -> dizgin::Result<()> {
//! let agent = AgentFile::read("agent.toml")?.load(&Setup::default()).await?.build()?;
//! let outcome = agent.run("What changed for Ahri?").await?;
//! # Ok(())
//! # }
//! ```

mod format;
mod load;
mod on_wait;
mod outline;
mod stage;
mod stricter;
mod syntax;
mod tool_entry;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dizgin_core::{Limits, Schema, Spec, ToolChoice, bounds};
use dizgin_mock::Script;
pub use load::Setup;
pub(crate) use outline::Outline;
use serde::{Deserialize, Serialize};
pub(crate) use stage::Stage;
pub(crate) use syntax::parse_toml;

use self::format::Document;
use crate::{Error, Result, input};

/// An agent file with those of its sub-agents, as they were read. Each run stores it, so that the
/// run can go on whatever becomes of the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentFile {
    path: PathBuf,
    texts: BTreeMap<PathBuf, String>,
    /// It comes from a run, so the files may have changed since.
    #[serde(skip)]
    is_stored: bool,
    /// Another model than the file's. A price or window that the file states does not carry over.
    pub model: Option<String>,
    /// Another `tool_choice` than the file's.
    pub tool_choice: Option<ToolChoice>,
    /// A script that stands in for every model.
    pub script: Option<Script>,
}

impl AgentFile {
    /// Reads an agent file, and the files of its sub-agents.
    ///
    /// # Errors
    ///
    /// If one cannot be read or is wrong, or they call each other in a cycle. The error has the line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = absolute(path.as_ref())?;
        let mut file = Self {
            path: path.clone(),
            texts: BTreeMap::new(),
            is_stored: false,
            model: None,
            tool_choice: None,
            script: None,
        };
        file.read_with_sub_agents(path, &mut Vec::new())?;
        Ok(file)
    }

    /// The agent file that a run stored. Loading it also reads the files as they are now, and gives
    /// each tool the stricter of its two effects and approvals.
    ///
    /// # Errors
    ///
    /// If the run is a sub-agent's, or was started by a program without one.
    pub fn of(spec: &Spec) -> Result<Self> {
        let stored =
            spec.source.as_ref().and_then(|source| serde_json::from_str(source.get()).ok());
        stored.map(|stored| Self { is_stored: true, ..stored }).ok_or_else(|| {
            Error::invalid(format_args!(
                "this run of `{}` has no agent file of its own. If it is a sub-agent's run, use the run that started it; if a program started it, go on in that program",
                spec.name
            ))
        })
    }

    /// Where it was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its path, as short as the current folder allows.
    pub fn name(&self) -> String {
        shown(&self.path)
    }

    /// The agent's name and brakes, which need no key and no tool.
    ///
    /// # Errors
    ///
    /// If the file is wrong.
    pub fn heading(&self) -> Result<(String, Limits)> {
        let document = self.document(&self.path)?;
        Ok((document.name(&self.path), document.limits))
    }

    /// The JSON Schema of the format, for editors.
    pub fn schema() -> Schema {
        schemars::schema_for!(Document).to_value().into()
    }

    fn read_with_sub_agents(&mut self, path: PathBuf, callers: &mut Vec<PathBuf>) -> Result<()> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        if callers.contains(&identity) {
            let cycle: Vec<_> = callers.iter().chain([&identity]).map(|path| shown(path)).collect();
            return Err(Error::invalid(format_args!(
                "agents call each other in a cycle ({}). Remove one of those tools",
                cycle.join(" -> ")
            )));
        }
        if self.texts.contains_key(&path) {
            return Ok(());
        }
        self.texts.insert(path.clone(), read_text(&path)?);
        callers.push(identity);
        for entry in &self.document(&path)?.tools {
            if let Some(agent) = &entry.get_ref().agent {
                let read = self.read_with_sub_agents(folder(&path).join(agent), callers);
                read.map_err(|error| self.at(&path, entry.span().start, error))?;
            }
        }
        callers.pop();
        Ok(())
    }

    fn text(&self, path: &Path) -> &str {
        self.texts.get(path).map_or("", String::as_str)
    }

    fn document(&self, path: &Path) -> Result<Document> {
        parse_toml(self.text(path), &shown(path))
    }

    /// Says at which line of a file an error is.
    fn at(&self, path: &Path, offset: usize, error: Error) -> Error {
        syntax::at(self.text(path), &shown(path), offset, error)
    }
}

fn read_text(path: &Path) -> Result<String> {
    // TOML keeps a file's own line ends inside its multi-line strings.
    Ok(input::read_text(path, bounds::AGENT_FILE_BYTES)?.replace("\r\n", "\n"))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).ok().filter(|path| path.to_str().is_some());
    absolute.ok_or_else(|| {
        Error::invalid(format_args!(
            "cannot use the path `{}`. Name a file, in UTF-8",
            path.display()
        ))
    })
}

pub(crate) fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// A path as short as the current folder allows.
fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
