//! The tool definitions of a request.

use std::collections::HashSet;

use dizgin_core::Schema;

use super::block::marker;
use super::{Reader, strict};
use crate::Refusal;
use crate::cache::Ttl;
use crate::json::{Digest, Node};
use crate::refusal::{Checked, require};

const CUSTOM_FIELDS: &[&str] = &[
    "type",
    "name",
    "description",
    "input_schema",
    "input_examples",
    "strict",
    "defer_loading",
    "eager_input_streaming",
    "allowed_callers",
    "cache_control",
];

pub(super) struct Tool<'a> {
    /// A toolset has none.
    name: Option<&'a str>,
    is_deferred: bool,
    strict: Option<strict::Load>,
    pub(super) digest: Digest,
    pub(super) tokens: u64,
    pub(super) marker: Option<Ttl>,
}

#[derive(Default)]
pub(super) struct Tools<'a>(Vec<Tool<'a>>);

impl<'a> Tools<'a> {
    /// Those that the model sees from the start.
    pub(super) fn loaded(&self) -> impl Iterator<Item = &Tool<'a>> {
        self.0.iter().filter(|tool| !tool.is_deferred)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Tool<'a>> {
        self.0.iter().find(|tool| tool.name == Some(name))
    }
}

impl Reader<'_> {
    pub(super) fn tools<'a>(&self, request: Node<'a>, model: &str) -> Checked<Tools<'a>> {
        let read = |list: Node<'a>| {
            let tools = Tools(list.each(|tool| self.tool(tool))?);
            let mut names = HashSet::new();
            require!(
                tools.0.iter().filter_map(|tool| tool.name).all(|name| names.insert(name)),
                "Tool names must be unique."
            );
            require!(
                tools.0.is_empty() || tools.loaded().next().is_some(),
                "At least one tool must have defer_loading=false. All tools cannot be deferred."
            );
            strict::check_total(tools.0.iter().filter_map(|tool| tool.strict).collect(), model)?;
            Ok(tools)
        };
        Ok(request.optional("tools", read)?.unwrap_or_default())
    }

    fn tool<'a>(&self, node: Node<'a>) -> Checked<Tool<'a>> {
        let name = |name: Node<'a>| name.identifier(Some(128));
        let (name, strict) = match node.optional("type", Node::text)?.unwrap_or("custom") {
            "custom" => (Some(node.required("name", name)?), custom(node)?),
            toolset if toolset.contains("toolset") => (None, None),
            _ => {
                node.only_where(|key| !["input_schema", "description"].contains(&key))?;
                (Some(node.required("name", name)?), None)
            }
        };
        let (is_deferred, marker) = (node.is_set("defer_loading")?, marker(node)?);
        require!(
            !is_deferred || marker.is_none(),
            "Tools with defer_loading cannot use prompt caching."
        );
        let shown = node.fields().filter(|(key, _)| *key != "cache_control");
        let tokens = self.meter.tokens(shown.map(|(_, value)| value.size()).sum());
        Ok(Tool { name, is_deferred, strict, digest: node.unmarked_digest(), tokens, marker })
    }
}

fn custom(tool: Node<'_>) -> Checked<Option<strict::Load>> {
    tool.only(CUSTOM_FIELDS)?;
    tool.optional("description", Node::text)?;
    tool.optional("input_examples", |examples| {
        let schema = Schema::from(tool.get("input_schema").map(Node::to_value).unwrap_or_default());
        examples.each(|example| schema.check(&example.object()?.to_value()).map_err(Refusal::new))
    })?;
    let is_strict = tool.is_set("strict")?;
    tool.required("input_schema", |schema| {
        schema.required("type", |kind| kind.one_of(&["object"]))?;
        require!(
            ["oneOf", "allOf", "anyOf"].iter().all(|key| schema.get(key).is_none()),
            "input_schema does not support oneOf, allOf, or anyOf at the top level"
        );
        is_strict.then(|| strict::check(schema)).transpose()
    })
}
