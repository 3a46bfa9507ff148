//! The examples' scenarios, played by a worker process, against what `dizgin test` makes of them.

use std::collections::BTreeMap;
use std::path::Path;

use dizgin::file::Setup;
use dizgin::testing::{Mock, Scenario, Script};
use dizgin::{Outcome, Status, input};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Table, Value};

use crate::cluster::Server;
use crate::support::{Folder, RUNTIME, repository};

/// The keys that the examples use. One more fails this test until it is played here too.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    agent: String,
    task: String,
    script: Value,
    #[serde(default)]
    decisions: BTreeMap<String, Value>,
    #[serde(default)]
    results: Vec<Canned>,
    #[serde(rename = "expect")]
    _expect: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Canned {
    tool: String,
    text: String,
}

/// A worker runs real tools, so a tool with canned results becomes a program that gives them in turn.
fn can_results(folder: &Folder, keys: &Keys) {
    let mut agent: Table = folder.read(&keys.agent).expect("a file").parse().expect("TOML");
    let mut turns = BTreeMap::<&str, usize>::new();
    for Canned { tool, text } in &keys.results {
        let turn = turns.entry(tool).or_default();
        folder.write(&format!("canned/{tool}/{turn:03}"), text);
        *turn += 1;
    }
    for tool in turns.into_keys() {
        assert!(agent.remove(tool).is_some(), "only a tool with a table of its own is replaced");
        let give = format!(r#"set -- canned/{tool}/*; cat "$1"; rm "$1""#);
        let entry = toml::toml! {
            name = tool
            description = "Gives the next canned result."
            command = ["sh", "-c", give]
            input_schema = { type = "object" }
            repeatable = true
        };
        let tools = agent.entry("tools").or_insert_with(|| Value::Array(Vec::new()));
        tools.as_array_mut().expect("a list").push(entry.into());
    }
    folder.write(&keys.agent, agent.to_string());
}

fn play(server: &Server, folder: Folder, keys: &Keys) -> Outcome {
    let script: Script = match &keys.script {
        Value::String(file) => input::read_script(&folder.path(file)).expect("a script"),
        inline => inline.clone().try_into().expect("a script"),
    };
    let folder = folder.serving(&Mock::new(script));
    let _worker = server.worker_with(&folder, &[&keys.agent]);
    let mut outcome = server.outcome(&folder, &["run", &keys.agent, &keys.task]);
    while outcome.status == Status::Waiting {
        let (run, pending) = (outcome.run.as_str(), &outcome.pending[0]);
        let decide = match &keys.decisions[&*pending.tool] {
            Value::String(word) if word == "yes" => vec!["approve", run, pending.call.as_str()],
            no => {
                let reason = no["no"].as_str().expect("a reason");
                vec!["deny", run, pending.call.as_str(), "--reason", reason]
            }
        };
        outcome = server.outcome(&folder, &decide);
    }
    outcome
}

#[test]
#[ignore = "needs temporal"]
fn the_examples_scenarios_give_the_calls_status_and_dollars_that_they_give_locally() {
    let pattern = repository().join(format!("examples/*/*{}", Scenario::SUFFIX));
    let paths: Vec<_> = glob::glob(pattern.to_str().unwrap()).unwrap().flatten().collect();
    assert!(!paths.is_empty());
    for path in paths {
        let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
        let folder = Folder::example(&name(path.parent().unwrap()));
        let keys: Keys = toml::from_str(&folder.read(&name(&path)).unwrap()).unwrap();
        can_results(&folder, &keys);
        let scenario = Scenario::read(folder.path(&name(&path))).unwrap();
        let verdict = RUNTIME.block_on(scenario.run(&Setup::default())).unwrap();
        assert_eq!(verdict.mismatches, []);

        // A server each, since a killed worker's open polls would swallow the next one's tasks.
        let (local, there) = (verdict.trace.outcome, play(&Server::start(), folder, &keys));

        println!(
            "{}: {} in {} calls for {}",
            name(&path),
            there.status,
            there.calls.len(),
            there.usd
        );
        assert_eq!(Outcome { run: local.run.clone(), ..there }, local, "{}", path.display());
    }
}
