//! The benchmark's work, done by the dizgin library with its default journal, which is in memory.

use anyhow::Result;
use dizgin::{Agent, Anthropic, Memory, Tool, ToolSpec};
use dizgin_bench::{DESCRIPTION, Order, SYSTEM, TASK};
use tokio::task::JoinSet;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let order = Order::read()?;
    let (runs, spec) =
        (0..order.runs, ToolSpec::new("read_page", DESCRIPTION, order.schema().into()));
    let read_page = Tool::from_spec(spec, move |input, _| {
        let page = input["section"].as_str().and_then(|name| order.pages.get(name));
        std::future::ready(page.map(|page| page.as_str().into()).ok_or("No such page.".into()))
    });
    let agent = Agent::new(Anthropic::from_env("claude-opus-5-5")?)
        .system(SYSTEM)
        .tool(read_page.pure())
        .memory(Memory { summarize_at_tokens: 900_000, ..Memory::default() })
        .max_steps(100_000)
        .max_usd("1000")
        .build()?;
    let mut runs: JoinSet<_> = runs.map(|_| agent.run(TASK).into_future()).collect();
    while let Some(outcome) = runs.join_next().await {
        println!("{}", outcome??.answer.unwrap_or_default());
    }
    Ok(())
}
