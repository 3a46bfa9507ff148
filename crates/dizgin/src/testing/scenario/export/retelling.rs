//! Reading a run's records for what came from outside it: the person, the model and the tools.

use std::collections::HashMap;
use std::num::NonZeroU32;

use dizgin_core::{
    Ask, AskId, CallId, CallOutcome, Cue, Digest, Event, Finished, Limits, Media, Purpose, Record,
    Status, UserMessage,
};
use dizgin_mock::shorthand::{Either, Several};
use dizgin_mock::{Script, Step};

use super::{Member, replies, stated_input};
use crate::file::Outline;
use crate::testing::scenario::format::{
    Answer, Canned, Document, Ending, NoBecause, OtherLimits, Turn, Word,
};
use crate::{Journal, Result};

/// A wait for a decision leaves no trace in the scenario. A crash is retold as a cancel.
#[derive(Default)]
pub(super) struct Retelling {
    earlier_turns: Vec<Turn>,
    turn: Turn,
    /// The brakes before this turn, and now.
    limits: (Limits, Limits),
    /// How many of this turn's requests have ended.
    requests: u32,
    stop: Option<Status>,
    /// Each member's script, and the request that it last sent.
    scripts: Vec<(Script, Cue)>,
    questions: Vec<Question>,
    /// The question that the person has before them.
    open_ask: Option<AskId>,
    results: Vec<Canned>,
    /// The calls under way, each with its member and its place in `results`.
    running: Vec<(usize, CallId, usize)>,
    /// A result that has not changed is stored without its pictures.
    media: HashMap<Digest, Vec<Media>>,
}

#[derive(Clone)]
struct Question {
    id: AskId,
    /// Its turn and its call. A run that never waits asks in this order.
    place: (usize, CallId),
    tool: String,
    answer: Answer,
}

impl Retelling {
    pub(super) async fn of(
        journal: &Journal,
        family: &[Member],
        records: &[(usize, Record)],
        outline: &Outline,
    ) -> Result<Document> {
        let scripts = vec![Default::default(); family.len()];
        let mut told =
            Self { limits: (outline.limits, outline.limits), scripts, ..Self::default() };
        for (index, &(member, Record { ref event, .. })) in records.iter().enumerate() {
            match event {
                Event::RequestSent(_) | Event::Replied { .. } | Event::RequestFailed { .. } => {
                    told.of_model(member, event);
                }
                Event::ToolStarted { call, .. } => {
                    told.start(member, &family[member], *call, outline)
                }
                Event::ToolNotStarted { call, .. } => told.withdraw(member, *call),
                Event::ToolFinished(finished) => told.finish(member, finished, journal).await?,
                // A sub-agent's questions come up to the run that was started.
                _ if member == 0 => told.of_person(event, &records[index + 1..]),
                _ => {}
            }
        }
        Ok(told.into_document(family))
    }

    fn of_person(&mut self, event: &Event, later: &[(usize, Record)]) {
        match event {
            Event::Started(start) => self.change_limits(start.limits),
            Event::LimitsChanged(limits) => self.change_limits(*limits),
            Event::MaxTokensChanged(tokens) => self.turn.max_tokens = NonZeroU32::new(*tokens),
            Event::UserSaid(UserMessage { text, attachments }) => {
                self.turn.say = Some(text.to_string());
                self.turn.attach = Several(attachments.iter().cloned().map(Either::Long).collect());
            }
            Event::Resumed => self.resume(brings_more(later)),
            Event::Asked(ask) => self.ask(ask),
            Event::Deferred(_) if !is_cancelled_next(later) => self.open_ask = None,
            Event::Decided { ask, decision } => {
                self.answer(
                    ask,
                    match (decision.approved, decision.reason.clone()) {
                        (true, _) => Either::Short(Word::Yes),
                        (false, None) => Either::Short(Word::No),
                        (false, Some(no)) => Either::Long(NoBecause { no }),
                    },
                );
            }
            Event::Stopped(stop) => {
                self.stop = Some(stop.status);
                if matches!(stop.status, Status::Cancelled | Status::TimeLimit) {
                    self.cut_short();
                }
            }
            _ => {}
        }
    }

