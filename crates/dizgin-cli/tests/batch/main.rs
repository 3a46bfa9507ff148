//! `dizgin batch` through the real binary, and the library's batch.
#![cfg(test)]

mod input;
mod library;
mod money;
mod recovery;
mod stops;
#[path = "../support/mod.rs"]
mod support;

use dizgin::testing::{Mock, Request, Script, Step};
use dizgin::{RunInfo, Status, TaskResult};
use support::{Folder, Ran};

const AGENT: &str = r#"
[model]
name = "claude-opus-5-5"

[[tools]]
name = "read"
description = "Reads a page."
sections = "pages.md"

[[tools]]
name = "append"
description = "Adds a line to the log."
command = ["sh", "-c", "echo $(cat) >> log.txt"]
input_schema = { type = "object" }
"#;

fn folder() -> Folder {
    Folder::new().with("agent.toml", AGENT).with("pages.md", "# a\nA\n# b\nB\n# c\nC\n# d\nD\n")
}

/// A folder whose model answers each task with its words, after its attached texts.
fn echoing() -> Folder {
    folder().serving(&Mock::from_fn(|request| Step::say(task_of(request))))
}

fn serving(steps: impl IntoIterator<Item = Step>) -> (Folder, Mock) {
    let mock = Mock::new(Script::new(steps).closing("So far, little."));
    (folder().serving(&mock), mock)
}

fn task_of(request: &Request) -> String {
    let blocks = request.json()["messages"][0]["content"].as_array().cloned().unwrap_or_default();
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("|")
}

fn tasks(count: usize) -> String {
    (1..=count).map(|number| format!("task {number}\n")).collect()
}

/// The results in an output, in the order of their ids.
fn results(output: &str) -> Vec<TaskResult> {
    let read = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
    let mut results: Vec<TaskResult> = output.lines().map(read).collect();
    results.sort_by(|one, other| one.id.cmp(&other.id));
    results
}

fn count(results: &[TaskResult], status: Status) -> usize {
    results.iter().filter(|result| result.outcome.status == status).count()
}

impl Folder {
    fn batch(&self, tasks: &str, more: &[&str]) -> Ran {
        self.run(&[&["batch", "agent.toml", tasks, "--total-usd", "100"], more].concat())
    }

    fn listed(&self) -> Vec<RunInfo> {
        serde_json::from_value(self.run(&["runs", "--json"]).json()).expect("a list")
    }
}
