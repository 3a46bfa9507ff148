//! The cap.

use crate::support::*;

#[tokio::test]
async fn under_a_cap_too_small_for_the_second_request_the_bill_stays_below_it() {
    let (world, mock) = (World::default(), mock([call("huge", "a"), done()]));
    let huge = world.tool("huge", |_| "x".repeat(30_000)).pure();
    let outcome = run(Agent::new(mock.clone()).tool(huge).max_usd("0.05")).await;

    assert_eq!((outcome.status, outcome.steps), (Status::BudgetLimit, 1));
    assert!(Usd::ZERO < mock.bill() && mock.bill() < usd("0.05"));
}

#[tokio::test]
async fn a_prompt_that_the_cap_cannot_pay_for_is_never_sent() {
    let mock = mock([done()]);
    let agent = Agent::new(mock.clone()).max_usd("0.05").build().unwrap();
    let outcome = agent.run("word ".repeat(132_000)).await.unwrap();
    assert_eq!(
        (outcome.status, sent(&mock).len(), mock.bill()),
        (Status::BudgetLimit, 0, Usd::ZERO)
    );
}

#[tokio::test]
async fn a_prompt_that_only_its_byte_bound_blocks_is_counted_and_sent() {
    let mock = mock([done()]);
    let agent = Agent::new(mock.clone()).max_usd("0.25").build().unwrap();
    let outcome = agent.run("word ".repeat(20_000)).await.unwrap();
    assert_eq!(
        (outcome.status, mock.requests()[0].endpoint),
        (Status::Answered, Endpoint::CountTokens)
    );
}

#[tokio::test]
async fn dollars_do_not_reset_on_a_resume_until_the_cap_is_raised() {
    let mock = endless();
    let agent = World::default().agent(mock.clone()).max_usd("0.30").build().unwrap();
    let first = agent.run("Go.").await.unwrap();
    assert_eq!((first.status, first.answer.as_deref()), (Status::BudgetLimit, Some("So far.")));
    for _ in 0..3 {
        agent.resume(&first.run).await.unwrap();
    }
    assert!(mock.bill() <= usd("0.30"));

    let raised =
        agent.resume(&first.run).limits(|limits| limits.max_usd = usd("0.60")).await.unwrap();
    assert!(
        usd("0.30") < raised.usd && raised.usd == mock.bill() && raised.usd <= usd("0.60"),
        "{raised:?}"
    );
}
