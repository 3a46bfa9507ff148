//! What a resume may bring to a run, and what it changes there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Run;
use super::memory::fit_one_request;
use crate::text::is_blank;
use crate::{
    AskId, Catalog, Cause, Decision, Event, Limits, MEDIA_BYTES_PER_REQUEST, MediaProblem,
    PICTURES_PER_REQUEST, RunId, Servers, Spec, ToolChange, UserMessage, bounds, is_default,
};

/// What a caller brings to a run that it resumes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ResumeInput {
    /// Other limits.
    pub limits: Option<Limits>,
    /// Answers to its questions.
    pub decisions: Vec<(AskId, Decision)>,
    /// A new message.
    pub message: Option<UserMessage>,
    /// Another limit on the size of a reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_tokens: Option<std::num::NonZeroU32>,
    /// The run's history may go to another server than the one that it has used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_server: bool,
}

/// Why a run cannot begin, or go on, with what it was given.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum InvalidResume {
    #[error("the run {run} has no waiting call `{ask}`. It may have been decided already")]
    NotWaiting { run: RunId, ask: AskId },
    #[error("the message is empty. Say what the agent is to do")]
    EmptyMessage,
    #[error("the message is over the limit of {} MiB. Shorten it", bounds::MESSAGE_BYTES >> 20)]
    LongMessage,
    #[error("an attached picture or PDF cannot be sent: {0}. Save a smaller one, or split it")]
    Attachment(MediaProblem),
    #[error(
        "the attached pictures and PDFs are over the limit of {PICTURES_PER_REQUEST} files or {} MiB of Base64. Attach fewer",
        MEDIA_BYTES_PER_REQUEST >> 20
    )]
    TooManyAttachments,
    #[error("{model} writes at most {most} tokens in a reply. Lower max_tokens")]
    MaxTokens { model: String, most: u32 },
    #[error("{run} is a sub-agent's run. Go on with the run that started it, {parent}")]
    SubAgent { run: RunId, parent: RunId },
    #[error(
        "{run} has sent its history to {stored}, and would now send it to {present}. Set the base URL as it was, or allow that with --new-server"
    )]
    OtherServer { run: RunId, stored: String, present: String },
}

impl ResumeInput {
    /// Adds a message. If there is one already, the two become one.
    pub fn say(&mut self, message: UserMessage) {
        self.message = Some(match self.message.take() {
            None => message,
            Some(first) => UserMessage {
                text: match (is_blank(&first.text), is_blank(&message.text)) {
                    (true, _) => message.text,
                    (_, true) => first.text,
                    _ => format!("{}\n\n{}", first.text, message.text).into(),
                },
                attachments: [first.attachments, message.attachments].concat(),
            },
        });
    }

    /// Adds all that `more` brings.
    pub fn extend(&mut self, more: Self) {
        self.limits = more.limits.or(self.limits);
        self.decisions.extend(more.decisions);
        self.max_tokens = more.max_tokens.or(self.max_tokens);
        self.new_server |= more.new_server;
        if let Some(message) = more.message {
            self.say(message);
        }
    }

    /// Whether it brings decisions and nothing else. Those can be recorded while another process
    /// drives the run.
    pub fn only_decides(&self, run: &Run) -> bool {
        !self.decisions.is_empty()
            && self.message.is_none()
            && self.max_tokens.is_none()
            && self.limits.is_none_or(|limits| limits == run.limits())
    }

    /// The events with which the run goes on. There are none if it has nothing left to do.
    ///
    /// # Errors
    ///
    /// If a decision names a call that does not wait, or the message or `max_tokens` is unusable.
    pub fn events(self, run: &Run) -> Result<Vec<Event>, InvalidResume> {
        let decided = run.decision_events(self.decisions)?;
        self.message.as_ref().map(check_message).transpose()?;
        let max_tokens =
            self.max_tokens.map(|tokens| run.check_max_tokens(tokens.get())).transpose()?;
        let has_ended = run.stop().is_some_and(|stop| {
            stop.status.is_final() && (max_tokens.is_none() || stop.cause != Some(Cause::MaxTokens))
        });
        if has_ended && self.message.is_none() {
            return Ok(Vec::new());
        }
        let limits = self.limits.filter(|limits| *limits != run.limits());
        Ok(std::iter::once(Event::Resumed)
            .chain(limits.map(Event::LimitsChanged))
            .chain(max_tokens.map(Event::MaxTokensChanged))
            .chain(decided)
            .chain(self.message.map(Event::UserSaid))
            .collect())
    }
}

