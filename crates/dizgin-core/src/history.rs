//! What the model is sent: the projection of the journal that a provider accepts.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::gauge::Gauge;
use crate::{Call, CallId, Media, Raw, Reply, Spec, UserMessage, is_name_char, words};

/// A result shorter than this is not worth replacing by a stub.
const STUB_BYTES: usize = 256;

/// One message of a [`History`]. Neighbours of one role are sent as one turn.
#[derive(Clone, Debug)]
pub enum Message {
    /// The user's words, or dizgin's in their place.
    User(UserMessage),
    /// A reply that was kept.
    Reply(KeptReply),
    /// The result of every call in the reply before, in the model's order.
    Results(Vec<CallResult>),
}

/// A reply as it is sent back.
#[derive(Clone, Debug)]
pub struct KeptReply {
    /// The provider's own content.
    pub raw: Raw,
    /// The ids to send for its calls: the provider's own where those are legal and unique.
    pub call_ids: Vec<Arc<str>>,
    /// Whether its thinking blocks are still sent.
    pub keeps_thinking: bool,
}

/// A result as it is sent.
#[derive(Clone, Debug)]
pub struct CallResult {
    /// The call's place in the run.
    pub call: CallId,
    /// The id that was sent for the call.
    pub id: Arc<str>,
    /// The provider's toolset that the call named.
    pub toolset: Option<String>,
    /// Whether the call did not succeed.
    pub is_error: bool,
    /// Text, never blank.
    pub text: Arc<str>,
    /// Pictures. An error has none.
    pub media: Vec<Media>,
}

/// How far to shrink a history. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shrink {
    /// Drop the thinking.
    Thinking,
    /// Replace all results but the latest by stubs.
    OldResults,
    /// Replace the latest too.
    AllResults,
}

/// The messages since the last summary. Within one epoch they only grow, so each is encoded once.
#[derive(Clone, Debug)]
pub struct History {
    epoch: u32,
    messages: Vec<Message>,
    call_ids: HashSet<Arc<str>>,
    has_lost_text: bool,
    pub(crate) gauge: Gauge,
}

impl History {
    pub(crate) fn new(spec: &Spec) -> Self {
        Self {
            epoch: 0,
            messages: Vec::new(),
            call_ids: HashSet::new(),
            has_lost_text: false,
            gauge: Gauge::new(spec),
        }
    }

    /// Changes whenever anything but an append has happened.
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// The messages, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// About how many tokens the next prompt has.
    pub fn likely_tokens(&self) -> u64 {
        self.gauge.likely
    }

    /// Whether anything has been cut, summarised or shrunk away. A new epoch begins with that.
    pub fn has_lost_text(&self) -> bool {
        self.has_lost_text
    }

    pub(crate) fn lose_text(&mut self) {
        self.epoch += u32::from(!std::mem::replace(&mut self.has_lost_text, true));
    }

    pub(crate) fn push(&mut self, message: Message) {
        self.gauge.add(&message);
        self.messages.push(message);
    }

    /// Adds the reply of a step, and returns the ids under which its calls are answered.
    pub(crate) fn push_reply(&mut self, step: u32, reply: &Reply) -> Vec<Arc<str>> {
        let call_ids: Vec<_> = (1..)
            .zip(&reply.calls)
            .map(|(position, call)| self.id_for(step, position, call))
            .collect();
        let kept =
            KeptReply { raw: reply.raw.clone(), call_ids: call_ids.clone(), keeps_thinking: true };
        self.gauge.add_reply(&kept, reply.usage);
        self.messages.push(Message::Reply(kept));
        call_ids
    }

    fn id_for(&mut self, step: u32, position: u32, call: &Call) -> Arc<str> {
        let is_legal = !call.id.is_empty() && call.id.chars().all(is_name_char);
        let mut id = if is_legal { call.id.clone() } else { format!("call_{step}_{position}") };
        while self.call_ids.contains(id.as_str()) {
            id = format!("{id}_{step}_{position}");
        }
        let id = Arc::<str>::from(id);
        self.call_ids.insert(id.clone());
        id
    }

    pub(crate) fn ends_with_reply(&self) -> bool {
        matches!(self.messages.last(), Some(Message::Reply(_)))
    }

    pub(crate) fn restart(&mut self, spec: &Spec, opening: Arc<str>) {
        *self = Self { epoch: self.epoch + 1, has_lost_text: true, ..Self::new(spec) };
        self.push(Message::User(UserMessage { text: opening, attachments: Vec::new() }));
    }

    /// Whether shrinking this far would change anything.
    pub(crate) fn gains_from(&self, shrink: Shrink) -> bool {
        let stubbed = self.stubbed_by(shrink);
        self.messages.iter().enumerate().any(|(index, message)| match message {
            Message::Reply(reply) => reply.keeps_thinking,
            Message::Results(results) => {
                index < stubbed && results.iter().any(CallResult::is_bulky)
            }
            Message::User(_) => false,
        })
    }

    /// Thinking goes at every level, since its signatures cover the results before it.
    pub(crate) fn shrink(&mut self, spec: &Spec, shrink: Shrink) {
        let stubbed = self.stubbed_by(shrink);
        (self.epoch, self.has_lost_text) = (self.epoch + 1, true);
        self.gauge.forget(spec);
        for (index, message) in self.messages.iter_mut().enumerate() {
            match message {
                Message::Reply(reply) => reply.keeps_thinking = false,
                Message::Results(results) if index < stubbed => {
                    for result in results.iter_mut().filter(|result| result.is_bulky()) {
                        result.text = words::stub(result.call, spec.memory.recall).into();
                        result.media.clear();
                    }
                }
                Message::Results(_) | Message::User(_) => {}
            }
            self.gauge.add(message);
        }
    }

    /// How many messages, from the first, lose their results.
    fn stubbed_by(&self, shrink: Shrink) -> usize {
        match shrink {
            Shrink::Thinking => 0,
            Shrink::OldResults => self.messages.len().saturating_sub(1),
            Shrink::AllResults => self.messages.len(),
        }
    }
}

impl CallResult {
    fn is_bulky(&self) -> bool {
        self.text.len() > STUB_BYTES || !self.media.is_empty()
    }
}
