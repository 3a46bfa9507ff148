//! The fields of a request that stand beside its prompt.

use dizgin_core::{Catalog, ThinkingMode};

use super::tools::Tools;
use super::{Reader, Version, strict};
use crate::Refusal;
use crate::json::{Digest, Node};
use crate::prompt::traits_of;
use crate::refusal::{Checked, require};

const PROMPT_FIELDS: &[&str] = &[
    "model",
    "messages",
    "system",
    "tools",
    "tool_choice",
    "thinking",
    "output_config",
    "cache_control",
    "speed",
    "context_management",
    "compaction",
    "mcp_servers",
    "billing_policy",
    "output_format",
    "resumption",
];
const GENERATION_FIELDS: &[&str] = &[
    "max_tokens",
    "stream",
    "stop_sequences",
    "metadata",
    "service_tier",
    "inference_geo",
    "container",
    "diagnostics",
    "fallbacks",
    "thread",
    "fallback_credit_token",
    "server_timeout_minutes",
];
const SAMPLING_FIELDS: &[&str] = &["temperature", "top_p", "top_k"];
const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max"];

pub(super) struct Options {
    pub(super) max_tokens: u64,
    pub(super) fast: bool,
    pub(super) us_only: bool,
    pub(super) has_output_format: bool,
    pub(super) drops_unbound_thinking: bool,
    /// Of the settings whose change voids the cached messages.
    pub(super) digest: Digest,
    /// What the settings add to the prompt.
    pub(super) tokens: u64,
}

impl Reader<'_> {
    pub(super) fn options(
        &self,
        request: Node<'_>,
        model: &str,
        tools: &Tools<'_>,
    ) -> Checked<Options> {
        self.check_fields(request, model)?;
        let max_tokens = match self.only_counts {
            true => u64::MAX,
            false => request.required("max_tokens", |node| max_tokens(node, model))?,
        };
        let (effort, format) =
            request.optional("output_config", output_config)?.unwrap_or_default();
        let mode =
            request.optional("thinking", |node| thinking(node, model, max_tokens, effort))?;
        let choice =
            request.optional("tool_choice", |node| tool_choice(node, model, mode, tools))?;
        request.optional("stop_sequences", |list| list.each(Node::text))?;
        request.optional("metadata", |metadata| metadata.only(&["user_id"]))?;

        let thinking = request.get("thinking");
        let binding = thinking.and_then(|thinking| thinking.get("block_binding"));
        let on_mismatch = binding.and_then(|binding| binding.str_at("prefix_mismatch_behavior"));
        let settings = [thinking, format].map(|node| node.map(Node::digest).unwrap_or_default());
        Ok(Options {
            max_tokens,
            fast: request.optional("speed", |node| speed(node, model))? == Some("fast"),
            us_only: request.optional("inference_geo", Node::text)? == Some("us"),
            has_output_format: format.is_some(),
            drops_unbound_thinking: on_mismatch == Some("drop_block"),
            digest: (settings.into_iter().chain([Digest::of(effort.unwrap_or_default())]))
                .fold(choice.unwrap_or_default(), Digest::and),
            tokens: format.map_or(0, |format| self.meter.tokens(format.size())),
        })
    }

    fn check_fields(&self, request: Node<'_>, model: &str) -> Checked {
        // A model that is not Anthropic's stands for a compatible server, and those do sample.
        let samples = self.version == Version::Of2023 || Catalog::bundled().traits(model).is_none();
        request.only_where(|key| {
            let generates =
                GENERATION_FIELDS.contains(&key) || (samples && SAMPLING_FIELDS.contains(&key));
            PROMPT_FIELDS.contains(&key) || (generates && !self.only_counts)
        })
    }
}

fn max_tokens(node: Node<'_>, model: &str) -> Checked<u64> {
    let (asked, most) = (node.at_least(0)?, traits_of(model).max_output);
    require!(
        asked <= most.into(),
        "{asked} > {most}, which is the maximum allowed number of output tokens for {model}"
    );
    Ok(asked)
}

