//! `dizgin worker`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::file::{AgentFile, Setup};
use dizgin::testing::Script;
use dizgin::{Agent, Error, Result};
use dizgin_temporal::{Overrides, Served, Worker};

use crate::flags::{ModelFlags, count};
use crate::place::Place;
use crate::{exit, system, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agents whose runs it does. Runs find theirs by its name
    #[arg(value_name = "AGENT.toml", required = true)]
    agents: Vec<PathBuf>,
    /// How many requests and calls of each agent it does at once
    #[arg(long, value_name = "N", value_parser = count::<NonZeroUsize>, default_value_t = Worker::DEFAULT_JOBS)]
    jobs: NonZeroUsize,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        // Heartbeats must go out while another thread is busy with a large result.
        let place = place.clone();
        let work = tokio::task::spawn_blocking(move || {
            tokio::runtime::Runtime::new().map_err(exit::failed)?.block_on(self.work(&place))
        });
        work.await?.map(|()| ExitCode::SUCCESS)
    }

    async fn work(self, place: &Place) -> Result<()> {
        let files = self.agents.iter().map(|path| self.model.read(path));
        let files = files.collect::<Result<Vec<_>>>()?;
        let cluster = place.cluster().await?.ok_or_else(|| {
            Error::invalid("a worker needs a server to work for. Pass --temporal HOST:PORT")
        })?;
        let (mut worker, mut names) = (cluster.worker().jobs(self.jobs), Vec::new());
        for file in files {
            let (name, _) = file.heading()?;
            worker = worker.agent(served(&name, file, place.setup()?).await?);
            names.push(name);
        }
        let stop = system::cancel_on_signal()?;
        let names = names.join(", ");
        terminal::note(format_args!("Working for {}. Ctrl-C stops.", terminal::line(&names)));
        worker.run(&stop).await
    }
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
