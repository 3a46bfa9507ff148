//! One simulated process: a driver for a run and for each of its live sub-agents, taking turns at
//! random. It can die after any record.

use std::time::Duration;

use dizgin::perform::{self, Child, Conversation, Doer};
use dizgin::{
    Action, Agent, Ask, Billed, CallEnd, CallId, Cause, Charge, Event, Failure, FailureKind, Funds,
    Interrupt, Invocation, Outcome, Pending, Purpose, Record, Reply, Request, Run, RunId,
    Situation, Status, Timestamp, Usd,
};

use crate::agents::SUB_AGENT;
use crate::dice::Dice;
use crate::provider::Provider;
use crate::user::Presence;
use crate::{Simulation, promises};

/// Far more turns than the limits of any simulated run allow.
const MOST_TURNS: u32 = 200_000;

pub(crate) struct Process<'a> {
    simulation: &'a mut Simulation,
    presence: Presence,
    drivers: Vec<Driver>,
    interrupt: Option<Interrupt>,
    allowed: Vec<String>,
    /// The end of a wait that the provider has asked of some other run.
    paused_until: Timestamp,
}

struct Driver {
    agent: Agent,
    run: Run,
    /// The wallets as it last saw them. Other runs change them meanwhile.
    funds: Funds,
    conversation: Conversation,
    caller: Option<CallId>,
    /// Someone has cancelled this sub-agent's run, or that of one above it.
    cancel: Option<Interrupt>,
    in_flight: Vec<(Timestamp, Flight)>,
    sleep: Option<Sleep>,
}

enum Flight {
    Request { reserved: Usd, result: Result<Reply, Failure> },
    Ask(Pending),
    Call(CallId, CallEnd),
}

#[derive(Clone, Copy)]
struct Sleep {
    until: Option<Timestamp>,
    for_funds: Option<Usd>,
}

impl<'a> Process<'a> {
    /// Records the events and drives the run. Gives its outcome, or none if the process dies first.
    pub(crate) fn drive(
        simulation: &'a mut Simulation,
        presence: Presence,
        (agent, run): (&Agent, Run),
        events: Vec<Event>,
    ) -> Option<Outcome> {
        let allowed = Vec::from_iter(presence.allows.then(|| "send".into()));
        let (drivers, interrupt, paused_until) = Default::default();
        let mut process = Self { simulation, presence, drivers, interrupt, allowed, paused_until };
        process.take_up(agent, run, None, events);
        for _ in 0..MOST_TURNS {
            if presence.kills(process.simulation) {
                process.crash();
                return None;
            }
            process.disturb();
            let outcome = process.take_turn();
            process.simulation.store.check_bills();
            if outcome.is_some() {
                return outcome;
            }
        }
        panic!("the run neither ends nor waits");
    }

    fn take_up(&mut self, agent: &Agent, run: Run, caller: Option<CallId>, events: Vec<Event>) {
        let mut driver = Driver {
            agent: agent.clone(),
            funds: self.funds(run.id()),
            conversation: Conversation::new(agent),
            run,
            caller,
            cancel: None,
            in_flight: Vec::new(),
            sleep: None,
        };
        events.into_iter().for_each(|event| self.record(&mut driver, event));
        self.drivers.push(driver);
    }

    fn take_turn(&mut self) -> Option<Outcome> {
        let awake: Vec<_> =
            (0..self.drivers.len()).filter(|&index| self.is_awake(&self.drivers[index])).collect();
        if awake.is_empty() {
            let alarms = self.drivers.iter().flat_map(Driver::alarms);
            self.simulation.now = alarms.min().expect("the run waits for nothing that can happen");
            return None;
        }
        let mut driver = self.drivers.remove(self.simulation.dice.pick(&awake));
        if driver.sleep.take().is_some_and(|sleep| sleep.for_funds.is_some()) {
            driver.funds = self.funds(driver.run.id());
        }
        let now = self.simulation.now;
        match driver.in_flight.iter().position(|(due, _)| *due <= now) {
            Some(ended) if self.simulation.dice.percent(70) => {
                let (_, flight) = driver.in_flight.remove(ended);
                self.land(&mut driver, flight);
            }
            _ if driver.run.stop().is_some() => return self.finish(&driver),
            _ => self.act(&mut driver),
        }
        self.drivers.push(driver);
        None
    }

    fn is_awake(&self, driver: &Driver) -> bool {
        let Some(sleep) = driver.sleep else { return true };
        let is_settled = |need| {
            let funds = self.funds(driver.run.id());
            need <= funds.shared_left() || funds.shared_left_at_best() < need
        };
        driver.alarms().any(|due| due <= self.simulation.now)
            || sleep.for_funds.is_some_and(is_settled)
    }

