//! What a long-lived service needs: clients that leave, shutdowns, races and bounded memory.

use std::sync::Arc;
use std::time::Duration;

use dizgin::{ErrorKind, RunId, State};
use tokio::sync::{Notify, Semaphore};
use tokio::time::sleep;

use crate::support::*;

/// An agent with the write `save`, whose calls each wait for a permit.
struct Service {
    agent: Agent,
    world: World,
    started: Arc<Notify>,
    permits: Arc<Semaphore>,
}

impl Service {
    fn new(model: Mock, more: impl FnOnce(AgentBuilder, Tool) -> AgentBuilder) -> Self {
        let (world, started, permits) =
            (World::default(), Arc::new(Notify::new()), Arc::new(Semaphore::new(0)));
        let shared = (world.clone(), started.clone(), permits.clone());
        let save = Tool::new("save", "Saves.", move |Name { name }| {
            let (world, started, permits) = shared.clone();
            async move {
                started.notify_one();
                permits.acquire().await?.forget();
                world.note(name);
                Ok::<_, ToolError>("Saved.")
            }
        });
        let agent = more(Agent::new(model).approver(Approver::later()), save).build().unwrap();
        Self { agent, world, started, permits }
    }

    fn saving(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::new(mock(steps), AgentBuilder::tool)
    }

    /// Lets a write end, well after a cancel would have cut it off.
    async fn release_late(&self) {
        sleep(Duration::from_millis(400)).await;
        self.permits.add_permits(1);
    }

    async fn stopped(&self, run: &RunId) -> Outcome {
        let journal = self.agent.journal().unwrap();
        while journal.info(run).await.unwrap().status == State::Running {
            sleep(Duration::from_millis(2)).await;
        }
        journal.load(run).await.unwrap().outcome().unwrap()
    }
}

#[tokio::test]
async fn an_approved_write_finishes_although_its_client_leaves_before_or_during_it() {
    for leaves_during in [false, true] {
        let service = Service::saving([call("save", "a"), done()]);
        let waiting = service.agent.run("Go.").await.unwrap();
        let launch = service.agent.resume(&waiting.run);
        let running = launch.decide(waiting.pending[0].call.clone(), Decision::yes()).start().await;
        if leaves_during {
            service.started.notified().await;
        }
        drop(running);
        service.release_late().await;
        let outcome = service.stopped(&waiting.run).await;
        assert_eq!(
            (outcome.status, outcomes(&outcome)),
            (Status::Cancelled, vec![CallOutcome::Ok])
        );
    }
}

#[tokio::test]
async fn a_detached_run_goes_on_and_a_drain_waits_for_its_write() {
    let service = Service::saving([call("save", "a"), call("save", "b"), done()]);
    let run = service.agent.run("Go.").approver(yes()).start().await.unwrap().detach();
    service.started.notified().await;
    service.permits.add_permits(1);
    service.started.notified().await;
    tokio::join!(service.agent.drain(), service.release_late());

    let outcome = service.agent.journal().unwrap().load(&run).await.unwrap().outcome().unwrap();
    assert_eq!((outcomes(&outcome), &*cause(&outcome)), (vec![CallOutcome::Ok; 2], "interrupted"));
}

#[tokio::test(start_paused = true)]
async fn a_drain_gives_up_on_a_write_after_twenty_seconds() {
    let service = Service::new(mock([call("save", "a")]), |agent, save| {
        agent.tool(save.timeout(Duration::MAX))
    });
    let running = service.agent.run("Go.").approver(yes()).start().await.unwrap();
    service.started.notified().await;
    let began = tokio::time::Instant::now();
    running.drain();
    assert_eq!(outcomes(&running.await.unwrap()), [CallOutcome::Unknown]);
    assert_eq!(began.elapsed().as_secs(), 20);
}

