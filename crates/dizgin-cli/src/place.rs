//! The flags that every command takes: where runs and variables are, and the form of the output.

use std::path::PathBuf;
use std::sync::OnceLock;

use clap::Args;
use dizgin::file::{AgentFile, Setup};
use dizgin::tools::protected::Protected;
use dizgin::{Agent, Env, Error, ErrorKind, Journal, Result};

use crate::store::Store;
use crate::{env_file, terminal};

#[derive(Args, Clone)]
#[command(next_help_heading = "For every command")]
pub(crate) struct Place {
    /// Write only JSON to standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// The SQLite journal [default: DIZGIN_STORE, or dizgin/store.db in your data folder]
    #[arg(long, global = true, value_name = "FILE")]
    store: Option<PathBuf>,
    /// Read variables from this file. No .env is read unasked
    #[arg(long, global = true, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Read once, since the file may be a pipe.
    #[arg(skip)]
    env: OnceLock<Result<Env>>,
    /// Keep runs on this Temporal server, and have its workers do them
    #[arg(long, global = true, value_name = "HOST:PORT")]
    temporal: Option<String>,
}

impl Place {
    /// The journal, which is made if there is none.
    pub(crate) fn journal(&self) -> Result<Journal> {
        Journal::open(self.store()?)
    }

    /// The journal, for a command that starts no run and so makes no file. Before the first run the
    /// default store is empty, but a named one that is missing is more likely a typing mistake.
    pub(crate) fn existing_journal(&self) -> Result<Journal> {
        if self.store()?.try_exists().unwrap_or(true) {
            return self.journal();
        }
        let Some(path) = self.named_store() else { return Journal::in_memory() };
        let setting = if self.store.is_some() { "--store" } else { "DIZGIN_STORE" };
        Err(Error::new(
            ErrorKind::NotFound,
            format_args!(
                "there is no store at {}. Check {setting}, or start a run to make one there",
                path.display()
            ),
        ))
    }

    /// Where runs are, for a command that can also work on Temporal.
    pub(crate) async fn runs(&self) -> Result<Store> {
        #[cfg(feature = "temporal")]
        if let Some(cluster) = self.cluster().await? {
            return Ok(Store::Temporal(cluster));
        }
        self.existing_journal().map(Store::Local)
    }

    /// The server that `--temporal` names, if it is given.
    #[cfg(feature = "temporal")]
    pub(crate) async fn cluster(&self) -> Result<Option<dizgin_temporal::Cluster>> {
        let Some(address) = &self.temporal else { return Ok(None) };
        dizgin_temporal::Cluster::connect(address, &self.env()?).await.map(Some)
    }

    pub(crate) fn is_temporal(&self) -> bool {
        self.temporal.is_some()
    }

    /// The agent that a file describes, on the journal that `journal` gives once the file has loaded.
    pub(crate) async fn agent(
        &self,
        file: &AgentFile,
        journal: impl FnOnce() -> Result<Journal>,
    ) -> Result<Agent> {
        let agent = file.load(&self.setup()?).await?.build();
        let agent = agent.map_err(|error| error.within(file.name()))?;
        Ok(agent.with_journal(journal()?))
    }

    pub(crate) fn setup(&self) -> Result<Setup> {
        // A run on another store must not read the usual one either.
        let stores = [self.store().ok(), default_store()].into_iter().flatten();
        let secret = stores.flat_map(|store| Journal::files(&store)).chain(self.env_file.clone());
        let protected = secret.fold(Protected::default(), Protected::hide);
        let protected = std::env::current_exe().into_iter().fold(protected, Protected::freeze);
        let (env, command_flags) = (self.env()?, self.flags());
        Ok(Setup { env, protected, command_flags, warn: Some(terminal::warn), ..Setup::default() })
    }

    pub(crate) fn env(&self) -> Result<Env> {
        let read = || self.env_file.as_deref().map_or_else(|| Ok(Env::default()), env_file::read);
        self.env.get_or_init(read).clone()
    }

    /// A command line that does `words` in this same place.
    pub(crate) fn command(&self, words: &[&str]) -> String {
        format!("dizgin {}{}", words.join(" "), self.flags())
    }

    fn flags(&self) -> String {
        let flags = [("--store", self.named_store()), ("--env-file", self.env_file.clone())];
        let flags = flags.into_iter().filter_map(|(flag, path)| {
            let path = std::path::absolute(path?).ok()?;
            Some(format!(" {flag} {}", shlex::try_quote(&path.to_string_lossy()).ok()?))
        });
        let address = self.temporal.as_ref().and_then(|address| shlex::try_quote(address).ok());
        let flags = flags.chain(address.map(|address| format!(" --temporal {address}")));
        flags.collect()
    }

    fn named_store(&self) -> Option<PathBuf> {
        self.store.clone().or_else(|| Some(self.env().ok()?.get("DIZGIN_STORE")?.into()))
    }

    fn store(&self) -> Result<PathBuf> {
        self.env()?;
        self.named_store().or_else(default_store).ok_or_else(|| {
            Error::invalid(
                "there is no home folder for the store. Pass --store FILE, or set DIZGIN_STORE",
            )
        })
    }
}

fn default_store() -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join("dizgin").join("store.db"))
}
