//! The rules that tie one turn to the next.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::block::{Block, Kind, Role};
use super::tools::Tools;
use crate::Refusal;
use crate::refusal::Checked;

/// A block in its place in the history.
pub(super) struct Entry<'a> {
    pub(super) role: Role,
    pub(super) message: usize,
    pub(super) index: usize,
    pub(super) block: Block<'a>,
}

impl Entry<'_> {
    pub(super) fn refuse<T>(&self, problem: impl Into<String>) -> Checked<T> {
        Err(Refusal::new(problem)
            .within(format!("messages.{}.content.{}", self.message, self.index)))
    }

    fn refuse_message<T>(&self, problem: impl Into<String>) -> Checked<T> {
        Err(Refusal::new(problem).within(format!("messages.{}", self.message)))
    }
}

/// Neighbouring messages of one role make one turn, which is never empty.
pub(super) fn turns<'e, 'a>(
    entries: &'e [Entry<'a>],
) -> impl DoubleEndedIterator<Item = &'e [Entry<'a>]> {
    entries.chunk_by(|a, b| a.role == b.role)
}

/// A call of a tool that the provider runs.
pub(crate) struct ServerCall {
    pub(crate) id: String,
    pub(crate) tool: String,
}

impl ServerCall {
    pub(crate) fn block(&self) -> Value {
        json!({"type": "server_tool_use", "id": self.id, "name": self.tool, "input": {}})
    }

    pub(crate) fn empty_result(&self) -> Value {
        json!({"type": format!("{}_tool_result", self.tool), "tool_use_id": self.id, "content": []})
    }
}

/// Gives the provider's own calls that the history leaves open.
pub(super) fn check(entries: &[Entry<'_>], tools: &Tools<'_>) -> Checked<Vec<ServerCall>> {
    let mut walk = Walk::default();
    let mut previous: Option<&Entry<'_>> = None;
    for turn in turns(entries) {
        check_order(previous, &turn[0])?;
        match turn[0].role {
            Role::Assistant => walk.model_turn(turn)?,
            Role::User => walk.user_turn(turn, tools)?,
            Role::System => {}
        }
        previous = turn.last();
    }
    walk.all_answered()?;
    Ok(walk.server_calls.into_iter().map(|(_, call)| call).collect())
}

fn check_order(previous: Option<&Entry<'_>>, next: &Entry<'_>) -> Checked {
    match (previous.map(|entry| entry.role), next.role) {
        (None | Some(Role::Assistant), Role::System) => {
            next.refuse_message("a `system` message must follow a `user` message")
        }
        (Some(Role::System), Role::User) => {
            next.refuse_message("a `system` message must be last or precede an `assistant` message")
        }
        _ => Ok(()),
    }
}

struct OpenCall<'e> {
    entry: &'e Entry<'e>,
    id: &'e str,
    toolset: Option<&'e str>,
}

#[derive(Default)]
struct Walk<'e> {
    ids: HashSet<&'e str>,
    unanswered: Vec<OpenCall<'e>>,
    /// Calls whose latest result said that they still run.
    running: HashSet<&'e str>,
    server_calls: Vec<(&'e Entry<'e>, ServerCall)>,
}

impl<'e> Walk<'e> {
    fn model_turn(&mut self, turn: &'e [Entry<'e>]) -> Checked {
        for entry in turn {
            match entry.block.kind {
                Kind::Call { id, .. } if !self.ids.insert(id) => {
                    return entry.refuse("`tool_use` ids must be unique");
                }
                Kind::Call { id, toolset } => self.unanswered.push(OpenCall { entry, id, toolset }),
                Kind::ServerCall { id, tool } => {
                    self.server_calls
                        .push((entry, ServerCall { id: id.into(), tool: tool.into() }));
                }
                Kind::ServerResult { id } => self.server_calls.retain(|(_, call)| call.id != id),
                _ => {}
            }
        }
        match turn.last() {
            Some(last) if last.block.is_thinking() => {
                last.refuse_message("The final block in an assistant message cannot be `thinking`.")
            }
            _ => Ok(()),
        }
    }

    fn user_turn(&mut self, turn: &'e [Entry<'e>], tools: &Tools<'_>) -> Checked {
        let mut answered = HashSet::new();
        for entry in turn {
            match entry.block.kind {
                Kind::Result { id, .. } if !answered.insert(id) => {
                    return entry.refuse(format!(
                        "each tool_use must have a single result. Found multiple `tool_result` \
                         blocks with id: {id}"
                    ));
                }
                Kind::Result { id, toolset, is_running } => {
                    self.answer(entry, id, toolset)?;
                    if is_running && tools.find("wait").is_none() {
                        return entry
                            .refuse("a result with status `running` needs the `wait` tool");
                    }
                    self.running.extend(is_running.then_some(id));
                }
                _ => self.all_answered()?,
            }
        }
        self.all_answered()?;

        let has_only_results = turn.iter().all(|entry| entry.block.is_result());
        let is_stranded = |call: &ServerCall| !has_only_results || tools.find(&call.tool).is_none();
        match self.server_calls.iter().find(|(_, call)| is_stranded(call)) {
            Some((entry, ServerCall { id, tool })) => entry.refuse_message(format!(
                "`{tool}` tool use with id `{id}` was found without a corresponding \
                 `{tool}_tool_result` block"
            )),
            None => Ok(()),
        }
    }

    fn answer(&mut self, result: &Entry<'_>, id: &str, toolset: Option<&str>) -> Checked {
        match self.unanswered.iter().position(|call| call.id == id) {
            Some(index) if self.unanswered.remove(index).toolset == toolset => Ok(()),
            Some(_) => result.refuse("`toolset_name` must be that of the `tool_use` block"),
            None if self.running.remove(id) => Ok(()),
            None => result.refuse(format!(
                "unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each `tool_result` \
                 block must have a corresponding `tool_use` block in the previous message."
            )),
        }
    }

    fn all_answered(&self) -> Checked {
        let Some(first) = self.unanswered.first() else { return Ok(()) };
        let ids: Vec<&str> = self.unanswered.iter().map(|call| call.id).collect();
        first.entry.refuse_message(format!(
            "`tool_use` ids were found without `tool_result` blocks immediately after: {}. Each \
             `tool_use` block must have a corresponding `tool_result` block in the next message.",
            ids.join(", ")
        ))
    }
}