#[tokio::test]
async fn a_dropped_handle_does_not_keep_on_wait_from_being_told() {
    let (told, has_begun) = (World::default(), Arc::new(Notify::new()));
    let shared = (told.clone(), has_begun.clone());
    let agent = World::default().agent(mock([call("save", "a")])).approver(Approver::later());
    let agent = agent.on_wait(move |_| {
        let (told, has_begun) = shared.clone();
        async move {
            has_begun.notify_one();
            sleep(Duration::from_millis(50)).await;
            told.note("told");
        }
    });
    let agent = agent.build().unwrap();
    let running = agent.run("Go.").start().await.unwrap();
    has_begun.notified().await;
    drop(running);
    agent.drain().await;
    assert_eq!(told.ran(), ["told"]);
}

#[tokio::test]
async fn a_watcher_that_panics_does_not_end_the_run() {
    let agent = World::default().agent(mock([call("look", "a"), done()])).build().unwrap();
    let outcome = agent.run("Go.").watch(|_| panic!("a bug in the display")).await;
    assert_eq!(outcome.unwrap().status, Status::Answered);
}

#[tokio::test]
async fn two_calls_of_a_run_or_of_its_sub_agent_can_be_approved_at_once() {
    let steps = || [call("save", "a").and_call("save", named("b")), done()];
    let script = Script::new([Step::call("helper", json!({"task": "Save."})), done()]);
    let model = Mock::new(script.agent("helper", Script::new(steps())));
    let delegating = Service::new(model.clone(), |agent, save| {
        agent.tool(Agent::new(model).tool(save).build().unwrap().as_tool("helper", "Helps."))
    });
    for service in [Service::saving(steps()), delegating] {
        let waiting = service.agent.run("Go.").await.unwrap();
        let yes_to = |place: usize| {
            service
                .agent
                .resume(&waiting.run)
                .decide(waiting.pending[place].call.clone(), Decision::yes())
        };
        let first = yes_to(0).start().await.unwrap();
        service.started.notified().await;
        let second = yes_to(1).await.unwrap();
        assert_eq!((second.status, second.pending.len()), (Status::Waiting, 0));
        assert_eq!(yes_to(1).await.unwrap_err().kind(), ErrorKind::NotFound);

        service.permits.add_permits(2);
        assert_eq!(first.await.unwrap().status, Status::Answered);
        assert_eq!(service.world.ran(), ["a", "b"]);
    }
}

#[tokio::test]
async fn a_decision_from_elsewhere_ends_the_approvers_wait() {
    let (asked, mut question) = tokio::sync::mpsc::unbounded_channel();
    let silent = Approver::person(move |pending| {
        asked.send(pending.call).unwrap();
        std::future::pending::<Decision>()
    });
    let agent =
        World::default().agent(mock([call("save", "a"), done()])).approver(silent).build().unwrap();
    let running = agent.run("Go.").start().await.unwrap();
    let no = vec![(question.recv().await.unwrap(), Decision::no())];
    agent.journal().unwrap().decide(running.id(), no).await.unwrap();
    assert_eq!(outcomes(&running.await.unwrap()), [CallOutcome::Denied]);
}

#[tokio::test]
async fn the_default_journal_drops_its_oldest_finished_runs_but_none_that_waits() {
    let mock = Mock::from_fn(|request| match (request.cue.index, request.body.len()) {
        (0, ..10_000) => call("save", "a"),
        _ => done(),
    });
    let agent =
        World::default().agent(mock.forgetful()).approver(Approver::later()).build().unwrap();
    let waiting = agent.run("Go.").await.unwrap();
    let mut runs = Vec::new();
    for _ in 0..10 {
        // It is too long to be sent, so the run stops at once.
        runs.push(agent.run("x".repeat(8 << 20)).await.unwrap().run);
    }
    let journal = agent.journal().unwrap();
    assert_eq!(journal.info(&runs[0]).await.unwrap_err().kind(), ErrorKind::NotFound);
    journal.load(&runs[8]).await.unwrap();
    assert_eq!(approve(&agent, &waiting).await.status, Status::Answered);
}
