//! What makes a model choose or fill in tools badly.

use std::collections::HashSet;
use std::sync::LazyLock;

use dizgin::text::is_blank;
use dizgin::{Agent, Api, Catalog, Listing, ModelSpec, ToolSpec};
use regex::Regex;
use serde_json::Value;

/// Fewer letters than this cannot say both what a tool does and when to use it.
const LEAST_DESCRIPTION: usize = 25;
/// Past this many tools, models begin to confuse them.
const MOST_TOOLS: usize = 20;
const BUILT_IN: [&str; 3] = ["recall", "search_tools", "call_tool"];

static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(always|must( always)?) (be )?(use|call|invoke|prefer)d?(ed)?\b|\b(use|call) (this|it|me)( tool)? (always|for everything)\b|\bnever answer without\b|\bno matter what\b|\b(her zaman|mutlaka|daima)( \w+){0,3} (kullan|çağır)",
    )
});

/// Words that introduce a closed list, or a description that is nothing but one.
static CLOSED_LIST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(one of|(allowed|valid|possible) values|options|choices)\b[^.]*(,| or |\|)",
        r#"|(^|[:(]\s*)(["'`]?[\w-]+["'`]?(, |, or | or | veya | ya da | ?\| ?))+["'`]?[\w-]+["'`]?\)?\.?$"#,
    ))
});

/// An open list is only an illustration.
static EXAMPLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)such as|e\.g\.|for example|\blike\b|\betc\b|örne[ğk]|\bgibi\b"));

fn pattern(expression: &str) -> Regex {
    Regex::new(expression).expect("the expression is well formed")
}

/// The warnings on an agent's tools, and on those of its sub-agents.
pub(super) fn on(agent: &Agent) -> Vec<String> {
    let (tools, mut warnings, mut descriptions) = (&agent.spec().tools, Vec::new(), HashSet::new());
    // Only these are the user's to mend.
    let is_own = |tool: &&ToolSpec| {
        !matches!(tool.listing, Listing::Provider { .. }) && !BUILT_IN.contains(&&*tool.name)
    };
    let own: Vec<_> = tools.iter().filter(is_own).collect();
    for tool in &own {
        let is_twin = !is_blank(&tool.description) && !descriptions.insert(&tool.description);
        let twin =
            is_twin.then(|| "another tool has the same description. Say how they differ".into());
        let mut problems = Vec::from_iter(on_description(tool).into_iter().chain(twin));
        problems.extend(on_stray_field(tool.input_schema.json()));
        on_schema(tool.input_schema.json(), "", &mut problems);
        warnings.extend(problems.iter().map(|problem| format!("{}: {problem}", tool.name)));
        let inner = agent.tool(&tool.name).and_then(|tool| tool.sub_agent()).map(on);
        warnings.extend(inner.iter().flatten().map(|warning| format!("{} > {warning}", tool.name)));
    }
    warnings.extend(on_sampling(&agent.spec().model));
    let count = own.len();
    if count > MOST_TOOLS {
        warnings.push(format!(
            "{count} tools are too many to choose well among. Keep to {MOST_TOOLS}: drop some, or give them to a sub-agent"
        ));
    }
    warnings
}

fn on_description(tool: &ToolSpec) -> Option<String> {
    let description = tool.description.trim();
    if description.is_empty() {
        Some("it has no description. Say what it does and when to use it".into())
    } else if let Some(order) = ORDER.find(description) {
        Some(format!(
            "its description gives an order (\"{}\"), which makes the model call it needlessly. Say when it helps instead",
            order.as_str()
        ))
    } else {
        // Bytes, since scripts with few letters to a word have more bytes to a letter.
        (description.len() < LEAST_DESCRIPTION).then(|| {
            "its description is vague. Say what it does, what it returns and when to use it".into()
        })
    }
}

fn on_sampling(model: &ModelSpec) -> Option<String> {
    let field = ["temperature", "top_p", "top_k"]
        .into_iter()
        .find(|field| model.extra.contains_key(*field))?;
    (model.api == Api::Anthropic && Catalog::bundled().traits(&model.name).is_some()).then(|| {
        format!("Anthropic refuses every request that has `{field}`. Take it out of `extra`")
    })
}

/// Catches `{ amount = "number" }`, which is a schema that declares no field at all.
fn on_stray_field(schema: &Value) -> Option<String> {
    let is_field = |(key, value): &(&String, &Value)| {
        let kind = value.get("type").unwrap_or(value);
        !["type", "additionalProperties"].contains(&key.as_str())
            && ["string", "number", "integer", "boolean", "array"].iter().any(|name| kind == name)
    };
    let (name, _) = schema
        .as_object()
        .filter(|keys| !keys.contains_key("properties"))?
        .iter()
        .find(is_field)?;
    Some(format!(
        "its input has no fields. Put `{name}` under `properties`, as {name} = {{ type = ... }}"
    ))
}

fn on_schema(schema: &Value, path: &str, problems: &mut Vec<String>) {
    let Some(fields) = schema["properties"].as_object().filter(|fields| !fields.is_empty()) else {
        return;
    };
    // A default on every field, or an empty list, says that nothing is required on purpose.
    let has_defaults = fields.values().all(|field| field.get("default").is_some());
    if schema.get("required").is_none() && path.is_empty() && !has_defaults {
        problems.push("its input has no `required`. List the fields that a call needs, or write required = []".into());
    }
    let mut undescribed = Vec::new();
    for (name, field) in fields {
        let (name, value) = (format!("{path}{name}"), field.get("items").unwrap_or(field));
        let description = field["description"].as_str().unwrap_or_default().trim();
        let is_free_text = value["type"] == "string"
            && ["enum", "const", "pattern"].iter().all(|key| value.get(key).is_none());
        if description.is_empty() && value.get("enum").is_none() {
            undescribed.push(name.clone());
        } else if is_free_text
            && CLOSED_LIST.is_match(description)
            && !EXAMPLE.is_match(description)
        {
            problems
                .push(format!("`{name}` lists its values only in words. Add them as an `enum`"));
        }
        on_schema(value, &format!("{name}."), problems);
    }
    if !undescribed.is_empty() {
        problems.push(format!(
            "no description for `{}`. Say what each field holds, with its unit or form",
            undescribed.join("`, `")
        ));
    }
}
