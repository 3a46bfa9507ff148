//! The simulated provider. It judges the real bytes of each request, and keeps its own bill.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use dizgin::perform::Conversation;
use dizgin::testing::{Mock, Quirk, Step};
use dizgin::{
    Billed, Event, Failure, FailureKind, Model, ModelSettings, Price, Purpose, Reply, Request, Run,
    RunId, Usage, Usd,
};
use tokio::runtime::{Builder, Runtime};

use crate::dice::Dice;
use crate::model::Habits;

thread_local! {
    /// Its clock skips every wait, so a stalled stream times out at once.
    static RUNTIME: Runtime =
        Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
}

#[derive(Default)]
pub(crate) struct Provider {
    /// By the name of the agent that uses it.
    models: HashMap<String, (Mock, Habits)>,
    desk: Arc<Mutex<Desk>>,
    /// The body of each run's latest step.
    latest_steps: HashMap<RunId, Bytes>,
}

/// Where the next reply is exchanged for the request, if that is accepted.
#[derive(Default)]
struct Desk {
    reply: Step,
    accepted: Option<Bytes>,
}

impl Provider {
    pub(crate) fn serve(&mut self, dice: &mut Dice, agent: &str, settings: ModelSettings) -> Model {
        let desk = self.desk.clone();
        let mock = Mock::from_fn(move |request| {
            let mut desk = desk.lock().unwrap();
            desk.accepted = Some(request.body.clone());
            std::mem::take(&mut desk.reply)
        });
        // A window that the agent was not told of is found out by a rejection.
        let unstated_window = if dice.percent(10) { 3000 } else { 1_000_000 };
        // With a whole block in one delta, a stream that breaks is billed for all its output.
        let mock = (mock.forgetful().delta_bytes(usize::MAX))
            .price(settings.price.unwrap())
            .bytes_per_token(dice.pick(&[1.0, 3.3]))
            .context_window(settings.context_window.unwrap_or(unstated_window))
            .quirks(dice.percent(20).then_some(Quirk::NoUsage));
        self.models.insert(agent.into(), (mock.clone(), Habits::any(dice)));
        settings.scripted(mock)
    }

    /// How the request will end, and what the provider charges for it.
    pub(crate) fn send(
        &mut self,
        dice: &mut Dice,
        conversation: &mut Conversation,
        (run, request): (&Run, &Request),
    ) -> (Result<Reply, Failure>, Usd) {
        let (mock, habits) = self.models.get_mut(&run.spec().name).unwrap();
        self.desk.lock().unwrap().reply = habits.reply(dice, run.spec(), request);
        let before = mock.bill();
        let sending = conversation.send(run, request, &|_| {}, std::future::pending());
        let result = RUNTIME.with(|runtime| runtime.block_on(sending));
        let cost = mock.bill() - before;
        match (self.desk.lock().unwrap().accepted.take(), &result) {
            (None, Err(Failure { kind: FailureKind::TooLong, .. })) => {}
            (None, refusal) => panic!("the API refuses the history: {refusal:?}"),
            (Some(body), _) if request.cue.purpose == Purpose::Step => {
                self.latest_steps.insert(run.id().clone(), Bytes::copy_from_slice(&body));
            }
            (Some(_), _) => {}
        }
        if let Ok(Reply { usage: Some(usage), .. }) = &result {
            assert_eq!(cost, list_price(&run.spec().model.price, usage), "{usage:?} is mispriced");
        }
        (result, cost)
    }

    /// A count that may fail, be missing, or be off by as much as the stated margin.
    pub(crate) fn count(
        dice: &mut Dice,
        conversation: &mut Conversation,
        (run, request): (&Run, &Request),
    ) -> Event {
        let counting = conversation.count(run, request, std::future::pending());
        let exact = RUNTIME.with(|runtime| runtime.block_on(counting));
        let exact = exact.ok().flatten().expect("the API counts the history");
        if dice.percent(10) {
            let kind = dice.pick(&[FailureKind::Unavailable(None), FailureKind::Permanent]);
            let failure = Failure { kind, message: "No count.".into(), billed: Billed::Nothing };
            return Event::CountFailed { purpose: request.cue.purpose, failure };
        }
        Event::Counted(dice.percent(95).then(|| exact * dice.number(96..106) / 100))
    }

    /// Whether the run's latest step was sent these words.
    pub(crate) fn has_heard(&self, run: &RunId, words: &str) -> bool {
        str::from_utf8(&self.latest_steps[run]).unwrap().contains(words)
    }
}

/// The price worked out apart from dizgin's own arithmetic.
fn list_price(price: &Price, usage: &Usage) -> Usd {
    let (input, output) = (price.input.nanos(), price.output.nanos());
    let per_million = usage.input * input
        + usage.cache_write * input * 5 / 4
        + usage.cache_read * price.cache_read.map_or(input, Usd::nanos)
        + usage.output * output;
    let prompt = usage.input + usage.cache_write + usage.cache_read;
    let times = price.tier.filter(|tier| prompt > tier.above_tokens).map_or(1, |tier| tier.times);
    Usd::from_nanos((per_million * u64::from(times)).div_ceil(1_000_000))
}
