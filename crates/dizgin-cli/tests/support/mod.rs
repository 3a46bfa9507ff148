//! Running the real binary in a folder of its own, with nothing of this machine's environment.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use dizgin::Outcome;
use dizgin::testing::{Mock, Script, Server};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub(crate) const KEY: &str = "sk-dummy-key-for-tests";

/// Serves the scripted models of all tests.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .expect("a runtime")
});

/// A user's folder. The home folder, and so the default store, is beside it.
pub(crate) struct Folder {
    root: TempDir,
    server: Option<Arc<Server>>,
}

/// What a finished command left.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self { root: TempDir::new().expect("a folder"), server: None };
        fs::create_dir(folder.path("")).expect("a folder");
        folder
    }

    /// A copy of one of the repository's examples.
    pub(crate) fn example(name: &str) -> Self {
        let folder = Self::new();
        copy(&repository().join("examples").join(name), &folder.path(""));
        folder
    }

    /// Adds a copy of the repository's `examples` folder.
    pub(crate) fn with_examples(self) -> Self {
        copy(&repository().join("examples"), &self.path("examples"));
        self
    }

    /// Has commands find this model over loopback HTTP, through both providers' variables.
    pub(crate) fn serving(mut self, mock: &Mock) -> Self {
        self.server = Some(RUNTIME.block_on(mock.serve(0)).expect("a free port").into());
        self
    }

    /// An empty folder whose commands find the same server.
    pub(crate) fn neighbour(&self) -> Self {
        Self { server: self.server.clone(), ..Self::new() }
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    /// Adds `script.json`.
    pub(crate) fn with_script(self, script: &Script) -> Self {
        self.with("script.json", serde_json::to_vec(script).expect("a script encodes"))
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        fs::write(path, content).expect("a file");
    }

    pub(crate) fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    /// Where commands keep their runs unless they are told otherwise.
    pub(crate) fn store(&self) -> PathBuf {
        self.root.path().join("home/.local/share/dizgin/store.db")
    }

    pub(crate) fn url(&self) -> String {
        self.server.as_ref().expect("a server").url()
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dizgin"));
        command.args(args).current_dir(self.path("")).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.root.path().join("home"));
        if let Some(url) = self.server.as_deref().map(Server::url) {
            command.env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &url);
            command.env("OPENAI_API_KEY", KEY).env("OPENAI_BASE_URL", format!("{url}/v1"));
        }
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().expect("the binary starts").into()
    }

    pub(crate) fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the binary starts");
        // It may refuse before it has read everything.
        child.stdin.take().expect("a pipe").write_all(input.as_ref()).ok();
        child.wait_with_output().expect("the binary ends").into()
    }

    /// Runs a command with `--json`, and reads its result.
    pub(crate) fn outcome(&self, args: &[&str]) -> Outcome {
        self.run(&[args, &["--json"]].concat()).outcome()
    }
}

impl Ran {
    pub(crate) fn outcome(&self) -> Outcome {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("no result ({error}): {self:#?}"))
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("no JSON ({error}): {self:#?}"))
    }

    /// Asserts the exit status, and that standard error has each of these phrases.
    #[track_caller]
    pub(crate) fn ends(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no `{phrase}` in:\n{}", self.stderr);
        }
        self
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).expect("a folder");
    // Running an example leaves these behind.
    let is_source =
        |entry: &fs::DirEntry| entry.file_name() != "target" && entry.file_name() != "summary.md";
    for entry in fs::read_dir(from).expect("the example exists").flatten().filter(is_source) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_file() {
            fs::copy(from, to).expect("a copy");
        } else {
            copy(&from, &to);
        }
    }
}
