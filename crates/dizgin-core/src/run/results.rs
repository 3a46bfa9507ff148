//! Turning the end of a call into the result that the model is shown.

use std::borrow::Cow;

use super::brakes::{ROUNDS_TO_WARN, extend_trail, rounds};
use super::memory::fit_one_request;
use super::step::{OpenCall, Stage, Step};
use super::{Action, CallEnd, OutOfOrder, Run};
use crate::text::{clip, is_blank};
use crate::{
    Body, CallId, CallOutcome, CallReport, CallResult, Digest, Effect, Event, Finished, Message,
    Output, bounds, words,
};

/// A step's results together may be this many times `max_result_bytes`.
const STEP_ALLOWANCE: usize = 4;
/// However small results are kept, dizgin's own words about a call that was not run fit this.
const MIN_UNRUN_BYTES: usize = 1024;

/// An earlier successful call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub(super) call: CallId,
    digest: Digest,
    inner: Option<CallOutcome>,
}

impl OpenCall {
    /// What became of a call that started and gave no result.
    pub(super) fn outcome_if_lost(&self) -> CallOutcome {
        if self.effect == Effect::Write { CallOutcome::Unknown } else { CallOutcome::Error }
    }

    fn failure(&self, why: String) -> (CallOutcome, Output) {
        // That this attempt failed says nothing of what the first one did.
        if self.was_interrupted && self.effect == Effect::Write {
            (CallOutcome::Unknown, words::failed_again(&why).into())
        } else {
            (CallOutcome::Error, why.into())
        }
    }

    fn as_sent(&self, Finished { outcome, text, media, .. }: Finished) -> CallResult {
        let (id, toolset) = (self.wire_id.clone(), self.toolset.clone());
        CallResult { call: self.id, id, toolset, is_error: outcome != CallOutcome::Ok, text, media }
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
        let not_started = |reason| Ok((Event::ToolNotStarted { call: id, reason }, None));
        let (outcome, output) = match end {
            CallEnd::Withdrawn => return not_started(None),
            end if call.is_abandoning => {
                return Ok((Event::ToolFinished(self.abandoned_result(call, end)), None));
            }
            CallEnd::CannotStart(why) => {
                return not_started(Some(format!(
                    "The tool `{}` could not start. {why}",
                    call.name
                )));
            }
            CallEnd::Interrupted(output) => {
                return Ok((call.interrupted(self.cut(call, &output, false).into()), None));
            }
            CallEnd::SubAgent(end) => return Ok(self.sub_agent_ended(call, *end)),
            CallEnd::Returned(output) if output.text.len() > bounds::TOOL_OUTPUT_BYTES => {
                (call.outcome_if_lost(), words::too_much_output().into())
            }
            CallEnd::Returned(output) => (CallOutcome::Ok, without_refused_media(output)),
            CallEnd::Failed(why) => call.failure(why),
            CallEnd::OutOfDate => call.failure(words::OUT_OF_DATE.into()),
            CallEnd::PreviewFailed(why) => call.failure(words::preview_failed(&why)),
            CallEnd::Broke(why) => (call.outcome_if_lost(), why.into()),
            CallEnd::TimedOut(after, output) => (
                call.outcome_if_lost(),
                words::with_output(words::timed_out(after), &output).into(),
            ),
        };
        let (finished, body) = self.present(call, outcome, output);
        Ok((Event::ToolFinished(finished), body))
    }

    /// The result of a call that nobody can be asked about, because working out its preview failed.
    ///
    /// # Errors
    ///
    /// If the call is not open.
    pub fn preview_failed(&self, id: CallId, why: &str) -> Result<Event, OutOfOrder> {
        let mut calls = self.step.iter().flat_map(Step::unfinished);
        let call = calls.find(|call| call.id == id).ok_or(OutOfOrder("that call is not open"))?;
        let (outcome, output) = call.failure(words::preview_failed(&clip(why, 1000)));
        Ok(Event::ToolFinished(self.annotate(
            call,
            outcome,
            (&*output.text).into(),
            Digest::of(why),
        )))
    }

    /// The open calls' results as a closing request shows them, if any call is open.
    pub fn results_so_far(&self) -> Option<Message> {
        let result = |call: &OpenCall| match call.result() {
            Some(finished) => call.as_sent(finished.clone()),
            None => call.as_sent(self.unrun_result(call, words::STOPPED_FIRST)),
        };
        Some(Message::Results(self.step.as_ref()?.calls.iter().map(result).collect()))
    }

