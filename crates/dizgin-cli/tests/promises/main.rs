//! The promises, tried on the real binary: killed, raced, starved and given a damaged store.
#![cfg(test)]
#![cfg(unix)]

mod bounds;
mod cap;
mod changes;
mod clock;
mod key;
mod kills;
mod races;
mod signals;
mod store;
#[path = "../support/mod.rs"]
mod support;

use std::ffi::OsStr;
use std::process::{Child, Command, Stdio};

use dizgin::testing::{Script, Step};
use dizgin::{CallOutcome, Outcome};
use serde_json::json;
use support::{Folder, Ran};

const MODEL: &str = "[model]\nname = 'claude-opus-5-5'\n";
const RUN: &[&str] = &["run", "agent.toml", "Go.", "--json"];
const RESUME: &[&str] = &["resume", "last", "--json"];

/// The entry of a tool that is this shell script, with further keys.
fn tool(name: &str, script: &str, keys: &str) -> String {
    format!(
        "[[tools]]\nname = '{name}'\ndescription = 'A tool.'\ncommand = ['sh', '-c', '{script}']\n\
         input_schema = {{ type = 'object' }}\n{keys}\n"
    )
}

/// The entry of a tool that is the agent in the file of the same name.
fn sub_agent(name: &str) -> String {
    format!("[[tools]]\nname = '{name}'\ndescription = 'An agent.'\nagent = '{name}.toml'\n")
}

/// An agent whose tool `append` adds its input to the file `lines`, unasked.
fn appender() -> String {
    let append = tool("append", "cat >> lines; sleep 0.01", "approval = 'allow'");
    format!("{MODEL}[limits]\nmax_errors = 100\n{append}")
}

/// A script that appends so many different lines, and then answers.
fn appends(lines: usize) -> Script {
    let steps = (0..lines).map(|n| Step::call("append", json!({"n": n})));
    Script::new(steps.chain([Step::say("Done.")]))
}

fn lines(folder: &Folder) -> Vec<String> {
    folder.read("lines").unwrap_or_default().lines().map(String::from).collect()
}

fn outcomes(outcome: &Outcome) -> Vec<CallOutcome> {
    outcome.calls.iter().map(|call| call.outcome).collect()
}

/// A command that has started. A test that fails takes it along.
struct Started(Option<Child>);

impl Started {
    fn new(mut command: Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    /// Sends SIGKILL. There is an exit code only if it had ended before that.
    fn kill(mut self) -> Ran {
        self.child().kill().unwrap();
        self.finish()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

/// The same command, with other words in place of its program.
fn through(words: &[&OsStr], command: &Command) -> Command {
    let mut other = Command::new(words[0]);
    other.args(&words[1..]).args(command.get_args()).stdin(Stdio::null());
    other.current_dir(command.get_current_dir().unwrap()).env_clear();
    other.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    other
}

/// The same command, after a shell has set limits on it.
fn limited(limits: &str, command: &Command) -> Command {
    let script = format!("{limits} && exec \"$0\" \"$@\"");
    through(&["sh".as_ref(), "-c".as_ref(), script.as_ref(), command.get_program()], command)
}