/// Refuses a message that says nothing, or that no provider would take.
///
/// # Errors
///
/// If it is blank and has no attachment, or it or its attachments are over a limit.
pub fn check_message(message: &UserMessage) -> Result<(), InvalidResume> {
    if is_blank(&message.text) && message.attachments.is_empty() {
        Err(InvalidResume::EmptyMessage)
    } else if message.text.len() > bounds::MESSAGE_BYTES {
        Err(InvalidResume::LongMessage)
    } else if !fit_one_request(message.media(), 1) {
        Err(InvalidResume::TooManyAttachments)
    } else {
        message.media().try_for_each(|media| media.check().map_err(InvalidResume::Attachment))
    }
}

/// Refuses to send a history to another server than before. One with no stored server may go to any.
///
/// # Errors
///
/// If a model's origin in `present` differs from that in `stored`.
pub fn check_servers(
    run: &RunId,
    stored: &Servers,
    present: &Servers,
) -> Result<(), InvalidResume> {
    let moved = stored.iter().find_map(|(model, stored)| {
        Some((stored.clone(), present.get(model).filter(|&present| present != stored)?.clone()))
    });
    moved.map_or(Ok(()), |(stored, present)| {
        Err(InvalidResume::OtherServer { run: run.clone(), stored, present })
    })
}

impl Run {
    /// The records of these decisions, which need no driver.
    ///
    /// # Errors
    ///
    /// If one names a call that does not wait.
    pub fn decision_events(
        &self,
        decisions: Vec<(AskId, Decision)>,
    ) -> Result<Vec<Event>, InvalidResume> {
        let mut open: Vec<_> = self.pending().map(|pending| &pending.call).collect();
        let decide = |(ask, decision)| match open.iter().position(|open| **open == ask) {
            Some(place) => {
                open.swap_remove(place);
                Ok(Event::Decided { ask, decision })
            }
            None => Err(InvalidResume::NotWaiting { run: self.id.clone(), ask }),
        };
        decisions.into_iter().map(decide).collect()
    }

    /// Refuses a sub-agent's run, which goes on only through the run that started it.
    ///
    /// # Errors
    ///
    /// If it is one.
    pub fn check_is_root(&self) -> Result<(), InvalidResume> {
        match (&self.start.sub_agent, &self.start.parent) {
            (Some(_), Some(parent)) => {
                Err(InvalidResume::SubAgent { run: self.id.clone(), parent: parent.clone() })
            }
            _ => Ok(()),
        }
    }

    /// Where its history may be sent.
    pub fn servers(&self) -> &Servers {
        self.past.servers.as_ref().unwrap_or(&self.start.servers)
    }

    /// The records of what is different about the agent that resumes the run: its servers, and those
    /// of its tools that are stricter or have another schema.
    pub fn changes(&self, spec: &Spec, servers: &Servers) -> Vec<Event> {
        let tightened = |stored: &crate::ToolSpec| {
            stored.tightened_by(&spec.tools[spec.tool_index(&stored.name)?])
        };
        let tools: Vec<_> = self.spec.tools.iter().filter_map(tightened).collect();
        // A script sends nothing, so it leaves the stored servers as they are.
        let mut all = self.servers().clone();
        all.extend(servers.clone());
        let servers = (all != *self.servers()).then_some(Event::ServersChanged(all));
        servers
            .into_iter()
            .chain((!tools.is_empty()).then_some(Event::ToolsChanged(tools)))
            .collect()
    }

    fn check_max_tokens(&self, tokens: u32) -> Result<u32, InvalidResume> {
        let model = &self.spec.model.name;
        match Catalog::bundled().traits(model).map(|traits| traits.max_output) {
            Some(most) if tokens > most => {
                Err(InvalidResume::MaxTokens { model: model.clone(), most })
            }
            _ => Ok(tokens),
        }
    }

    pub(super) fn change_tools(&mut self, changes: &[ToolChange]) {
        self.past.tool_changes.extend_from_slice(changes);
        self.apply_tool_changes();
        if let Some(step) = &mut self.step {
            step.change_tools(&self.spec, changes);
        }
        if changes.iter().any(|change| change.input_schema.is_some()) {
            self.history.change_tools(&self.spec);
            self.branch = None;
        }
    }

    pub(super) fn apply_tool_changes(&mut self) {
        for change in &self.past.tool_changes {
            let Some(index) = self.spec.tool_index(&change.name) else { continue };
            let spec = Arc::make_mut(&mut self.spec);
            let size = |spec: &Spec| spec.tools[index].input_schema.json().to_string().len() as u64;
            let before = size(spec);
            spec.tools[index].change(change);
            spec.fixed_bytes = (spec.fixed_bytes + size(spec)).saturating_sub(before);
        }
    }
}
