//! The one loop: ask the run what is next, do it, and record what came of it.

mod calls;
mod opening;

use std::panic::{AssertUnwindSafe, catch_unwind};

use dizgin_core::{
    Action, Ask, AskId, Body, CallEnd, CallId, Decision, Event, FailureKind, Funds, Interrupt,
    OutOfOrder, Record, Request, Run, Situation, Timestamp, Usd,
};
use futures_util::future::OptionFuture;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use crate::journal::Lease;
use crate::perform::{self, Clock, Conversation, StopSignals};
use crate::progress::Watcher;
use crate::{Agent, Approver, Error, ErrorKind, Progress, Result, Stored, Update};

/// What a driver has from whoever started it.
#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) agent: Agent,
    pub(crate) approver: Approver,
    pub(crate) watchers: Vec<Watcher>,
    pub(crate) signals: StopSignals,
    pub(crate) depth: usize,
}

pub(crate) struct Driver {
    setting: Setting,
    run: Run,
    funds: Funds,
    lease: Lease,
    clock: Clock,
    conversation: Conversation,
    /// Applied, but not yet on disk. They are saved before anything outside can depend on them.
    unsaved: Vec<Record>,
    unsaved_bodies: Vec<Body>,
    in_flight: JoinSet<Ended>,
    /// The question that the approver was last given.
    asking: Option<(AskId, AbortHandle)>,
}

/// Something that was in flight.
enum Ended {
    Ask(AskId, Option<Decision>),
    Call { call: CallId, end: Result<CallEnd>, save_at_once: bool },
}

impl Driver {
    /// Drives the run until it stops. The box keeps each future that passes it on from holding a copy.
    pub(crate) async fn drive(mut self: Box<Self>) -> Result<Stored> {
        loop {
            let interrupt = self.setting.signals.current();
            match self.run.next(&self.situation(interrupt)) {
                Action::Record(event) => self.record(event)?,
                Action::Count(request) => self.count(&request).await?,
                Action::Request(request) => self.request(request).await?,
                Action::Ask(ask) => self.ask(ask).await?,
                Action::Call(invocation) => self.call(invocation).await?,
                Action::AwaitFunds(need) => self.await_funds(need).await?,
                Action::Wait(until) => self.wait(until, interrupt).await?,
                Action::Done if self.release().await? => break,
                Action::Done => self.record(Event::Resumed)?,
            }
        }
        Ok(Stored { run: self.run, funds: self.funds })
    }

