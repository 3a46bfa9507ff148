//! The worker: agent files, loaded for each variant that runs ask for.

use dizgin::file::{AgentFile, Setup};
use dizgin::testing::Script;
use dizgin::{Agent, Error, Result};
use dizgin_temporal::{Overrides, Served, Worker};

use crate::commands::worker::Args;
use crate::place::Place;
use crate::{exit, system, terminal};

pub(crate) async fn run(args: Args, place: Place) -> Result<()> {
    // Heartbeats must go out while another thread is busy with a large result.
    let on_many_threads =
        move || tokio::runtime::Runtime::new().map_err(exit::failed)?.block_on(work(args, &place));
    tokio::task::spawn_blocking(on_many_threads).await?
}

async fn work(Args { agents, jobs, model }: Args, place: &Place) -> Result<()> {
    let files = agents.iter().map(|path| model.read(path)).collect::<Result<Vec<_>>>()?;
    let cluster = place.cluster().await?.ok_or_else(|| {
        Error::invalid("a worker needs a server to work for. Pass --temporal HOST:PORT")
    })?;
    system::allow_many_files();
    let (mut worker, mut names) =
        (jobs.into_iter().fold(cluster.worker(), Worker::jobs), Vec::new());
    for file in files {
        let (name, _) = file.heading()?;
        worker = worker.agent(served(&name, file, place.setup()?).await?);
        names.push(name);
    }
    let stop = system::cancel_on_signal()?;
    terminal::note(format_args!(
        "Working for {}. Ctrl-C stops.",
        terminal::line(&names.join(", "))
    ));
    worker.run(&stop).await
}

/// Loads the agent now, so that a fault shows before any run meets it.
async fn served(name: &str, file: AgentFile, setup: Setup) -> Result<Served> {
    let plain = load(file.clone(), Overrides::default(), setup.clone()).await;
    if let Err(error) = &plain {
        let scripted = Overrides { script: Some(Script::default()), ..Overrides::default() };
        load(file.clone(), scripted, setup.clone()).await?;
        terminal::warn(&format!("this worker can do only runs with --script: {error}"));
    }
    Ok(Served::new(name, move |overrides| {
        let (file, setup, plain) = (file.clone(), setup.clone(), plain.clone());
        async move { if overrides.is_empty() { plain } else { load(file, overrides, setup).await } }
    }))
}

async fn load(mut file: AgentFile, overrides: Overrides, setup: Setup) -> Result<Agent> {
    file.model = overrides.model.or(file.model);
    file.tool_choice = overrides.tool_choice.or(file.tool_choice);
    file.script = overrides.script.or(file.script);
    file.load(&setup).await?.build().map_err(|error| error.within(file.name()))
}
