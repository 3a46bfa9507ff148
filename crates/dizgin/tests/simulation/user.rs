//! The simulated user, who starts a run, disturbs it, and comes back to it until it has ended.

use std::time::Duration;

use dizgin::perform;
use dizgin::{
    Agent, Attachment, Decision, Event, Interrupt, MediaType, Outcome, Pending, Record,
    ResumeInput, Run, RunId, Status, UserMessage,
};

use crate::dice::Dice;
use crate::process::Process;
use crate::{Simulation, agents};

/// How the user behaves during one process.
#[derive(Clone, Copy)]
pub(crate) struct Presence {
    /// The chances in a thousand, at each turn of a driver, of a kill and of a cancel.
    kills: u64,
    cancels: u64,
    /// The chance in a hundred that a question is answered.
    decides: u32,
    /// A program answers the questions that it may, in a person's place.
    is_automatic: bool,
    /// The write `send` has a standing yes.
    pub(crate) allows: bool,
    /// The steps that no longer count towards `max_steps`.
    pub(crate) earlier_steps: u32,
}

impl Presence {
    /// A kill is likeliest where it does most harm.
    pub(crate) fn kills(self, Simulation { dice, world, .. }: &mut Simulation) -> bool {
        dice.number(0..1000) < self.kills * if world.is_writing() { 10 } else { 1 }
    }

    pub(crate) fn cancels(self, dice: &mut Dice) -> bool {
        dice.number(0..1000) < self.cancels
    }

    pub(crate) fn interrupts(self, dice: &mut Dice) -> Option<Interrupt> {
        let kinds = [Interrupt::Dropped, Interrupt::Drain, Interrupt::Cancel];
        self.cancels(dice).then(|| dice.pick(&kinds))
    }

    /// The approver's answer.
    pub(crate) fn answer(self, simulation: &mut Simulation, shown: &Pending) -> Option<Decision> {
        let is_automatic = self.is_automatic && !shown.needs_person();
        Self { is_automatic, ..self }.decide(simulation, shown)
    }

    /// The answer of a person who is not the approver.
    pub(crate) fn decide_elsewhere(
        self,
        simulation: &mut Simulation,
        shown: &Pending,
    ) -> Option<Decision> {
        Self { is_automatic: false, ..self }.decide(simulation, shown)
    }

    fn decide(self, simulation: &mut Simulation, shown: &Pending) -> Option<Decision> {
        let dice = &mut simulation.dice;
        let decision = if dice.percent(75) { Decision::yes() } else { Decision::no() };
        let decision = Decision { is_automatic: self.is_automatic, ..decision };
        dice.percent(self.decides).then_some(decision).inspect(|decision| {
            simulation.world.decide(shown, decision);
        })
    }
}

struct User<'a> {
    simulation: &'a mut Simulation,
    agent: &'a Agent,
    id: RunId,
    messages: u32,
    earlier_steps: u32,
}

pub(crate) fn see_through(simulation: &mut Simulation, agent: &Agent) {
    let visits = simulation.dice.number(0..9);
    let mut user = User { simulation, agent, id: "run".into(), messages: 0, earlier_steps: 0 };
    user.begin();
    for _ in 0..visits {
        user.come_back();
    }
    user.let_it_end();
}

impl User<'_> {
    fn begin(&mut self) {
        let (spec, (start, _)) = (self.agent.spec().clone(), perform::start(self.agent));
        let run = Run::new(self.id.clone(), spec, start, self.simulation.now);
        self.simulation.store.create(&run);
        let (presence, task) = (self.any_presence(), self.message());
        self.drive(presence, run, vec![Event::UserSaid(task)]);
    }

    fn come_back(&mut self) {
        let mut run = self.load();
        let status = run.stop().map(|stop| stop.status);
        let speaks = status.is_some_and(Status::is_final) || self.simulation.dice.percent(15);
        if speaks || status.is_some_and(Status::is_limit) {
            self.earlier_steps = run.steps();
        }
        let (presence, message) = (self.any_presence(), speaks.then(|| self.message()));
        let mut decide = |pending: &Pending| {
            let decision =
                Presence { decides: 70, ..presence }.decide_elsewhere(self.simulation, pending)?;
            Some((pending.call.clone(), decision))
        };
        let mut decisions = run.pending().filter_map(&mut decide).collect();
        if self.simulation.dice.percent(50) {
            for event in run.decision_events(std::mem::take(&mut decisions)).unwrap() {
                let record = Record { at: self.simulation.now, event };
                run.apply(&record).unwrap();
                self.simulation.store.append(&self.id, record);
            }
        }
        let dice = &mut self.simulation.dice;
        let chance = if status.is_some_and(Status::is_limit) { 80 } else { 10 };
        let limits = dice.percent(chance).then(|| agents::limits(dice));
        let events = ResumeInput { limits, decisions, message, ..ResumeInput::default() }
            .events(&run)
            .unwrap();
        self.drive(presence, run, events);
    }

    /// Undisturbed, and with every question answered, a run comes to an end.
    fn let_it_end(&mut self) {
        let is_open = |status| matches!(status, Status::Waiting | Status::Cancelled);
        let run = self.load();
        if run.stop().is_none_or(|stop| is_open(stop.status)) {
            let presence = Presence { kills: 0, cancels: 0, decides: 100, ..self.any_presence() };
            let events = ResumeInput::default().events(&run).unwrap();
            let status = self.drive(presence, run, events).unwrap().status;
            assert!(!is_open(status), "the run is still {status}");
        }
    }

    /// Reads the run a day later, when a yes that was given before must be of no use.
    fn load(&mut self) -> Run {
        self.simulation.now = self.simulation.now + Duration::from_secs(86_400);
        let run = self.simulation.store.load(&self.id).unwrap();
        if let Some(spent) = self.simulation.world.latest_decided() {
            let again = ResumeInput {
                decisions: vec![(spent.clone(), Decision::yes())],
                ..Default::default()
            };
            assert!(again.events(&run).is_err(), "the question {spent} is decided twice");
        }
        run
    }

    fn drive(&mut self, presence: Presence, run: Run, events: Vec<Event>) -> Option<Outcome> {
        let outcome = Process::drive(self.simulation, presence, (self.agent, run), events)?;
        let heard = || self.simulation.provider.has_heard(&self.id, &self.latest_words());
        assert!(outcome.status != Status::Answered || heard(), "the latest message is lost");
        Some(outcome)
    }

    fn any_presence(&mut self) -> Presence {
        let dice = &mut self.simulation.dice;
        Presence {
            kills: dice.pick(&[0, 10, 10, 30, 60]),
            cancels: dice.pick(&[0, 0, 30]),
            decides: dice.pick(&[0, 70, 100]),
            is_automatic: dice.percent(30),
            allows: dice.percent(15),
            earlier_steps: self.earlier_steps,
        }
    }

    fn latest_words(&self) -> String {
        format!("Message {}.", self.messages)
    }

    fn message(&mut self) -> UserMessage {
        self.messages += 1;
        let dice = &mut self.simulation.dice;
        let attachments = match dice.number(0..20) {
            0 => vec![Attachment::Media(agents::media(MediaType::Png))],
            1 => vec![Attachment::Media(agents::media(MediaType::Pdf))],
            2 => vec![Attachment::Text { name: "notes".into(), text: dice.text(3000).into() }],
            _ => Vec::new(),
        };
        UserMessage { text: self.latest_words().into(), attachments }
    }
}
