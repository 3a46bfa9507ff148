//! A command on a pseudo-terminal.

use std::process::{Command, Stdio};

use rexpect::process::{Signal, WaitStatus};
use rexpect::session::{PtySession, spawn_command};

use crate::support::Folder;

pub(crate) const QUESTION: &str = "[y/N]";
/// The line editor sends this when it has the keyboard.
const EDITOR_IS_READY: &str = "\u{1b}[?2004h";
const PATIENCE_MS: u64 = 60_000;

pub(crate) struct Terminal {
    session: PtySession,
    /// All that has been waited past.
    seen: String,
}

impl Terminal {
    pub(crate) fn open(folder: &Folder, args: &[&str]) -> Self {
        Self::of(folder.command(args))
    }

    pub(crate) fn of(mut command: Command) -> Self {
        command.stdin(Stdio::inherit()).env("TERM", "xterm-256color");
        let session = spawn_command(command, Some(PATIENCE_MS)).expect("a pseudo-terminal");
        Self { session, seen: String::new() }
    }

    /// Waits for this text, and returns what came before it.
    #[track_caller]
    pub(crate) fn sees(&mut self, text: &str) -> String {
        // rexpect takes each byte for a character.
        let bytes: String = text.bytes().map(char::from).collect();
        let before = decoded(&self.session.exp_string(&bytes).expect("the text comes"));
        self.seen.extend([&before, text]);
        before
    }

    pub(crate) fn presses(&mut self, keys: &str) -> &mut Self {
        self.session.send(keys).and_then(|_| self.session.flush()).expect("the keys are sent");
        self
    }

    /// Waits for a chat's prompt, and returns what came before it, without styles.
    #[track_caller]
    pub(crate) fn prompt(&mut self) -> String {
        plain(&self.sees(EDITOR_IS_READY))
    }

    /// Types a line at a prompt that is there, and returns all that comes before the next one.
    #[track_caller]
    pub(crate) fn says(&mut self, line: &str) -> String {
        self.presses(line).presses("\r").prompt()
    }

    #[track_caller]
    pub(crate) fn answers(&mut self, keys: &str) -> &mut Self {
        self.sees(QUESTION);
        self.presses(keys)
    }

    pub(crate) fn terminate(&mut self) {
        self.session.process_mut().signal(Signal::SIGTERM).expect("the signal is sent");
    }

    /// Asserts the exit status, and returns all that was written, with its codes.
    #[track_caller]
    pub(crate) fn ends(&mut self, code: i32) -> String {
        self.seen += &decoded(&self.session.exp_eof().expect("the command ends"));
        let status = self.session.process().wait().expect("a status");
        assert!(
            matches!(status, WaitStatus::Exited(_, own) if own == code),
            "{status:?}\n{}",
            self.seen
        );
        self.seen.clone()
    }
}

pub(crate) fn plain(written: &str) -> String {
    anstream::adapter::strip_str(written).to_string().replace('\r', "")
}

#[track_caller]
pub(crate) fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

fn decoded(bytes: &str) -> String {
    String::from_utf8(bytes.chars().map(|byte| byte as u8).collect()).expect("UTF-8 output")
}
