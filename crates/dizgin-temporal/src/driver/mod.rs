//! The loop inside a workflow: ask each run what is next, have a worker do it, and record the end.
//!
//! A sub-agent is one more run in the same loop, so a single history orders every charge to the
//! wallets that they share. A record is safe once the workflow task that made it is, and that same
//! task schedules whatever depends on the record.

mod flights;
mod opening;

use std::time::{Duration, UNIX_EPOCH};

use dizgin::RunInfo;
use dizgin_core::{
    Action, Ask, Body, CallEnd, CallId, Event, FailureKind, Funds, Interrupt, Record, Run, RunId,
    Situation, Status, Timestamp, Wallet, Why,
};
use flights::{Ended, Flight};
use temporalio_common::ActivityDefinition;
use temporalio_sdk::{LocalActivityOptions, MemoValue, WorkflowCancellationToken, WorkflowContext};

use crate::chores::{Chores, Question, Seal};
use crate::journal::Journal;
use crate::messages::{Caller, Saved};
use crate::workflow::{MEMO, RunWorkflow};

/// One workflow task schedules all of these, and it has a size limit.
const MOST_IN_FLIGHT: usize = 32;
/// A history of this many events is still quick for a new worker to replay.
const FULL_HISTORY: u32 = 1000;
/// How stale a list's line for a busy run may be.
const LIST_EVERY: Duration = Duration::from_secs(10);
/// A time-out for what has none.
const FOREVER: Duration = Duration::from_hours(10 * 365 * 24);
/// A fault here fails the workflow task, not the workflow, so a mended worker can go on.
const IN_ORDER: &str = "a run takes the records that its own actions lead to";

pub(crate) struct Driver<'a> {
    context: &'a WorkflowContext<RunWorkflow>,
    root: RunId,
    saved: Saved,
    /// Each after the one that called it.
    going: Vec<Going>,
    flights: Vec<Flight<'a>>,
    has_flown: bool,
    info: Option<RunInfo>,
}

/// A run that has not stopped.
struct Going {
    run: Run,
    caller: Option<Caller>,
}

impl<'a> Driver<'a> {
    pub(crate) fn new(context: &'a WorkflowContext<RunWorkflow>, root: RunId) -> Self {
        let (going, flights) = (Vec::new(), Vec::new());
        let info = context.memo().get(MEMO).ok().flatten();
        Self { context, root, saved: Saved::default(), going, flights, has_flown: false, info }
    }

    /// Drives the run until it stops or the history is full. Gives what the next history needs.
    pub(crate) async fn drive(mut self) -> (Saved, Option<RunInfo>) {
        while !(self.going.is_empty() || self.is_full() && self.flights.is_empty()) {
            let (id, action) = self.next();
            match action {
                Action::Record(event) => self.record(&id, event, None).await,
                Action::Count(request) => self.count(&id, request),
                Action::Request(request) => self.request(&id, request).await,
                Action::Ask(ask) => self.ask(&id, ask).await,
                Action::Call(invocation) => self.call(&id, invocation).await,
                Action::Wait(until) => self.wait(until).await,
                Action::AwaitFunds(_) => self.wait(None).await,
                Action::Done => self.finish(&id).await,
            }
        }
        let going = self.going.into_iter().map(|going| (going.run.id().clone(), going.caller));
        (Saved { going: going.collect(), ..self.saved }, self.info)
    }

    /// The first thing that any run can do now, the newest run first, or else how long all wait.
    fn next(&self) -> (RunId, Action) {
        let (now, allowed) = (self.now(), &self.saved.asking.allow);
        let may_fly = self.flights.len() < MOST_IN_FLIGHT && !self.is_full();
        let mut earliest = None;
        for Going { run, .. } in self.going.iter().rev().filter(|going| !self.counts(&going.run)) {
            let (funds, interrupt) = (self.funds(run.id()), self.interrupt(run.id()));
            match run.next(&Situation { interrupt, allowed, ..Situation::new(now, &funds) }) {
                Action::Wait(until) => earliest = until.into_iter().chain(earliest).min(),
                Action::AwaitFunds(_) => {}
                Action::Count(_) | Action::Request(_) | Action::Call(_) if !may_fly => {}
                action => return (run.id().clone(), action),
            }
        }
        (self.root.clone(), Action::Wait(earliest))
    }

    async fn record(&mut self, id: &RunId, event: Event, body: Option<Body>) {
        let record = Record { at: self.now(), event };
        let place = self.place(id);
        self.going[place].run.apply(&record).expect(IN_ORDER);
        if let Some(charge) = record.event.charge() {
            let payers: Vec<_> = self.lineage(id).cloned().collect();
            payers.iter().for_each(|payer| self.journal_mut(payer).bill.charge(charge));
        }
        self.journal_mut(id).push(&record);
        if body.is_some() || self.saved.journals[id].tail_is_full() {
            self.seal(id, body).await;
        }
    }

    async fn seal(&mut self, id: &RunId, body: Option<Body>) {
        let (root, page) = (self.root.clone(), self.saved.journals[id].tail());
        let seal = Seal { root, page, body: body.map(|body| body.text) };
        let stored = self.chore(Chores::seal, seal).await;
        self.journal_mut(id).turn_page(stored);
    }