    fn act(&mut self, driver: &mut Driver) {
        let now = self.simulation.now;
        let time_is_up = now + driver.run.time_left(now) + Duration::from_millis(1);
        match self.next(driver, &driver.run) {
            Action::Record(event) => {
                match &event {
                    Event::Asked(ask) => self.simulation.world.hear_question(driver.run.id(), ask),
                    Event::Decided { ask, decision } => {
                        let shown = driver.run.pending().find(|it| it.call == *ask).unwrap();
                        assert!(
                            *shown.tool == *"send" && !shown.may_repeat,
                            "{shown:?} is not allowed"
                        );
                        self.simulation.world.decide(shown, decision);
                    }
                    _ => {}
                }
                self.record(driver, event);
            }
            Action::Count(request) => {
                let (dice, asked) = (&mut self.simulation.dice, (&driver.run, &request));
                let event = Provider::count(dice, &mut driver.conversation, asked);
                self.record(driver, event);
            }
            Action::Request(request) => self.request(driver, &request, time_is_up),
            Action::Ask(ask) => self.ask(driver, ask),
            Action::Call(invocation) => self.call(driver, invocation),
            Action::AwaitFunds(need) => {
                self.simulation.tally.add("wallet: waited for another run");
                driver.sleep = Some(Sleep { until: Some(time_is_up), for_funds: Some(need) });
            }
            Action::Wait(until) => {
                let until = until.map(|until| until.max(now + Duration::from_millis(1)));
                driver.sleep = Some(Sleep { until, for_funds: None });
            }
            Action::Done => unreachable!("the run has not stopped"),
        }
    }

    fn next(&self, driver: &Driver, run: &Run) -> Action {
        let (now, funds, allowed) = (self.simulation.now, &driver.funds, &self.allowed);
        let (interrupt, rate_limit_wait) = (self.interrupt(driver), self.paused_until.since(now));
        run.next(&Situation { now, funds, interrupt, allowed, rate_limit_wait })
    }

    fn interrupt(&self, driver: &Driver) -> Option<Interrupt> {
        let most =
            if driver.caller.is_some() { Interrupt::CallerCancelled } else { Interrupt::Cancel };
        self.interrupt.map(|interrupt| interrupt.min(most)).max(driver.cancel)
    }

    fn record(&mut self, driver: &mut Driver, event: Event) {
        if let Event::ToolFinished(result) = &event {
            promises::check_result(self.simulation, &driver.run, result);
        }
        let record = Record { at: self.simulation.now, event };
        driver.run.apply(&record).unwrap_or_else(|error| panic!("{error}: {record:?}"));
        self.simulation.store.append(driver.run.id(), record);
        driver.funds = self.funds(driver.run.id());
    }

    fn funds(&self, run: &RunId) -> Funds {
        let in_flight: Vec<_> = self.drivers.iter().filter_map(Driver::reservation).collect();
        self.simulation.store.funds(run, &in_flight)
    }

    fn request(&mut self, driver: &mut Driver, request: &Request, time_is_up: Timestamp) {
        let reserved = request.reserved();
        driver.funds = self.funds(driver.run.id());
        if !driver.funds.admits(Charge::Reserve(reserved)) {
            return self.simulation.tally.add("wallet: lost a race for a reservation");
        }
        let is_closing_after_yes = self.interrupt(driver) == Some(Interrupt::Dropped)
            && request.cue.purpose == Purpose::Closing;
        assert!(
            self.interrupt(driver).is_none() || is_closing_after_yes,
            "a request is sent after a cancel"
        );
        if request.cue.purpose == Purpose::Step {
            let earlier = if driver.caller.is_none() { self.presence.earlier_steps } else { 0 };
            let steps = driver.run.steps() - earlier;
            assert!(steps < driver.run.limits().max_steps, "a step starts past max_steps");
        }
        self.record(driver, Event::RequestSent(request.clone()));
        let Simulation { dice, provider, store, now, .. } = &mut *self.simulation;
        let (mut result, cost) =
            provider.send(dice, &mut driver.conversation, (&driver.run, request));
        store.charge(driver.run.id(), cost);
        assert!(cost <= reserved, "a request costs {cost}, and reserved {reserved}");
        let due = *now + dice.duration();
        if due > time_is_up {
            abandon(&mut result);
        }
        driver.in_flight.push((due.min(time_is_up), Flight::Request { reserved, result }));
    }

