//! Scenarios: an agent file, a task, a script, and what must come of them.

mod cast;
mod export;
mod format;
mod play;
mod scratch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dizgin_core::{Attachment, bounds};
use dizgin_mock::Script;
use dizgin_mock::shorthand::{Either, Several};
pub use play::Verdict;

use self::format::{Attached, Document, Turn};
use super::Expect;
use crate::file::{AgentFile, folder, parse_toml};
use crate::{Error, Result, input};

/// A test of an agent file, as `dizgin test` runs it. It keeps its run in memory, and its writes in
/// a temporary folder.
///
/// ```no_run
/// use dizgin::file::Setup;
/// use dizgin::testing::Scenario;
///
/// # async fn example() -> dizgin::Result<()> {
/// let verdict = Scenario::read("saves.test.toml")?.run(&Setup::default()).await?;
/// assert_eq!(verdict.mismatches, []);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    path: PathBuf,
    document: Arc<Document>,
    agent: AgentFile,
    script: Option<Script>,
    turns: Vec<(Turn, Vec<Attachment>)>,
}

impl Scenario {
    /// How the name of a scenario's file ends.
    pub const SUFFIX: &str = ".test.toml";

    /// Reads a scenario, with its agent file, its script and its attachments.
    ///
    /// # Errors
    ///
    /// If one of them is missing or malformed, or the scenario expects nothing.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&input::read_text(path.as_ref(), bounds::SCRIPT_BYTES)?, path)
    }

    /// As [`Scenario::read`], for the text of a file at this path.
    ///
    /// # Errors
    ///
    /// As for [`Scenario::read`].
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let document = parse_toml(&text.replace("\r\n", "\n"), &name)?;
        Self::resolve(document, path).map_err(|error| error.within(name))
    }

    fn resolve(mut document: Document, path: &Path) -> Result<Self> {
        if document.expect == Expect::default() {
            return Err(Error::invalid(
                "it expects nothing. Add an [expect] table, with a line such as status = \"answered\"",
            ));
        }
        let folder = folder(path);
        let mut agent = AgentFile::read(folder.join(&document.agent))?;
        (agent.model, agent.tool_choice) = (document.model.take(), document.tool_choice.take());
        let script = document.script.take().map(|script| match script {
            Either::Short(file) => input::read_script(&folder.join(file)),
            Either::Long(script) => Ok(script),
        });
        let first = Turn {
            say: Some(std::mem::take(&mut document.task)),
            attach: std::mem::take(&mut document.attach),
            limits: document.limits,
            cancel_at_request: document.cancel_at_request,
        };
        let turns =
            std::iter::once(first).chain(std::mem::take(&mut document.then)).map(|mut turn| {
                attachments(std::mem::take(&mut turn.attach), folder).map(|files| (turn, files))
            });
        Ok(Self {
            path: path.into(),
            turns: turns.collect::<Result<_>>()?,
            script: script.transpose()?,
            document: document.into(),
            agent,
        })
    }
}

fn attachments(attached: Several<Attached>, folder: &Path) -> Result<Vec<Attachment>> {
    let read = |attached| match attached {
        Either::Short(path) => input::read_attachment(&folder.join::<PathBuf>(path)),
        Either::Long(attachment) => Ok(attachment),
    };
    attached.0.into_iter().map(read).collect()
}
