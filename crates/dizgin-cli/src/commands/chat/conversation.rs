//! A chat's run: starting its turns, and saying how each ended.

use std::sync::Arc;

use dizgin::{
    Agent, CallReport, Event, Launch, Limits, Outcome, Position, Result, RunId, Running, Status,
    Stored, Usd, UserMessage,
};

use crate::flags::{AskFlags, LimitFlags, OnAsk};
use crate::place::Place;
use crate::terminal::style::{BOLD, DIM, NOTICE};
use crate::terminal::{self, Screen, hint, line, note};

pub(super) struct Conversation<'a> {
    place: &'a Place,
    agent: Agent,
    ask: AskFlags,
    screen: Screen,
    is_typed: bool,
    /// None until the first message.
    run: Option<RunId>,
    limits: Limits,
    has_new_limits: bool,
    /// How the last turn ended. None if there was none, or it was cut short.
    status: Option<Status>,
    /// What earlier turns cost, and the writes that they left undone.
    spent: Usd,
    undone: Vec<CallReport>,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(place: &'a Place, agent: Agent, ask: AskFlags, is_typed: bool) -> Self {
        Self {
            limits: agent.limits(),
            screen: Screen::for_chat(agent.spec()),
            place,
            agent,
            ask,
            is_typed,
            run: None,
            has_new_limits: false,
            status: None,
            spent: Usd::default(),
            undone: Vec::new(),
        }
    }

    /// Greets the user, and picks up the stored run if there is one. Returns what they said in it.
    pub(super) async fn open(
        &mut self,
        stored: Option<Stored>,
        flags: LimitFlags,
    ) -> Result<Vec<Arc<str>>> {
        self.limits = stored.as_ref().map_or(self.limits, |stored| stored.run.limits());
        flags.apply(&mut self.limits);
        self.has_new_limits = flags != LimitFlags::default();
        if self.is_typed {
            let spec = stored.as_ref().map_or(self.agent.spec(), |stored| stored.run.spec());
            let (name, model, cap) =
                (line(&spec.name), line(&spec.model.name), self.limits.max_usd);
            note(format_args!("{BOLD}{name}{BOLD:#} · {model} · up to {cap} {DIM}· /help{DIM:#}"));
        }
        terminal::say_if_scripted(self.agent.spec());
        match stored {
            Some(stored) => self.pick_up(stored).await,
            None => Ok(Vec::new()),
        }
    }

    async fn pick_up(&mut self, stored: Stored) -> Result<Vec<Arc<str>>> {
        let (journal, outcome) = (self.agent.journal()?, stored.outcome());
        self.run = Some(stored.run.id().clone());
        self.spent = stored.funds.own.bill.usd;
        if let Some(outcome) = &outcome {
            self.status = Some(outcome.status);
            self.undone = terminal::undone_writes(&journal, self.agent.spec(), outcome).await?;
        }
        if !self.is_typed {
            return Ok(Vec::new());
        }
        let records = journal.records(stored.run.id(), Position::default()).await?;
        let words = |(_, record): (_, dizgin::Record)| match record.event {
            Event::UserSaid(message) => Some(message.text),
            _ => None,
        };
        let said: Vec<_> = records.into_iter().filter_map(words).collect();
        if let Some(last) = said.last() {
            note(format_args!("> {}", terminal::text(last)));
        }
        if let Some(answer) = outcome.and_then(|outcome| outcome.answer) {
            self.screen.recall(&answer);
        }
        self.advise();
        let bill = stored.funds.own.bill;
        hint(format_args!("{}\n", self.total(bill.usd, bill.usd_unconfirmed)));
        Ok(said)
    }

    pub(super) fn can_go_on(&self) -> bool {
        self.run.is_some() && !self.status.is_some_and(Status::is_final)
    }

    pub(super) fn set_cap(&mut self, cap: Usd) {
        (self.limits.max_usd, self.has_new_limits) = (cap, true);
        let next = if self.can_go_on() { " /continue goes on." } else { "" };
        hint(format_args!(
            "The chat may cost up to {cap}, of which {:.4} is spent.{next}",
            self.spent
        ));
    }

    /// Starts a turn: on a message, or from where the last one stopped.
    pub(super) async fn start(&mut self, message: Option<UserMessage>) -> Result<Running> {
        let mut launch = match &self.run {
            Some(run) => message.into_iter().fold(self.agent.resume(run), Launch::say),
            None => self.agent.run(message.unwrap_or_else(|| "".into())),
        };
        if self.has_new_limits {
            let new = self.limits;
            launch = launch.limits(move |limits| *limits = new);
        }
        let screen = self.screen.clone();
        let launch = launch.approver(self.ask.approver(&self.screen));
        let running = launch.watch(move |progress| screen.show(progress)).start().await?;
        (self.run, self.status, self.has_new_limits) = (Some(running.id().clone()), None, false);
        Ok(running)
    }

    /// Prints how a turn ended.
    pub(super) async fn end_turn(&mut self, outcome: Result<Outcome>) -> Result<Status> {
        self.screen.settle();
        let outcome = outcome?;
        self.status = Some(outcome.status);
        let is_shown = outcome.answer.as_ref().is_some_and(|text| self.screen.has_just_shown(text));
        terminal::print_answer(self.place, &outcome, is_shown)?;
        if self.is_typed && outcome.status == Status::Cancelled {
            hint("Stopped. Type a message, or /continue.");
        } else {
            terminal::print_reason(self.place, &outcome);
            self.advise();
        }
        let mut parts = vec![format!(
            "{DIM}{:.4} this turn · {}{DIM:#}",
            outcome.usd - std::mem::replace(&mut self.spent, outcome.usd),
            self.total(outcome.usd, outcome.usd_unconfirmed),
        )];
        parts.extend(terminal::undone_parts(&self.newly_undone(&outcome).await?));
        note(parts.join(" · ") + if self.is_typed { "\n" } else { "" });
        Ok(outcome.status)
    }

    pub(super) fn close(&self) {
        if let Some(run) = &self.run {
            let command = self.place.command(&["chat", "--resume", run.as_str()]);
            note(format_args!("{DIM}To pick this up:{DIM:#} {}", line(&command)));
        }
    }

    fn total(&self, usd: Usd, unconfirmed: Usd) -> String {
        let total = format!("{usd:.4} of {} so far", self.limits.max_usd);
        if unconfirmed.is_zero() {
            total
        } else {
            format!("{total}, and up to {unconfirmed:.4} unconfirmed")
        }
    }

    /// Says what a person can do about a turn that fell short.
    fn advise(&self) {
        let advice = match self.status {
            _ if !self.is_typed || !self.can_go_on() => return,
            Some(Status::Waiting) if self.ask.on_ask() == OnAsk::Prompt => {
                "A call waits. /continue asks about it, and a new message drops it."
            }
            Some(Status::Waiting) => "A call waits, and a new message drops it.",
            Some(Status::BudgetLimit) => "/budget X raises the cap on dollars.",
            Some(Status::ContextLimit) => "Begin a new chat.",
            _ => "The turn is unfinished. Type a message, or /continue.",
        };
        note(format_args!("{NOTICE}!{NOTICE:#} {advice}"));
    }

    async fn newly_undone(&mut self, outcome: &Outcome) -> Result<Vec<CallReport>> {
        let all =
            terminal::undone_writes(&self.agent.journal()?, self.agent.spec(), outcome).await?;
        let mut new = all.clone();
        for told in std::mem::replace(&mut self.undone, all) {
            new.iter().position(|call| *call == told).map(|place| new.swap_remove(place));
        }
        Ok(new)
    }
}