    fn situation(&self, interrupt: Option<Interrupt>) -> Situation<'_> {
        Situation {
            now: self.clock.now(),
            funds: &self.funds,
            interrupt,
            allowed: self.setting.approver.allowed(),
            rate_limit_wait: self.setting.agent.endpoint().rate_limit_wait(),
        }
    }

    fn record(&mut self, event: Event) -> Result<()> {
        let record = Record { at: self.clock.now(), event };
        self.run.apply(&record)?;
        if let Some(charge) = record.event.charge() {
            self.funds.charge(charge);
        }
        self.unsaved.push(record);
        Ok(())
    }

    /// Puts the unsaved records on disk, and after them a request's reservation if the wallets
    /// still cover it. Says whether they did.
    async fn save(&mut self, request: Option<Request>) -> Result<bool> {
        let (applied, at) = (self.unsaved.len(), self.clock.now());
        self.unsaved.extend(request.map(|it| Record { at, event: Event::RequestSent(it) }));
        let bodies = std::mem::take(&mut self.unsaved_bodies);
        let saved = self.lease.append(&self.run, &self.unsaved, bodies).await?;
        self.funds = saved.funds;
        if saved.is_refused {
            self.unsaved.pop();
        }
        self.unsaved[applied..].iter().try_for_each(|record| self.run.apply(record))?;
        for Record { event, .. } in saved.from_others {
            // The run may have answered that call without a decision meanwhile.
            let record = Record { at, event };
            self.unsaved.extend(self.run.apply(&record).is_ok().then_some(record));
        }
        for record in self.unsaved.drain(..) {
            self.setting.show(&self.run, &self.funds, Update::Record(&record));
        }
        if let Some((_, task)) = self.asking.take_if(|(ask, _)| !is_open(&self.run, ask)) {
            task.abort();
        }
        Ok(!saved.is_refused)
    }

    /// Saves before a wait, so that a crash during it loses nothing.
    async fn catch_up(&mut self) -> Result<()> {
        if !self.unsaved.is_empty() {
            self.save(None).await?;
        }
        Ok(())
    }

    /// Saves the stop and frees the run, unless a decision has come just in time. Says whether it did.
    async fn release(&mut self) -> Result<bool> {
        if self.lease.is_held() {
            self.save(None).await?;
        }
        Ok(!self.lease.is_held())
    }

    async fn count(&mut self, request: &Request) -> Result<()> {
        self.catch_up().await?;
        let abandon = self.setting.signals.abandon_wait(self.run.time_left(self.clock.now()));
        match self.conversation.count(&self.run, request, abandon).await {
            Ok(tokens) => self.record(Event::Counted(tokens)),
            Err(failure) if failure.kind == FailureKind::Abandoned => Ok(()),
            Err(failure) => {
                self.record(Event::CountFailed { purpose: request.cue.purpose, failure })
            }
        }
    }

    async fn request(&mut self, request: Request) -> Result<()> {
        if !self.save(Some(request.clone())).await? {
            return Ok(());
        }
        let Self { setting, run, funds, conversation, clock, .. } = self;
        let show = |delta: crate::Delta<'_>| setting.show(run, funds, Update::Delta(delta));
        let abandon = setting.signals.abandon_request(run.time_left(clock.now()));
        let result = conversation.send(run, &request, &show, abandon).await;
        self.record(self.run.request_ended(result)?)
    }

    async fn ask(&mut self, mut ask: Ask) -> Result<()> {
        if let Err(why) = perform::add_preview(&self.setting.agent, &mut ask) {
            return self.record(self.run.preview_failed(ask.call, &why)?);
        }
        let (id, pending) = (ask.pending.call.clone(), ask.pending.clone());
        self.record(Event::Asked(ask))?;
        self.catch_up().await?;
        let Setting { approver, signals, .. } = self.setting.clone();
        if is_open(&self.run, &id) {
            let answer = async move {
                let id = pending.call.clone();
                tokio::select! {
                    biased;
                    decision = approver.decide(pending) => Ended::Ask(id, decision),
                    () = signals.beyond(None) => Ended::Ask(id, None),
                }
            };
            self.asking = Some((id, self.in_flight.spawn(answer)));
        }
        Ok(())
    }

    async fn await_funds(&mut self, need: Usd) -> Result<()> {
        self.catch_up().await?;
        tokio::select! {
            funds = self.lease.await_funds(&self.funds, need) => self.funds = funds?,
            () = self.setting.signals.abandon_wait(self.run.time_left(self.clock.now())) => {}
        }
        Ok(())
    }

    async fn wait(&mut self, until: Option<Timestamp>, seen: Option<Interrupt>) -> Result<()> {
        // A pure call that ends at once then shares its commit with the next request.
        tokio::task::yield_now().await;
        let ended = match self.in_flight.try_join_next() {
            Some(ended) => ended,
            // Saving may bring a decision, so the run is asked again before the wait.
            None if !self.unsaved.is_empty() => return self.catch_up().await,
            None => {
                let pause = until.map(|until| sleep(until.since(self.clock.now())));
                tokio::select! {
                    Some(ended) = self.in_flight.join_next() => ended,
                    Some(()) = OptionFuture::from(pause) => return Ok(()),
                    () = self.setting.signals.beyond(seen) => return Ok(()),
                    () = self.lease.changed() => return self.save(None).await.map(drop),
                }
            }
        };
        match ended {
            Err(error) if error.is_cancelled() => Ok(()),
            ended => self.take(ended?).await,
        }
    }

    async fn take(&mut self, ended: Ended) -> Result<()> {
        match ended {
            // Someone else may have answered while the approver thought.
            Ended::Ask(ask, _) if !is_open(&self.run, &ask) => Ok(()),
            Ended::Ask(ask, Some(decision)) => self.record(Event::Decided { ask, decision }),
            Ended::Ask(ask, None) => self.record(Event::Deferred(ask)),
            Ended::Call { call, end, save_at_once } => {
                let (event, body) = self.run.call_ended(call, end?)?;
                self.unsaved_bodies.extend(body);
                self.record(event)?;
                if save_at_once { self.catch_up().await } else { Ok(()) }
            }
        }
    }
}

fn is_open(run: &Run, ask: &AskId) -> bool {
    run.pending().any(|pending| pending.call == *ask)
}

impl Setting {
    fn show(&self, run: &Run, funds: &Funds, update: Update<'_>) {
        let progress = Progress { run, bill: &funds.own.bill, depth: self.depth, update };
        for watcher in &self.watchers {
            // The panic has been reported by its hook, and says nothing about the run.
            catch_unwind(AssertUnwindSafe(|| watcher(&progress))).ok();
        }
    }
}

impl From<OutOfOrder> for Error {
    fn from(error: OutOfOrder) -> Self {
        Self::new(ErrorKind::Store, error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(ErrorKind::Store, format_args!("the run was cut short ({error}). Resume it"))
    }
}
