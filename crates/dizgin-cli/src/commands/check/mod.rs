//! `dizgin check`.

mod advice;

use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::file::{AgentFile, Setup};
use dizgin::testing::{Mock, Script};
use dizgin::text::counted;
use dizgin::{Agent, Approval, Effect, Listing, Result, Usage, Usd, likely_tokens};
use serde::Serialize;

use crate::place::Place;
use crate::terminal::style::{BOLD, DIM, GOOD, NOTICE};
use crate::terminal::{self, line};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent file
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// Check it with this model, not the file's
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
}

#[derive(Serialize)]
struct Checked {
    #[serde(flatten)]
    agent: Described,
    warnings: Vec<String>,
    /// What a real run would still need from the environment.
    missing_keys: Vec<String>,
}

#[derive(Serialize)]
struct Described {
    name: String,
    model: String,
    max_steps: u32,
    max_usd: Usd,
    /// An estimate of what each request holds besides the conversation.
    fixed_tokens: u64,
    /// The most that the provider adds to that, unseen.
    provider_tokens: u64,
    /// What those tokens cost when they are written to the cache, and when they are read from it.
    fixed_usd: Usd,
    fixed_usd_cached: Usd,
    tools: Vec<Row>,
    /// The tools that the provider runs, where no gate can stand before them.
    server_tools: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    effect: Effect,
    approval: Approval,
    /// The model finds it by searching.
    deferred: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<Described>,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let mut file = AgentFile::read(&self.agent)?;
        file.model = self.model;
        let setup = Setup { mock: Some(Mock::new(Script::default())), ..place.setup()? };
        let missing_keys = file.missing_keys(&setup.env)?;
        let agent = file.load(&setup).await?.build().map_err(|error| error.within(file.name()))?;
        let checked =
            Checked { agent: describe(&agent), warnings: advice::on(&agent), missing_keys };
        if place.json {
            terminal::print_json(&checked)
        } else {
            terminal::print(checked.lines().join("\n"))
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(agent: &Agent) -> Described {
    let (spec, limits) = (agent.spec(), agent.limits());
    let has_tools = !(spec.tools.is_empty() && spec.server_tools.is_empty());
    let fixed_tokens = likely_tokens(spec.fixed_bytes);
    let provider_tokens = if has_tools { spec.hidden_tokens() } else { 0 };
    let (price, tokens) = (spec.model.price, fixed_tokens + provider_tokens);
    let rows = spec.tools.iter().map(|tool| Row {
        name: tool.name.to_string(),
        effect: tool.effect,
        approval: tool.approval_for(tool.effect),
        deferred: tool.listing == Listing::Deferred,
        agent: agent.tool(&tool.name).and_then(|tool| tool.sub_agent()).map(describe),
    });
    Described {
        name: spec.name.clone(),
        model: spec.model.name.clone(),
        max_steps: limits.max_steps,
        max_usd: limits.max_usd,
        fixed_tokens,
        provider_tokens,
        fixed_usd: price.cost(&Usage { cache_write: tokens, ..Usage::default() }),
        fixed_usd_cached: price.cost(&Usage { cache_read: tokens, ..Usage::default() }),
        tools: rows.collect(),
        server_tools: spec.server_tools.iter().map(|tool| tool.name.clone()).collect(),
    }
}

impl Checked {
    fn lines(&self) -> Vec<String> {
        let mut lines = self.agent.lines();
        lines.extend(
            self.warnings
                .iter()
                .map(|warning| format!("{NOTICE}warning{NOTICE:#}: {}", line(warning))),
        );
        lines.extend(
            self.missing_keys.iter().map(|key| {
                format!("{DIM}A real run needs {}, which is not set.{DIM:#}", line(key))
            }),
        );
        lines.push(format!("{GOOD}ok{GOOD:#}, {}", counted(self.warnings.len() as u64, "warning")));
        lines
    }
}

impl Described {
    fn lines(&self) -> Vec<String> {
        let Self { max_usd, fixed_tokens, provider_tokens, fixed_usd, fixed_usd_cached, .. } = self;
        let (name, model, steps) =
            (line(&self.name), line(&self.model), counted(self.max_steps, "step"));
        let mut lines = vec![
            format!("{BOLD}{name}{BOLD:#} on {model}: at most {steps} and {max_usd} a run"),
            format!(
                "Fixed in each request: about {fixed_tokens} tokens, and up to {provider_tokens} that the provider adds. \
                 {fixed_usd:.4}, or {fixed_usd_cached:.4} from the cache"
            ),
        ];
        let names = self.tools.iter().map(|row| &row.name).chain(&self.server_tools);
        let width = names.map(String::len).max().unwrap_or_default();
        for Row { name, effect, approval, deferred, agent } in &self.tools {
            let (effect, style) =
                (effect.to_string(), if *approval == Approval::Allow { DIM } else { NOTICE });
            let note = if *deferred { "  (found by searching)" } else { "" };
            lines.push(format!("  {name:width$}  {effect:5}  {style}{approval}{style:#}{note}"));
            lines.extend(agent.iter().flat_map(Self::lines).map(|inner| format!("    {inner}")));
        }
        lines.extend(
            self.server_tools
                .iter()
                .map(|name| format!("  {name:width$}  run by the provider, unasked")),
        );
        lines
    }
}
