//! Scenarios: an agent file, a task, a script, and what must come of them.

mod cast;
mod export;
mod format;
mod play;
mod scratch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dizgin_core::{UserMessage, bounds};
use dizgin_mock::Script;
use dizgin_mock::shorthand::Either;
pub use play::Verdict;

use self::format::{Attached, Document, Turn};
use super::Expect;
use crate::file::{AgentFile, folder, parse_toml};
use crate::{Error, Result, input, perform};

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
    turns: Vec<(Turn, Option<UserMessage>)>,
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
            max_tokens: None,
            cancel_at_request: document.cancel_at_request,
        };
        let turns = std::iter::once(first).chain(std::mem::take(&mut document.then));
        let turns = turns.map(|mut turn| message(&mut turn, folder).map(|message| (turn, message)));
        Ok(Self {
            path: path.into(),
            turns: turns.collect::<Result<_>>()?,
            script: script.transpose()?,
            document: document.into(),
            agent,
        })
    }
}

/// Takes a turn's message out of it, with the files read. A plain resume has none.
fn message(turn: &mut Turn, folder: &Path) -> Result<Option<UserMessage>> {
    let (words, attached) = (turn.say.take(), std::mem::take(&mut turn.attach));
    if words.is_none() && attached.is_empty() {
        return Ok(None);
    }
    let read = |attached: Attached| match attached {
        Either::Short(path) => input::read_attachment(&folder.join(path)),
        Either::Long(attachment) => Ok(attachment),
    };
    let attachments = attached.0.into_iter().map(read).collect::<Result<_>>()?;
    let message = UserMessage { text: words.unwrap_or_default().into(), attachments };
    perform::check_message(&message).map(|()| Some(message))
}