    fn ask(&mut self, driver: &mut Driver, ask: Ask) {
        self.simulation.world.hear_question(driver.run.id(), &ask);
        let thinks =
            if driver.caller.is_none() { self.simulation.dice.duration() } else { Duration::ZERO };
        driver.in_flight.push((self.simulation.now + thinks, Flight::Ask(ask.pending.clone())));
        self.record(driver, Event::Asked(ask));
    }

    fn call(&mut self, driver: &mut Driver, invocation: Invocation) {
        let ignored = invocation.is_approved.then_some(Interrupt::Dropped);
        assert!(self.interrupt(driver) <= ignored, "a call starts after a cancel");
        let is_past_limit = driver.run.time_left(self.simulation.now).is_zero()
            || driver.funds.own.bill.committed() >= driver.funds.own.cap;
        if invocation.is_approved && is_past_limit {
            self.simulation.tally.add("yes: carried out past a limit");
        }
        self.record(driver, invocation.started());
        let Simulation { dice, world, store, tally, now, .. } = &mut *self.simulation;
        let call = invocation.call;
        let Doer::SubAgent(agent) = perform::doer(&driver.agent, &invocation.tool) else {
            let (takes, end) = if dice.percent(1) {
                (Duration::ZERO, CallEnd::CannotStart("Too many open files.".into()))
            } else {
                world.start(dice, &driver.run, &invocation)
            };
            return driver.in_flight.push((*now + takes, Flight::Call(call, end)));
        };
        let child = Child::new(&driver.run, agent, invocation, *now);
        let (run, events) = if let Some(run) = store.load(&child.id) {
            tally.add("sub-agent: resumed");
            let events = child.events(&run).unwrap();
            let was_cancelled = run.stop().is_some_and(|stop| stop.cause == Some(Cause::Cancelled));
            assert!(events.is_empty() || !was_cancelled, "a cancelled sub-agent goes on");
            (run, events)
        } else {
            let Ok(task) = child.task() else {
                return driver
                    .in_flight
                    .push((*now, Flight::Call(call, CallEnd::Failed("No.".into()))));
            };
            tally.add("sub-agent: started");
            let run = Run::new(child.id, agent.spec().clone(), child.start, *now);
            store.create(&run);
            (run, vec![Event::UserSaid(task)])
        };
        self.take_up(agent, run, Some(call), events);
        self.drivers.last_mut().unwrap().cancel = driver.cancel.map(|_| Interrupt::CallerCancelled);
    }

    fn land(&mut self, driver: &mut Driver, flight: Flight) {
        let event = match flight {
            Flight::Request { result, .. } => driver.run.request_ended(result).unwrap(),
            Flight::Ask(asked) if driver.run.pending().all(|open| open.call != asked.call) => {
                return;
            }
            // Only the outermost run has an approver.
            Flight::Ask(asked) if driver.caller.is_some() => Event::Deferred(asked.call),
            Flight::Ask(asked) => match self.presence.answer(self.simulation, &asked) {
                Some(decision) => Event::Decided { ask: asked.call, decision },
                None => Event::Deferred(asked.call),
            },
            Flight::Call(call, end) => {
                if !driver.is_sub_agent(call) && !matches!(end, CallEnd::CannotStart(_)) {
                    self.simulation.world.end(driver.run.id(), call, &end);
                }
                driver.run.call_ended(call, end).unwrap().0
            }
        };
        self.record(driver, event);
    }

    /// Hands a sub-agent's outcome to its caller, or gives that of the outermost run.
    fn finish(&mut self, driver: &Driver) -> Option<Outcome> {
        let Driver { run, funds, .. } = driver;
        self.check_journal(driver);
        let outcome = run.outcome(&funds.own.bill).unwrap();
        self.simulation.world.check_outcome(&outcome);
        let waits = outcome.status == Status::Waiting;
        assert!(!waits || !outcome.pending.is_empty(), "the run waits, but for no decision");
        let is_child = |other: &Driver| other.run.start().parent.as_ref() == Some(run.id());
        assert!(!self.drivers.iter().any(is_child), "a sub-agent outlives its caller");
        let Some(call) = driver.caller else {
            promises::check_stop(self.simulation, run);
            return Some(outcome);
        };
        let is_caller = |other: &&mut Driver| run.start().parent.as_ref() == Some(other.run.id());
        let end = Flight::Call(call, run.end_as_sub_agent(funds).unwrap());
        self.drivers.iter_mut().find(is_caller).unwrap().in_flight.push((self.simulation.now, end));
        None
    }

