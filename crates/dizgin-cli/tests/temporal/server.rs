//! A development server of the test's own, on a loopback port.

use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use dizgin::Env;
use dizgin_temporal::Cluster;
use tempfile::TempDir;
use tokio::process::{Child, Command};

/// Longer than anything takes on a crowded machine. It only keeps a broken test from hanging.
pub(crate) const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) struct Server {
    pub(crate) address: String,
    port: u16,
    process: Child,
    folder: TempDir,
}

impl Server {
    pub(crate) async fn start() -> Self {
        let (port, folder) = (free_port(), TempDir::new().expect("a folder"));
        let process = spawn(port, &folder);
        let server = Self { address: format!("127.0.0.1:{port}"), port, process, folder };
        server.connect().await;
        server
    }

    /// Kills it, and starts another on the same port and database.
    pub(crate) async fn restart(&mut self) {
        self.process.kill().await.expect("the server ends");
        self.process = spawn(self.port, &self.folder);
        self.connect().await;
    }

    pub(crate) async fn connect(&self) -> Cluster {
        until(async || Cluster::connect(&self.address, &Env::default()).await.ok()).await
    }

    /// What Temporal's own command prints.
    pub(crate) async fn ask(&self, arguments: &[&str]) -> String {
        let output = temporal().args(arguments).args(["--address", &self.address]).output().await;
        let output = output.expect("temporal runs");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }
}

pub(crate) fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    listener.local_addr().expect("an address").port()
}

/// Tries until there is a value.
pub(crate) async fn until<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let tries = async {
        loop {
            match attempt().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, tries).await.expect("the condition comes to hold")
}

fn temporal() -> Command {
    let mut command = Command::new("temporal");
    command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1").kill_on_drop(true);
    command
}

fn spawn(port: u16, folder: &TempDir) -> Child {
    temporal()
        .args([
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ])
        .args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"])
        .arg("--db-filename")
        .arg(folder.path().join("temporal.db"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("the program `temporal` is installed")
}
