//! The benchmark's work, done by rig: one shared agent, streamed runs, a typed tool.

use std::io::{Error, ErrorKind};
use std::sync::Arc;

use anyhow::{Result, bail};
use dizgin_bench::{DESCRIPTION, Order, SYSTEM, TASK};
use futures_util::StreamExt;
use rig_agent::prelude::*;
use rig_agent::tool::ToolContext;
use rig_core::completion::CacheRetention;
use rig_core::providers::anthropic::{Anthropic, CLAUDE_OPUS_5_5};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::JoinSet;

struct ReadPage(Order);

#[derive(Deserialize)]
struct Page {
    section: String,
}

impl Tool for ReadPage {
    const NAME: &'static str = "read_page";
    type Args = Page;
    type Output = String;
    type Error = Error;

    fn description(&self) -> String {
        DESCRIPTION.into()
    }

    fn parameters(&self) -> Value {
        self.0.schema()
    }

    async fn call(&self, _: &mut ToolContext, page: Page) -> Result<String, Error> {
        self.0.pages.get(&page.section).cloned().ok_or_else(|| ErrorKind::NotFound.into())
    }
}

// One thread, as the dizgin command has: it takes the least CPU.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let order = Order::read()?;
    let model = Anthropic::from_env()?.completion(CLAUDE_OPUS_5_5);
    let mut agent = AgentBuilder::new(model).preamble(SYSTEM).max_tokens(16_000);
    if order.caches {
        agent = agent.cache(CacheRetention::Short);
    }
    let runs = 0..order.runs;
    let agent = Arc::new(agent.default_max_turns(100_000).tool(ReadPage(order)).build());
    let mut runs: JoinSet<_> = runs.map(|_| run(agent.clone())).collect();
    while let Some(answer) = runs.join_next().await {
        println!("{}", answer??);
    }
    Ok(())
}

async fn run(agent: Arc<Agent>) -> Result<String> {
    let mut stream = agent.prompt(TASK).stream();
    while let Some(item) = stream.next().await {
        if let MultiTurnStreamItem::FinalResponse(response) = item? {
            return Ok(response.output().to_string());
        }
    }
    bail!("the run ended without an answer")
}
