//! Random agents: their models, tools, sub-agents and limits.

use std::num::NonZeroU32;
use std::sync::LazyLock;

use dizgin::tools::web::WebSearch;
use dizgin::{
    Agent, Api, Approval, Effect, Limits, Media, MediaType, Memory, ModelSettings, Price, Schema,
    Tier, Tool, ToolChoice, ToolSpec, Usd,
};
use serde_json::json;

use crate::dice::Dice;
use crate::provider::Provider;

/// A tool as its user declared it. The world judges calls by this, and not by what a run stores.
pub(crate) struct Declared {
    pub(crate) name: &'static str,
    pub(crate) effect: Effect,
    pub(crate) approval: Approval,
    pub(crate) idempotent: bool,
    repeatable: bool,
    polls: bool,
}

const fn tool(name: &'static str, effect: Effect, approval: Approval) -> Declared {
    Declared { name, effect, approval, idempotent: false, repeatable: false, polls: false }
}

pub(crate) const SUB_AGENT: &str = "delegate";

pub(crate) const TOOLS: [Declared; 9] = [
    tool("work_out", Effect::Pure, Approval::Allow),
    tool("look", Effect::Read, Approval::Allow),
    Declared { polls: true, ..tool("poll", Effect::Read, Approval::Allow) },
    tool("peek", Effect::Read, Approval::Ask),
    tool("send", Effect::Write, Approval::Ask),
    tool("append", Effect::Write, Approval::Allow),
    Declared { idempotent: true, ..tool("put", Effect::Write, Approval::Ask) },
    Declared { repeatable: true, ..tool("shell", Effect::Write, Approval::Allow) },
    tool("wipe", Effect::Write, Approval::Deny),
];

/// Of every tool's input, and of a structured answer.
static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}).into()
});

impl Declared {
    /// The world plays the tool, so its function is never called.
    fn tool(&self) -> Tool {
        let spec = ToolSpec {
            effect: self.effect,
            approval: Some(self.approval),
            idempotent: self.idempotent,
            repeatable: self.repeatable,
            polls: self.polls,
            ..ToolSpec::new(self.name, "A tool.", SCHEMA.clone())
        };
        Tool::from_spec(spec, |_, _| std::future::pending())
    }
}

pub(crate) fn any(dice: &mut Dice, provider: &mut Provider) -> Agent {
    let depth = dice.pick(&[0, 0, 0, 1, 1, 2]);
    agent(dice, provider, "root", depth, true)
}

fn agent(dice: &mut Dice, provider: &mut Provider, name: &str, depth: u8, writes: bool) -> Agent {
    let offered = TOOLS.iter().filter(|tool| writes || tool.effect != Effect::Write);
    let mut tools: Vec<_> = offered.filter(|_| dice.percent(50)).map(Declared::tool).collect();
    if depth > 0 {
        // Sub-agents that only read run side by side, and compete for the wallet.
        let writes = writes && dice.percent(50);
        let inner = agent(dice, provider, &format!("{name}_{SUB_AGENT}"), depth - 1, writes);
        let tool = inner.as_tool(SUB_AGENT, "A sub-agent.");
        tools.push(if dice.percent(15) { tool.approval(Approval::Ask) } else { tool });
    }
    let settings = settings(dice, &tools);
    let searches = settings.api == Api::Anthropic && dice.percent(15);
    let mut builder = Agent::new(provider.serve(dice, name, settings))
        .name(name)
        .system(dice.pick(&["", "Be brief."]))
        .tools(tools)
        .limits(limits(dice))
        .memory(Memory {
            summarize_at_tokens: dice.pick(&[300, 1500, 50_000, 50_000]),
            max_result_bytes: dice.pick(&[0, 300, 32_768, 32_768]),
            recall: dice.percent(30),
        });
    if searches {
        let (allowed_domains, blocked_domains) = Default::default();
        let max_uses = NonZeroU32::MIN;
        builder = builder.server_tool(WebSearch { max_uses, allowed_domains, blocked_domains });
    }
    if dice.percent(10) {
        builder = builder.output_schema(SCHEMA.clone());
    }
    builder.build().unwrap()
}

fn settings(dice: &mut Dice, tools: &[Tool]) -> ModelSettings {
    let name = dice.pick(&["claude-opus-5-5", "claude-haiku-5-5", "claude-opus-4-5", "local"]);
    let dollars = dice.pick(&[0, 1, 2, 4, 4, 4, 10]);
    let tier = Tier { above_tokens: dice.number(500..4000), times: 5 };
    let price = Price {
        cache_read: dice.percent(50).then_some(Usd::from_cents(10 * dollars)),
        tier: dice.percent(30).then_some(tier),
        ..Price::new(Usd::from_cents(100 * dollars), Usd::from_cents(500 * dollars))
    };
    let tool_choice = match (dice.number(0..20), tools.first()) {
        (0, _) => ToolChoice::None,
        (1, Some(_)) => ToolChoice::Any,
        (2, Some(tool)) => ToolChoice::Tool(tool.spec().name.to_string()),
        _ => ToolChoice::Auto,
    };
    ModelSettings {
        api: if name == "local" { Api::OpenAi } else { Api::Anthropic },
        max_tokens: NonZeroU32::new(dice.pick(&[0, 0, 600, 2000, 6000])),
        price: Some(price),
        context_window: dice.percent(20).then(|| dice.number(1500..6000)),
        tool_choice,
        ..ModelSettings::new(name)
    }
}

pub(crate) fn limits(dice: &mut Dice) -> Limits {
    Limits {
        max_steps: dice.pick(&[0, 1, 2, 3, 4, 6, 6, 8, 8, 12, 12]),
        max_usd: Usd::from_cents(dice.pick(&[0, 10, 15, 20, 30, 50, 100, 100, 300, 1000])),
        max_errors: NonZeroU32::new(dice.pick(&[1, 3, 3, 10])).unwrap(),
        max_minutes: dice.pick(&[0.2, 3.0, 60.0, 60.0, 60.0, 60.0]),
        retry_minutes: dice.pick(&[0.0, 0.5, 15.0]),
        max_total_tokens: dice.percent(5).then(|| dice.number(0..20_000)),
        closing_answer: dice.percent(80),
    }
}

pub(crate) fn media(media_type: MediaType) -> Media {
    Media::new(media_type, "AAAA")
}
