//! What each kind of reply does to a run.

use serde_json::Value;

use super::failures::Retries;
use super::step::Step;
use super::{OutOfOrder, Run};
use crate::gauge::likely_tokens;
use crate::text::{clip, is_blank};
use crate::{
    CallOutcome, CallReport, Cause, OutputLimit, Purpose, Reply, Request, Settlement, Stop,
    StopReason, ToolChoice, bounds, words,
};

impl Run {
    pub(super) fn take_reply(
        &mut self,
        reply: &Reply,
        paid: &Settlement,
    ) -> Result<(), OutOfOrder> {
        let request =
            self.requests.in_flight.take().ok_or(OutOfOrder("no request is in flight"))?;
        let purpose = request.cue.purpose;
        self.learn_from_bill(reply, paid);
        self.requests.retries = Retries::default();
        if purpose == Purpose::Step {
            self.take_step(&request, reply);
            return Ok(());
        }
        self.count_reply(purpose);
        // Asked for words, the model called a tool: ask once more, with tools off.
        self.requests.tools_off =
            !reply.calls.is_empty() && request.tool_choice != ToolChoice::None;
        match purpose {
            _ if self.requests.tools_off => {}
            Purpose::Summary => self.take_summary(reply),
            _ => self.take_closing_answer(&request, reply),
        }
        Ok(())
    }

    pub(super) fn count_reply(&mut self, purpose: Purpose) {
        self.past.count_reply(purpose);
        self.requests.unanswered = Default::default();
    }

    fn take_step(&mut self, request: &Request, reply: &Reply) {
        (self.requests.tools_off, self.requests.closed) = (false, false);
        (self.requests.cut_at, self.requests.attachment_refused) = (None, false);
        self.history.gauge.report(reply.usage);
        let output = reply.usage.map(|usage| usage.output);
        self.past.remember_output(output.unwrap_or(likely_tokens(reply.raw.get().len() as u64)));
        let is_cut = reply.stop == StopReason::MaxTokens;
        self.requests.was_cut =
            is_cut && request.limited_by.is_some() && output >= Some(request.max_tokens.into());
        if self.requests.was_cut {
            self.requests.count_unanswered(Purpose::Step);
        } else {
            self.count_reply(Purpose::Step);
        }
        // Format 1 asked once more for a reply that any lowered limit had cut.
        let is_lowered = request.max_tokens < self.spec.model.max_tokens;
        match request.limited_by.or(is_lowered.then_some(OutputLimit::Learned)).filter(|_| is_cut) {
            _ if reply.stop == StopReason::ContextWindowExceeded => self.overflow(),
            Some(OutputLimit::Window) => self.overflow(),
            Some(OutputLimit::Learned) => self.past.learned_limit_is_off = true,
            Some(OutputLimit::Budget) => self.requests.cut_at = Some(request.max_tokens),
            Some(OutputLimit::Agent) | None => {
                self.requests.cut_at = self.requests.was_cut.then_some(request.max_tokens);
                self.past.steps += 1;
                self.past.turn.steps += 1;
                (self.answer, self.output) = (None, None);
                self.follow_stop_reason(request, reply);
            }
        }
    }

    fn follow_stop_reason(&mut self, request: &Request, reply: &Reply) {
        let (cause, reason) = match &reply.stop {
            _ if reply.calls.len() > bounds::CALLS_PER_STEP => {
                let (calls, most) = (reply.calls.len(), bounds::CALLS_PER_STEP);
                (Cause::BadReply, format!("The reply has {calls} calls, over the limit of {most}."))
            }
            StopReason::ToolUse | StopReason::EndTurn | StopReason::PauseTurn => {
                return self.keep(reply);
            }
            StopReason::SchemaEnforcementFailed | StopReason::ContextWindowExceeded => {
                self.past.turn.failed_steps += 1;
                return self.report_unrun(reply);
            }
            StopReason::MaxTokens => {
                self.answer = Some(reply.text.clone()).filter(|text| !is_blank(text));
                let reason = format!(
                    "The reply was cut off at {} tokens. Resume with a higher max_tokens, or ask for less.",
                    request.max_tokens
                );
                (Cause::MaxTokens, reason)
            }
            StopReason::Refusal(why) if is_blank(why) => {
                (Cause::Refusal, "The model stopped with a refusal.".to_owned())
            }
            StopReason::Refusal(why) => {
                (Cause::Refusal, format!("The model stopped with a refusal: {}", clip(why, 500)))
            }
            StopReason::Other(name) => {
                let name = clip(name, 100);
                (Cause::BadReply, format!("The model stopped for an unknown reason, `{name}`."))
            }
        };
        self.report_unrun(reply);
        self.halt(Stop::new(cause, reason));
    }

