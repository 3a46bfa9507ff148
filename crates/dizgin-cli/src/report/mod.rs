//! A stored run with its receipt and its sub-agents, as the terminal, the page and the API show it.

pub(crate) mod words;

use std::collections::BTreeMap;

use dizgin::file::AgentFile;
use dizgin::receipt::{Entry, Receipt, ToolCall};
use dizgin::{
    Bill, CallReport, Cause, ErrorKind, Outcome, Pending, Record, Result, RunId, RunInfo, State,
    Timestamp, Usd,
};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use crate::store::Store;

pub(crate) struct Report {
    pub(crate) info: RunInfo,
    pub(crate) receipt: Receipt,
    sub_agents: BTreeMap<RunId, Report>,
}

/// A run's result, which here may also be `running` or `crashed`.
#[derive(Serialize)]
pub(crate) struct Standing<'a> {
    run: &'a RunId,
    status: State,
    cause: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cap_needed: Option<Usd>,
    answer: Option<String>,
    output: Option<Value>,
    reason: Option<String>,
    steps: u32,
    #[serde(flatten)]
    bill: Bill,
    pending: Vec<&'a Pending>,
    calls: Vec<CallReport>,
}

#[derive(Serialize)]
pub(crate) struct ReportJson<'a> {
    #[serde(flatten)]
    standing: Standing<'a>,
    agent: &'a str,
    model: &'a str,
    scripted: bool,
    started: Timestamp,
    max_usd: Usd,
    receipt: &'a [Entry],
    sub_agents: Vec<ReportJson<'a>>,
}

impl Report {
    pub(crate) fn load(store: impl Into<Store>, run: &RunId) -> BoxFuture<'_, Result<Self>> {
        let store = store.into();
        Box::pin(async move {
            let mut report = Self::of(&store, run, &store.records(run).await?).await?;
            let calls = report.receipt.exchanges().flat_map(|exchange| &exchange.calls);
            let children: Vec<_> = calls.filter_map(|call| call.sub_agent.clone()).collect();
            for child in children {
                match Self::load(&store, &child).await {
                    // A call is recorded before the run that it starts.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    loaded => drop(report.sub_agents.insert(child.clone(), loaded?)),
                }
            }
            Ok(report)
        })
    }

    /// A run as far as these records go, without its sub-agents.
    pub(crate) async fn of(store: &Store, run: &RunId, records: &[Record]) -> Result<Self> {
        let spec = store.load(run).await?.run.spec().clone();
        let receipt = Receipt::new(run.clone(), spec, records)?;
        let info = agreeing(store.info(run).await?, &receipt);
        Ok(Self { info, receipt, sub_agents: BTreeMap::new() })
    }

    /// Takes in the run's next records.
    pub(crate) async fn extend(&mut self, store: &Store, records: &[Record]) -> Result<()> {
        records.iter().try_for_each(|record| self.receipt.add(record))?;
        self.info = agreeing(store.info(&self.info.run).await?, &self.receipt);
        Ok(())
    }

    pub(crate) fn outcome(&self) -> Option<Outcome> {
        self.receipt.run().outcome(&self.info.bill)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.info.status == State::Running
    }

    /// Whether a process is at work on this entry.
    pub(crate) fn is_live(&self, entry: &Entry) -> bool {
        let is_last = self.receipt.entries().last().is_some_and(|last| std::ptr::eq(last, entry));
        is_last && self.is_running()
    }

    /// The calls that can be decided now. While a process drives the run, they are its to ask about.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.receipt.run().pending().filter(|_| !self.is_running())
    }

    pub(crate) fn sub_agent(&self, call: &ToolCall) -> Option<&Self> {
        self.sub_agents.get(call.sub_agent.as_ref()?)
    }

    pub(crate) fn model(&self) -> &str {
        &self.receipt.run().spec().model.name
    }

    pub(crate) fn is_scripted(&self) -> bool {
        AgentFile::of(self.receipt.run().spec()).is_ok_and(|file| file.script.is_some())
    }

    pub(crate) fn standing(&self) -> Standing<'_> {
        let (cause, cap_needed, answer, output, reason) = (self.outcome())
            .map(|it| (it.cause, it.cap_needed, it.answer, it.output, it.reason))
            .unwrap_or_default();
        Standing {
            run: &self.info.run,
            status: self.info.status,
            cause,
            cap_needed,
            answer,
            output,
            reason,
            steps: self.receipt.run().steps(),
            bill: self.info.bill,
            pending: self.receipt.run().pending().collect(),
            calls: self.receipt.calls().collect(),
        }
    }

    pub(crate) fn json(&self) -> ReportJson<'_> {
        ReportJson {
            standing: self.standing(),
            agent: &self.info.agent,
            model: self.model(),
            scripted: self.is_scripted(),
            started: self.info.started,
            max_usd: self.info.max_usd,
            receipt: self.receipt.entries(),
            sub_agents: self.sub_agents.values().map(Self::json).collect(),
        }
    }
}

/// A run may move between the reading of its records and of its line. The records are what is shown.
fn agreeing(info: RunInfo, receipt: &Receipt) -> RunInfo {
    let status = match (receipt.run().stop(), info.status) {
        (Some(stop), _) => State::Stopped(stop.status),
        (None, State::Crashed) => State::Crashed,
        (None, _) => State::Running,
    };
    RunInfo { status, ..info }
}
