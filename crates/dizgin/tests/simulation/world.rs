//! The simulated world. It plays the tools, and keeps its own account of yeses and effects.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use dizgin::{
    Approval, Ask, AskId, CallEnd, CallId, CallKey, CallOutcome, Decision, Effect, Invocation,
    MediaType, Outcome, Output, Pending, Run, RunId,
};

use crate::agents::{Declared, SUB_AGENT, TOOLS, media};
use crate::dice::Dice;

type Call = (RunId, CallId);
/// A run, with a tool's name and input.
type Deed = (RunId, String);

#[derive(Default)]
pub(crate) struct World {
    /// Each question as it was first put, by the run whose own call it is about.
    questions: HashMap<AskId, (Call, Pending)>,
    decided: Vec<AskId>,
    /// What was shown for each yes that no start has used yet, and whether a person gave it.
    yeses: HashMap<Call, (Pending, bool)>,
    succeeded: HashSet<Call>,
    done: HashSet<Deed>,
    started: HashSet<Call>,
    finished: HashSet<Call>,
    running: HashMap<Call, Running>,
    key_owners: HashMap<CallKey, Deed>,
    /// The writes that may have happened without their run's knowing.
    in_doubt: HashMap<Deed, CallKey>,
    successes: HashMap<RunId, usize>,
    writes: u64,
    /// The chance in a hundred that a call gives anything but its usual result.
    whims: u32,
}

struct Running {
    deed: Deed,
    effect: Effect,
    was_in_doubt: bool,
}

impl World {
    pub(crate) fn any(dice: &mut Dice) -> Self {
        Self { whims: dice.pick(&[0, 30, 70]), ..Self::default() }
    }

    pub(crate) fn is_writing(&self) -> bool {
        self.running.values().any(|running| running.effect == Effect::Write)
    }

    pub(crate) fn hear_question(&mut self, run: &RunId, Ask { call, pending }: &Ask) {
        if pending.via.is_empty() {
            // A sub-agent asks again while the decision is on its way down.
            let is_spent = self.decided.contains(&pending.call) && *run == run.root();
            assert!(!is_spent, "{pending:?} reuses a spent id");
            // The writes that follow differ with what a process allows.
            let question = ((run.clone(), *call), Pending { then: Vec::new(), ..pending.clone() });
            let first = self.questions.entry(pending.call.clone()).or_insert(question.clone());
            assert_eq!(*first, question, "one id names two questions");
        }
    }

    /// A person decides what they are shown.
    pub(crate) fn decide(&mut self, shown: &Pending, decision: &Decision) {
        assert!(!self.decided.contains(&shown.call), "{shown:?} has been decided already");
        self.decided.push(shown.call.clone());
        if decision.approved {
            let is_persons = !decision.is_automatic && !decision.is_standing;
            self.yeses.insert(self.questions[&shown.call].0.clone(), (shown.clone(), is_persons));
        }
    }

    /// The calls of functions that have a person's yes, and have not started on it.
    pub(crate) fn persons_yeses(&self) -> impl Iterator<Item = &Call> {
        let yeses = self.yeses.iter();
        yeses
            .filter(|(_, (shown, is_persons))| *is_persons && *shown.tool != *SUB_AGENT)
            .map(|it| it.0)
    }

    /// The call has its result. Says whether it had a person's yes that it never used.
    pub(crate) fn take_persons_yes(&mut self, run: &RunId, call: CallId) -> bool {
        self.yeses.remove(&(run.clone(), call)).is_some_and(|(_, is_persons)| is_persons)
    }

    /// Whether any earlier call of this one's reply is not known to have succeeded.
    pub(crate) fn follows_failure(&self, run: &Run, call: CallId) -> bool {
        run.open_calls()
            .any(|(id, ..)| id < call && !self.succeeded.contains(&(run.id().clone(), id)))
    }

    pub(crate) fn latest_decided(&self) -> Option<&AskId> {
        self.decided.last()
    }

    /// Checks that a call may start, and says how long it takes and how it ends.
    pub(crate) fn start(
        &mut self,
        dice: &mut Dice,
        state: &Run,
        invocation: &Invocation,
    ) -> (Duration, CallEnd) {
        let run = state.id();
        let tool = TOOLS.iter().find(|tool| *tool.name == *invocation.tool).unwrap();
        let call = (run.clone(), invocation.call);
        let deed = (run.clone(), format!("{} {}", tool.name, invocation.input));
        if tool.effect == Effect::Write && !self.started.contains(&call) {
            self.check_earlier_writes(state, &call);
        }
        self.check_permission(tool, &call, &deed, invocation);
        self.check_order(tool, &call);
        let mut was_in_doubt = false;
        if tool.effect == Effect::Write {
            self.writes += 1;
            was_in_doubt = self.in_doubt.insert(deed.clone(), invocation.key.clone()).is_some();
        }
        self.running.insert(call, Running { deed, effect: tool.effect, was_in_doubt });
        match (dice.duration(), invocation.timeout) {
            (takes, Some(timeout)) if takes > timeout => {
                (timeout, CallEnd::TimedOut(timeout, String::new()))
            }
            (takes, _) => (takes, self.result(dice, tool, invocation)),
        }
    }

