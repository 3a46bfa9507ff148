//! The cap does not get in the way of work that fits it.

use std::num::NonZeroU32;

use dizgin::{Attachment, Model, UserMessage};
use fastrand::Rng;

use crate::support::*;

/// Text of about so many of the scripted model's tokens.
fn text(tokens: usize) -> String {
    "word ".repeat(tokens * 33 / 50)
}

#[tokio::test]
async fn a_large_attachment_and_five_small_steps_fit_the_default_cap() {
    let steps = (0..4).map(|n| call("look", n).output_tokens(150)).chain([done()]);
    let agent = World::default().agent(mock(steps)).build().unwrap();
    let file = Attachment::Text { name: "report".into(), text: text(50_000).into() };
    let outcome = agent.run(UserMessage { text: "Check it.".into(), attachments: vec![file] });
    assert_eq!(outcome.await.unwrap().status, Status::Answered);
}

#[tokio::test]
async fn a_call_that_writes_forty_kilobytes_is_paid_once_and_written() {
    let (world, mock) = (World::default(), mock([call("save", text(13_200)), done()]));
    let outcome =
        run(Agent::new(mock.clone()).tool(world.tool("save", |_| "Saved.".into())).approver(yes()))
            .await;
    assert_eq!((outcome.status, world.ran().len(), sent(&mock).len()), (Status::Answered, 1, 2));
}

#[tokio::test]
async fn long_replies_and_a_long_summary_are_not_cut() {
    let long = (0..3).map(|n| call("look", n).fill_tokens(8000));
    let replies = mock(long.chain([done().fill_tokens(8000)]));
    let outcome = run(World::default().agent(replies.clone()).max_usd("1.75")).await;
    assert_eq!((outcome.status, sent(&replies).len()), (Status::Answered, 4));

    let script = Script::new([call("page", "a"), done()]).summaries([done().fill_tokens(5000)]);
    let summarised = Mock::new(script);
    let memory = Memory { summarize_at_tokens: 1000, ..Memory::default() };
    run(World::default().agent(summarised.clone()).memory(memory).max_usd("0.40")).await;
    assert_has(&sent(&summarised)[2]["messages"], "<summary>");
}

/// The dollar amounts in a text.
fn amounts(text: &str) -> Vec<Usd> {
    let amount =
        |rest: &str| usd(rest.split([' ', ',', ':']).next().unwrap().trim_end_matches('.'));
    text.split('$').skip(1).map(amount).collect()
}

#[tokio::test]
async fn a_stops_figures_add_up_and_the_cap_that_it_names_is_enough() {
    let agent = World::default().agent(endless()).max_usd("0.06").build().unwrap();
    let stopped = agent.run("Go.").await.unwrap();
    let reason = stopped.reason.clone().unwrap();
    let [cap, spent, left, needs, needed] = amounts(&reason)[..] else { panic!("{reason}") };
    assert_eq!((cap, spent + left), (usd("0.06"), usd("0.06")), "{reason}");
    assert_eq!(format!("{spent:.4}"), format!("{:.4}", stopped.usd));
    assert!(left < needs && spent + needs <= needed, "{reason}");
    assert_eq!(json!(stopped)["cap_needed"], json!(needed));

    let raised = agent.resume(&stopped.run).limits(move |limits| limits.max_usd = needed);
    assert!(raised.await.unwrap().steps > stopped.steps);
}

#[tokio::test]
async fn a_reply_that_the_budget_cuts_is_not_paid_for_again_until_the_cap_is_raised() {
    let mock = mock([done().fill_tokens(9000)]);
    let agent = Agent::new(mock.clone()).max_usd("0.20").build().unwrap();
    let cut = agent.run("Write.").await.unwrap();
    agent.resume(&cut.run).await.unwrap();
    assert_eq!((cut.status, sent(&mock).len(), &*cause(&cut)), (Status::BudgetLimit, 1, "max_usd"));

    let needed = *amounts(&cut.reason.unwrap()).last().unwrap();
    let outcome = agent.resume(&cut.run).limits(move |limits| limits.max_usd = needed);
    assert_eq!((outcome.await.unwrap().status, max_tokens(&mock)[1]), (Status::Answered, 16_000));
}

#[tokio::test]
async fn a_reply_that_the_agents_limit_cuts_goes_on_with_a_higher_one() {
    let model = Model::from(mock([done().fill_tokens(3000)])).max_tokens(2000);
    let agent = Agent::new(model).build().unwrap();
    let cut = agent.run("Write.").await.unwrap();
    assert_eq!((cut.status, &*cause(&cut)), (Status::ModelStopped, "max_tokens"));

    let higher = |tokens| agent.resume(&cut.run).max_tokens(NonZeroU32::new(tokens).unwrap());
    assert_has(higher(500_000).await.unwrap_err(), "at most 128000");
    assert_eq!(higher(4000).await.unwrap().status, Status::Answered);
}

#[tokio::test(start_paused = true)]
async fn after_a_loss_a_limit_is_learned_until_it_cuts_a_reply() {
    let mock = mock([
        call("look", "a").output_tokens(300),
        after([Fault::Broken, Fault::Broken], call("look", "b").fill_tokens(2000)),
        done(),
    ]);
    let outcome = run(World::default().agent(mock.clone()).max_usd("2")).await;
    assert_eq!(max_tokens(&mock), [16_000, 16_000, 1200, 1200, 16_000, 16_000]);
    assert_eq!((outcome.status, outcome.steps), (Status::Answered, 3));
}

