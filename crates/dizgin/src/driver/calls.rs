//! Starting a call that has passed the gate.

use dizgin_core::{CallEnd, Effect, Invocation};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Driver, Ended, Setting};
use crate::perform::{self, Child, Doer};
use crate::{Agent, Approver, Position, Result};

type Call = BoxFuture<'static, Result<CallEnd>>;

impl Driver {
    pub(super) async fn call(&mut self, invocation: Invocation) -> Result<()> {
        self.record(invocation.started())?;
        let (call, effect) = (invocation.call, invocation.effect);
        if effect != Effect::Pure {
            self.catch_up().await?;
        }
        let (work, save_at_once) = match perform::doer(&self.setting.agent, &invocation.tool) {
            Doer::Function => (self.function(invocation), effect == Effect::Write),
            Doer::Recall => (self.recall(invocation), false),
            // Saving also shows what the sub-agent has left in the wallets.
            Doer::SubAgent(agent) => (self.sub_agent(agent, invocation), true),
        };
        self.in_flight.spawn(work.map(move |end| Ended::Call { call, end, save_at_once }));
        Ok(())
    }

    fn function(&self, invocation: Invocation) -> Call {
        let (agent, signals) = (self.setting.agent.clone(), self.setting.signals.clone());
        let labels = self.run.start().labels.clone();
        async move { Ok(perform::invoke(&agent, invocation, labels, &signals).await) }.boxed()
    }

    fn recall(&self, invocation: Invocation) -> Call {
        let (journal, run) = (self.lease.journal().clone(), self.run.id().clone());
        let memory = self.run.spec().memory;
        async move {
            let records = journal.records(&run, Position::default()).await?;
            let records: Vec<_> = records.into_iter().map(|(_, record)| record).collect();
            perform::recall(invocation.input, &records, memory, |digest| journal.body(digest)).await
        }
        .boxed()
    }

    /// A sub-agent has no approver. It stops to wait, and its questions come up through this run's gate.
    fn sub_agent(&self, agent: &Agent, invocation: Invocation) -> Call {
        let child = Child::new(&self.run, agent, invocation, self.clock.now());
        let journal = self.lease.journal().clone();
        let setting = Setting {
            agent: agent.clone(),
            approver: Approver::later().allowing(self.setting.approver.allowed()),
            watchers: self.setting.watchers.clone(),
            signals: self.setting.signals.clone(),
            depth: self.setting.depth + 1,
        };
        async move {
            let stopped = match Self::for_child(setting, &journal, child).await? {
                Ok(driver) => Box::new(driver).drive().await?,
                Err(why) => return Ok(CallEnd::Failed(format!("Not run: {why}."))),
            };
            let end = stopped.run.end_as_sub_agent(&stopped.funds);
            Ok(end.unwrap_or(CallEnd::Interrupted(String::new())))
        }
        .boxed()
    }
}
