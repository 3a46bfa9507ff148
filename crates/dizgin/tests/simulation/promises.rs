//! That a stop keeps the work: no yes is lost to a limit, and no sub-agent is left to start over.

use dizgin::{CallOutcome, Cause, Event, Finished, Run, RunId, Status};

use crate::Simulation;
use crate::agents::SUB_AGENT;

/// Checks a result that is about to be recorded.
pub(crate) fn check_result(simulation: &mut Simulation, run: &Run, result: &Finished) {
    let Simulation { world, store, .. } = simulation;
    let (id, call) = (run.id(), result.call);
    let is_dropped = store.is_dropping(id);
    if world.take_persons_yes(id, call) && result.outcome == CallOutcome::NotRun {
        assert!(is_dropped || world.follows_failure(run, call), "the yes to {id} {call} is lost");
    }
    if run.open_calls().all(|(other, tool, _)| other != call || tool != SUB_AGENT) {
        return;
    }
    if let Some(child) = store.child(id, call).and_then(|child| store.load(&child)) {
        let stop = child.stop().expect("a sub-agent's call ends before its run");
        assert_ne!(stop.status, Status::Waiting, "{} waits for ever", child.id());
        let could_go_on = matches!(
            stop.cause,
            Some(Cause::ParentMaxUsd | Cause::Outage | Cause::Billing | Cause::Interrupted)
        );
        assert!(is_dropped || !could_go_on, "{} is given up, and would start over", child.id());
    }
}

/// Checks the outermost run's stop: at a limit, a yes may be left only behind a sub-agent that has
/// no money, or in one that has ended or whose caller has.
pub(crate) fn check_stop(Simulation { world, store, .. }: &Simulation, root: &Run) {
    let is_limit = root.stop().is_some_and(|stop| stop.status.is_limit());
    let is_stalled = |run: &RunId| {
        let mut step = store.latest_step(run);
        step.any(|event| matches!(event, Event::ToolStalled { .. }))
    };
    for (run, call) in world.persons_yeses().filter(|_| is_limit && !is_stalled(root.id())) {
        let stored = store.load(run).unwrap();
        let callers =
            std::iter::successors(store.load(run), |it| store.load(it.start().parent.as_ref()?));
        let has_ended = (callers.take_while(|it| it.id() != root.id()))
            .any(|it| it.stop().is_some_and(|stop| stop.status != Status::Waiting));
        let is_open = stored.open_calls().any(|(id, ..)| id == *call)
            && !store
                .latest_step(run)
                .any(|it| matches!(it, Event::ToolFinished(end) if end.call == *call));
        assert!(
            has_ended || !is_open,
            "a limit stops the run before the yes to {run} {call} is carried out"
        );
    }
}
