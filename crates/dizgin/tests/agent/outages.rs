//! An outage is waited out, and is neither spent money nor working time.

use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use dizgin::Anthropic;
use tokio::time::Instant;

use crate::support::*;

/// A model that meets this fault for so many seconds.
fn down_for(seconds: u64, fault: Fault) -> Mock {
    let until = Instant::now() + Duration::from_secs(seconds);
    Mock::from_fn(move |request| {
        let attempts = if Instant::now() < until { request.cue.attempt as usize + 1 } else { 0 };
        after(repeat_n(fault.clone(), attempts), done())
    })
}

#[tokio::test(start_paused = true)]
async fn free_failures_are_waited_out_at_no_cost_in_money_or_working_time() {
    for fault in [Fault::status(529), Fault::status(503), Fault::status(429), Fault::EarlyError] {
        let mock = down_for(600, fault.clone());
        let one_minute = Limits { max_minutes: 1.0, ..Limits::default() };
        let outcome = run(Agent::new(mock.clone()).limits(one_minute)).await;
        let bill = (outcome.usd, outcome.usd_unconfirmed);
        assert_eq!(
            (outcome.status, bill),
            (Status::Answered, (mock.bill(), Usd::ZERO)),
            "{fault:?}"
        );
        assert!((15..25).contains(&sent(&mock).len()), "attempts come about a minute apart");
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_past_retry_minutes_fails_the_run_and_a_resume_tries_at_once() {
    for (minutes, fault) in [
        (2.0, Fault::status(529)),
        (0.0, Fault::status(529)),
        (15.0, Fault::retry_after(429, 7200)),
    ] {
        let (began, mock) = (Instant::now(), down_for(150, fault));
        let agent = Agent::new(mock).retry_minutes(minutes).build().unwrap();
        let failed = agent.run("Go.").await.unwrap();
        assert_eq!((failed.status, &*cause(&failed)), (Status::Failed, "outage"));
        assert_eq!(began.elapsed().as_secs() / 60, if minutes == 2.0 { 2 } else { 0 });

        tokio::time::sleep(Duration::from_secs(150)).await;
        assert_eq!(agent.resume(&failed.run).await.unwrap().status, Status::Answered);
    }
}

#[tokio::test(start_paused = true)]
async fn a_500_and_a_gateways_time_out_get_four_retries_and_the_time_out_may_have_been_billed() {
    for (status, is_free) in [(500, true), (504, false), (524, false)] {
        let mock = down_for(600, Fault::status(status));
        let outcome = run(Agent::new(mock.clone()).max_usd("10")).await;
        let seen = (outcome.status, sent(&mock).len(), outcome.usd_unconfirmed.is_zero());
        assert_eq!(seen, (Status::Failed, 5, is_free), "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_account_stops_the_run_at_once_in_the_servers_words() {
    let refusals =
        [(429, "Insufficient Balance"), (402, "Pay up"), (400, "Your credit balance is too low")];
    for (status, words) in refusals {
        let mock = down_for(600, rejection(status, words));
        let outcome = run(Agent::new(mock.clone())).await;
        assert_eq!((sent(&mock).len(), &*cause(&outcome)), (1, "billing"));
        assert_has(outcome.reason.unwrap(), words);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sub_agents_outage_uses_up_none_of_its_callers_time() {
    let helper = Agent::new(down_for(600, Fault::status(529))).build().unwrap();
    let caller = Agent::new(mock([Step::call("helper", json!({"task": "Help."})), done()]));
    let one_minute = Limits { max_minutes: 1.0, ..Limits::default() };
    let outcome = run(caller.tool(helper.as_tool("helper", "Helps.")).limits(one_minute)).await;
    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![CallOutcome::Ok]));
}

#[tokio::test]
async fn failing_to_connect_is_an_outage_once_the_server_has_answered() {
    let server = mock([call("stop", "it"), done()]).serve(0).await.unwrap();
    let model = Anthropic::at(&server.url(), "claude-opus-5-5").unwrap();
    let server = Arc::new(std::sync::Mutex::new(Some(server)));
    let stop = World::default().tool("stop", move |_| {
        server.lock().unwrap().take();
        "Stopped.".into()
    });
    let outcome = run(Agent::new(model).tool(stop.pure()).retry_minutes(0.02)).await;
    assert_has(outcome.reason.unwrap(), "retry_minutes");
}

#[tokio::test(start_paused = true)]
async fn a_count_that_fails_is_tried_again_and_never_called_a_spent_budget() {
    let task = "word ".repeat(60_000);
    let outcome_after = async |faults: Vec<Fault>| {
        Agent::new(mock([done()]).count_faults(faults)).build().unwrap().run(&task).await.unwrap()
    };
    assert_eq!(outcome_after(vec![Fault::status(529); 8]).await.status, Status::Answered);

    let failed = outcome_after(vec![Fault::status(500); 5]).await;
    assert_eq!(failed.status, Status::Failed);
    assert_has(failed.reason.unwrap(), "could not be counted");
    assert_eq!(outcome_after(vec![Fault::status(404)]).await.status, Status::BudgetLimit);
}
