//! How many runs go on at once.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dizgin::testing::{Mock, Script, Step};
use dizgin::{Agent, Approver, Batch, Decision, Schema, Status, Tool, ToolSpec, Usd};
use serde_json::json;
use tokio::sync::Barrier;

fn batch(agent: &Agent, tasks: usize, jobs: usize) -> Batch {
    let tasks = (0..tasks).map(|number| format!("task {number}"));
    agent.batch(tasks, Usd::from_cents(10_000)).jobs(NonZeroUsize::new(jobs).expect("some jobs"))
}

fn calling() -> Script {
    Script::new([Step::call("work", json!({})), Step::say("Done.")])
}

fn work<F: Future<Output = ()> + Send + 'static>(
    work: impl Fn() -> F + Send + Sync + 'static,
) -> Tool {
    let spec = ToolSpec::new("work", "Works.", Schema::from(json!({"type": "object"})));
    Tool::from_spec(spec, move |_, _| {
        let working = work();
        async move {
            working.await;
            Ok("Worked.".into())
        }
    })
}

#[tokio::test]
async fn exactly_so_many_jobs_go_on_at_once() {
    let all_there = Arc::new(Barrier::new(4));
    let (inside, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (entered, seen) = (inside.clone(), most.clone());
    let tool = work(move || {
        seen.fetch_max(entered.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        let all_there = all_there.clone();
        async move {
            all_there.wait().await;
        }
    });
    let agent = Agent::new(calling()).tool(tool.read()).build().expect("an agent");
    let report = batch(&agent, 12, 4).run(|result| {
        assert_eq!(result.outcome.calls[0].outcome, dizgin::CallOutcome::Ok);
        inside.fetch_sub(1, Ordering::SeqCst);
        Ok(())
    });
    assert_eq!(report.await.expect("a report").count(Status::Answered), 12);
    assert_eq!(most.load(Ordering::SeqCst), 4);
}

#[tokio::test]
async fn a_run_that_waits_for_its_approver_holds_no_slot() {
    let all_asked = Arc::new(Barrier::new(5));
    let approver = Approver::new(move |_| {
        let all_asked = all_asked.clone();
        async move {
            all_asked.wait().await;
            Decision::yes()
        }
    });
    let agent = Agent::new(calling()).tool(work(|| async {})).approver(approver).build();
    let report = batch(&agent.expect("an agent"), 5, 1).run(|_| Ok(())).await;
    assert_eq!(report.expect("a report").count(Status::Answered), 5);
}

#[tokio::test]
async fn the_first_request_goes_alone_until_its_reply_has_begun() {
    let began = std::sync::OnceLock::new();
    let delay = std::time::Duration::from_millis(300);
    let mock = Mock::from_fn(move |_| match began.set(std::time::Instant::now()) {
        Ok(()) => Step::say("First.").delay_ms(300),
        Err(_) if began.get().is_some_and(|began| began.elapsed() >= delay) => Step::say("Later."),
        Err(_) => Step::say("Too early.").stop_reason("refusal"),
    });
    let agent = Agent::new(mock).build().expect("an agent");
    let report = batch(&agent, 10, 10).run(|_| Ok(())).await.expect("a report");
    assert_eq!(report.count(Status::Answered), 10);
}
