//! Where a chat's lines come from: a line editor on a terminal, or else standard input as it is.

use std::io::{self, BufRead};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dizgin::bounds::MESSAGE_BYTES;
use dizgin::{Result, input};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use crate::system::TerminalMode;
use crate::{exit, terminal};

const HISTORY_LINES: usize = 1000;

pub(super) struct Input {
    editor: Option<Arc<Mutex<DefaultEditor>>>,
}

impl Input {
    pub(super) fn new() -> Result<Self> {
        let editor = || {
            // The prompt must not end up in a file that takes the answers.
            let config = Config::builder().behavior(Behavior::PreferTerm);
            DefaultEditor::with_config(config.max_history_size(HISTORY_LINES)?.build())
        };
        let editor = terminal::is_attended().then(editor).transpose().map_err(exit::failed)?;
        Ok(Self { editor: editor.map(|editor| Arc::new(editor.into())) })
    }

    pub(super) fn is_typed(&self) -> bool {
        self.editor.is_some()
    }

    /// Lets the arrow keys bring this back. The editor would draw control characters as they are.
    pub(super) fn remember(&self, line: &str) {
        if let Some(editor) = &self.editor {
            lock(editor).add_history_entry(terminal::text(line)).ok();
        }
    }

    /// The next line, or none at the end. The read goes on if this is dropped, so the chat must end.
    pub(super) async fn line(&self) -> Result<Option<String>> {
        let editor = self.editor.clone();
        let _mode = editor.is_some().then(TerminalMode::keep);
        let read = move || editor.map_or_else(piped, |editor| typed(&mut lock(&editor)));
        tokio::task::spawn_blocking(read).await?
    }
}

fn typed(editor: &mut DefaultEditor) -> Result<Option<String>> {
    let mut lines = String::new();
    loop {
        match editor.readline(if lines.is_empty() { "> " } else { "  " }) {
            Ok(line) => match line.strip_suffix('\\') {
                Some(start) => lines.extend([start, "\n"]),
                None => return Ok(Some(lines + &line)),
            },
            Err(ReadlineError::Interrupted) => {
                lines.clear();
                terminal::hint("Ctrl-D or /quit ends the chat.");
            }
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                terminal::warn("that was not UTF-8. Set the terminal to UTF-8, and type it again");
            }
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => {
                return Err(exit::failed(format_args!("cannot read the terminal: {error}")));
            }
        }
    }
}

fn piped() -> Result<Option<String>> {
    let mut line = Vec::new();
    let read =
        io::Read::take(io::stdin().lock(), MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line);
    read.map_err(|error| exit::failed(format_args!("cannot read standard input: {error}")))?;
    let name = "a line of standard input";
    let line = input::read(&line[..], name, MESSAGE_BYTES)?;
    (!line.is_empty()).then(|| input::text(&line, name)).transpose()
}

fn lock(editor: &Mutex<DefaultEditor>) -> MutexGuard<'_, DefaultEditor> {
    editor.lock().unwrap_or_else(PoisonError::into_inner)
}
