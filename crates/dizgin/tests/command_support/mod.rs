//! Watching the processes that a tool starts.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// Waits for something that is bound to happen.
pub(crate) async fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    for _ in 0..3000 {
        if has_happened() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("still waiting until {what}");
}

/// Waits for the line of process ids that a program writes to this file.
pub(crate) async fn ids_in(file: &Path) -> Vec<String> {
    let read = || std::fs::read_to_string(file).unwrap_or_default();
    eventually("the program has started", || read().ends_with('\n')).await;
    read().split_whitespace().map(str::to_owned).collect()
}

/// Whether the process exists and is no zombie.
pub(crate) fn is_alive(id: &str) -> bool {
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{id}/stat"));
        return status.is_ok_and(|status| !status.contains(") Z "));
    }
    let listed = Command::new("ps").args(["-o", "stat=", "-p", id]).output().expect("ps runs");
    listed.status.success() && !listed.stdout.contains(&b'Z')
}

pub(crate) async fn all_end(ids: &[String]) {
    assert!(!ids.is_empty());
    eventually("every process has ended", || !ids.iter().any(|id| is_alive(id))).await;
}
