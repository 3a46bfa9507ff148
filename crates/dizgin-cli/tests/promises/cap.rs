//! The cap holds by the provider's own bill, and can still be spent.

use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{Purpose, Status, Usd};
use serde_json::json;

use crate::support::Folder;
use crate::{MODEL, RUN, sub_agent, tool};

#[test]
fn an_endless_reader_spends_most_of_two_dollars_and_gives_a_closing_answer() {
    let mock = Mock::from_fn(|request| match request.cue.purpose {
        Purpose::Step => Step::call("read", json!({"page": request.cue.index})).and_say("Next."),
        Purpose::Summary => Step::say("The pages so far are all alike."),
        Purpose::Closing => Step::say("So far, the pages are all alike."),
    });
    let read = tool("read", "cat - page", "effect = 'read'");
    let folder = (Folder::new().serving(&mock.clone().forgetful()))
        .with("agent.toml", format!("{MODEL}[limits]\nmax_steps = 10000\nmax_usd = 2\n{read}"))
        .with("page", "A line of some thirty letters.\n".repeat(200));

    let outcome = folder.run(RUN).ends(3, &[]).outcome();
    println!("{} steps cost {}", outcome.steps, mock.bill());
    assert_eq!((outcome.status, outcome.usd), (Status::BudgetLimit, mock.bill()));
    assert_eq!(outcome.answer.as_deref(), Some("So far, the pages are all alike."));
    assert!((Usd::from_cents(150)..=Usd::from_cents(200)).contains(&mock.bill()));
}

#[test]
fn default_limits_survive_three_broken_streams() {
    let faults = vec![Fault::Broken; 3];
    let mock = Mock::new(Script::new([Step { faults, ..Step::say("A whole answer.") }]));
    let folder = Folder::new().serving(&mock).with("agent.toml", MODEL);

    let outcome = folder.run(RUN).ends(0, &[]).outcome();
    println!("{} and {} unconfirmed", outcome.usd, outcome.usd_unconfirmed);
    assert_eq!((outcome.answer.as_deref(), mock.requests().len()), (Some("A whole answer."), 4));
    assert!(outcome.usd < mock.bill() && mock.bill() <= outcome.usd + outcome.usd_unconfirmed);
}

#[test]
fn ten_sub_agents_that_each_want_ninety_cents_share_one_dollar() {
    let mock = Mock::from_fn(|request| match (&request.cue.sub_agent, request.cue.purpose) {
        (None, Purpose::Step) => (0..10).fold(Step::default(), |step, part| {
            step.and_call("reader", json!({"task": format!("Part {part}.")}))
        }),
        (Some(_), Purpose::Step) => {
            Step::call("recall", json!({"query": request.cue.index.to_string()}))
                .output_tokens(2000)
        }
        _ => Step::say("So far, nothing."),
    });
    let folder = (Folder::new().serving(&mock))
        .with("agent.toml", format!("{MODEL}{}", sub_agent("reader")))
        .with("reader.toml", format!("{MODEL}[limits]\nmax_usd = 0.90"));

    let outcome = folder.run(RUN).ends(3, &[]).outcome();
    println!("ten sub-agents cost {}, and closed with {:?}", mock.bill(), outcome.answer);
    assert_eq!((outcome.status, outcome.usd), (Status::BudgetLimit, mock.bill()));
    assert!((Usd::from_cents(75)..=Usd::from_cents(100)).contains(&mock.bill()));
    assert_eq!(outcome.answer.as_deref(), Some("So far, nothing."));
}

#[test]
fn a_sub_agents_own_cap_does_not_end_the_run_above_it() {
    let delegates =
        |to: &str| Script::new([Step::call(to, json!({"task": "Go."})), "Done.".into()]);
    let script = delegates("middle").agent("middle", delegates("inner"));
    let mock =
        Mock::new(script.agent("inner", Script::new([Step::say("Long.").output_tokens(16_000)])));
    let folder = (Folder::new().serving(&mock))
        .with("agent.toml", format!("{MODEL}{}", sub_agent("middle")))
        .with("middle.toml", format!("{MODEL}[limits]\nmax_usd = 0.15\n{}", sub_agent("inner")))
        .with("inner.toml", MODEL);

    assert_eq!(folder.run(RUN).ends(0, &[]).outcome().answer.as_deref(), Some("Done."));
    let told = String::from_utf8(mock.requests().pop().unwrap().body.into()).unwrap();
    assert!(told.contains("The sub-agent `inner` ran out of money"), "{told}");
}
