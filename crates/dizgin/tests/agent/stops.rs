//! A stop keeps the work: open calls, a person's yes, and a sub-agent's progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dizgin::{RunId, State};

use crate::support::*;

fn at_step_limit(world: &World) -> (Agent, Mock) {
    let last = call("look", "b").and_call("save", named("c")).thinking("Two more.");
    let closing = Step::say("So far.").thinking("Sum up.");
    let mock = Mock::new(Script::new([call("look", "a"), last, done()]).closing(closing));
    (world.agent(mock.clone()).approver(yes()).max_steps(2).build().unwrap(), mock)
}

#[tokio::test]
async fn a_resume_runs_the_calls_that_were_paid_for_and_leaves_the_closing_answer_out() {
    let world = World::default();
    let (agent, mock) = at_step_limit(&world);
    let stopped = agent.run("Go.").await.unwrap();
    assert_has(result(&mock, 2), "Not run");

    let outcome = agent.resume(&stopped.run).await.unwrap();
    assert_eq!((outcome.status, world.ran().len()), (Status::Answered, 3));
    assert!(!sent(&mock)[3].to_string().contains("So far."));
}

#[tokio::test]
async fn a_new_message_takes_the_closing_branch_byte_for_byte() {
    let world = World::default();
    let (agent, mock) = at_step_limit(&world);
    let stopped = agent.run("Go.").await.unwrap();
    let outcome = agent.resume(&stopped.run).say("Leave it.").await.unwrap();
    assert_eq!((outcome.status, world.ran().len()), (Status::Answered, 1));

    let [closing, next] = [2, 3].map(|request| sent(&mock)[request]["messages"].to_string());
    assert!(next.starts_with(closing.trim_end_matches(']')), "{closing}\n{next}");
    assert_has(next, "Sum up.");
}

#[tokio::test]
async fn a_yes_is_carried_out_whatever_is_left_of_any_limit() {
    let changes: [fn(&mut Limits); 4] = [
        |limits| limits.max_usd = Usd::ZERO,
        |limits| limits.max_minutes = 0.0,
        |limits| limits.max_steps = 0,
        |limits| limits.max_total_tokens = Some(1),
    ];
    for change in changes {
        let (world, calls) = (World::default(), call("save", "a").and_call("look", named("b")));
        let agent = world.agent(mock([calls])).approver(Approver::later()).build().unwrap();
        let run = agent.run("Go.").await.unwrap().run;
        let waiting = agent.resume(&run).limits(change).await.unwrap();
        assert_eq!(waiting.status, Status::Waiting);
        assert!(approve(&agent, &waiting).await.status.is_limit());
        assert_eq!(world.ran(), ["save a", "look b"]);
    }
}

fn delegate() -> Step {
    Step::call("helper", json!({"task": "Save all twelve."}))
}

/// A caller that hands the task over again if it fails, and its helper, which makes twelve writes
/// unless `is_broke` empties the account after five.
fn twelve_writes(world: &World, is_broke: Arc<AtomicBool>) -> AgentBuilder {
    let mock = Mock::from_fn(move |request| match (&request.cue.sub_agent, request.cue.index) {
        _ if request.cue.purpose == Purpose::Closing => Step::say("So far."),
        (None, _) if request.json().to_string().contains("All saved.") => done(),
        (None, _) => delegate(),
        (Some(_), 5) if is_broke.load(Ordering::Relaxed) => {
            after(vec![Fault::status(402); request.cue.attempt as usize + 1], done())
        }
        (Some(_), 12) => Step::say("All saved."),
        (Some(_), index) => call("save", index).output_tokens(1000),
    });
    let helper = world.agent(mock.clone()).build().unwrap().as_tool("helper", "Helps.");
    Agent::new(mock).tool(helper).approver(yes())
}

#[tokio::test]
async fn a_sub_agent_that_the_cap_or_the_account_stopped_goes_on_where_it_was() {
    for (cap, is_broke, why) in [("0.20", false, "max_usd"), ("1", true, "billing")] {
        let (world, is_broke) = (World::default(), Arc::new(AtomicBool::new(is_broke)));
        let agent = twelve_writes(&world, is_broke.clone()).max_usd(cap).build().unwrap();
        let stopped = agent.run("Go.").await.unwrap();
        assert!((3..12).contains(&world.ran().len()), "{:?}", world.ran());

        is_broke.store(false, Ordering::Relaxed);
        let outcome = agent.resume(&stopped.run).limits(|limits| limits.max_usd = usd("2"));
        assert_eq!(outcome.await.unwrap().status, Status::Answered);
        assert_eq!(world.ran(), Vec::from_iter((0..12).map(|n| format!("save {n}"))));
        assert_eq!(cause(&stopped), why);
    }
}

fn with_helper(world: &World, helper: Script) -> (Agent, Mock) {
    let mock = Mock::new(Script::new([delegate(), done()]).agent("helper", helper));
    let helper = world.agent(mock.clone()).build().unwrap().as_tool("helper", "Helps.");
    (Agent::new(mock.clone()).tool(helper).approver(Approver::later()).build().unwrap(), mock)
}

