//! Each command and kind of tool, on a small input and a large one.

use std::fmt::Write;

use anyhow::{Result, ensure};
use dizgin_core::{CallOutcome, Outcome};
use dizgin_mock::{Mock, Script, Step};
use serde_json::{Value, json};

use crate::site::{Bench, Cost, Site, sibling};
use crate::workload::{Client, Workload, prose};

const MODEL: &str = "model = { name = \"claude-opus-5-5\" }\n";
const RUN: [&str; 4] = ["run", "agent.toml", "Go.", "--json"];

pub fn all(bench: &Bench) -> Result<()> {
    println!("| Command | Time | CPU | Memory |");
    println!("|---|--:|--:|--:|");
    for (steps, size) in [(4, "4"), (5000, "5,000")] {
        long_run(bench, steps, size)?;
    }
    for (runs, size) in [(10, "10"), (100_000, "100,000")] {
        many_runs(bench, runs, size)?;
    }
    tools(bench)
}

fn row(name: &str, Cost { wall, cpu, memory }: Cost) {
    println!("| {name} | {wall} | {cpu} | {memory} |");
}

fn long_run(bench: &Bench, steps: usize, size: &str) -> Result<()> {
    let workload = Workload { summarises: true, ..Workload::one_run(steps) };
    let site = workload.run(bench, Client::Dizgin)?.site;
    let commands: [(&str, &[&str]); 5] = [
        ("show", &["show", "last"]),
        ("show --json", &["show", "last", "--json"]),
        ("export", &["export", "last"]),
        ("resume", &["resume", "last", "Go on."]),
        ("rm", &["rm", "last"]),
    ];
    for (name, args) in commands {
        row(&format!("`{name}`, {size} steps"), site.dizgin(args)?);
    }
    Ok(())
}

fn many_runs(bench: &Bench, runs: usize, size: &str) -> Result<()> {
    let site = bench.site(&Mock::new(Script::new([Step::say("Done.")])).forgetful())?;
    site.write("agent.toml", MODEL)?;
    site.write("tasks.txt", "Go.\n".repeat(runs))?;
    let commands: [(&str, &[&str]); 7] = [
        ("batch", &["batch", "agent.toml", "tasks.txt", "--total-usd", "1000", "--jobs", "500"]),
        ("runs", &["runs", "--status", "answered"]),
        ("runs --limit 30", &["runs", "--status", "answered", "--limit", "30"]),
        ("runs --status waiting", &["runs", "--status", "waiting"]),
        ("show", &["show", "last"]),
        ("resume", &["resume", "last"]),
        ("rm", &["rm", "last"]),
    ];
    for (name, args) in commands {
        row(&format!("`{name}`, a batch of {size} runs"), site.dizgin(args)?);
    }
    Ok(())
}

/// Times a whole run that makes one call, which must succeed.
fn call(
    bench: &Bench,
    name: &str,
    (tool, input): (&str, Value),
    prepare: impl FnOnce(&Site<'_>) -> Result<String>,
) -> Result<()> {
    let script = Script::new([Step::call(tool, input), Step::say("Done.")]);
    let site = bench.site(&Mock::new(script.agent("helper", Script::new([Step::say("Done.")]))))?;
    site.write("agent.toml", format!("{MODEL}{}", prepare(&site)?))?;
    let cost = site.dizgin(&RUN)?;
    let outcome: Outcome = serde_json::from_str(&site.output()?)?;
    ensure!(
        outcome.calls.iter().map(|call| call.outcome).eq([CallOutcome::Ok]),
        "{name}: {outcome:?}"
    );
    row(&format!("`run`, {name}"), cost);
    Ok(())
}

fn tools(bench: &Bench) -> Result<()> {
    let entry =
        |rest: &str| Ok(format!("[[tools]]\nname = \"t\"\ndescription = \"A tool.\"\n{rest}"));
    for (rows, size) in [(100, "100"), (1_000_000, "1,000,000")] {
        call(bench, &format!("a table of {size} rows"), ("t", json!({"id": "k77"})), |site| {
            let mut table = String::from("id,name,city,amount\n");
            (0..rows).try_for_each(|row| {
                writeln!(table, "k{row},Name {row},City {},{row}.50", row % 81)
            })?;
            site.write("table.csv", table)?;
            entry("table = \"table.csv\"\nkey = \"id\"")
        })?;
    }
    for (files, size) in [(10, "10"), (20_000, "20,000")] {
        let search = ("search_files", json!({"pattern": "needle"}));
        call(bench, &format!("a search of {size} files of 8 KB"), search, |site| {
            for file in 0..files {
                site.write(&format!("repo/{}/{file}.txt", file / 50), prose(file, 8000))?;
            }
            site.write("repo/z.txt", "needle")?;
            Ok("files = { root = \"repo\" }".into())
        })?;
    }
    for count in [2, 200] {
        call(bench, &format!("an MCP server of {count} tools"), ("m_tool_0", json!({})), |_| {
            let command = json!([sibling("mcp-server")?, count.to_string()]);
            Ok(format!("[[mcp]]\nname = \"m\"\ncommand = {command}\nread = [\"tool_0\"]"))
        })?;
    }
    for (bytes, size) in [(1000, "1 KB"), (100_000_000, "100 MB")] {
        call(bench, &format!("a command that prints {size}"), ("t", json!({})), |site| {
            site.write("output.txt", prose(0, bytes))?;
            entry(
                "command = [\"cat\", \"output.txt\"]\neffect = \"read\"\ninput_schema = { type = \"object\" }",
            )
        })?;
    }
    call(
        bench,
        "an HTTP tool",
        ("t", json!({"model": "claude-opus-5-5", "messages": [{"role": "user", "content": "Hi"}]})),
        |site| {
            entry(&format!(
                r#"effect = "read"
input_schema = {{ type = "object" }}
http = {{ method = "POST", url = "{}/v1/messages/count_tokens", headers = {{ anthropic-version = "2023-06-01" }} }}"#,
                site.url()
            ))
        },
    )?;
    call(bench, "a saved file", ("t", json!({"text": "Saved."})), |_| {
        entry("save = \"saved.txt\"\napproval = \"allow\"")
    })?;
    call(bench, "a sub-agent", ("helper", json!({"task": "Go."})), |site| {
        site.write("helper.toml", MODEL)?;
        Ok("tools = [{ name = \"helper\", description = \"Helps.\", agent = \"helper.toml\" }]"
            .into())
    })
}
