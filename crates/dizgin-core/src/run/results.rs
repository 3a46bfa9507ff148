//! Turning the end of a call into the result that the model is shown.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::brakes::{ROUNDS_TO_WARN, extend_trail, rounds};
use super::step::{OpenCall, Stage, Step};
use super::{Action, CallEnd, OutOfOrder, Run};
use crate::text::{clip, is_blank};
use crate::{
    Body, CallId, CallOutcome, CallResult, Digest, Effect, Event, Finished, Message, Outcome,
    Output, Pending, Status, bounds, words,
};

/// A step's results together may be this many times `max_result_bytes`.
const STEP_ALLOWANCE: usize = 4;

/// An earlier successful call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub(super) call: CallId,
    digest: Digest,
}

impl OpenCall {
    /// What became of a call that started and gave no result.
    pub(super) fn outcome_if_lost(&self) -> CallOutcome {
        if self.effect == Effect::Write { CallOutcome::Unknown } else { CallOutcome::Error }
    }
}

impl Run {
    /// The record of how a running call ended, and the body to store with it if its text is cut.
    ///
    /// # Errors
    ///
    /// If the call is not running.
    pub fn call_ended(
        &self,
        id: CallId,
        end: CallEnd,
    ) -> Result<(Event, Option<Body>), OutOfOrder> {
        let mut calls = self.step.iter().flat_map(|step| &step.calls);
        let call = calls
            .find(|call| call.id == id && matches!(call.stage, Stage::Running))
            .ok_or(OutOfOrder("that call is not running"))?;
        let mut spent_shared_money = false;
        let (outcome, output) = match end {
            CallEnd::Interrupted => return Ok((Event::ToolInterrupted(id), None)),
            CallEnd::Returned(output) if output.text.len() > bounds::TOOL_OUTPUT_BYTES => {
                (call.outcome_if_lost(), words::too_much_output().into())
            }
            CallEnd::Returned(output) => (CallOutcome::Ok, output),
            // That this attempt failed says nothing of what the first one did.
            CallEnd::Failed(why) if call.was_interrupted && call.effect == Effect::Write => {
                (CallOutcome::Unknown, words::failed_again(&why).into())
            }
            CallEnd::Failed(why) => (CallOutcome::Error, why.into()),
            CallEnd::Broke(why) => (call.outcome_if_lost(), why.into()),
            CallEnd::TimedOut(after) => (call.outcome_if_lost(), words::timed_out(after).into()),
            CallEnd::SubAgent { stop, .. } if stop.is_outage => {
                let reason = format!("In `{}`: {}", call.name, stop.reason.unwrap_or_default());
                return Ok((Event::ToolStalled { call: id, reason }, None));
            }
            CallEnd::SubAgent { outcome, stop } => {
                spent_shared_money = stop.from_above;
                match outcome.status {
                    Status::Waiting => return Ok((suspended(call, outcome.pending), None)),
                    Status::Cancelled => return Ok((Event::ToolInterrupted(id), None)),
                    _ => sub_agent_result(&outcome),
                }
            }
        };
        let (finished, body) = self.present(call, outcome, output);
        Ok((Event::ToolFinished(Finished { out_of_money: spent_shared_money, ..finished }), body))
    }

    /// Gives a call a result of dizgin's own.
    pub(super) fn answer_unrun(&self, call: &OpenCall, outcome: CallOutcome, text: &str) -> Action {
        // To the cycle brake, a repeat is the same result again.
        let earlier = self.seen.get(&call.fingerprint).filter(|_| outcome == CallOutcome::Repeat);
        let digest = earlier.map_or_else(|| Digest::of(text), |seen| seen.digest);
        Action::Record(Event::ToolFinished(self.annotate(call, outcome, text.into(), digest)))
    }

