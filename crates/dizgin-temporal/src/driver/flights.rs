//! Requests and calls on their way through workers, and what it means when one is lost.

use std::task::Poll;
use std::time::Duration;

use dizgin_core::{
    Billed, CallEnd, CallId, Event, Failure, FailureKind, Invocation, Purpose, Reply, Request, Run,
    RunId, Timestamp, Usd,
};
use futures_util::future::{LocalBoxFuture, poll_fn};
use futures_util::{FutureExt, TryFutureExt};
use temporalio_common::{ActivityDefinition, RetryPolicy};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, CancellableFuture,
};

use super::{Driver, FOREVER};
use crate::activities::Activities;
use crate::messages::Job;
use crate::parcel::Parcel;
use crate::workflow::RunWorkflow;

/// A worker that has sent no heartbeat for this long is taken for dead.
const LOST_AFTER: Duration = Duration::from_secs(15);

pub(super) struct Flight<'a> {
    run: RunId,
    cargo: Cargo,
    end: LocalBoxFuture<'a, Ended>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cargo {
    Count,
    /// With what it has reserved.
    Request(Usd),
    Call,
}

pub(super) enum Ended {
    Count(Purpose, Result<Option<u64>, Failure>),
    Request(Result<Reply, Failure>),
    Call(CallId, CallEnd),
}

impl<'a> Driver<'a> {
    pub(super) fn count(&mut self, id: &RunId, request: Request) {
        let purpose = request.cue.purpose;
        let end = self.schedule(Activities::count, id, "count".into(), request);
        let end =
            end.map(move |end| Ended::Count(purpose, end.unwrap_or_else(|why| Err(lost(&why)))));
        self.fly(id, Cargo::Count, end);
    }

    pub(super) async fn request(&mut self, id: &RunId, request: Request) {
        self.record(id, Event::RequestSent(request.clone()), None).await;
        let cargo = Cargo::Request(request.reserved());
        let end = self.schedule(Activities::request, id, request.cue.purpose.to_string(), request);
        self.fly(
            id,
            cargo,
            end.map(|end| Ended::Request(end.unwrap_or_else(|why| Err(lost(&why))))),
        );
    }

    pub(super) async fn call(&mut self, id: &RunId, invocation: Invocation) {
        self.record(id, invocation.started(), None).await;
        let (spec, call) = (self.run(id).spec(), invocation.call);
        if spec.tool_index(&invocation.tool).is_some_and(|index| spec.tools[index].sub_agent) {
            return self.call_sub_agent(id, invocation).await;
        }
        let end = self.schedule(Activities::call, id, invocation.tool.to_string(), invocation);
        let end = end
            .map(move |end| Ended::Call(call, end.unwrap_or(CallEnd::Interrupted(String::new()))));
        self.fly(id, Cargo::Call, end);
    }

    /// Waits for a flight to end, for a cancel or a drain, or until this time.
    pub(super) async fn next_end(&mut self, until: Option<Timestamp>) -> Option<(RunId, Ended)> {
        // A cancel ends the timer and every flight, so it needs no watching of its own.
        let mut timer = until.map(|until| Box::pin(self.context.timer(until.since(self.now()))));
        let was_draining = self.context.state(RunWorkflow::is_draining);
        let drain = self.context.wait_condition(RunWorkflow::is_draining);
        let mut drain = (!was_draining && timer.is_some()).then(|| Box::pin(drain));
        let flights = &mut self.flights;
        // Polled in a fixed order, so that a replay sees the same one end first.
        let ended = poll_fn(|context| {
            for place in 0..flights.len() {
                if let Poll::Ready(ended) = flights[place].end.poll_unpin(context) {
                    return Poll::Ready(Some((flights.remove(place).run, ended)));
                }
            }
            if drain.as_mut().is_some_and(|drain| drain.poll_unpin(context).is_ready()) {
                return Poll::Ready(None);
            }
            timer.as_mut().map_or(Poll::Pending, |timer| timer.poll_unpin(context).map(|_| None))
        })
        .await;
        if let (Some(timer), Some(_)) = (timer, &ended) {
            timer.cancel();
        }
        ended
    }

    /// Whether the run waits for a count, which is the one thing in flight that it does not know of.
    pub(super) fn counts(&self, run: &Run) -> bool {
        self.flights.iter().any(|flight| flight.cargo == Cargo::Count && flight.run == *run.id())
    }

    /// What the requests in flight of runs other than `id` hold of the wallet of `payer`.
    pub(super) fn reserved_by_others(&self, id: &RunId, payer: &RunId) -> Usd {
        let pays = |run: &RunId| run != id && self.lineage(run).any(|above| above == payer);
        self.flights.iter().fold(Usd::ZERO, |sum, flight| match flight.cargo {
            Cargo::Request(reserved) if pays(&flight.run) => sum + reserved,
            _ => sum,
        })
    }

    fn fly(&mut self, id: &RunId, cargo: Cargo, end: impl Future<Output = Ended> + 'a) {
        self.flights.push(Flight { run: id.clone(), cargo, end: end.boxed_local() });
        self.has_flown = true;
    }

    fn schedule<A, W: 'a, T: 'a>(
        &self,
        activity: A,
        id: &RunId,
        summary: String,
        work: W,
    ) -> LocalBoxFuture<'a, Result<T, ActivityExecutionError>>
    where
        A: ActivityDefinition<Input = Parcel<Job<W>>, Output = Parcel<T>> + 'a,
        Parcel<T>: temporalio_common::data_converters::TemporalDeserializable,
    {
        let options = ActivityOptions::with_start_to_close_timeout(FOREVER)
            .heartbeat_timeout(LOST_AFTER)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .summary(summary)
            .build();
        let (journal, time_left) =
            (self.saved.journals[id].clone(), self.run(id).time_left(self.now()));
        let job = Parcel { owner: self.root.clone(), content: Job { journal, time_left, work } };
        let end = self.context.execute_activity(activity, job, options);
        end.map_ok(|parcel| parcel.content).boxed_local()
    }
}

fn lost(why: &ActivityExecutionError) -> Failure {
    let (kind, message, billed) = match why {
        // A worker that has the request answers a cancel with a failure of its own.
        ActivityExecutionError::Cancelled(_) => {
            (FailureKind::Abandoned, "it was cancelled before a worker had it", Billed::Nothing)
        }
        _ => (FailureKind::Transient(None), "the worker that had it was lost", Billed::Unknown),
    };
    Failure { kind, message: message.into(), billed }
}