#[test]
fn no_setter_undoes_another() {
    let minutes = Limits { max_minutes: 5.0, ..Limits::default() };
    let limits = Agent::new(mock([])).max_usd("0.10").limits(minutes).build().unwrap().limits();
    assert_eq!((limits.max_usd, limits.max_minutes), (usd("0.10"), 5.0));
}

#[tokio::test]
async fn a_launch_obeys_every_change_of_limits_and_every_token() {
    let agent = World::default().agent(endless()).build().unwrap();
    let launch = agent.run("Go.").limits(|limits| limits.max_steps = 2);
    assert_eq!(launch.limits(|limits| limits.max_minutes = 5.0).await.unwrap().steps, 2);

    let [first, second] = std::array::from_fn(|_| dizgin::CancellationToken::new());
    first.cancel();
    let outcome = agent.run("Go.").cancel_on(&first).cancel_on(&second).await.unwrap();
    assert_eq!(outcome.status, Status::Cancelled);
}

#[tokio::test]
async fn a_second_message_joins_the_first_and_a_blank_one_adds_nothing() {
    let mock = mock([done()]);
    let agent = Agent::new(mock.clone()).build().unwrap();
    agent.run("").say("One.").say("Two.").say(" ").await.unwrap();
    assert_eq!(last_blocks(&mock, 0)[0]["text"], "One.\n\nTwo.");
}

/// A number between two others, of which small ones are as likely as large ones.
fn size(random: &mut Rng, least: f64, most: f64) -> usize {
    (least * (most / least).powf(random.f64())) as usize
}

/// An agent whose steps each read a page. It answers at the last of so many, or never.
fn drawn_agent(seed: u64, steps: Option<u32>, cap: Usd) -> (Agent, Mock) {
    let mut random = Rng::with_seed(seed);
    let largest = if random.bool() { 15_000.0 } else { size(&mut random, 200.0, 15_000.0) as f64 };
    let mock = Mock::from_fn(move |request| {
        let index = request.cue.index;
        let mut random = Rng::with_seed(seed << 20 | u64::from(index));
        let tokens = size(&mut random, 100.0, largest) as u64;
        match request.cue.purpose {
            Purpose::Step if Some(index + 1) == steps => done().fill_tokens(tokens),
            Purpose::Step => call("read", size(&mut random, 20.0, 8000.0) * 1000 + index as usize)
                .fill_tokens(tokens),
            Purpose::Summary => Step::say("A summary.").fill_tokens(tokens.min(5000)),
            Purpose::Closing => Step::say("So far.").fill_tokens(300),
        }
    });
    let mock = mock.forgetful().delta_bytes(4096);
    let read = World::default().tool("read", |name| text(name.parse::<usize>().unwrap() / 1000));
    let agent = Agent::new(mock.clone()).tool(read.pure()).max_steps(10_000).max_usd(cap);
    (agent.build().unwrap(), mock)
}

/// `DRAWN_TASKS` draws more than the quick run does.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("DRAWN_TASKS").map_or(30, |count| count.parse().unwrap())
}

#[tokio::test]
async fn a_task_that_costs_c_finishes_under_twice_c_and_fifteen_cents_for_the_same_bill() {
    for seed in seeds() {
        let mut random = Rng::with_seed(!seed);
        let tokens = if seed % 10 == 0 { 300_000 } else { size(&mut random, 100.0, 300_000.0) };
        let (task, steps) = (text(tokens), random.u32(1..10));
        let (free, unbounded) = drawn_agent(seed, Some(steps), Usd::MAX);
        assert_eq!(free.run(&task).await.unwrap().status, Status::Answered);

        let (capped, mock) = drawn_agent(seed, Some(steps), unbounded.bill() * 2 + usd("0.15"));
        let outcome = capped.run(&task).await.unwrap();
        assert_eq!((outcome.reason, mock.bill()), (None, unbounded.bill()), "seed {seed}");
    }
}

#[tokio::test]
async fn endless_runs_use_most_of_their_cap_and_nearly_all_get_a_closing_answer() {
    let (mut spent, mut closed) = (Usd::ZERO, 0);
    for seed in seeds() {
        let (agent, mock) = drawn_agent(seed, None, usd("2"));
        let task = text(size(&mut Rng::with_seed(!seed), 100.0, 100_000.0));
        let outcome = agent.run(task).await.unwrap();
        assert!(outcome.status == Status::BudgetLimit && mock.bill() <= usd("2"), "seed {seed}");
        spent += mock.bill();
        closed += u64::from(outcome.answer.is_some());
    }
    let runs = seeds().end;
    println!("{runs} runs spent {:.4} each, and {closed} closed", spent / runs);
    assert!(spent / runs >= usd("1.40") && closed * 10 >= runs * 9);
}

#[tokio::test]
async fn a_reply_that_max_tokens_cut_is_not_asked_for_again_with_hardly_more_room() {
    let mock = mock([done().fill_tokens(20_000)]);
    let agent = Agent::new(mock.clone()).max_usd("0.90").build().unwrap();
    let run = agent.run("Go.").await.unwrap().run;
    let stopped = agent.resume(&run).max_tokens(NonZeroU32::new(32_000).unwrap()).await.unwrap();
    let cap = stopped.cap_needed.unwrap();
    let outcome = agent.resume(&run).limits(move |limits| limits.max_usd = cap).await.unwrap();
    assert_eq!((outcome.status, outcome.usd), (Status::Answered, mock.bill()));
    let steps = max_tokens(&mock).into_iter().zip(purposes(&mock));
    let steps = steps.filter_map(|(tokens, purpose)| (purpose == Purpose::Step).then_some(tokens));
    assert_eq!(Vec::from_iter(steps), [16_000, 32_000]);
}