    fn report_unrun(&mut self, dropped: &Reply) {
        for call in &dropped.calls {
            let tool = self.spec.unwrap_call(&call.name, &call.input).0.into();
            self.past.remember_call(CallReport { tool, outcome: CallOutcome::NotRun });
        }
    }

    /// Takes a reply that ended as the model meant it to.
    fn keep(&mut self, reply: &Reply) {
        let is_paused = reply.stop == StopReason::PauseTurn;
        let has_calls = !reply.calls.is_empty();
        let ends_server_call = self.requests.server_call_open;
        self.requests.paused = is_paused;
        self.requests.server_call_open = reply.server_call_open && (is_paused || has_calls);
        // An empty reply is left out, unless it is the provider's own call or that call's result.
        let is_empty = !has_calls && is_blank(&reply.text);
        let call_ids = if is_empty && !is_paused && !ends_server_call {
            Vec::new()
        } else {
            self.history.push_reply(self.past.steps, reply)
        };
        if has_calls {
            let step = Step::new(&self.spec, self.past.steps, reply, call_ids);
            self.past.forced_call_made |=
                self.forced_call().is_some_and(|choice| step.satisfies(choice));
            self.step = Some(step);
        }
        let earlier = std::mem::take(&mut self.requests.said_before_pause);
        match reply.stop {
            StopReason::ToolUse if has_calls => {}
            StopReason::PauseTurn => self.requests.said_before_pause = earlier + &reply.text,
            _ if self.spec.output_schema.is_some() => self.take_answer(&reply.text),
            _ => self.take_answer(&(earlier + &reply.text)),
        }
    }

    fn take_answer(&mut self, text: &str) {
        if let Some(choice) = self.forced_call() {
            return self.fail_step(words::must_call(choice));
        }
        if is_blank(text) && !self.past.turn.nudged {
            self.past.turn.nudged = true;
            self.past.owed = Some(words::EMPTY_ANSWER.into());
            return;
        }
        match self.read_output(text) {
            Err(problem) => self.fail_step(words::output_miss(&problem)),
            Ok(output) => {
                (self.answer, self.output) = (Some(text.to_owned()), output);
                // An answer that arrives while the run is being cancelled is still the answer.
                self.stopping = Some(Stop::ANSWERED);
            }
        }
    }

    fn fail_step(&mut self, correction: String) {
        self.past.turn.failed_steps += 1;
        self.past.owed = Some(correction.into());
    }

    /// The answer's value, if the agent has an output schema.
    pub(super) fn read_output(&self, text: &str) -> Result<Option<Value>, String> {
        let Some(schema) = &self.spec.output_schema else { return Ok(None) };
        let value = serde_json::from_str(unfenced(text))
            .map_err(|error| format!("it is not JSON ({error})"))?;
        if let Some(number) = bounds::inexact_number(text) {
            return Err(words::inexact_number(number));
        }
        if bounds::is_too_deep(&value) {
            return Err(format!("it is nested more than {} levels deep", bounds::JSON_DEPTH));
        }
        schema.check(&value).map(|()| Some(value))
    }
}

impl Reply {
    /// Whether it is words alone, and all of them.
    pub(super) fn is_complete_text(&self) -> bool {
        self.stop == StopReason::EndTurn && self.calls.is_empty() && !is_blank(&self.text)
    }
}

/// The inside of a Markdown code fence, which models often put around JSON.
fn unfenced(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```").and_then(|text| text.strip_suffix("```"));
    fenced.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside))
}
