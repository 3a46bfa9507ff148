//! What the model is sent: the projection of the journal that a provider accepts.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::gauge::Gauge;
use crate::{Attachment, Call, CallId, Media, Raw, Reply, Spec, UserMessage, is_name_char, words};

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
    has_media: bool,
    pub(crate) gauge: Gauge,
}

impl History {
    pub(crate) fn new(spec: &Spec) -> Self {
        Self {
            epoch: 0,
            messages: Vec::new(),
            call_ids: HashSet::new(),
            has_lost_text: false,
            has_media: false,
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

    /// Whether any tool has returned a picture or a PDF since the last summary.
    pub(crate) fn has_media(&self) -> bool {
        self.has_media
    }

    pub(crate) fn push(&mut self, message: Message) {
        if let Message::Results(results) = &message {
            self.has_media |= results.iter().any(|result| !result.media.is_empty());
        }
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

    /// The results that have pictures or PDFs, oldest first, each with its message's place.
    pub(crate) fn results_with_media(&self) -> impl Iterator<Item = (usize, &CallResult)> {
        let results = self.messages.iter().enumerate().flat_map(|(index, message)| {
            let results = if let Message::Results(results) = message { &results[..] } else { &[] };
            results.iter().map(move |result| (index, result))
        });
        results.filter(|(_, result)| !result.media.is_empty())
    }

    /// The pictures and PDFs that came with the user's messages, each with its message's place.
    pub(crate) fn attached_media(&self) -> impl Iterator<Item = (usize, &Media)> {
        self.messages.iter().enumerate().flat_map(|(index, message)| {
            let said = if let Message::User(said) = message { Some(said) } else { None };
            said.into_iter().flat_map(UserMessage::media).map(move |media| (index, media))
        })
    }

    /// The place of the first message that no reply has followed, so that the provider has not
    /// accepted it yet.
    pub(crate) fn first_unanswered(&self) -> usize {
        let last = self.messages.iter().rposition(|message| matches!(message, Message::Reply(_)));
        last.map_or(0, |index| index + 1)
    }

    /// Puts a note in place of the pictures and PDFs of these calls' results.
    pub(crate) fn remove_media(&mut self, spec: &Spec, calls: &[CallId]) {
        let mut found = self.results_with_media().filter(|(_, it)| calls.contains(&it.call));
        let first = found.next().map_or(self.messages.len(), |(index, _)| index);
        drop(found);
        self.rewrite(spec, first, |_, message| {
            let Message::Results(results) = message else { return };
            for result in results.iter_mut().filter(|result| calls.contains(&result.call)) {
                result.text = format!("{}\n{}", result.text, words::MEDIA_REMOVED).into();
                result.media.clear();
            }
        });
    }

    /// Puts a note in place of the pictures and PDFs of the user's messages from this place on.
    pub(crate) fn remove_attached_media(&mut self, spec: &Spec, first: usize) {
        self.rewrite(spec, first, |_, message| {
            let Message::User(said) = message else { return };
            for file in said.attachments.iter_mut().filter(|it| matches!(it, Attachment::Media(_)))
            {
                *file = Attachment::Text {
                    name: "attachment".into(),
                    text: words::MEDIA_REMOVED.into(),
                };
            }
        });
    }

    /// Has the whole history sent afresh, and without its thinking, because the tools have changed.
    pub(crate) fn change_tools(&mut self, spec: &Spec) {
        self.rewrite(spec, 0, |_, _| {});
    }

    pub(crate) fn shrink(&mut self, spec: &Spec, shrink: Shrink) {
        let stubbed = self.stubbed_by(shrink);
        self.has_lost_text = true;
        self.rewrite(spec, 0, |index, message| {
            let Message::Results(results) = message else { return };
            for result in results.iter_mut().filter(|result| index < stubbed && result.is_bulky()) {
                result.text = words::stub(result.call, spec.memory.recall).into();
                result.media.clear();
            }
        });
    }

    /// Changes the messages from `first` on. Their thinking goes, since its signatures cover all
    /// that came before it.
    fn rewrite(&mut self, spec: &Spec, first: usize, mut change: impl FnMut(usize, &mut Message)) {
        self.epoch += 1;
        self.gauge.forget(spec);
        for (index, message) in self.messages.iter_mut().enumerate() {
            match message {
                _ if index < first => {}
                Message::Reply(reply) => reply.keeps_thinking = false,
                _ => change(index, message),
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
