//! Taking tasks from their source, in amounts that are worth a commit.

use dizgin_core::Raw;
use dizgin_core::bounds::BATCH_TASKS;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};

use super::Task;
use crate::journal::{Arrivals, NewTask};
use crate::{Error, Result};

const MOST_TASKS: usize = 1024;
const MOST_BYTES: usize = 1 << 20;

pub(super) struct Intake {
    /// None once it has ended.
    source: Option<BoxStream<'static, Task>>,
    taken: u32,
}

impl Intake {
    pub(super) fn new(source: Option<BoxStream<'static, Task>>) -> Self {
        Self { source, taken: 0 }
    }

    pub(super) fn is_open(&self) -> bool {
        self.source.is_some()
    }

    /// Waits for a task, and takes with it those that are ready. It loses none if it is dropped.
    pub(super) async fn next(&mut self) -> Result<Arrivals> {
        let (mut tasks, mut bytes) = (Vec::new(), 0);
        while let Some(source) = &mut self.source
            && tasks.len() < MOST_TASKS
            && bytes < MOST_BYTES
        {
            let ready = if tasks.is_empty() {
                Some(source.next().await)
            } else {
                source.next().now_or_never()
            };
            match ready {
                Some(Some(task)) => {
                    let task = self.number(task)?;
                    bytes += task.message.as_ref().map_or(0, |message| message.get().len());
                    tasks.push(task);
                }
                Some(None) => self.source = None,
                None => break,
            }
        }
        Ok(Arrivals { tasks, is_last: !self.is_open() })
    }

    fn number(&mut self, task: Task) -> Result<NewTask> {
        if self.taken as usize == BATCH_TASKS {
            return Err(Error::invalid(format_args!(
                "the batch is over the limit of {BATCH_TASKS} tasks. Split it"
            )));
        }
        self.taken += 1;
        let (id, message) = task.into_parts(self.taken.into());
        Ok(NewTask {
            number: self.taken,
            id: Raw::of(&id),
            message: message.map(|message| Raw::of(&message)).map_err(|error| error.to_string()),
        })
    }
}
