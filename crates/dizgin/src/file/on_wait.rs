//! The `on_wait` key: a program that is told when a run waits.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::text::{clip, counted};
use dizgin_core::{Pending, Raw, RunId, Status, Usd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Setup;
use crate::tools::command::Command;
use crate::{AgentBuilder, Env, Result, Waiting};

const DEFAULT_SECONDS: u64 = 30;
/// How much a failure's report quotes of what the program printed.
const REPORT_BYTES: usize = 2000;

/// A program that gets the run as JSON on standard input each time that it stops to wait.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OnWait {
    /// The program and its arguments.
    command: Vec<String>,
    /// The variables that it is given.
    #[serde(default)]
    env: Vec<String>,
    /// How long it may take. The default is 30.
    timeout_seconds: Option<NonZeroU64>,
}

/// What the program reads.
#[derive(Serialize)]
struct Notice<'a> {
    run: &'a RunId,
    status: Status,
    agent: &'a str,
    task: &'a str,
    labels: &'a BTreeMap<String, String>,
    steps: u32,
    usd: Usd,
    pending: Vec<Question<'a>>,
}

#[derive(Serialize)]
struct Question<'a> {
    #[serde(flatten)]
    pending: &'a Pending,
    approve: String,
    deny: String,
}

struct Messenger {
    command: Command,
    seconds: u64,
    env: Env,
    command_flags: String,
    warn: fn(&str),
}

/// Reads `on_wait = ["./notify"]` as the table with only that `command`.
pub(super) fn list_or_table<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<toml::Spanned<OnWait>>, D::Error> {
    let written = toml::Spanned::<toml::Value>::deserialize(deserializer)?;
    let span = written.span();
    let table = match written.into_inner() {
        toml::Value::Table(table) => table,
        command => toml::Table::from_iter([("command".to_owned(), command)]),
    };
    let on_wait = table.try_into().map_err(|error| serde::de::Error::custom(error.message()))?;
    Ok(Some(toml::Spanned::new(span, on_wait)))
}

impl OnWait {
    pub(super) fn command(&self, folder: &Path) -> Command {
        Command::new(self.command.clone()).folder(folder).pass_env(&self.env)
    }

    /// A missing program or variable is refused now, while someone is there to read of it.
    pub(super) fn add_to(
        &self,
        agent: AgentBuilder,
        folder: &Path,
        setup: &Setup,
    ) -> Result<AgentBuilder> {
        let command = self.command(folder);
        command.check(&setup.env).map_err(|error| error.within("on_wait"))?;
        let messenger = Arc::new(Messenger {
            command,
            seconds: self.timeout_seconds.map_or(DEFAULT_SECONDS, NonZeroU64::get),
            env: setup.env.clone(),
            command_flags: setup.command_flags.clone(),
            warn: setup.warn.unwrap_or(|warning| tracing::warn!("{warning}")),
        });
        Ok(agent.try_on_wait(move |waiting| messenger.clone().tell(waiting)))
    }
}

impl Messenger {
    async fn tell(self: Arc<Self>, waiting: Waiting) -> bool {
        let notice = format!("{}\n", Raw::of(&self.notice(&waiting)).get());
        let running = self.command.run(notice, &self.env);
        let problem = match tokio::time::timeout(Duration::from_secs(self.seconds), running).await {
            Ok(Ok(_)) => return true,
            Ok(Err(error)) => clip(&error.message, REPORT_BYTES).into_owned(),
            Err(_) => format!("It was ended after {}.", counted(self.seconds, "second")),
        };
        let run = &waiting.outcome.run;
        (self.warn)(&format!("on_wait failed, and the run {run} still waits. {problem}"));
        false
    }

    fn notice<'a>(&self, Waiting { agent, task, labels, outcome }: &'a Waiting) -> Notice<'a> {
        let question = |pending: &'a Pending| {
            let command = |verb: &str| {
                format!("dizgin {verb} {} {}{}", outcome.run, pending.call, self.command_flags)
            };
            Question { pending, approve: command("approve"), deny: command("deny") }
        };
        Notice {
            run: &outcome.run,
            status: outcome.status,
            agent,
            task,
            labels,
            steps: outcome.steps,
            usd: outcome.usd,
            pending: outcome.pending.iter().map(question).collect(),
        }
    }
}
