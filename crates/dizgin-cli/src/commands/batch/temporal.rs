//! `dizgin batch --temporal`.

use std::process::ExitCode;

use dizgin::file::AgentFile;
use dizgin::{Result, State, Status, Task};
use dizgin_temporal::{Batch, Cluster};
use futures_util::stream::BoxStream;

use super::Args;
use super::display::{self, Bar};
use crate::flags::AskFlags;
use crate::place::Place;
use crate::system::{CtrlC, Shutdown};
use crate::terminal::{self, Screen};
use crate::{exit, temporal};

pub(super) async fn run(
    args: Args,
    place: &Place,
    cluster: Cluster,
    (file, ask): (AgentFile, AskFlags),
    tasks: BoxStream<'static, Task>,
) -> Result<ExitCode> {
    let (name, mut limits) = file.heading()?;
    args.limits.apply(&mut limits);
    let mut batch = cluster.batch(&name, limits, args.total_usd).jobs(args.jobs);
    if let Some(id) = &args.resume {
        batch = batch.resume(cluster.find(id).await?);
    }
    if file.script.is_some() {
        terminal::say_scripted("the model");
    }
    if limits.max_usd * (args.jobs.get() as u64) > args.total_usd {
        terminal::warn(&format!(
            "each run has its cap of {} set aside from the total, so fewer than {} run at once. Lower --max-usd",
            limits.max_usd, args.jobs
        ));
    }
    let (id, bar, screen) = (batch.id().clone(), Bar::new(), Screen::new());
    let (watcher, shutdown) = (bar.clone(), Shutdown::on_signals(CtrlC::Drains)?);
    let report = (args.sample.into_iter().fold(batch, Batch::sample))
        .prepare(move |launch| {
            temporal::asking(launch, &ask, &screen).overrides(temporal::overrides(&file))
        })
        .watch(move |progress| watcher.show(progress))
        .drain_on(&shutdown.drain)
        .cancel_on(&shutdown.cancel)
        .run(tasks, |result| bar.deliver(&result))
        .await;
    bar.clear();
    let report = report.inspect_err(|_| display::say_how_to_resume_on_temporal(&id))?;
    display::summarise(place, &report);
    let status =
        if let State::Stopped(status) = report.info.status { status } else { Status::Failed };
    Ok(exit::code(status).into())
}
