//! The tool `shell`, which runs the model's commands in a bubblewrap sandbox.

mod bubblewrap;
mod layout;
mod site;
mod survey;

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::{Approval, Schema, ToolSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::bubblewrap::Bubblewrap;
use self::layout::Layout;
use self::site::Site;
use super::protected::Protected;
use crate::{CancellationToken, Context, Env, Result, Tool, ToolError};

const NAME: &str = "shell";

/// A shell that writes only in one folder, and reads only that, the system and the paths named.
///
/// ```no_run
/// use dizgin::Env;
/// use dizgin::tools::{protected::Protected, shell::Shell};
///
/// let shell = Shell { read_paths: vec!["~/.rustup".into()], ..Shell::new("repo") };
/// let tool = shell.tool(".".as_ref(), &Env::default(), &Protected::default())?;
/// # Ok::<(), dizgin::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    /// The folder in which commands start, and the only one that they can change.
    pub root: PathBuf,
    /// Other files and folders that commands can read. `~` is the home folder.
    #[serde(default)]
    pub read_paths: Vec<PathBuf>,
    /// Whether commands share this machine's network. Without it they have a loopback of their own.
    #[serde(default)]
    pub network: bool,
    /// What the gate does with each command. The default is to ask.
    pub approval: Option<Approval>,
    /// How long a command may take. The default is 120.
    pub timeout_seconds: Option<NonZeroU64>,
    /// Variables that commands are given. The model can use, and so find out, their values.
    #[serde(default)]
    pub env: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    /// The command line, or a script of several lines.
    command: String,
}

impl Shell {
    /// A shell in `root` that has no network and asks before each command.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            read_paths: Vec::new(),
            network: false,
            approval: None,
            timeout_seconds: None,
            env: Vec::new(),
        }
    }

    /// The tool `shell`, a repeatable write. Relative paths start at `folder`.
    ///
    /// # Errors
    ///
    /// If a path or a variable is missing, or bubblewrap is missing or cannot make a sandbox here.
    pub fn tool(&self, folder: &Path, env: &Env, protected: &Protected) -> Result<Tool> {
        let layout = Arc::new(Layout::new(self, folder, env, protected)?);
        let bubblewrap = Arc::new(Bubblewrap::find(self, &layout, env)?);
        let function = move |input: Input, context: Context| {
            run(bubblewrap.clone(), layout.clone(), input.command, context.cancel)
        };
        let mut tool = Tool::with_context(NAME, "", function);
        tool.spec = self.spec();
        Ok(tool)
    }

    /// The tool's definition, which needs no sandbox.
    pub(crate) fn spec(&self) -> ToolSpec {
        let spec = ToolSpec::new(NAME, self.description(), Schema::of::<Input>());
        let timeout = self.timeout_seconds.map(|seconds| Duration::from_secs(seconds.get()));
        ToolSpec {
            approval: self.approval,
            repeatable: true,
            timeout: timeout.or(spec.timeout),
            ..spec
        }
    }

    fn description(&self) -> String {
        let network = if self.network { "The network is available." } else { "It has no network." };
        format!(
            "Runs a shell command in a sandbox, and returns its exit status and output. Use it to \
             build, run tests and inspect the project. Each call starts afresh in the project's \
             folder, and only changes to files in that folder last: the working folder, variables, \
             /tmp and background processes do not. `.git` is read-only, and `.env` files cannot be \
             read. {network}"
        )
    }
}

async fn run(
    bubblewrap: Arc<Bubblewrap>,
    layout: Arc<Layout>,
    command: String,
    cancel: CancellationToken,
) -> Result<String, ToolError> {
    let (site, mounts) = Site::prepare(layout).await?;
    let finished = bubblewrap.run(&mounts, &command, &cancel).await?;
    let disabled = site.clear().await?;
    let status = finished.status;
    let Some(code) = status.code() else {
        let report = finished.report(format!("The sandbox was killed ({status})."));
        return Err(ToolError::effect_unknown(report));
    };
    Ok(finished.report(format!("Exit status {code}.{disabled}")))
}