async fn helpers_state(agent: &Agent, run: &RunId) -> Option<State> {
    let info = agent.journal().unwrap().info(&format!("{run}-1-1").into()).await;
    info.ok().map(|info| info.status)
}

#[tokio::test]
async fn a_new_message_cancels_a_sub_agent_that_waits_and_the_model_hears_not_run() {
    let (agent, mock) = with_helper(&World::default(), Script::new([call("save", "a")]));
    let run = agent.run("Go.").await.unwrap().run;
    let outcome = agent.resume(&run).say("Never mind.").await.unwrap();
    assert_eq!(outcomes(&outcome), [CallOutcome::NotRun]);
    assert_eq!(helpers_state(&agent, &run).await, Some(State::Stopped(Status::Cancelled)));
    assert!(result(&mock, 2).starts_with("Not run"));
}

#[tokio::test]
async fn a_sub_agent_that_had_written_is_not_called_not_run() {
    let (agent, mock) =
        with_helper(&World::default(), Script::new([call("save", "a"), call("save", "b")]));
    let waiting = approve(&agent, &agent.run("Go.").await.unwrap()).await;
    let outcome = agent.resume(&waiting.run).say("Never mind.").await.unwrap();
    assert_eq!(outcomes(&outcome), [CallOutcome::Error]);
    assert_has(result(&mock, 3), "had succeeded by then");
}

#[tokio::test]
async fn a_sub_agent_whose_own_run_is_cancelled_stays_cancelled() {
    let (agent, mock) = with_helper(&World::default(), Script::new([done().fault(Fault::Stalled)]));
    let running = agent.run("Go.").start().await.unwrap();
    let run = running.id().clone();
    while sent(&mock).len() < 2 {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    assert!(agent.journal().unwrap().cancel(&format!("{run}-1-1").into()).await.unwrap());

    let outcome = running.await.unwrap();
    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![CallOutcome::Error]));
    assert_eq!(helpers_state(&agent, &run).await, Some(State::Stopped(Status::Cancelled)));
}

/// A caller whose helper, with these limits, makes eight writes of ten seconds after long replies.
fn slow_helper(world: &World, limits: Limits) -> AgentBuilder {
    let saves = (0..8).map(|number| call("save", number).fill_tokens(6000));
    let helper = Script::new(saves.chain([done()])).closing("So far.");
    let mock =
        Mock::new(Script::new([delegate(), done()]).closing("So far.").agent("helper", helper));
    let world = world.clone();
    let save = Tool::new("save", "Saves.", move |Name { name }| {
        world.note(name);
        async {
            tokio::time::sleep(std::time::Duration::from_secs(10)).await;
            Ok::<_, ToolError>("Saved.")
        }
    });
    let helper = Agent::new(mock.clone()).tool(save.approval(Approval::Allow)).limits(limits);
    Agent::new(mock).tool(helper.build().unwrap().as_tool("helper", "Helps."))
}

#[tokio::test(start_paused = true)]
async fn a_sub_agent_goes_on_after_its_callers_cap_unless_it_states_a_cap_of_its_own() {
    for (own, expected) in [("1", CallOutcome::Ok), ("1.05", CallOutcome::Error)] {
        let limits = Limits { max_usd: usd(own), ..Limits::default() };
        let agent = slow_helper(&World::default(), limits).build().unwrap();
        let stopped = agent.run("Go.").await.unwrap();
        assert_eq!(cause(&stopped), "max_usd");
        let outcome = agent.resume(&stopped.run).limits(|it| it.max_usd = usd("5")).await.unwrap();
        assert_eq!(outcomes(&outcome), [expected]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sub_agent_goes_on_after_its_callers_time_limit_but_not_after_its_own() {
    let (world, roomy) = (World::default(), Limits { max_usd: usd("5"), ..Limits::default() });
    let agent = slow_helper(&world, roomy).max_usd("5").max_minutes(0.75).build().unwrap();
    let stopped = agent.run("Go.").await.unwrap();
    assert_has(stopped.reason.unwrap(), "limit of 0.75 minutes");
    assert_eq!(outcomes(&agent.resume(&stopped.run).await.unwrap()), [CallOutcome::Ok]);
    assert_eq!(world.ran(), ["0", "1", "2", "3", "4", "5", "6", "7"]);

    let hurried = slow_helper(&world, Limits { max_minutes: 0.75, ..roomy }).max_usd("5");
    assert_eq!(outcomes(&run(hurried).await), [CallOutcome::Error]);
}

#[tokio::test(start_paused = true)]
async fn a_sub_agent_waits_out_an_outage_for_as_long_as_its_caller_would() {
    let (agent, _) =
        with_helper(&World::default(), Script::new([done().fault(Fault::status(529))]));
    let outcome = agent.run("Go.").limits(|limits| limits.retry_minutes = 0.0).await.unwrap();
    assert_eq!(cause(&outcome), "outage");
}