    /// Nobody is asked here. The run stops to wait, and a client asks.
    async fn ask(&mut self, id: &RunId, ask: Ask) {
        let (origin, call) = (self.saved.journals[id].origin.clone(), ask.call);
        match self.chore(Chores::ask, Question { origin, ask }).await.content {
            Ok(ask) => {
                let later = Event::Deferred(ask.pending.call.clone());
                self.record(id, Event::Asked(ask), None).await;
                self.record(id, later, None).await;
            }
            Err(why) => {
                let event = self.run(id).preview_failed(call, &why).expect(IN_ORDER);
                self.record(id, event, None).await;
            }
        }
    }

    async fn wait(&mut self, until: Option<Timestamp>) {
        self.list(false);
        let Some((id, ended)) = self.next_end(until).await else { return };
        let event = match ended {
            Ended::Count(_, Ok(tokens)) => Event::Counted(tokens),
            Ended::Count(_, Err(failure)) if failure.kind == FailureKind::Abandoned => return,
            Ended::Count(purpose, Err(failure)) => Event::CountFailed { purpose, failure },
            Ended::Request(result) => self.run(&id).request_ended(result).expect(IN_ORDER),
            Ended::Call(call, end) => return self.end_call(&id, call, end).await,
        };
        self.record(&id, event, None).await;
    }

    async fn end_call(&mut self, id: &RunId, call: CallId, end: CallEnd) {
        let (event, body) = self.run(id).call_ended(call, end).expect(IN_ORDER);
        self.record(id, event, body).await;
    }

    async fn finish(&mut self, id: &RunId) {
        self.note();
        let funds = self.funds(id);
        let Going { run, caller } = self.going.remove(self.place(id));
        if let Some(caller) = caller {
            // Every later history carries this journal, so it is made as small as it can be.
            self.seal(id, None).await;
            let end = run.end_as_sub_agent(&funds).unwrap_or(CallEnd::Interrupted(String::new()));
            self.end_call(&caller.run, caller.call, end).await;
        } else if run.stop().is_some_and(|stop| stop.status == Status::Waiting) {
            // An approver that says no to all else leaves an interrupted call for a person.
            let was_cut = run.pending().any(|pending| pending.why == Why::Interrupted);
            self.saved.is_to_announce = was_cut || !self.saved.asking.is_attended;
        }
    }

    fn funds(&self, id: &RunId) -> Funds {
        let wallet = |payer: &RunId| Wallet {
            bill: self.saved.journals[payer].bill,
            settling: self.reserved_by_others(id, payer),
            ..Wallet::new(self.run(payer).limits().max_usd)
        };
        Funds { own: wallet(id), above: self.lineage(id).skip(1).map(wallet).collect() }
    }

    /// A run, and those above it, the nearest first. A batch keeps its own account.
    fn lineage<'s>(&'s self, id: &'s RunId) -> impl Iterator<Item = &'s RunId> {
        let parent = |id: &&RunId| self.saved.journals[*id].start.parent.as_ref();
        std::iter::successors(Some(id), move |id| parent(id).filter(|_| **id != self.root))
    }

    /// Brings the run's line in lists up to date, if that is due.
    fn list(&mut self, at_once: bool) {
        let is_stale = |info: &RunInfo| {
            self.saved.journals[&self.root].updated_at.since(info.updated) >= LIST_EVERY
        };
        if at_once || self.info.as_ref().is_none_or(is_stale) {
            self.note();
            let line = self.info.clone().map(MemoValue::new);
            self.context.upsert_memo([(MEMO, line)]).expect("a run's line encodes");
        }
    }

    fn note(&mut self) {
        self.info = Some(self.saved.journals[&self.root].info(self.run(&self.root)));
    }

    async fn chore<A: ActivityDefinition>(&self, chore: A, input: A::Input) -> A::Output {
        let options = LocalActivityOptions::builder()
            .schedule_to_close_timeout(FOREVER)
            .cancellation_token(WorkflowCancellationToken::new())
            .build();
        let done = self.context.execute_local_activity(chore, input, options).await;
        done.expect("a chore is tried until it works")
    }

    /// A cancel or a drain holds for one history only, so the run stops in the history that it has.
    fn is_full(&self) -> bool {
        let is_long = self.context.history_length() > FULL_HISTORY
            || self.context.continue_as_new_suggested();
        is_long && self.has_flown && self.interrupt(&self.root).is_none()
    }

    fn interrupt(&self, id: &RunId) -> Option<Interrupt> {
        match self.context.cancellation_token().is_cancelled() {
            true if *id == self.root => Some(Interrupt::Cancel),
            true => Some(Interrupt::CallerCancelled),
            false => self.context.state(RunWorkflow::is_draining).then_some(Interrupt::Drain),
        }
    }

    fn now(&self) -> Timestamp {
        let time = self.context.workflow_time().unwrap_or(UNIX_EPOCH);
        Timestamp::default() + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    fn place(&self, id: &RunId) -> usize {
        self.going.iter().position(|going| going.run.id() == id).expect("only a going run acts")
    }

    fn run(&self, id: &RunId) -> &Run {
        &self.going[self.place(id)].run
    }

    fn journal_mut(&mut self, id: &RunId) -> &mut Journal {
        self.saved.journals.get_mut(id).expect("a run has a journal from its opening on")
    }
}