fn speed<'a>(node: Node<'a>, model: &str) -> Checked<&'a str> {
    let speed = node.one_of(&["standard", "fast"])?;
    require!(
        speed != "fast" || !model.starts_with("claude-opus-5-6"),
        "fast mode is not supported for this model"
    );
    Ok(speed)
}

/// The effort and the output format.
fn output_config(config: Node<'_>) -> Checked<(Option<&str>, Option<Node<'_>>)> {
    config.only(&["effort", "format", "task_budget"])?;
    config.optional("task_budget", |budget| budget.required("total", |n| n.at_least(20_000)))?;
    let format = config.optional("format", |format| {
        format.only(&["type", "schema"])?;
        format.required("type", |kind| kind.one_of(&["json_schema"]))?;
        format.required("schema", strict::check)?;
        Ok(format)
    })?;
    Ok((config.optional("effort", |effort| effort.one_of(EFFORTS))?, format))
}

fn thinking(
    node: Node<'_>,
    model: &str,
    max_tokens: u64,
    effort: Option<&str>,
) -> Checked<ThinkingMode> {
    let kinds = ["adaptive", "enabled", "disabled", "between_tools"];
    let kind = node.required("type", |kind| kind.one_of(&kinds))?;
    let (mode, fields): (_, &[&str]) = match kind {
        "adaptive" => (ThinkingMode::Adaptive, &["type", "display", "block_binding"]),
        "enabled" => {
            (ThinkingMode::BudgetTokens, &["type", "display", "block_binding", "budget_tokens"])
        }
        "disabled" => (ThinkingMode::Disabled, &["type"]),
        _ => (ThinkingMode::BetweenTools, &["type"]),
    };
    node.only(fields)?;
    node.optional("display", |display| display.one_of(&["omitted", "summarized", "updates"]))?;
    require!(
        traits_of(model).thinking.contains(&mode),
        "\"thinking.type.{kind}\" is not supported for this model."
    );
    if mode == ThinkingMode::BudgetTokens {
        let budget = node.required("budget_tokens", |budget| budget.at_least(1024))?;
        require!(
            budget < max_tokens,
            "`max_tokens` must be greater than `thinking.budget_tokens`."
        );
    }
    let must_think = ["claude-opus-5", "claude-sonnet-5-5", "claude-haiku-5-5"];
    if let Some(effort @ ("xhigh" | "max")) = effort
        && matches!(mode, ThinkingMode::Disabled | ThinkingMode::BetweenTools)
        && must_think.iter().any(|name| model.starts_with(name))
    {
        let problem =
            format!("\"thinking.type.{kind}\" is not supported with effort \"{effort}\".");
        return Err(Refusal::new(problem));
    }
    Ok(mode)
}

/// The digest of the choice, which for a plain `auto` is that of none.
fn tool_choice(
    node: Node<'_>,
    model: &str,
    thinking: Option<ThinkingMode>,
    tools: &Tools<'_>,
) -> Checked<Digest> {
    let kind = node.required("type", |kind| kind.one_of(&["auto", "none", "any", "tool"]))?;
    node.only(match kind {
        "none" => &["type"],
        "tool" => &["type", "name", "disable_parallel_tool_use"],
        _ => &["type", "disable_parallel_tool_use"],
    })?;
    if matches!(kind, "any" | "tool") {
        require!(
            !traits_of(model).refuses_forcing,
            "type \"tool\" and \"any\" are not supported for this model."
        );
        require!(
            thinking != Some(ThinkingMode::BudgetTokens),
            "Thinking may not be enabled when tool_choice forces tool use."
        );
        require!(tools.loaded().next().is_some(), "may only force a call while providing tools");
    }
    if kind == "tool" {
        let name = node.required("name", Node::text)?;
        require!(tools.find(name).is_some(), "Tool '{name}' not found in provided tools");
    }
    let is_default = !node.is_set("disable_parallel_tool_use")? && kind == "auto";
    Ok(if is_default { Digest::default() } else { node.digest() })
}
