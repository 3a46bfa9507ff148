//! Starting or resuming a run.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use dizgin_core::{
    AskId, Decision, Interrupt, Limits, Outcome, ResumeInput, Run, RunId, Status, UserMessage,
};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::running::{Controls, Running};
use crate::driver::{Driver, Setting};
use crate::perform::{self, StopSignals};
use crate::{Agent, Approver, Error, ErrorKind, Progress, Result, trace};

type ChangeLimits = Box<dyn FnOnce(&mut Limits) + Send>;

/// A run that is about to start or go on. Await it for its [`Outcome`], or [start](Launch::start)
/// it for a handle.
#[must_use = "nothing happens until it is awaited or started"]
pub struct Launch {
    setting: Setting,
    id: RunId,
    is_new: bool,
    input: ResumeInput,
    change_limits: Vec<ChangeLimits>,
    labels: BTreeMap<String, String>,
    parent: Option<RunId>,
}

/// What a launch comes to once its input is stored.
enum Opened {
    Driver(Box<Driver>),
    /// Its decisions are recorded, and another driver carries them out.
    Recorded(Box<Outcome>),
}

impl Launch {
    pub(super) fn new(agent: &Agent, stored: Option<RunId>) -> Self {
        let setting = Setting {
            agent: agent.clone(),
            approver: agent.parts.approver.clone(),
            watchers: Vec::new(),
            signals: agent.stop_signals(),
            depth: 0,
        };
        Self {
            setting,
            is_new: stored.is_none(),
            id: stored.unwrap_or_else(perform::new_id),
            input: ResumeInput::default(),
            change_limits: Vec::new(),
            labels: BTreeMap::new(),
            parent: None,
        }
    }

    /// Gives the run a new message. Calls that have not started yet are then never run.
    pub fn say(mut self, message: impl Into<UserMessage>) -> Self {
        self.input.say(message.into());
        self
    }

    /// Decides a call that waits. The launch fails, and nothing changes, if that call does not.
    ///
    /// If another task or process drives the run, the decision is recorded for it to carry out,
    /// and this launch's outcome is `waiting`.
    pub fn decide(mut self, call: AskId, decision: Decision) -> Self {
        self.input.decisions.push((call, decision));
        self
    }

    /// Sets the most that one of a stored run's replies may have. A run whose reply was cut off at
    /// `max_tokens` then asks for it again.
    pub fn max_tokens(mut self, tokens: NonZeroU32) -> Self {
        self.input.max_tokens = Some(tokens);
        self
    }

    /// Lets a stored run send its history to this agent's server, though it has used another.
    pub fn new_server(mut self) -> Self {
        self.input.new_server = true;
        self
    }

    /// Adds all that this input brings.
    pub fn input(mut self, input: ResumeInput) -> Self {
        self.input.extend(input);
        self
    }

