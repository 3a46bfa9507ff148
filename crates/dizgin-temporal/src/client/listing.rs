//! Listing and deleting runs, through Temporal's index of workflows.

use std::cmp::Reverse;
use std::collections::HashMap;

use dizgin::{Filter, Result, RunInfo, State, Total};
use dizgin_core::RunId;
use futures_util::TryStreamExt;
use temporalio_client::WorkflowListOptions;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::workflowservice::v1::DeleteWorkflowExecutionRequest;

use super::Cluster;
use super::follow::no_such_run;
use crate::Error;
use crate::server::Execution;
use crate::shelf::Shelf;
use crate::workflow::{MEMO, RUN, workflow_id};

impl Cluster {
    /// The runs that pass a filter, the newest first. The index that this reads can be a moment behind.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached.
    pub async fn runs(&self, filter: Filter) -> Result<Vec<RunInfo>> {
        let mut runs = match &filter.within {
            Some(parent) => self.children(parent).await?,
            None => self.roots().await?,
        };
        runs.sort_by_key(|info| Reverse(info.started));
        let passes = |info: &RunInfo| {
            filter.status.is_none_or(|status| status == info.status)
                && filter.agent.as_ref().is_none_or(|agent| *agent == info.agent)
                && filter.since.is_none_or(|since| info.started >= since)
                && filter.until.is_none_or(|until| info.started < until)
        };
        let newer = runs.iter().position(|info| filter.before.as_ref() == Some(&info.run));
        let older = runs.into_iter().skip(newer.map_or(0, |place| place + 1));
        Ok(older.filter(passes).take(filter.limit.unwrap_or(usize::MAX)).collect())
    }

    /// How many runs pass a filter, and what they cost, whatever its `before` and `limit`.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached.
    pub async fn total(&self, filter: Filter) -> Result<Total> {
        let runs = self.runs(Filter { before: None, limit: None, ..filter }).await?;
        Ok(runs.iter().fold(Total::default(), |total, info| total.with(&info.bill)))
    }

    /// A run's sub-agents' runs, or a batch's runs.
    async fn children(&self, parent: &RunId) -> Result<Vec<RunInfo>, Error> {
        let Some(snapshot) = self.try_snapshot(parent).await? else {
            let roots = self.roots().await?.into_iter();
            return Ok(roots.filter(|info| info.parent.as_ref() == Some(parent)).collect());
        };
        let mut runs = Vec::new();
        for journal in snapshot.saved.journals.into_values() {
            if journal.start.parent.as_ref() == Some(parent) {
                runs.push(journal.info(&journal.load(&self.shelf).await?));
            }
        }
        Ok(runs)
    }

    async fn roots(&self) -> Result<Vec<RunInfo>, Error> {
        // Between two histories, the index may have only the one that has closed.
        let query =
            format!("WorkflowType = '{RUN}' AND ExecutionStatus IN ('Running', 'ContinuedAsNew')");
        let mut workflows = self.client.list_workflows(query, WorkflowListOptions::default());
        // A run can stop within the millisecond in which it was last listed as running.
        let age = |info: &RunInfo| (info.updated, info.status != State::Running);
        let mut latest = HashMap::<RunId, RunInfo>::new();
        while let Some(workflow) = workflows.try_next().await.map_err(Error::sdk)? {
            if let Some(info) = workflow.memo().get::<RunInfo>(MEMO).map_err(Error::sdk)?
                && latest.get(&info.run).is_none_or(|known| age(known) < age(&info))
            {
                latest.insert(info.run.clone(), info);
            }
        }
        Ok(latest.into_values().collect())
    }

    /// The run that a person means by an id, the start of one, or `last`. A batch's id is itself.
    ///
    /// # Errors
    ///
    /// If there is none, or more than one.
    pub async fn find(&self, name: &str) -> Result<RunId> {
        let id = RunId::from(name);
        if self.try_snapshot(&id).await?.is_some() {
            return Ok(id);
        }
        let runs = self.runs(Filter::default()).await?;
        if runs.iter().any(|info| info.parent.as_ref() == Some(&id)) {
            return Ok(id);
        }
        let ids = runs.into_iter().map(|info| info.run);
        let ids: Vec<_> = match name {
            "last" => ids.take(1).collect(),
            _ => ids.filter(|id| !name.is_empty() && id.as_str().starts_with(name)).collect(),
        };
        match &ids[..] {
            [] => Err(no_such_run(name)),
            [id] => Ok(id.clone()),
            [one, other, ..] => Err(dizgin::Error::invalid(format_args!(
                "more than one run starts with `{name}`, such as {one} and {other}. Type more of the id"
            ))),
        }
    }

    /// Deletes a run, with its sub-agents' runs and all that they stored.
    ///
    /// # Errors
    ///
    /// If there is no such run, it is going on, or it is a sub-agent's.
    pub async fn remove(&self, run: &RunId) -> Result<()> {
        let snapshot = self.snapshot(run).await?;
        if snapshot.is_going {
            return Err(Error::Busy(run.clone()).into());
        }
        snapshot.journal(run)?.load(&self.shelf).await?.check_is_root()?;
        Ok(self.delete(run, &snapshot.execution).await?)
    }

    /// Deletes the run's open history first, so that it never lacks a page while it can go on.
    pub(super) async fn delete(&self, run: &RunId, open: &Execution) -> Result<(), Error> {
        self.delete_history(open.clone()).await?;
        let query = format!(
            "WorkflowId = '{}' OR WorkflowId STARTS_WITH '{}'",
            workflow_id(run),
            Shelf::prefix(run)
        );
        let workflows = self.client.list_workflows(query, WorkflowListOptions::default());
        for workflow in workflows.try_collect::<Vec<_>>().await.map_err(Error::sdk)? {
            let (workflow_id, run_id) = (workflow.id().into(), workflow.run_id().into());
            self.delete_history(Execution { workflow_id, run_id }).await?;
        }
        Ok(())
    }

    async fn delete_history(&self, execution: Execution) -> Result<(), Error> {
        let request = DeleteWorkflowExecutionRequest {
            namespace: self.server.namespace.clone(),
            workflow_execution: Some(execution),
        };
        let deleted = self.server.service().delete_workflow_execution(request.into_request()).await;
        match deleted.map_err(Error::from) {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}
