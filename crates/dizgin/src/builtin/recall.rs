//! The `recall` tool, which reads and searches all that a run has seen, so that neither a cut nor
//! a summary loses anything.

use std::borrow::Cow;

use dizgin_core::text::clip;
use dizgin_core::{
    Attachment, CallEnd, Catalog, Digest, Event, Memory, Price, Record, Reply, Run, Schema, Spec,
    ToolSpec, UserMessage,
};
use regex::RegexBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tool::Work;
use crate::{Result, Tool};

pub(crate) const NAME: &str = "recall";
const MOST_HITS: usize = 20;
const AROUND_HIT: usize = 120;
const LONGEST_QUERY: usize = 1000;
/// Room for the line that says where a page ends.
const NOTE_BYTES: usize = 128;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    id: Option<String>,
    offset: usize,
    query: Option<String>,
}

/// A message or a result.
struct Item<'a> {
    id: String,
    shown: Cow<'a, str>,
    whole: Option<Digest>,
}

pub(crate) fn tool() -> Tool {
    let description = "Reads text that was cut or summarised out of this conversation.";
    let properties = json!({
        "query": {"type": "string", "description": "Exact words to find"},
        "id": {"type": "string", "description": "What to read, such as 3.1"},
        "offset": {"type": "integer", "minimum": 0, "description": "First byte"},
    });
    let schema = Schema::from(json!({"type": "object", "properties": properties}));
    Tool::from_work(ToolSpec::new(NAME, description, schema), Work::Recall).read()
}

/// The agent as the model is shown it. A local model is often small, and one tool more can stop it
/// calling any, so it is shown `recall` only once there is something to recall. Any other has it
/// from the start, since a change of tools would void its paid cache and its thinking.
pub(crate) fn spec_as_sent(run: &Run) -> Cow<'_, Spec> {
    let spec = &**run.spec();
    let is_local = spec.model.price == Price::default()
        && Catalog::bundled().traits(&spec.model.name).is_none();
    if !spec.memory.recall || !is_local || run.history().has_lost_text() {
        return Cow::Borrowed(spec);
    }
    let mut spec = spec.clone();
    spec.tools.retain(|tool| *tool.name != *NAME);
    Cow::Owned(spec)
}

/// Answers a call of the `recall` tool from all of a run's records. `body` gives a stored text.
///
/// # Errors
///
/// If `body` fails.
pub async fn recall<F: Future<Output = Result<String>>>(
    input: Value,
    records: &[Record],
    memory: Memory,
    body: impl Fn(Digest) -> F,
) -> Result<CallEnd> {
    let Input { id, offset, query } = Input::deserialize(input).unwrap_or_default();
    let (id, query) = (id.filter(|id| !id.is_empty()), query.filter(|query| !query.is_empty()));
    let mut items = items(records);
    items.retain(|item| id.as_ref().is_none_or(|id| *id == item.id));
    if items.is_empty() || id.is_none() && query.is_none() {
        let advice = "Give a query to search for, or an id that a search or a note gave you.";
        return Ok(CallEnd::Failed(advice.into()));
    }
    let pattern =
        query.map(|query| regex::escape(&query[..query.floor_char_boundary(LONGEST_QUERY)]));
    let pattern =
        pattern.and_then(|pattern| RegexBuilder::new(&pattern).case_insensitive(true).build().ok());
    let mut hits = Vec::new();
    for item in items {
        let text = match item.whole {
            Some(digest) => body(digest).await?.into(),
            None => item.shown,
        };
        let Some(pattern) = &pattern else { return Ok(page(&text, offset, memory)) };
        let from = text.floor_char_boundary(if id.is_some() { offset } else { 0 });
        let found = pattern.find_iter(&text[from..]).take(MOST_HITS - hits.len());
        hits.extend(found.map(|found| hit(&item.id, &text, from + found.start())));
        if hits.len() == MOST_HITS {
            hits.push(
                "[There may be more. Narrow the query, or give an id and an offset with it.]"
                    .into(),
            );
            break;
        }
    }
    let report = if hits.is_empty() {
        "Nothing matches. Try fewer or other words.".into()
    } else {
        hits.join("\n")
    };
    Ok(CallEnd::Returned(report.into()))
}

/// All that the run has seen, but for its own recalls, which would only be found a second time.
fn items(records: &[Record]) -> Vec<Item<'_>> {
    let (mut items, mut messages, mut replies) = (Vec::new(), 0, 0);
    let mut calls = &[][..];
    for record in records {
        let (id, shown, whole) = match &record.event {
            Event::UserSaid(message) => {
                messages += 1;
                (format!("user.{messages}"), said(message).into(), None)
            }
            Event::Replied { reply, .. } => {
                (replies, calls) = (replies + 1, &reply.calls);
                (format!("reply.{replies}"), replied(reply).into(), None)
            }
            Event::ToolFinished(result) => {
                let call = calls.get((result.call.position as usize).wrapping_sub(1));
                if call.is_some_and(|call: &dizgin_core::Call| call.name == NAME) {
                    continue;
                }
                (result.call.to_string(), Cow::from(&*result.text), result.whole)
            }
            _ => continue,
        };
        items.push(Item { id, shown, whole });
    }
    items
}

fn said(message: &UserMessage) -> String {
    let files = message.attachments.iter().filter_map(|attachment| match attachment {
        Attachment::Text { name, text } => Some(format!("\n\n{name}:\n{text}")),
        Attachment::Media(_) => None,
    });
    std::iter::once(message.text.to_string()).chain(files).collect()
}

fn replied(reply: &Reply) -> String {
    let calls = reply.calls.iter().filter(|call| call.name != NAME);
    std::iter::once(reply.text.clone())
        .chain(calls.map(|call| format!("\n{} {}", call.name, call.input)))
        .collect()
}

fn page(text: &str, offset: usize, memory: Memory) -> CallEnd {
    if offset > text.len() {
        return CallEnd::Failed(format!(
            "It has only {} bytes. Give a smaller offset.",
            text.len()
        ));
    }
    let size = memory.max_result_bytes.saturating_sub(NOTE_BYTES).max(NOTE_BYTES);
    let (from, to) =
        (text.floor_char_boundary(offset), text.floor_char_boundary(offset.saturating_add(size)));
    let note = (to < text.len())
        .then(|| format!("\n[{} bytes in all. Go on with offset {to}.]", text.len()));
    CallEnd::Returned([&text[from..to], &note.unwrap_or_default()].concat().into())
}

fn hit(id: &str, text: &str, at: usize) -> String {
    let from = text.floor_char_boundary(at.saturating_sub(AROUND_HIT));
    json!({"id": id, "offset": from, "text": clip(&text[from..], 3 * AROUND_HIT)}).to_string()
}
