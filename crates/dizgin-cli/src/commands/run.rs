//! `dizgin run`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use dizgin::bounds::MESSAGE_BYTES;
use dizgin::{Attachment, Error, Result, UserMessage, input, perform};

use crate::flags::{AskFlags, LimitFlags, ModelFlags};
use crate::place::Place;
use crate::session::{Console, Session};
use crate::system::CtrlC;
use crate::terminal;

const STANDARD_INPUT: &str = "standard input";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent file
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// What to do [default: standard input]
    task: Option<String>,
    /// Add a text file, an image or a PDF; - is standard input; repeatable
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    ask: AskFlags,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let file = self.model.read(&self.agent)?;
        let task = message(self.task, &self.attach)?;
        let console = Console::new(self.ask, CtrlC::Cancels)?;
        #[cfg(feature = "temporal")]
        if let Some(cluster) = place.cluster().await? {
            let session = crate::temporal::Session::new(place, cluster, console);
            return session.run(&file, task, self.limits).await;
        }
        let session = Session::open(place, &file, console, || place.journal()).await?;
        session.drive(session.agent.run(task), self.limits).await
    }
}

/// A message with its files. With no words given, they are read from standard input.
pub(super) fn message(words: Option<String>, files: &[PathBuf]) -> Result<UserMessage> {
    let from_input =
        files.iter().filter(|path| *path == "-").count() + usize::from(words.is_none());
    if from_input > 1 {
        return Err(Error::invalid(
            "standard input can be read only once. Give the task as an argument",
        ));
    }
    if words.is_none() && io::stdin().is_terminal() {
        terminal::note("Type the task, then Ctrl-D on a line of its own.");
    }
    let words = match words {
        Some(words) => words,
        None => input::text(&standard_input()?, STANDARD_INPUT)?.trim_end().to_owned(),
    };
    let attachments = files.iter().map(|path| attachment(path)).collect::<Result<_>>()?;
    let message = UserMessage { text: words.into(), attachments };
    perform::check_message(&message).map(|()| message)
}

pub(super) fn attachment(path: &Path) -> Result<Attachment> {
    if path == "-" {
        return input::attachment(&standard_input()?, STANDARD_INPUT);
    }
    input::read_attachment(path)
}

fn standard_input() -> Result<Vec<u8>> {
    input::read(io::stdin(), STANDARD_INPUT, MESSAGE_BYTES)
}