    fn change_limits(&mut self, limits: Limits) {
        self.limits.1 = limits;
        self.turn.limits = OtherLimits::between(self.limits.0, limits);
    }

    fn ask(&mut self, Ask { call, pending }: &Ask) {
        self.open_ask = Some(pending.call.clone());
        let place = (self.earlier_turns.len(), *call);
        if self
            .questions
            .iter()
            .rev()
            .all(|question| (&question.id, question.place) != (&pending.call, place))
        {
            self.questions.push(Question {
                id: pending.call.clone(),
                place,
                tool: pending.tool.to_string(),
                answer: Either::Short(Word::Later),
            });
        }
    }

    fn answer(&mut self, ask: &AskId, answer: Answer) {
        self.open_ask = None;
        let Some(index) = self.questions.iter().rposition(|question| question.id == *ask) else {
            return;
        };
        let (question, turn) = (&mut self.questions[index], self.earlier_turns.len());
        if question.place.0 == turn {
            question.answer = answer;
        } else {
            // A question that a cancel left open is put again.
            let again = Question { place: (turn, question.place.1), answer, ..question.clone() };
            self.questions.push(again);
        }
    }

    fn resume(&mut self, brings_more: bool) {
        match self.stop.take() {
            Some(Status::Waiting) if !brings_more => return,
            Some(_) => {}
            None => self.cut_short(),
        }
        self.earlier_turns.push(std::mem::take(&mut self.turn));
        (self.limits.0, self.requests) = (self.limits.1, 0);
    }

    /// Puts a cancel where the run was: in a call, at a question, or before its next request.
    fn cut_short(&mut self) {
        let (running, ask) = (std::mem::take(&mut self.running), self.open_ask.take());
        if let Some((_, others)) = running.split_first() {
            // One call's cancel ends them all.
            others.iter().rev().for_each(|&(.., place)| drop(self.results.remove(place)));
        } else if let Some(ask) = ask {
            self.answer(&ask, Either::Short(Word::Cancel));
        } else {
            self.turn.cancel_at_request = NonZeroU32::new(self.requests + 1);
        }
    }

    fn of_model(&mut self, member: usize, event: &Event) {
        let (script, cue) = &mut self.scripts[member];
        match event {
            Event::RequestSent(request) => return cue.clone_from(&request.cue),
            Event::Replied { reply, .. } => {
                let step = entry(script, cue);
                *step = Step { faults: std::mem::take(&mut step.faults), ..replies::step(reply) };
            }
            Event::RequestFailed { failure, .. } if let Some(fault) = replies::fault(failure) => {
                // After a summary the attempts are counted anew, and would meet the same fault.
                let faults = &mut entry(script, cue).faults;
                faults.truncate(cue.attempt as usize);
                faults.push(fault);
            }
            _ => return,
        }
        self.requests += 1;
    }

    fn start(&mut self, index: usize, member: &Member, id: CallId, outline: &Outline) {
        let Ok(place) = member.calls.binary_search_by_key(&id, |call| call.id) else { return };
        let call = &member.calls[place];
        if call.calls.is_none() && !outline.is_built_in(&call.tool) {
            self.running.push((index, id, self.results.len()));
            self.results.push(Canned {
                tool: call.tool.clone(),
                input: stated_input(&call.input),
                outcome: Ending::Cancel,
                text: String::new(),
                media: Vec::new(),
            });
        }
    }

    /// A call that did not start after all has no result to give.
    fn withdraw(&mut self, member: usize, call: CallId) {
        let mut withdrawn =
            self.running.extract_if(.., |(owner, id, _)| (*owner, *id) == (member, call));
        let Some((.., place)) = withdrawn.next() else { return };
        drop(withdrawn);
        self.results.remove(place);
        self.running.iter_mut().filter(|(.., later)| *later > place).for_each(|it| it.2 -= 1);
    }

