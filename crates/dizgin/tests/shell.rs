//! The sandboxed shell. Whatever a command tries to reach here, the test has made itself.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use command_support::eventually;
use dizgin::tools::protected::Protected;
use dizgin::tools::shell::Shell;
use dizgin::{Approval, Context, Effect, Env, Tool};
use serde_json::json;
use tempfile::TempDir;

#[expect(dead_code, reason = "a sandbox's process ids mean nothing outside it")]
mod command_support;

const SECRET: &str = "marked-secret";

/// A temporary folder that holds the root, `repo`, and whatever lies outside it.
struct World {
    folder: TempDir,
    shell: Shell,
    protected: Protected,
    env: Env,
}

impl World {
    fn with(files: &[&str]) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let (protected, env) = Default::default();
        let world = Self { folder, shell: Shell::new("repo"), protected, env };
        for file in files.iter().chain(&["repo/readme"]).map(|name| world.path(name)) {
            fs::create_dir_all(file.parent().expect("a folder")).expect("it is made");
            fs::write(file, SECRET).expect("it is written");
        }
        world
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn tool(&self) -> dizgin::Result<Tool> {
        self.shell.tool(self.folder.path(), &self.env, &self.protected)
    }

    async fn run(&self, command: &str) -> String {
        let call =
            self.tool().expect("a tool").call(json!({"command": command}), Context::new("k"));
        call.await.expect("a result").text
    }

    async fn succeeds(&self, command: &str) {
        let result = self.run(command).await;
        assert!(result.starts_with("Exit status 0."), "{command}: {result}");
    }

    async fn each_fails(&self, commands: &[&str]) {
        for command in commands {
            let result = self.run(command).await;
            let has_failed = !result.starts_with("Exit status 0.") && !result.contains("not found");
            assert!(has_failed && !result.contains(SECRET), "{command}: {result}");
        }
    }

    fn assert_intact(&self, files: &[&str]) {
        for file in files {
            assert_eq!(fs::read_to_string(self.path(file)).expect(file), SECRET);
        }
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).expect("a folder").flatten();
        let mut names: Vec<_> = entries.map(|e| e.file_name().display().to_string()).collect();
        names.sort();
        names
    }
}

#[test]
fn without_a_working_bubblewrap_there_is_no_shell() {
    let mut world = World::with(&["bin/other"]);
    world.env = Env::default().with([("PATH", world.path("bin").display().to_string())]);
    let message = world.tool().unwrap_err().to_string();
    assert!(message.contains("Install the package `bubblewrap`"), "{message}");

    symlink("/bin/false", world.path("bin/bwrap")).unwrap();
    let message = world.tool().unwrap_err().to_string();
    assert!(message.contains("does not work here") && message.contains("namespaces"), "{message}");

    world.shell.root = "bin".into();
    assert!(world.tool().unwrap_err().to_string().contains("could replace it"));
}