    /// The journal alone must give the run that the driver has.
    fn check_journal(&self, driver: &Driver) {
        let Driver { run, funds, .. } = driver;
        let view = |run: &Run| {
            let (next, left) = (self.next(driver, run), run.time_left(self.simulation.now));
            let history = (run.history().messages().len(), run.history().likely_tokens());
            (format!("{next:?}"), left, history, run.outcome(&funds.own.bill))
        };
        assert_eq!(view(run), view(&self.simulation.store.load(run.id()).unwrap()));
    }

    /// What other people and processes do meanwhile.
    fn disturb(&mut self) {
        let Simulation { dice, now, tally, .. } = &mut *self.simulation;
        if let Some(interrupt) = self.presence.interrupts(dice) {
            self.interrupt = self.interrupt.max(Some(interrupt));
            let is_cut = interrupt == Interrupt::Cancel;
            self.drivers.iter_mut().for_each(|driver| driver.wake(is_cut, dice, *now));
        }
        let one = self.drivers[dice.index(self.drivers.len())].run.id().clone();
        if one != one.root() && self.presence.cancels(dice) {
            tally.add("sub-agent: cancelled by itself");
            for driver in &mut self.drivers {
                let id = driver.run.id();
                if *id == one || id.as_str().starts_with(&format!("{one}-")) {
                    let how =
                        if *id == one { Interrupt::Cancel } else { Interrupt::CallerCancelled };
                    driver.cancel = driver.cancel.max(Some(how));
                    driver.wake(true, dice, *now);
                }
            }
        }
        if dice.number(0..400) == 0 {
            self.paused_until = *now + dice.duration();
        }
        if dice.percent(3) {
            self.decide_elsewhere();
        }
    }

    fn decide_elsewhere(&mut self) {
        let root = self.drivers.iter().position(|driver| driver.caller.is_none()).unwrap();
        let mut driver = self.drivers.remove(root);
        let shown = driver.run.pending().last().cloned().filter(|_| driver.run.stop().is_none());
        if let Some(shown) = shown
            && let Some(decision) = self.presence.decide_elsewhere(self.simulation, &shown)
        {
            self.simulation.tally.add("decided: by another process");
            self.record(&mut driver, Event::Decided { ask: shown.call, decision });
            driver.sleep = None;
        }
        self.drivers.insert(root, driver);
    }

    fn crash(&mut self) {
        self.drivers.iter().for_each(|driver| self.check_journal(driver));
        let Simulation { world, tally, .. } = &mut *self.simulation;
        world.crash();
        tally.add("crash");
        for (_, flight) in self.drivers.iter().flat_map(|driver| &driver.in_flight) {
            tally.add(match flight {
                Flight::Request { .. } => "crash: during a request",
                Flight::Ask(_) => "crash: during a question",
                Flight::Call(..) => "crash: during a call",
            });
        }
        if self.drivers.len() > 1 {
            tally.add("crash: inside a sub-agent");
        }
    }
}

impl Driver {
    /// Has it look at its situation again. If `is_cut`, what it has in flight is cancelled.
    fn wake(&mut self, is_cut: bool, dice: &mut Dice, now: Timestamp) {
        self.sleep = None;
        // The rest end by themselves just as the cancel comes.
        for (due, flight) in self.in_flight.iter_mut().filter(|_| is_cut && dice.percent(80)) {
            match flight {
                Flight::Request { result, .. } => abandon(result),
                Flight::Ask(_)
                | Flight::Call(_, CallEnd::SubAgent(_) | CallEnd::CannotStart(_)) => continue,
                Flight::Call(_, end) => *end = CallEnd::Interrupted("So far.".into()),
            }
            *due = now;
        }
    }

    fn is_sub_agent(&self, call: CallId) -> bool {
        self.run.open_calls().any(|(id, tool, _)| id == call && tool == SUB_AGENT)
    }

    fn alarms(&self) -> impl Iterator<Item = Timestamp> {
        self.in_flight.iter().map(|(due, _)| *due).chain(self.sleep.and_then(|sleep| sleep.until))
    }

    fn reservation(&self) -> Option<(RunId, Usd)> {
        self.in_flight.iter().find_map(|(_, flight)| match flight {
            Flight::Request { reserved, .. } => Some((self.run.id().clone(), *reserved)),
            _ => None,
        })
    }
}

/// The driver gives a request up, which the provider bills all the same.
fn abandon(result: &mut Result<Reply, Failure>) {
    let billed = match result {
        Ok(reply) => reply.usage.map_or(Billed::Unknown, Billed::Prompt),
        Err(failure) => failure.billed,
    };
    *result = Err(Failure { kind: FailureKind::Abandoned, message: "given up".into(), billed });
}
