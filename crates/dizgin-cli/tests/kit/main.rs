//! The test kit, through the real binary: init, check, test, export and mock.
#![cfg(test)]

#[path = "../support/mod.rs"]
mod support;

mod check;
mod examples;
mod export;
mod live;
mod malformed;
mod mock;
mod real_model;
mod safety;
mod verdicts;

use std::process::{Child, Command, Stdio};

use support::{Folder, Ran};

const MODEL: &str = "[model]\nname = 'claude-opus-5-5'\n";

/// A tool that runs a line of shell, with further keys.
fn tool(name: &str, line: &str, keys: &str) -> String {
    format!("[[tools]]\nname = '{name}'\ncommand = ['sh', '-c', '''{line}''']\n{keys}\n")
}

/// An agent with a read, `echo`, and a write, `note`, that appends its input to `notes.txt`.
fn note_taker() -> Folder {
    let tools =
        [tool("echo", "cat", "effect = 'read'"), tool("note", "cat >> notes.txt; echo Kept.", "")];
    Folder::new().with("agent.toml", format!("{MODEL}{}", tools.concat()))
}

/// Runs one scenario, of which this is all but the agent and the task.
fn test(folder: &Folder, scenario: &str) -> Ran {
    folder.write("a.test.toml", format!("agent = 'agent.toml'\ntask = 'Go.'\n{scenario}"));
    folder.run(&["test", "a.test.toml"])
}

impl Ran {
    /// Asserts the exit status, and that standard output has each of these phrases.
    #[track_caller]
    fn prints(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        for phrase in phrases {
            assert!(self.stdout.contains(phrase), "no `{phrase}` in:\n{}", self.stdout);
        }
        self
    }
}

/// A process that ends with the test.
struct Background(Child);

impl Background {
    fn start(mut command: Command) -> Self {
        Self(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
