//! A run as a workflow. It stays open, and starts a new history whenever the run stops or the old
//! history is full. So a run that waits has no step to replay, whichever version takes it up.

use std::time::Duration;

use dizgin::RunInfo;
use dizgin_core::RunId;
use temporalio_common::{MemoValues, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext,
    WorkflowContextView, WorkflowResult,
};

use crate::activities::Activities;
use crate::driver::Driver;
use crate::journal::Journal;
use crate::messages::{Input, Job, Refusal, Resume};
use crate::parcel::Parcel;

/// The workflow's type.
pub(crate) const RUN: &str = "dizgin-run";
/// The key of the memo that holds a run's [`RunInfo`].
pub(crate) const MEMO: &str = "dizgin";
/// A notice whose worker has died is sent again after this long.
const NOTICE_TIMEOUT: Duration = Duration::from_mins(5);
const NOTICE_TRIES: u32 = 3;

pub(crate) fn workflow_id(run: &RunId) -> String {
    format!("{RUN}/{run}")
}

pub(crate) fn task_queue(agent: &str) -> String {
    format!("dizgin/{agent}")
}

pub(crate) fn memo(info: RunInfo) -> MemoValues {
    let mut memo = MemoValues::new();
    memo.insert(MEMO, info);
    memo
}

/// Has a worker say that the run waits. A decision may come before that has ended.
fn announce(context: &WorkflowContext<RunWorkflow>, journal: &Journal) {
    let options = ActivityOptions::with_start_to_close_timeout(NOTICE_TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_attempts(NOTICE_TRIES).build())
        .build();
    let job = Job { journal: journal.clone(), time_left: Duration::ZERO, work: () };
    let job = Parcel { owner: journal.run.clone(), content: job };
    drop(context.execute_activity(Activities::announce, job, options));
}

#[workflow]
pub(crate) struct RunWorkflow {
    /// A history takes one [`Resume`], and only if it began with a stopped run.
    is_open_to_news: bool,
    input: Option<Parcel<Input>>,
    resume: Option<Resume>,
    is_draining: bool,
}

impl RunWorkflow {
    pub(crate) fn is_draining(&self) -> bool {
        self.is_draining
    }
}

#[workflow_methods]
impl RunWorkflow {
    #[init]
    fn new(_context: &WorkflowContextView, input: Parcel<Input>) -> Self {
        let is_open_to_news =
            matches!(&input.content, Input::Saved(saved) if saved.going.is_empty());
        Self { is_open_to_news, input: Some(input), resume: None, is_draining: false }
    }

    /// Returns only if the run cannot begin.
    #[run(name = "dizgin-run")]
    pub(crate) async fn run(
        context: &mut WorkflowContext<Self>,
    ) -> WorkflowResult<Parcel<Refusal>> {
        let input = context.state_mut(|state| state.input.take());
        let Parcel { owner, content } = input.expect("a workflow runs once");
        let mut driver = Driver::new(context, owner.clone());
        match content {
            Input::New(order) => {
                if let Err(refusal) = driver.begin(order).await {
                    return Ok(Parcel { owner, content: refusal });
                }
            }
            Input::Saved(saved) if saved.going.is_empty() => {
                if saved.is_to_announce {
                    announce(context, &saved.journals[&owner]);
                }
                // A cancel that comes too late ends the wait, and the new history is free of it.
                drop(context.wait_condition(|state| state.resume.is_some()).await);
                let resume = context.state_mut(|state| {
                    state.is_open_to_news = false;
                    state.resume.take()
                });
                driver.take_up(saved, resume).await;
            }
            Input::Saved(saved) => driver.take_up(saved, None).await,
        }
        let (saved, info) = driver.drive().await;
        let options = ContinueAsNewOptions::builder().maybe_memo(info.map(memo)).build();
        match context.continue_as_new(Parcel { owner, content: Input::Saved(saved) }, options)? {}
    }

    #[update_validator(resume)]
    fn may_resume(
        &self,
        _context: &WorkflowContextView,
        _resume: &Parcel<Resume>,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        if self.is_open_to_news { Ok(()) } else { Err("the run is going on".into()) }
    }

    #[update]
    pub(crate) fn resume(
        &mut self,
        _context: &mut SyncWorkflowContext<Self>,
        resume: Parcel<Resume>,
    ) {
        (self.is_open_to_news, self.resume) = (false, Some(resume.content));
    }

    /// Has a run that is going on start nothing new.
    #[signal]
    pub(crate) fn drain(&mut self, _context: &mut SyncWorkflowContext<Self>) {
        self.is_draining = !self.is_open_to_news;
    }

    /// Shows that a worker is there. Unlike an update, it leaves nothing behind if none is.
    #[query]
    pub(crate) fn ping(&self, _context: &WorkflowContextView) {}
}
