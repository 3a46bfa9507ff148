//! Agents as tools.

use dizgin::Filter;

use crate::support::*;

fn delegate(task: impl ToString) -> Value {
    json!({"task": task.to_string()})
}

fn with_helper(mock: &Mock, helper: AgentBuilder) -> AgentBuilder {
    Agent::new(mock.clone())
        .tool(helper.name("helper").build().unwrap().as_tool("helper", "Helps."))
}

#[tokio::test]
async fn a_sub_agent_answers_on_the_parents_wallet() {
    let child = Script::new([call("look", "a"), Step::say("Found a.")]);
    let mock = Mock::new(
        Script::new([Step::call("helper", delegate("Find a.")), done()]).agent("helper", child),
    );
    let agent = with_helper(&mock, World::default().agent(mock.clone())).build().unwrap();
    let outcome = agent.run("Go.").await.unwrap();

    assert_eq!((outcome.steps, outcome.usd, result(&mock, 3)), (2, mock.bill(), "Found a.".into()));
    let journal = agent.journal().unwrap();
    let children = journal
        .runs(Filter { within: Some(outcome.run.clone()), ..Filter::default() })
        .await
        .unwrap();
    assert_eq!(
        (&*children[0].task, journal.runs(Filter::default()).await.unwrap().len()),
        ("Find a.", 1)
    );
    journal.remove(&outcome.run).await.unwrap();
    assert!(journal.info(&children[0].run).await.is_err());
}

#[tokio::test]
async fn ten_sub_agents_that_each_want_ninety_cents_stay_under_a_dollar_and_end_the_parent() {
    let mock = Mock::from_fn(|request| match (&request.cue.sub_agent, request.cue.purpose) {
        (None, Purpose::Step) => (1..10).fold(Step::call("helper", delegate(0)), |step, task| {
            step.and_call("helper", delegate(task))
        }),
        (Some(_), Purpose::Step) => call("page", request.cue.index).output_tokens(1000),
        _ => Step::say("So far."),
    });
    let page = World::default().tool("page", |name| format!("{name:.<6000}")).pure();
    let outcome =
        run(with_helper(&mock, Agent::new(mock.clone()).tool(page).max_usd("0.90"))).await;

    assert_eq!((outcome.status, outcome.steps, outcome.usd), (Status::BudgetLimit, 1, mock.bill()));
    assert!(usd("0.70") < mock.bill() && mock.bill() <= usd("1"), "{}", mock.bill());
}

#[tokio::test]
async fn a_sub_agents_question_surfaces_in_the_parent_and_it_is_resumed_not_restarted() {
    let child = Script::new([call("look", "a"), call("save", "b"), Step::say("Saved b.")]);
    let mock = Mock::new(
        Script::new([Step::call("helper", delegate("Save b.")), done()]).agent("helper", child),
    );
    let world = World::default();
    let helper = world.agent(mock.clone()).approver(yes());
    let agent = with_helper(&mock, helper).approver(Approver::later()).build().unwrap();
    let waiting = agent.run("Go.").await.unwrap();
    let pending = &waiting.pending[0];
    assert_eq!(
        (waiting.status, &*pending.tool, &*pending.via[0]),
        (Status::Waiting, "save", "helper")
    );

    let outcome =
        agent.resume(&waiting.run).decide(pending.call.clone(), Decision::yes()).await.unwrap();
    assert_eq!((outcome.status, sent(&mock).len()), (Status::Answered, 5));
    assert_eq!(world.ran(), ["look a", "save b"]);
}

#[tokio::test]
async fn the_parent_is_told_of_a_sub_agents_denied_write() {
    let child = Script::new([call("save", "b"), Step::say("Saved b.")]);
    let mock = Mock::new(
        Script::new([Step::call("helper", delegate("Save b.")), done()]).agent("helper", child),
    );
    run(with_helper(&mock, World::default().agent(mock.clone()))).await;
    assert_has(result(&mock, 3), "save (denied)");
}

#[tokio::test]
async fn an_outage_inside_a_sub_agent_fails_the_parent_and_a_resume_repeats_no_write() {
    let unreachable =
        (0..5).fold(Step::say("Saved b."), |step, _| step.fault(Fault::retry_after(500, 0)));
    let child = Script::new([call("save", "b"), unreachable]);
    let mock = Mock::new(
        Script::new([Step::call("helper", delegate("Save b.")), done()]).agent("helper", child),
    );
    let world = World::default();
    let agent = with_helper(&mock, world.agent(mock.clone())).approver(yes()).build().unwrap();
    let failed = agent.run("Go.").await.unwrap();
    assert_eq!((failed.status, failed.steps), (Status::Failed, 1));

    let outcome = agent.resume(&failed.run).await.unwrap();
    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![CallOutcome::Ok]));
    assert_eq!(world.ran(), ["save b"]);
}

#[tokio::test]
async fn the_parent_is_told_what_a_sub_agent_had_done_before_a_limit() {
    let child = Script::new([call("save", "b"), call("look", "c")]);
    let mock = Mock::new(
        Script::new([Step::call("helper", delegate("Save b.")), done()]).agent("helper", child),
    );
    run(with_helper(&mock, World::default().agent(mock.clone()).max_steps(2)).approver(yes()))
        .await;
    assert_has(result(&mock, sent(&mock).len() - 1), "would make them again: save.");
}
