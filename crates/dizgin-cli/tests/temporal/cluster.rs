//! A development server of the test's own on a loopback port, and workers for it.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use dizgin::{Env, Outcome};
use dizgin_temporal::Cluster;
use tempfile::TempDir;

use crate::support::{Folder, RUNTIME, Ran};

/// Longer than anything takes on a crowded machine. It only keeps a broken test from hanging.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1200);

/// Notes its input in `effects`, in one write.
pub(crate) const NOTE: &str = r#"echo "$(cat)" >> effects"#;

/// A process that is killed when this is dropped.
pub(crate) struct Process(pub(crate) Child);

pub(crate) struct Server {
    pub(crate) address: String,
    pub(crate) process: Process,
    port: u16,
    pub(crate) data: TempDir,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::start_on(free_port(), TempDir::new().expect("a folder"))
    }

    /// Kills it, and starts another on the same port and database.
    pub(crate) fn restart(self) -> Self {
        drop(self.process);
        Self::start_on(self.port, self.data)
    }

    fn start_on(port: u16, data: TempDir) -> Self {
        let child = temporal()
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"])
            .args(["--port", &port.to_string()])
            .args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"])
            .arg("--db-filename")
            .arg(data.path().join("temporal.db"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let process = Process(child.expect("the program `temporal` is installed"));
        let mut server = Self { address: format!("127.0.0.1:{port}"), process, port, data };
        until(|| {
            assert_eq!(server.process.0.try_wait().ok(), Some(None), "the server has ended");
            RUNTIME.block_on(Cluster::connect(&server.address, &Env::default())).ok()
        });
        server
    }

    pub(crate) async fn connect(&self) -> Cluster {
        Cluster::connect(&self.address, &Env::default()).await.expect("the server answers")
    }

    /// A worker for `agent.toml`. It has the folder's key.
    pub(crate) fn worker(&self, folder: &Folder) -> Process {
        self.worker_with(folder, &["agent.toml"])
    }

    pub(crate) fn worker_with(&self, folder: &Folder, args: &[&str]) -> Process {
        let mut command = folder.command(&["worker", "--temporal", &self.address]);
        Process(command.args(args).spawn().expect("the binary starts"))
    }

    /// A command for this server. It has no key.
    pub(crate) fn client(&self, folder: &Folder, args: &[&str]) -> Command {
        let mut command = folder.command(args);
        command.args(["--temporal", &self.address]).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_remove("ANTHROPIC_API_KEY").env_remove("OPENAI_API_KEY");
        command
    }

    pub(crate) fn run(&self, folder: &Folder, args: &[&str]) -> Ran {
        self.client(folder, args).output().expect("the binary starts").into()
    }

    pub(crate) fn outcome(&self, folder: &Folder, args: &[&str]) -> Outcome {
        self.run(folder, &[args, &["--json"]].concat()).outcome()
    }

    /// The workflows that pass a query, as Temporal's own command lists them.
    pub(crate) fn workflows(&self, query: &str) -> Vec<serde_json::Value> {
        let args = ["workflow", "list", "-o", "json", "--query", query, "--address", &self.address];
        let listed = Ran::from(temporal().args(args).output().expect("temporal runs")).ends(0, &[]);
        serde_json::from_str(&listed.stdout).expect("a list")
    }
}

pub(crate) fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    listener.local_addr().expect("an address").port()
}

/// Tries until there is a value.
#[track_caller]
pub(crate) fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// An agent file with these limits and one tool, `tool`, which is this shell script.
pub(crate) fn agent_file(limits: &str, effect: &str, script: &str) -> String {
    format!(
        r#"
        [model]
        name = "claude-opus-5-5"
        max_tokens = 1024
        [limits]
        {limits}
        [[tools]]
        name = "tool"
        description = "Does the work."
        command = ["sh", "-c", '''{script}''']
        input_schema = {{ type = "object" }}
        effect = "{effect}"
        "#
    )
}

/// What [`NOTE`] has noted.
pub(crate) fn effects(folder: &Folder) -> Vec<String> {
    folder.read("effects").unwrap_or_default().lines().map(Into::into).collect()
}

fn temporal() -> Command {
    let mut command = Command::new("temporal");
    command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
    command
}
