//! The one loop: ask the run what is next, do it, and record what came of it.

mod calls;
mod opening;

use std::time::Duration;

use dizgin_core::{
    Action, Ask, AskId, Body, CallEnd, CallId, Decision, Event, Funds, OutOfOrder, Record, Request,
    Run, Situation, Timestamp, Usd,
};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::journal::Lease;
use crate::perform::{self, Conversation, now};
use crate::progress::Watcher;
use crate::{Agent, Approver, Error, ErrorKind, Progress, Result, Stored, Update};

/// What a driver has from whoever started it.
#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) agent: Agent,
    pub(crate) approver: Approver,
    pub(crate) watchers: Vec<Watcher>,
    pub(crate) cancel: CancellationToken,
    pub(crate) depth: usize,
}

pub(crate) struct Driver {
    setting: Setting,
    run: Run,
    funds: Funds,
    lease: Lease,
    conversation: Conversation,
    /// Applied, but not yet on disk. They are saved before anything outside can depend on them.
    unsaved: Vec<Record>,
    unsaved_bodies: Vec<Body>,
    in_flight: JoinSet<Ended>,
}

/// Something that was in flight.
enum Ended {
    Ask(AskId, Option<Decision>),
    Call { call: CallId, end: Result<CallEnd>, save_at_once: bool },
}

impl Driver {
    /// Drives the run until it stops.
    pub(crate) async fn drive(mut self) -> Result<Stored> {
        loop {
            let cancelled = self.setting.cancel.is_cancelled();
            match self.run.next(&Situation { now: now(), funds: &self.funds, cancelled }) {
                Action::Record(event) => self.record(event)?,
                Action::Count(request) => self.count(&request).await?,
                Action::Request(request) => self.request(request).await?,
                Action::Ask(ask) => self.ask(ask).await?,
                Action::Call(invocation) => self.call(invocation).await?,
                Action::AwaitFunds(need) => self.await_funds(need).await?,
                Action::Wait(until) => self.wait(until, cancelled).await?,
                Action::Done => break,
            }
        }
        self.save(None).await?;
        Ok(Stored { run: self.run, funds: self.funds })
    }

    fn record(&mut self, event: Event) -> Result<()> {
        let record = Record { at: now(), event };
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
        let applied = self.unsaved.len();
        self.unsaved.extend(
            request.map(|request| Record { at: now(), event: Event::RequestSent(request) }),
        );
        let bodies = std::mem::take(&mut self.unsaved_bodies);
        let saved = self.lease.append(&self.run, &self.unsaved, bodies).await?;
        self.funds = saved.funds;
        if saved.is_refused {
            self.unsaved.pop();
        }
        self.unsaved[applied..].iter().try_for_each(|record| self.run.apply(record))?;
        for record in self.unsaved.drain(..) {
            self.setting.show(&self.run, &self.funds, Update::Record(&record));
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

    async fn count(&mut self, request: &Request) -> Result<()> {
        self.catch_up().await?;
        let give_up = self.setting.give_up(&self.run);
        tokio::select! {
            tokens = self.conversation.count(&self.run, request) => self.record(Event::Counted(tokens)),
            () = give_up => Ok(()),
        }
    }

    async fn request(&mut self, request: Request) -> Result<()> {
        if !self.save(Some(request.clone())).await? {
            return Ok(());
        }
        let Self { setting, run, funds, conversation, .. } = self;
        let show = |delta: crate::Delta<'_>| setting.show(run, funds, Update::Delta(delta));
        let result = conversation.send(run, &request, &show, setting.give_up(run)).await;
        self.record(self.run.request_ended(result)?)
    }

    async fn ask(&mut self, mut ask: Ask) -> Result<()> {
        perform::add_preview(&self.setting.agent, &mut ask);
        let (approver, pending) = (self.setting.approver.clone(), ask.pending.clone());
        self.record(Event::Asked(ask))?;
        self.catch_up().await?;
        self.in_flight
            .spawn(async move { Ended::Ask(pending.call.clone(), approver.decide(pending).await) });
        Ok(())
    }

    async fn await_funds(&mut self, need: Usd) -> Result<()> {
        self.catch_up().await?;
        tokio::select! {
            funds = self.lease.await_funds(&self.funds, need) => self.funds = funds?,
            () = self.setting.give_up(&self.run) => {}
        }
        Ok(())
    }

    async fn wait(&mut self, until: Option<Timestamp>, was_cancelled: bool) -> Result<()> {
        // A pure call that ends at once then shares its commit with the next request.
        tokio::task::yield_now().await;
        let ended = match self.in_flight.try_join_next() {
            Some(ended) => ended,
            None => {
                self.catch_up().await?;
                let pause = until.map_or(Duration::MAX, |until| until.since(now()));
                tokio::select! {
                    Some(ended) = self.in_flight.join_next() => ended,
                    () = tokio::time::sleep(pause) => return Ok(()),
                    () = self.setting.cancel.cancelled(), if !was_cancelled => return Ok(()),
                }
            }
        };
        self.take(ended?).await
    }

    async fn take(&mut self, ended: Ended) -> Result<()> {
        match ended {
            // A brake may have answered the call while the approver thought.
            Ended::Ask(ask, _) if self.run.pending().all(|pending| pending.call != ask) => Ok(()),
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

impl Setting {
    fn show(&self, run: &Run, funds: &Funds, update: Update<'_>) {
        let progress = Progress { run, bill: &funds.own.bill, depth: self.depth, update };
        self.watchers.iter().for_each(|watcher| watcher(&progress));
    }

    /// Ends on a cancel, or when the run's time is up.
    fn give_up(&self, run: &Run) -> impl Future<Output = ()> + use<'_> {
        perform::give_up(run.time_left(now()), &self.cancel)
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