#[test]
fn a_wrong_table_is_refused_with_the_remedy() {
    let mut world = World::with(&["store/runs"]);
    world.protected = Protected::default().hide(world.path("store"));
    for (table, expected) in [
        ("root = 'rpeo'", "there is no folder"),
        ("root = 'store'", "hidden from tools"),
        ("root = '/'", "smaller folder"),
        ("root = 'repo'\nread_paths = ['~/no-such-folder']", "take it out of read_paths"),
    ] {
        world.shell = toml::from_str(table).unwrap();
        let message = world.tool().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    for table in ["root = 'repo'\nnetwrok = true", "root = 'repo'\ntimeout_seconds = 0"] {
        assert!(toml::from_str::<Shell>(table).is_err());
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn it_is_a_repeatable_write_whose_exit_status_is_a_result() {
    let mut world = World::with(&[]);
    world.shell = toml::from_str("root = 'repo'\napproval = 'allow'\ntimeout_seconds = 9").unwrap();
    let spec = world.tool().unwrap().spec().clone();
    assert_eq!(
        (&*spec.name, spec.effect, spec.repeatable, spec.approval, spec.timeout),
        ("shell", Effect::Write, true, Some(Approval::Allow), Some(Duration::from_secs(9)))
    );
    let result = world.run("cat; echo çıktı | tee new\necho oops >&2; exit 3").await;
    assert_eq!(result, "Exit status 3.\n[stdout]\nçıktı\n[stderr]\noops");
    assert_eq!(world.names_in("repo"), ["new", "readme"]);

    world.succeeds(&format!("cat > long <<EOF\n{}\nEOF", "x".repeat(300_000))).await;
    assert_eq!(fs::metadata(world.path("repo/long")).unwrap().len(), 300_001);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn it_cannot_leave_the_root() {
    let mut world = World::with(&["outside", "home/private", "real/tools/lib", "real/tools/.env"]);
    symlink(world.path("outside"), world.path("repo/link")).unwrap();
    symlink(world.path("real/tools"), world.path("home/tools")).unwrap();
    world.env = Env::default().with([("HOME", world.path("home").display().to_string())]);
    world.shell.read_paths = vec!["~/tools".into()];

    world.succeeds("cat ~/tools/lib && touch ~/scratch /tmp/scratch").await;
    world.each_fails(&["cat ../outside", "cat link", "cat ~/private", "cat ~/tools/.env"]).await;
    world.each_fails(&["echo x > ~/tools/lib", "test -w /usr", "test -e ~/scratch"]).await;
    world.run("echo x > link; echo x > ../outside; touch ../new").await;
    world.assert_intact(&["outside", "real/tools/lib"]);
    assert_eq!(world.names_in(""), ["home", "outside", "real", "repo"]);
    assert_eq!(world.names_in("home"), ["private", "tools"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn it_has_no_powers_and_sees_nothing_of_ours() {
    let mut world = World::with(&[]);
    world.env = Env::default().with([("ANTHROPIC_API_KEY", SECRET), ("TOKEN", "token-12345")]);
    world.shell.env = vec!["TOKEN".into()];
    let listed = world.run("env").await;
    assert!(listed.contains("TOKEN=${TOKEN}") && !listed.contains(SECRET), "{listed}");
    world.succeeds("grep -E '^CapEff:\\s0+$' /proc/self/status").await;
    let ours = format!("test -e /proc/{}", std::process::id());
    world.each_fails(&[&ours, "test -e /etc/shadow", "test -w /proc/sys/kernel/hostname"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn it_reaches_no_server_outside_unless_the_network_is_granted() {
    let mut world = World::with(&[]);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let _socket = UnixListener::bind(world.path("repo/socket")).unwrap();
    let python = |code: &str| format!("/usr/bin/python3 -c 'from socket import *; {code}'");
    let port = server.local_addr().unwrap().port();
    let by_port = python(&format!(r#"create_connection(("127.0.0.1", {port}))"#));
    let by_file = python(r#"socket(AF_UNIX).connect("socket")"#);

    for command in [&by_port, &by_file] {
        let result = world.run(command).await;
        let is_refused = result.contains("ConnectionRefused") || result.contains("PermissionError");
        assert!(is_refused, "{result}");
    }
    let own = r#"s = create_server(("127.0.0.1", 0)); create_connection(s.getsockname())"#;
    world.succeeds(&python(own)).await;
    world.shell.network = true;
    world.succeeds(&by_port).await;
    world.each_fails(&[&by_file]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn hidden_paths_and_env_files_cannot_be_read() {
    let hidden =
        ["repo/.env", "repo/a/b/prod.env", "repo/data/runs.db", "repo/store/log", "repo/keys"];
    let mut world = World::with(&[&hidden[..], &["repo/.env.example", "repo/.gitignore"]].concat());
    symlink("../keys", world.path("repo/a/.env")).unwrap();
    world.protected = Protected::default()
        .hide(world.path("repo/data/runs.db"))
        .hide(world.path("repo/store"))
        .freeze(world.path("repo/store/log"));

    world.succeeds("cat .env.example").await;
    let reads = ["cat .env", "cat a/b/prod.env", "cat a/.env", "cat data/runs.db", "cat store/log"];
    world.each_fails(&reads).await;
    let moves = ["mv .env plain", "ln .env plain", "mv data other", "mv store other"];
    world.each_fails(&moves).await;
    world.each_fails(&["echo x > .env", "rm data/runs.db", "touch store/new"]).await;
    world.assert_intact(&hidden);

    world.each_fails(&["mv a/b c && cat c/prod.env", "cat c/prod.env"]).await;
    world.succeeds("chmod 000 c").await;
    world.each_fails(&["chmod 700 c; cat c/prod.env"]).await;
    fs::set_permissions(world.path("repo/c"), fs::Permissions::from_mode(0o700)).unwrap();
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn git_and_frozen_paths_can_be_read_but_not_changed() {
    let kept = ["repo/.git/config", "repo/.git/hooks/old", "repo/a/b/.git", "repo/bot/agent.toml"];
    let mut world = World::with(&[&kept[..], &["repo/lib/x/.git/config"]].concat());
    world.protected = Protected::default()
        .freeze(world.path("repo/bot/agent.toml"))
        .freeze(world.path("repo/lib"));

    world.succeeds("cat .git/config bot/agent.toml && touch bot/new a/b/new").await;
    let writes = ["touch .git/hooks/new", "echo x > .git/config", "echo x > a/b/.git"];
    world.each_fails(&writes).await;
    world.each_fails(&["echo x > bot/agent.toml", "rm bot/agent.toml", "touch lib/x/new"]).await;
    world.each_fails(&["mv .git old", "mv a old", "mv a/b a/old", "mv bot old"]).await;
    world.assert_intact(&kept);
    assert_eq!(world.names_in("repo/.git/hooks"), ["old"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn git_can_show_changes_but_not_record_them() {
    let world = World::with(&[]);
    for arguments in [["init", "-q"], ["add", "readme"]] {
        let mut git = std::process::Command::new("git");
        assert!(git.args(arguments).current_dir(world.path("repo")).status().unwrap().success());
    }
    let shown = world.run("echo changed > readme && git status --short && git diff").await;
    assert!(shown.contains("AM readme") && shown.contains("+changed"), "{shown}");
    world.each_fails(&["git add readme", "git config core.hooksPath ."]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn protected_paths_that_do_not_exist_yet_cannot_be_made() {
    let mut world = World::with(&[]);
    world.protected = Protected::default().freeze(world.path("repo/bot/agent.toml"));
    let attempts = ["mkdir -p .git/hooks", "mkdir -p bot; echo x > bot/agent.toml"];
    world.each_fails(&attempts).await;
    assert_eq!(world.names_in("repo"), ["readme"]);

    let result = world.run("mkdir -p inner/.git/hooks").await;
    assert!(result.contains("The new inner/.git was disabled"), "{result}");
    assert!(world.names_in("repo/inner")[0].starts_with(".git-disabled-"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_dropped_call_ends_even_a_daemon_and_leaves_the_root_clear() {
    let world = World::with(&[]);
    let command = "mkdir -p inner/.git; setsid flock readme -c 'touch started; sleep 600' & wait";
    let call = world.tool().unwrap().call(json!({"command": command}), Context::new("k"));
    let call = tokio::spawn(call);
    eventually("the daemon has started", || world.path("repo/started").exists()).await;
    let held_by_the_daemon = File::open(world.path("repo/readme")).unwrap();
    assert!(held_by_the_daemon.try_lock().is_err());

    call.abort();
    eventually("the daemon has ended", || held_by_the_daemon.try_lock().is_ok()).await;
    eventually("the root is clear", || !world.path("repo/.git").exists()).await;
    assert!(!world.path("repo/inner/.git").exists());
}

#[tokio::test]
#[ignore = "needs bubblewrap and rustup"]
async fn the_example_fails_its_tests_in_the_sandbox_until_it_is_fixed() {
    let mut world = World::with(&["repo/src/lib.rs"]);
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/fix-tests/repo");
    for file in ["Cargo.toml", "Cargo.lock", "src/lib.rs"] {
        fs::copy(example.join(file), world.path("repo").join(file)).unwrap();
    }
    world.shell.read_paths =
        ["~/.cargo/bin", "~/.cargo/registry", "~/.rustup"].map(Into::into).into();

    let result = world.run("cargo test --locked").await;
    assert!(result.starts_with("Exit status 101."), "{result}");
    assert!(result.contains("1 passed; 1 failed"), "{result}");
    world.succeeds("sed -i 's/person < left_over/person <= left_over/' src/lib.rs").await;
    world.succeeds("cargo test --locked").await;
}