    /// The result of a call that is left as it stands. It depends on nothing but the call, so that
    /// the history gets the same bytes that a closing request had.
    pub(super) fn unrun_result(&self, call: &OpenCall, not_started: &str) -> Finished {
        let (outcome, text) = call.unrun(not_started);
        let text = clip(&text, self.spec.memory.max_result_bytes.max(MIN_UNRUN_BYTES));
        finished(call, outcome, text.as_ref().into(), Digest::of(&*text))
    }

    /// Gives a call a result of dizgin's own.
    pub(super) fn answer_unrun(&self, call: &OpenCall, outcome: CallOutcome, text: &str) -> Action {
        // To the cycle brake, a repeat is the same result again.
        let earlier = self.seen.get(&call.fingerprint).filter(|_| outcome == CallOutcome::Repeat);
        let digest = earlier.map_or_else(|| Digest::of(text), |seen| seen.digest);
        let finished = self.annotate(call, outcome, text.into(), digest);
        let inner = earlier.and_then(|seen| seen.inner);
        Action::Record(Event::ToolFinished(Finished { inner, ..finished }))
    }

    /// Fits a tool's output to what the model may be shown.
    pub(super) fn present(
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
                None => (self.cut(call, &body.text, self.spec.memory.recall), media),
            };
        let finished = self.annotate(call, outcome, shown, digest);
        let body = (*finished.text != **body.text).then_some(body);
        (Finished { media, whole: body.as_ref().map(|body| body.digest), ..finished }, body)
    }

    /// A text that is over the call's allowance, as its head and tail.
    fn cut<'a>(&self, call: &OpenCall, text: &'a str, can_recall: bool) -> Cow<'a, str> {
        let allowance = self.allowance();
        if text.len() <= allowance {
            return text.into();
        }
        let head = text.floor_char_boundary(allowance - allowance / 4);
        let tail = text.ceil_char_boundary(text.len() - allowance / 4);
        let note = words::cut(call.id, head, tail, text.len(), can_recall);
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
        text: Cow<'_, str>,
        digest: Digest,
    ) -> Finished {
        let mut result = finished(call, outcome, text, digest);
        if let Some(rounds) = self.rounds_after(digest).filter(|&rounds| rounds >= ROUNDS_TO_WARN) {
            result.text = format!("{}\n{}", result.text, words::cycle(rounds)).into();
        }
        result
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
        self.refund_pause(finished.call, finished.paused);
        self.leave_branch();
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
        Ok(())
    }

    fn remember(&mut self, call: &OpenCall, &Finished { outcome, digest, inner, .. }: &Finished) {
        let spec = self.spec.clone();
        let Some(tool) = call.tool(&spec) else { return };
        if outcome == CallOutcome::Ok && !tool.repeatable {
            // An unchanged read keeps pointing at the result that the model was shown whole.
            let earlier =
                self.seen.get(&call.fingerprint).copied().filter(|seen| seen.digest == digest);
            self.seen
                .insert(call.fingerprint, earlier.unwrap_or(Seen { call: call.id, digest, inner }));
        }
        let has_failed =
            outcome == CallOutcome::Error && call.effect == Effect::Write && call.has_started();
        if let Some(outcome) = inner.or(has_failed.then_some(outcome)) {
            self.past
                .undone_writes
                .insert(call.fingerprint, CallReport { tool: call.name.clone(), outcome });
        } else if outcome == CallOutcome::Ok {
            self.past.undone_writes.remove(&call.fingerprint);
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
        let result = |call: &OpenCall| Some(call.as_sent(call.result()?.clone()));
        self.history.push(Message::Results(step.calls.iter().filter_map(result).collect()));
    }
}

fn finished(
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
    Finished {
        call: call.id,
        outcome,
        text: text.into(),
        media: Vec::new(),
        whole: None,
        digest,
        inner: None,
        paused: Default::default(),
    }
}

/// Puts a note in place of each picture or PDF that a provider would refuse.
fn without_refused_media(Output { mut text, media: returned }: Output) -> Output {
    let (mut media, mut excess) = (Vec::new(), 0_u64);
    for next in returned {
        match next.check() {
            Err(problem) => text += &words::media_left_out(problem),
            Ok(()) if fit_one_request(media.iter().chain([&next]), 1) => media.push(next),
            Ok(()) => excess += 1,
        }
    }
    if excess > 0 {
        text += &words::excess_media(excess);
    }
    Output { text, media }
}
