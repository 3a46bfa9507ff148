//! Getting a run going: a new one, a saved one, or a sub-agent's, which may be either.

use dizgin_core::{CallEnd, Invocation, RunId};

use super::{Driver, Going, IN_ORDER};
use crate::chores::{Chores, Open};
use crate::messages::{Caller, Opening, Order, Refusal, Resume, Saved};

impl Driver<'_> {
    pub(crate) async fn begin(&mut self, order: Order) -> Result<(), Refusal> {
        self.saved.asking = order.asking.clone();
        self.open(Open::New(order, self.now()), None).await?;
        self.list(true);
        Ok(())
    }

    /// Goes on from an earlier history: where it left off, or with what a client has brought.
    pub(crate) async fn take_up(&mut self, saved: Saved, resume: Option<Resume>) {
        self.saved = Saved { refusal: None, is_to_announce: false, ..saved };
        for (id, caller) in std::mem::take(&mut self.saved.going) {
            let opened = self.open(Open::Going(self.saved.journals[&id].clone()), caller).await;
            assert!(opened.is_ok(), "only news can be refused");
        }
        if let Some(resume) = resume {
            self.saved.asking = resume.asking.clone();
            let journal = self.saved.journals[&self.root].clone();
            match self.open(Open::Stopped(journal, resume), None).await {
                Ok(()) => self.list(true),
                Err(refusal) => self.saved.refusal = Some(refusal),
            }
        }
    }

    pub(super) async fn call_sub_agent(&mut self, id: &RunId, call: Invocation) {
        let caller = Caller { run: id.clone(), call: call.call };
        let own = self.saved.journals.get(&call.key.child_run()).cloned().map(Box::new);
        let parent = self.saved.journals[id].clone();
        let open = Open::Child { parent, call: call.into(), own, at: self.now() };
        if let Err(Refusal { message, .. }) = self.open(open, Some(caller.clone())).await {
            self.end_call(id, caller.call, CallEnd::Failed(format!("Not run: {message}."))).await;
        }
    }

    async fn open(&mut self, open: Open, caller: Option<Caller>) -> Result<(), Refusal> {
        let Opening { journal, recent, events } = self.chore(Chores::open, open).await.content?;
        let id = journal.run.clone();
        self.going.push(Going { run: journal.replay(recent).expect(IN_ORDER), caller });
        self.saved.journals.insert(id.clone(), journal);
        for event in events {
            self.record(&id, event, None).await;
        }
        Ok(())
    }
}
