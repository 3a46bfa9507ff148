//! Setting the system's clock changes nothing for a run.

use std::path::PathBuf;

use dizgin::testing::{Fault, Mock, Script, Step};
use serde_json::json;

use crate::support::{Folder, wait_until};
use crate::{MODEL, RUN, Started, tool};

/// Starts a run whose wall clock is off by what the file `offset` says.
fn on_settable_clock(folder: &Folder) -> Started {
    let mut found = glob::glob("/usr/lib/*/faketime/libfaketime.so.1").unwrap().flatten();
    let library: PathBuf = found.next().expect("libfaketime is installed");
    folder.write("offset", "+0");
    let mut command = folder.command(RUN);
    command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", folder.path("offset"));
    command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    Started::new(command)
}

#[test]
#[ignore = "needs libfaketime"]
fn a_clock_that_jumps_on_uses_up_no_working_time() {
    let mock = Mock::new(Script::new([Step::call("jump", json!({})), "Done.".into()]));
    let jump = tool("jump", "echo +2h > new; mv new offset", "effect = 'read'");
    let folder = Folder::new().serving(&mock).with("agent.toml", format!("{MODEL}{jump}"));
    on_settable_clock(&folder).finish().ends(0, &[]);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_clock_that_jumps_back_prolongs_no_wait() {
    let mock = Mock::new(Script::new([Step::say("Done.").fault(Fault::retry_after(529, 2))]));
    let folder = Folder::new().serving(&mock).with("agent.toml", MODEL);
    let started = on_settable_clock(&folder);
    wait_until("the wait has begun", || folder.run(&["show", "last"]).stdout.contains("529"));
    folder.write("new", "-1h");
    std::fs::rename(folder.path("new"), folder.path("offset")).unwrap();
    wait_until("the request is sent again", || mock.requests().len() == 2);
    started.finish().ends(0, &[]);
}
