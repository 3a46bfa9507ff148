//! A process group that ends with its owner, however that ends.

use std::io;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// Leads the group, and kills it when its standard input closes, as it does when we die. It is
/// told the child's id, since some programs (`timeout` is one) move to a group of their own.
///
/// The group is never the terminal's foreground, so Ctrl-C does not reach it, and a member that
/// reads the terminal is stopped. That is reported with a second line, and ends the group.
const WATCHDOG: &str = r#"
end() { kill -s KILL -- ${child:+"-$child" "$child"} 0; }
trap '' HUP INT QUIT TERM TSTP PIPE ALRM USR1 USR2
trap 'echo; end' TTIN TTOU
echo
read -r child && read -r _
end
"#;

/// A child's process group. Dropping it kills every member.
pub(super) struct Group {
    watchdog: Child,
    /// Never written again: the watchdog waits for it to close.
    lifeline: ChildStdin,
    reports: ChildStdout,
    leaders: Vec<Pid>,
}

impl Group {
    /// Starts the watchdog and only then the child, which so never runs unwatched: until it has
    /// joined the group and replaced its image, the child itself holds the lifeline open.
    pub(super) async fn start(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut group = Self::empty().await?;
        let child = command.process_group(group.leaders[0].as_raw_nonzero().get()).spawn()?;
        let id = id_of(&child)?;
        group.leaders.push(id);
        // This fails only if the child has killed its group already, which its status will show.
        let _ = group.lifeline.write_all(format!("{}\n", id.as_raw_nonzero()).as_bytes()).await;
        Ok((child, group))
    }

    async fn empty() -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "dizgin-watchdog"])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let lifeline = watchdog.stdin.take().expect("it is piped");
        let mut reports = watchdog.stdout.take().expect("it is piped");
        reports.read_u8().await?;
        Ok(Self { leaders: vec![id_of(&watchdog)?], watchdog, lifeline, reports })
    }

    /// Kills every member, and tells whether one of them had tried to use the terminal.
    pub(super) async fn end(&mut self) -> bool {
        self.kill();
        let _ = self.watchdog.wait().await;
        self.reports.read_u8().await.is_ok()
    }

    /// Each id is used once, since it may later name someone else's group.
    fn kill(&mut self) {
        for leader in self.leaders.drain(..) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

fn id_of(child: &Child) -> io::Result<Pid> {
    let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    id.ok_or_else(|| io::Error::other("the process has no id"))
}