    /// Changes the run's brakes, from now on. Changes are made in the order in which they are given.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits) + Send + 'static) -> Self {
        self.change_limits.push(Box::new(change));
        self
    }

    /// Attaches a label to a new run, such as a user's id. Tools see it, and the model does not.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Sets who decides calls, in place of the agent's approver.
    pub fn approver(mut self, approver: Approver) -> Self {
        self.setting.approver = approver;
        self
    }

    /// Shows a function the run's records and the pieces of its replies. The run waits for it, and
    /// goes on if it panics.
    pub fn watch(mut self, watcher: impl Fn(&Progress<'_>) + Send + Sync + 'static) -> Self {
        self.setting.watchers.push(Arc::new(watcher));
        self
    }

    /// [Cancels](Running::cancel) the run when this token, or any other given so, is cancelled.
    pub fn cancel_on(self, token: &CancellationToken) -> Self {
        self.stop_on(&StopSignals::default().with(Interrupt::Cancel, token))
    }

    /// [Drains](Running::drain) the run when this token, or any other given so, is cancelled.
    pub fn drain_on(self, token: &CancellationToken) -> Self {
        self.stop_on(&StopSignals::default().with(Interrupt::Drain, token))
    }

    /// Stops the run as each of these signals says.
    pub fn stop_on(mut self, signals: &StopSignals) -> Self {
        self.setting.signals.extend(signals);
        self
    }

    /// Makes a new run one of a batch, with this id.
    pub(crate) fn within(self, batch: &RunId, id: &RunId) -> Self {
        Self { parent: Some(batch.clone()), id: id.clone(), ..self }
    }

    /// Stores what is new, and leaves the run going in a task of its own.
    ///
    /// # Errors
    ///
    /// If the message is empty, the run is missing, busy, another agent's or on another server, a
    /// decided call does not wait, or the store fails. Nothing has then been sent or spent.
    pub async fn start(mut self) -> Result<Running> {
        self.setting.watchers.extend(trace::watcher());
        let (controls, signals) = Controls::new(std::mem::take(&mut self.setting.signals));
        self.setting.signals = signals.clone();
        let (agent, id, cancel) =
            (self.setting.agent.clone(), self.id.clone(), controls.cancel.clone());
        let (tell, told) = oneshot::channel();
        // The task opens the run too, so that a caller who leaves now strands no stored decision.
        // Opening takes far more room than driving, and its own box is freed sooner.
        let (runs, opening) = (agent.parts.runs.clone(), self.open(cancel).boxed());
        let task = runs.spawn(async move {
            let opened = opening.await;
            tell.send(opened.as_ref().map(drop).map_err(Error::clone)).ok();
            match opened? {
                Opened::Driver(driver) => run_to_stop(&agent, driver, &signals).await,
                Opened::Recorded(outcome) => Ok(*outcome),
            }
        });
        // If the task has died, awaiting the handle says why.
        told.await.unwrap_or(Ok(()))?;
        Ok(Running { id, task, controls })
    }

    async fn open(mut self, cancel: CancellationToken) -> Result<Opened> {
        if let Some(message) = self.input.message.take() {
            self.input.message = Some(perform::fit_message(message).await);
        }
        if self.is_new { self.begin(cancel).await } else { self.resume(cancel).await }
    }

    async fn begin(self, cancel: CancellationToken) -> Result<Opened> {
        let ResumeInput { limits, decisions, message, max_tokens, .. } = self.input;
        if !decisions.is_empty() || max_tokens.is_some() {
            return Err(Error::invalid(
                "`decide` and `max_tokens` are for a resume. A new run has no waiting call, and takes max_tokens from its model",
            ));
        }
        let task = message.unwrap_or_else(|| "".into());
        dizgin_core::check_message(&task)?;
        let (mut start, spec) = perform::start(&self.setting.agent);
        (start.labels, start.parent) = (self.labels.into(), self.parent);
        start.limits = changed(limits.unwrap_or(start.limits), self.change_limits);
        let journal = self.setting.agent.journal()?;
        let driver = Driver::begin(self.setting, &journal, self.id, (start, spec), task, cancel);
        Ok(Opened::Driver(driver.await?.into()))
    }

    async fn resume(self, cancel: CancellationToken) -> Result<Opened> {
        let Self { setting, id, mut input, mut change_limits, labels, .. } = self;
        if !labels.is_empty() {
            return Err(Error::invalid(
                "a run keeps the labels that it began with. Leave `label` out",
            ));
        }
        let (agent, journal) = (setting.agent.clone(), setting.agent.journal()?);
        let mut set_limits = |input: &mut ResumeInput, run: &Run| {
            let limits = input.limits.unwrap_or(run.limits());
            input.limits = Some(changed(limits, std::mem::take(&mut change_limits)));
        };
        // Decisions are recorded first, so that they hold whichever driver has the run.
        let mut recorded = None;
        if !input.decisions.is_empty() {
            let run = journal.load(&id).await?.run;
            set_limits(&mut input, &run);
            if input.only_decides(&run) {
                run.check_is_root()?;
                perform::check_fit(&agent, &run, &input)?;
                recorded = Some(journal.decide(&id, std::mem::take(&mut input.decisions)).await?);
                input.limits = None;
            }
        }
        let events = |run: &Run| {
            set_limits(&mut input, run);
            perform::resume_events(&agent, run, input)
        };
        match (Driver::take_up(setting, &journal, &id, events, cancel).await, recorded) {
            (Err(error), Some(stored)) if error.kind() == ErrorKind::Busy => {
                let reason = "The decision is recorded. Another process or task drives the run, and carries it out.";
                Ok(Opened::Recorded(stored.waiting_outcome(reason).into()))
            }
            (driver, _) => Ok(Opened::Driver(driver?.into())),
        }
    }
}

fn changed(mut limits: Limits, changes: Vec<ChangeLimits>) -> Limits {
    changes.into_iter().for_each(|change| change(&mut limits));
    limits
}

async fn run_to_stop(agent: &Agent, driver: Box<Driver>, signals: &StopSignals) -> Result<Outcome> {
    let stored = driver.drive().await?;
    let outcome = (stored.outcome())
        .ok_or_else(|| Error::new(ErrorKind::Store, "the run ended without a stop"))?;
    if outcome.status == Status::Waiting && !agent.parts.on_wait.is_empty() {
        tokio::select! {
            // If the store fails here, the notice stays owed, and the outcome still holds.
            _ = agent.notify(&stored.run, &outcome).boxed() => {}
            () = signals.after_drain(Some(Interrupt::Dropped)) => {}
        }
    }
    Ok(outcome)
}

impl IntoFuture for Launch {
    type Output = Result<Outcome>;
    type IntoFuture = BoxFuture<'static, Result<Outcome>>;

    fn into_future(self) -> Self::IntoFuture {
        async { self.start().await?.await }.boxed()
    }
}