    async fn finish(
        &mut self,
        member: usize,
        finished: &Finished,
        journal: &Journal,
    ) -> Result<()> {
        let ended =
            self.running.extract_if(.., |(owner, id, _)| (*owner, *id) == (member, finished.call));
        let Some((.., place)) = ended.last() else { return Ok(()) };
        let canned = &mut self.results[place];
        canned.outcome = match finished.outcome {
            CallOutcome::Ok => Ending::Ok,
            CallOutcome::Unknown => Ending::Unknown,
            _ => Ending::Error,
        };
        canned.text = match finished.whole {
            Some(whole) => journal.body(whole).await?,
            None => finished.text.to_string(),
        };
        canned.media =
            self.media.entry(finished.digest).or_insert_with(|| finished.media.clone()).clone();
        Ok(())
    }

    fn into_document(mut self, family: &[Member]) -> Document {
        let mut document = Document::default();
        self.questions.sort_by_key(|question| question.place);
        for Question { tool, answer, .. } in self.questions {
            document.decisions.entry(tool).or_default().0.push(answer);
        }
        let mut counts = HashMap::<_, usize>::new();
        self.results.iter().for_each(|canned| *counts.entry(canned.tool.clone()).or_default() += 1);
        self.results
            .iter_mut()
            .filter(|canned| counts[&canned.tool] == 1)
            .for_each(|canned| canned.input = None);

        let mut scripts = self.scripts.into_iter().map(|(script, _)| script);
        let mut script = scripts.next().unwrap_or_default();
        script
            .agents
            .extend(family[1..].iter().map(|member| script_key(member, family)).zip(scripts));
        self.earlier_turns.push(self.turn);
        let Turn { say, attach, limits, cancel_at_request, .. } = self.earlier_turns.remove(0);
        Document {
            task: say.unwrap_or_default(),
            attach,
            limits,
            cancel_at_request,
            then: self.earlier_turns,
            script: Some(Either::Long(script)),
            results: self.results,
            ..document
        }
    }
}

/// Whether the records that follow a resume bring a message or other limits, and not only decisions.
fn brings_more(later: &[(usize, Record)]) -> bool {
    use Event::{Decided, LimitsChanged, MaxTokensChanged, ServersChanged, ToolsChanged, UserSaid};
    let mut events = later.iter().map(|(_, record)| &record.event);
    let first =
        events.find(|it| !matches!(it, ToolsChanged(_) | ServersChanged(_) | Decided { .. }));
    matches!(first, Some(UserSaid(_) | LimitsChanged(_) | MaxTokensChanged(_)))
}

/// The script's entry for a request.
fn entry<'a>(script: &'a mut Script, cue: &Cue) -> &'a mut Step {
    let entries = match cue.purpose {
        Purpose::Step => &mut script.steps,
        Purpose::Summary => &mut script.summaries,
        Purpose::Closing => &mut script.closing.0,
    };
    let index = cue.index as usize;
    entries.resize_with(entries.len().max(index + 1), Step::default);
    &mut entries[index]
}

/// A sub-agent that ran more than once has a script for each of its calls.
fn script_key(member: &Member, family: &[Member]) -> String {
    let tool = member.tool.as_deref().unwrap_or_default();
    let is_alone = family.iter().filter(|other| other.tool == member.tool).count() == 1;
    match member.id.as_str().strip_prefix(family[0].id.as_str()) {
        Some(places) if !is_alone => format!("{tool}@{}", places.trim_start_matches('-')),
        _ => tool.into(),
    }
}

/// A signal takes a question from the approver, which is recorded as if it had said "later".
fn is_cancelled_next(later: &[(usize, Record)]) -> bool {
    later.iter().find(|(member, _)| *member == 0).is_some_and(|(_, record)| {
        matches!(&record.event, Event::Stopping(stop) | Event::Stopped(stop) if stop.status == Status::Cancelled)
    })
}
