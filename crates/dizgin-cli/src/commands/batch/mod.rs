//! `dizgin batch`, and what `resume` and `show` do with a batch.

mod display;
mod tasks;
#[cfg(feature = "temporal")]
mod temporal;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::file::AgentFile;
use dizgin::{Batch, Error, Journal, Result, RunId, State, Status, Usd};
use futures_util::TryStreamExt;

use self::display::Bar;
use self::tasks::Source;
use crate::flags::{AskFlags, LimitFlags, ModelFlags, count};
use crate::place::Place;
use crate::session::{Console, Session};
use crate::system::CtrlC;
use crate::{exit, system, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent file
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// A file with a task a line, as text or as JSON with `task`, `id` and `attach`; - is standard
    /// input. With --each, what to do with each file
    #[arg(required_unless_present = "each")]
    tasks: Option<String>,
    /// Make a task of each file that matches, such as 'invoices/*.pdf'
    #[arg(long, value_name = "GLOB")]
    each: Option<String>,
    /// The most that all the runs together may cost
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    total_usd: Usd,
    /// The most runs at once
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::<NonZeroUsize>,
          default_value_t = Batch::DEFAULT_JOBS)]
    jobs: NonZeroUsize,
    /// Run only so many tasks, and project the cost of all
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::<NonZeroUsize>)]
    sample: Option<NonZeroUsize>,
    /// On Temporal: go on with this batch, given the same tasks
    #[arg(long, value_name = "BATCH", requires = "temporal")]
    resume: Option<String>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    ask: AskFlags,
}

#[derive(clap::Args)]
pub(super) struct ResumeFlags {
    /// For a batch: a new total, what it has spent included
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    total_usd: Option<Usd>,
    /// For a batch: the most runs at once
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let (file, ask) = (self.model.read(&self.agent)?, self.ask.clone().without_prompt()?);
        let words = self.tasks.clone().unwrap_or_default();
        let Source { name, identity, tasks } = match &self.each {
            Some(pattern) => Source::files(pattern, words)?,
            None if words == "-" => Source::standard_input()?,
            None => Source::file(words.as_ref())?,
        };
        #[cfg(feature = "temporal")]
        if let Some(cluster) = place.cluster().await? {
            return temporal::run(self, place, cluster, (file, ask), tasks).await;
        }
        let session =
            Session::open(place, &file, Console::new(ask, CtrlC::Drains)?, || place.journal())
                .await?;
        let batch = session.agent.batch_of_stream(tasks, self.total_usd);
        let key = format!("{}\n{identity}", file.path().display());
        let batch = batch.name(name).key(key).jobs(self.jobs);
        let batch = self.sample.into_iter().fold(batch, Batch::sample);
        drive(place, &session, batch, self.limits, Some(self.jobs)).await
    }
}

impl ResumeFlags {
    pub(super) async fn resume(
        self,
        place: &Place,
        journal: Journal,
        id: &RunId,
        limits: LimitFlags,
        ask: AskFlags,
        new_server: bool,
    ) -> Result<ExitCode> {
        let (file, ask) = (AgentFile::of(&journal.batch_spec(id).await?)?, ask.without_prompt()?);
        let session =
            Session::open(place, &file, Console::new(ask, CtrlC::Drains)?, || Ok(journal)).await?;
        let batch =
            self.total_usd.into_iter().fold(session.agent.resume_batch(id), Batch::total_usd);
        let batch = if new_server { batch.new_server() } else { batch };
        drive(place, &session, self.jobs.into_iter().fold(batch, Batch::jobs), limits, self.jobs)
            .await
    }

    pub(super) fn refuse_for(&self, run: &RunId) -> Result<()> {
        if self.total_usd.is_some() || self.jobs.is_some() {
            return Err(Error::invalid(format_args!(
                "--total-usd and --jobs are for a batch, and {run} is a run. Its cap is --max-usd"
            )));
        }
        Ok(())
    }
}

async fn drive(
    place: &Place,
    session: &Session<'_>,
    batch: Batch,
    limits: LimitFlags,
    jobs: Option<NonZeroUsize>,
) -> Result<ExitCode> {
    terminal::say_if_scripted(session.agent.spec());
    let (console, batch) = (&session.console, within_file_limit(batch, jobs));
    let (id, bar) = (batch.id().clone(), Bar::new());
    let watcher = bar.clone();
    let report = batch
        .limits(move |stated| limits.apply(stated))
        .approver(console.approver())
        .watch(move |progress| watcher.show(progress))
        .drain_on(&console.shutdown.drain)
        .cancel_on(&console.shutdown.cancel)
        .run(|result| bar.deliver(&result))
        .await;
    bar.clear();
    if report.is_err() && bar.has_begun() {
        let resume = place.command(&["resume", id.as_str()]);
        terminal::note(format_args!("The batch is kept. To go on: {}", terminal::line(&resume)));
    }
    let report = report?;
    display::summarise(place, &report);
    let status = match report.info.status {
        State::Sample => report.worst(),
        State::Stopped(status) => status,
        State::Running | State::Crashed => Status::Failed,
    };
    Ok(exit::code(status).into())
}

/// Holds a batch to as many jobs as the limit on open files leaves room for.
fn within_file_limit(batch: Batch, jobs: Option<NonZeroUsize>) -> Batch {
    /// A job's connection, and the pipes of a program while it starts.
    const FILES_PER_JOB: u64 = 12;
    const OTHER_FILES: u64 = 48;
    let Some(files) = system::allow_many_files() else { return batch };
    let room = (files.saturating_sub(OTHER_FILES) / FILES_PER_JOB).try_into();
    let room = NonZeroUsize::new(room.unwrap_or(usize::MAX)).unwrap_or(NonZeroUsize::MIN);
    if jobs > Some(room) {
        terminal::warn(&format!(
            "this process may open only {files} files, so at most {room} runs go on at once. Raise `ulimit -n` for more"
        ));
    }
    batch.jobs_at_most(room)
}

/// Prints each task's latest result, and how the batch stands.
pub(super) async fn show(place: &Place, journal: &Journal, id: &RunId) -> Result<ExitCode> {
    let mut results = std::pin::pin!(journal.batch_results(id));
    terminal::say_if_scripted(&journal.batch_spec(id).await?);
    while let Some(result) = results.try_next().await? {
        terminal::print_json(&result)?;
    }
    display::summarise(place, &journal.batch_report(id).await?);
    Ok(ExitCode::SUCCESS)
}