    /// Fits a tool's output to what the model may be shown.
    fn present(
        &self,
        call: &OpenCall,
        outcome: CallOutcome,
        Output { text, media }: Output,
    ) -> (Finished, Option<Body>) {
        let body = Body::from(text);
        let pictures = media.iter().map(|media| Digest::of(&*media.base64));
        let digest = Digest::joined(std::iter::once(body.digest).chain(pictures));
        let (shown, media) =
            match self.seen.get(&call.fingerprint).filter(|seen| seen.digest == digest) {
                Some(earlier) => (words::unchanged(&body.text, earlier.call).into(), Vec::new()),
                None if is_blank(&body.text) && !media.is_empty() => {
                    (words::ONLY_MEDIA.into(), media)
                }
                None => (self.cut(call, &body.text), media),
            };
        let finished = self.annotate(call, outcome, shown, digest);
        let body = (*finished.text != **body.text).then_some(body);
        (Finished { media, whole: body.as_ref().map(|body| body.digest), ..finished }, body)
    }

    /// A text that is over the call's allowance, as its head and tail.
    fn cut<'a>(&self, call: &OpenCall, text: &'a str) -> Cow<'a, str> {
        let allowance = self.allowance();
        if text.len() <= allowance {
            return text.into();
        }
        let head = text.floor_char_boundary(allowance - allowance / 4);
        let tail = text.ceil_char_boundary(text.len() - allowance / 4);
        let note = words::cut(call.id, head, tail, text.len(), self.spec.memory.recall);
        [&text[..head], &note, &text[tail..]].concat().into()
    }

    /// How much the next result may have. Half of the step's allowance is shared out evenly, and
    /// the rest goes to those that finish first.
    fn allowance(&self) -> usize {
        let most = self.spec.memory.max_result_bytes;
        let calls = self.step.as_ref().map_or(&[][..], |step| &step.calls);
        let for_step = most.saturating_mul(STEP_ALLOWANCE);
        let share = (for_step / 2 / calls.len().max(1)).min(most);
        let taken: usize =
            calls.iter().map(|call| call.result().map_or(share, |result| result.text.len())).sum();
        for_step.saturating_sub(taken - share).clamp(share, most)
    }

    /// Adds what the model must know besides the result itself.
    fn annotate(
        &self,
        call: &OpenCall,
        outcome: CallOutcome,
        mut text: Cow<'_, str>,
        digest: Digest,
    ) -> Finished {
        if is_blank(&text) {
            text = words::NO_OUTPUT.into();
        }
        if outcome == CallOutcome::Unknown {
            text = format!("{text} {}", words::EFFECT_UNKNOWN).into();
        }
        if let Some(rounds) = self.rounds_after(digest).filter(|&rounds| rounds >= ROUNDS_TO_WARN) {
            text = format!("{text}\n{}", words::cycle(rounds)).into();
        }
        Finished {
            call: call.id,
            outcome,
            text: text.into(),
            media: Vec::new(),
            whole: None,
            digest,
            out_of_money: false,
        }
    }

    /// If this is the step's last result, how many rounds of a cycle the step completes.
    fn rounds_after(&self, last: Digest) -> Option<usize> {
        let step = self.step.as_ref().filter(|step| step.unfinished().count() == 1)?;
        let mut trail = self.past.turn.trail.clone();
        extend_trail(&mut trail, self.trace(step, last)?);
        Some(rounds(&trail))
    }

    /// A hash of the step's calls and results, or none if they all poll.
    fn trace(&self, step: &Step, last: Digest) -> Option<u64> {
        let counted =
            step.calls.iter().filter(|call| !call.tool(&self.spec).is_some_and(|tool| tool.polls));
        let mut parts = counted
            .flat_map(|call| [call.fingerprint, call.result().map_or(last, |result| result.digest)])
            .peekable();
        parts.peek().is_some().then(|| Digest::joined(parts).bits())
    }

    pub(super) fn take_result(&mut self, finished: &Finished) -> Result<(), OutOfOrder> {
        let call = self.open_call(finished.call)?;
        call.stage = Stage::Finished(finished.clone());
        call.questions.clear();
        if let Some(step) = self.step.take() {
            self.remember(&step.calls[finished.call.position as usize - 1], finished);
            if step.unfinished().next().is_some() {
                self.step = Some(step)
            } else {
                self.end_step(step, finished.digest)
            }
        }
        self.sub_agent_is_out_of_money |= finished.out_of_money;
        Ok(())
    }

    fn remember(&mut self, call: &OpenCall, &Finished { outcome, digest, .. }: &Finished) {
        let spec = self.spec.clone();
        let Some(tool) = call.tool(&spec) else { return };
        if outcome == CallOutcome::Ok && !tool.repeatable {
            // An unchanged read keeps pointing at the result that the model was shown whole.
            let earlier =
                self.seen.get(&call.fingerprint).copied().filter(|seen| seen.digest == digest);
            self.seen.insert(call.fingerprint, earlier.unwrap_or(Seen { call: call.id, digest }));
        }
        if call.effect == Effect::Write && matches!(outcome, CallOutcome::Ok | CallOutcome::Unknown)
        {
            let doubt = if outcome == CallOutcome::Unknown { " (effect unknown)" } else { "" };
            self.past.remember_write(format!(
                "{} {}{doubt}",
                call.name,
                clip(&call.input.to_string(), 200)
            ));
            let key = self.key_of(call);
            match outcome {
                CallOutcome::Unknown => self.past.unknown_writes.insert(call.fingerprint, key),
                _ => self.past.unknown_writes.remove(&call.fingerprint),
            };
        } else if tool.sub_agent && outcome == CallOutcome::Error {
            // The run in doubt has ended and reported, so the same task again is a new run.
            self.past.unknown_writes.remove(&call.fingerprint);
        }
    }

    /// Answers every call in one message, in the model's order.
    fn end_step(&mut self, step: Step, last: Digest) {
        if let Some(trace) = self.trace(&step, last) {
            extend_trail(&mut self.past.turn.trail, trace);
        }
        step.reports().for_each(|report| self.past.remember_call(report));
        let turn = &mut self.past.turn;
        if step.reports().any(|report| report.outcome == CallOutcome::Ok) {
            turn.failed_steps = 0;
        } else if self.inbox.is_empty() {
            turn.failed_steps += 1;
        }
        if step.calls.iter().filter_map(OpenCall::result).any(|result| result.whole.is_some()) {
            self.history.lose_text();
        }
        let result = |call: OpenCall| {
            let Stage::Finished(Finished { outcome, text, media, .. }) = call.stage else {
                return None;
            };
            let is_error = outcome != CallOutcome::Ok;
            Some(CallResult {
                call: call.id,
                id: call.wire_id,
                toolset: call.toolset,
                is_error,
                text,
                media,
            })
        };
        let mut results: Vec<_> = step.calls.into_iter().filter_map(result).collect();
        // Collecting keeps the calls' much larger buffer.
        results.shrink_to_fit();
        self.history.push(Message::Results(results));
    }
}

