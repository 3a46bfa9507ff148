//! Deferred tools: one tool finds them and another calls them. The list that is sent never
//! changes, so the cache and thinking signatures hold, on any provider.

use std::cmp::Reverse;
use std::future::ready;

use dizgin_core::text::clip;
use dizgin_core::{Schema, Spec, ToolSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Tool;

pub(crate) const NAME: &str = "search_tools";
/// How many tools deferring adds.
pub(crate) const TOOLS: usize = 2;
const MOST_FOUND: usize = 5;
const NAMES_BYTES: usize = 500;
const WORD_IN_NAME: usize = 3;

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A tool's name, or a few words for what it should do.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct Call {
    /// The name of a tool that search_tools returned.
    name: String,
    /// Its input, which must fit its input_schema.
    #[serde(rename = "input")]
    _input: Map<String, Value>,
}

#[derive(Serialize)]
struct Found {
    name: String,
    description: String,
    input_schema: Schema,
}

pub(crate) fn tools(deferred: Vec<ToolSpec>) -> [Tool; TOOLS] {
    let names: Vec<_> = deferred.iter().map(|tool| &*tool.name).collect();
    let description = format!(
        "Finds tools among {} more that are not listed here, and returns their schemas. Use it when no listed tool fits. They include: {}",
        names.len(),
        clip(&names.join(", "), NAMES_BYTES)
    );
    let search = move |Search { query }| ready(search(&deferred, &query));
    // The run unwraps a well-formed call before the gate, so only one that names this tool gets here.
    let call =
        |call: Call| ready(Err::<(), _>(format!("Name the tool itself, not `{}`.", call.name)));
    [
        Tool::new(NAME, description, search).pure(),
        Tool::new(Spec::CALL_TOOL, "Calls a tool that search_tools found.", call).pure(),
    ]
}

fn search(tools: &[ToolSpec], query: &str) -> Result<Vec<Found>, &'static str> {
    let query = clip(query, NAMES_BYTES).to_lowercase();
    let words: Vec<_> = query
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let texts: Vec<_> = tools
        .iter()
        .map(|tool| (tool.name.to_lowercase(), tool.description.to_lowercase()))
        .collect();
    let mut scores: Vec<_> = texts
        .iter()
        .map(|(name, _)| if *name == query.trim() { usize::MAX / 2 } else { 0 })
        .collect();
    for word in words {
        let weight = |(name, description): &(String, String)| {
            WORD_IN_NAME * usize::from(name.contains(word))
                + usize::from(description.contains(word))
        };
        // A word that few tools have says more than one that most have.
        let rarity =
            100 * tools.len() / texts.iter().filter(|text| weight(text) > 0).count().max(1);
        scores.iter_mut().zip(&texts).for_each(|(score, text)| *score += weight(text) * rarity);
    }
    let mut ranked: Vec<_> =
        scores.into_iter().zip(tools).filter(|(score, _)| *score > 0).collect();
    ranked.sort_by_key(|(score, _)| Reverse(*score));
    let found = ranked.into_iter().take(MOST_FOUND).map(|(_, tool)| Found {
        name: tool.name.to_string(),
        description: tool.description.clone(),
        input_schema: tool.input_schema.clone(),
    });
    Some(found.collect::<Vec<_>>())
        .filter(|found| !found.is_empty())
        .ok_or("No tool matches. Try other words.")
}