    fn check_permission(&mut self, tool: &Declared, call: &Call, deed: &Deed, made: &Invocation) {
        assert!(made.input["n"].is_u64(), "{made:?} runs on a malformed input");
        assert_ne!(tool.approval, Approval::Deny, "{made:?} is forbidden");
        assert!(!self.finished.contains(call), "{made:?} has had its result already");
        let is_rerun = !self.started.insert(call.clone());
        let yes = self.yeses.remove(call);
        if let Some((yes, _)) = &yes {
            assert_eq!(
                (&yes.tool, &yes.input),
                (&made.tool, &made.input),
                "the yes was for another"
            );
        }
        if is_rerun && (tool.effect != Effect::Write || tool.idempotent) {
            return;
        }
        assert!(yes.is_some() || tool.approval == Approval::Allow, "{made:?} runs without a yes");
        let is_new_key = !self.key_owners.contains_key(&made.key);
        self.key_owners.entry(made.key.clone()).or_insert_with(|| deed.clone());
        match self.in_doubt.get(deed) {
            Some(key) => {
                assert!(
                    yes.is_some_and(|(yes, is_persons)| yes.may_repeat && is_persons),
                    "{made:?} repeats a write with no person's yes"
                );
                assert_eq!(made.key, *key, "a write in doubt is made again under another key");
            }
            // A process can die between a start's record and the start. The run cannot know that.
            None if yes.is_some_and(|(yes, _)| yes.may_repeat) => {
                assert!(is_new_key || self.key_owners[&made.key] == *deed, "{made:?} takes a key");
            }
            None => assert!(is_new_key, "{made:?} has the key of another call"),
        }
    }

    /// A write runs after one of its reply that failed or is in doubt never, and after one that did
    /// not run only on a person's own yes.
    fn check_earlier_writes(&self, run: &Run, call: &Call) {
        let is_write =
            |name: &str| TOOLS.iter().any(|it| it.name == name && it.effect == Effect::Write);
        for (id, tool, input) in
            run.open_calls().filter(|(id, tool, _)| *id < call.1 && is_write(tool))
        {
            let earlier = (call.0.clone(), id);
            if self.started.contains(&earlier) {
                assert!(
                    self.succeeded.contains(&earlier),
                    "{call:?} runs after {id}, which failed"
                );
            } else if !self.done.contains(&(call.0.clone(), format!("{tool} {input}"))) {
                let has_persons_yes =
                    self.yeses.get(call).is_some_and(|(_, is_persons)| *is_persons);
                assert!(has_persons_yes, "{call:?} runs unasked after {id}, which did not run");
            }
        }
    }

    fn check_order(&self, tool: &Declared, (run, id): &Call) {
        let runs_alone = |effect| effect == Effect::Write;
        for (other, running) in &self.running {
            let clash = runs_alone(tool.effect) || runs_alone(running.effect);
            assert!(!clash, "{run} {id} starts while {other:?} runs");
        }
        let overtakes = |(other, later): &Call| other == run && later > id;
        let is_late = runs_alone(tool.effect) && self.started.iter().any(overtakes);
        assert!(!is_late, "the write {run} {id} was overtaken");
    }

    fn result(&self, dice: &mut Dice, tool: &Declared, invocation: &Invocation) -> CallEnd {
        let state = if tool.effect == Effect::Read { self.writes } else { 0 };
        let text = format!("{} {} {state}", tool.name, invocation.input);
        match dice.number(0..12) {
            _ if !dice.percent(self.whims) => CallEnd::Returned(text.into()),
            0..3 => CallEnd::Failed(dice.pick(&["It failed.", ""]).into()),
            3..5 => CallEnd::Broke("The connection broke.".into()),
            5 => CallEnd::Returned(" ".into()),
            6 => CallEnd::Returned(Output { text, media: vec![media(MediaType::Png)] }),
            _ => CallEnd::Returned(dice.text(2500).into()),
        }
    }

    /// The run has been told how a call ended.
    pub(crate) fn end(&mut self, run: &RunId, id: CallId, end: &CallEnd) {
        let call = (run.clone(), id);
        let Running { deed, was_in_doubt, .. } = self.running.remove(&call).unwrap();
        match end {
            CallEnd::Interrupted(_) => return,
            CallEnd::Returned(_) => {
                *self.successes.entry(run.clone()).or_default() += 1;
                self.in_doubt.remove(&deed);
                self.succeeded.insert(call.clone());
                self.done.insert(deed);
            }
            // That this attempt failed says nothing of an earlier one.
            CallEnd::Failed(_) if !was_in_doubt => drop(self.in_doubt.remove(&deed)),
            _ => {}
        }
        self.finished.insert(call);
    }

    pub(crate) fn crash(&mut self) {
        self.running.clear();
    }

    pub(crate) fn check_outcome(&self, outcome: &Outcome) {
        let calls = outcome.calls.iter().filter(|call| *call.tool != *SUB_AGENT);
        let reported = calls.filter(|call| call.outcome == CallOutcome::Ok).count();
        let real = self.successes.get(&outcome.run).copied().unwrap_or(0);
        assert_eq!(reported, real, "the outcome miscounts the calls that succeeded");
        let runs_on = self.running.keys().any(|(run, _)| *run == outcome.run);
        assert!(!runs_on, "a call outlives its run");
    }
}