fn suspended(call: &OpenCall, mut pending: Vec<Pending>) -> Event {
    pending.iter_mut().for_each(|pending| pending.via.insert(0, call.name.clone()));
    Event::ToolSuspended { call: call.id, pending }
}

fn sub_agent_result(child: &Outcome) -> (CallOutcome, Output) {
    let (outcome, mut text) = match &child.reason {
        None => (CallOutcome::Ok, child.answer.clone().unwrap_or_default()),
        Some(reason) => {
            (CallOutcome::Error, words::sub_agent_stopped(reason, child.answer.as_deref()))
        }
    };
    let done = child.calls.iter().filter(|call| call.outcome == CallOutcome::Ok);
    let done: BTreeSet<_> = done.map(|call| &*call.tool).collect();
    if outcome == CallOutcome::Error && !done.is_empty() {
        text += &words::sub_agent_had_done(&Vec::from_iter(done).join(", "));
    }
    let undone = child
        .calls
        .iter()
        .filter(|call| matches!(call.outcome, CallOutcome::Denied | CallOutcome::Unknown));
    let undone: Vec<_> = undone.map(|call| format!("{} ({})", call.tool, call.outcome)).collect();
    if !undone.is_empty() {
        text += &words::sub_agent_left_undone(&undone.join(", "));
    }
    (outcome, text.into())
}
