//! What a line of a chat asks for.

use std::path::{Path, PathBuf};

use dizgin::text::{did_you_mean, is_blank};
use dizgin::{Error, Result, Usd};

pub(super) const HELP: &str = "\
/continue     Go on after Ctrl-C, a limit or a failure, or decide a waiting call
/budget X     Let the whole chat cost up to X dollars
/attach FILE  Add a text file, an image or a PDF to the next message
/quit         End the chat, as Ctrl-D does
Ctrl-C stops a turn. End a line with \\ to add another.";

const COMMANDS: [&str; 5] = ["/continue", "/budget", "/attach", "/help", "/quit"];

pub(super) enum Order {
    Nothing,
    Say(String),
    Continue,
    Budget(Usd),
    Attach(PathBuf),
    Help,
    Quit,
}

impl Order {
    /// Piped text may be anyone's, so it can neither raise the cap nor read a file.
    pub(super) fn piped(line: &str) -> Self {
        match line.trim_end() {
            "/quit" | "/exit" => Self::Quit,
            line if is_blank(line) => Self::Nothing,
            line => Self::Say(line.into()),
        }
    }

    pub(super) fn typed(line: &str) -> Result<Self> {
        let (word, rest) = line.trim_end().split_once(' ').unwrap_or((line.trim_end(), ""));
        Ok(match (word, rest.trim()) {
            ("/continue", "") => Self::Continue,
            ("/help" | "/?", "") => Self::Help,
            ("/budget", "") => return Err(Error::invalid("say how many dollars, as in /budget 2")),
            ("/budget", dollars) => Self::Budget(dollars.parse().map_err(Error::invalid)?),
            ("/attach", "") => return Err(Error::invalid("name a file, as in /attach notes.md")),
            ("/attach", path) => Self::Attach(file(path)),
            ("/quit" | "/exit", "") => Self::Quit,
            _ if looks_like_command(word) => {
                let hint = did_you_mean(word, COMMANDS.into_iter().filter(|known| *known != word));
                return Err(Error::invalid(format_args!(
                    "that is no command: {} To send it as a message, begin with a space",
                    hint.unwrap_or_else(|| "/help lists them.".into())
                )));
            }
            _ => Self::piped(line),
        })
    }
}

/// A path such as `/etc/hosts` is no command.
fn looks_like_command(word: &str) -> bool {
    word.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic))
}

/// A terminal quotes the path of a file that is dropped on it. `-` must not mean standard input.
fn file(typed: &str) -> PathBuf {
    let unquoted = shlex::split(typed).filter(|words| words.len() == 1 && cfg!(unix));
    let path = unquoted.map_or_else(|| typed.into(), |words| words.concat());
    match (path.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => Path::new(".").join(path),
    }
}
