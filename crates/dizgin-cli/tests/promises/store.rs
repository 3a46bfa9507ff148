//! A store that cannot be used is named with its cause, and nothing goes ahead without its record.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use dizgin::Status;
use dizgin::testing::Mock;
use rusqlite::Connection;

use crate::support::Folder;
use crate::{RESUME, RUN, Started, appender, appends, limited, lines, through};

/// A folder whose store has one finished run.
fn used() -> (Folder, Mock) {
    let mock = Mock::new(appends(1));
    let folder = Folder::new().serving(&mock).with("agent.toml", appender());
    folder.run(RUN).ends(0, &[]);
    (folder, mock)
}

#[track_caller]
fn assert_refused((folder, mock): &(Folder, Mock), command: Command, cause: &str) {
    let before = (fs::read(folder.store()).unwrap(), mock.requests().len(), lines(folder));
    let ran = Started::new(command).finish().ends(1, &["store.db", cause]);
    assert_eq!(ran.json()["status"], "failed");
    let after = (fs::read(folder.store()).unwrap(), mock.requests().len(), lines(folder));
    assert!(before == after, "the store has changed, or something went ahead");
}

#[test]
fn the_store_is_its_owners_alone() {
    let (folder, _) = used();
    for path in [&folder.store(), folder.store().parent().unwrap()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_locked_store_takes_no_run_and_can_still_be_read() {
    let (folder, mock) = used();
    // Only through this connection: a process loses its locks when it closes the file anywhere.
    let other_program = Connection::open(folder.store()).unwrap();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();
    folder.run(RUN).ends(1, &["store.db", "keeps it locked"]);
    folder.run(&["show", "last"]).ends(0, &[]);
    assert_eq!(mock.requests().len(), 2);

    drop(other_program);
    folder.run(RUN).ends(0, &[]);
}

#[test]
fn a_read_only_store_takes_no_run() {
    let used @ (folder, _) = &used();
    fs::set_permissions(folder.store(), Permissions::from_mode(0o444)).unwrap();
    let mut command = folder.command(RUN);
    if rustix::process::geteuid().is_root() {
        // Permissions do not bind root, so someone else must be able to get as far as the file.
        let copy = folder.path("dizgin");
        fs::copy(command.get_program(), &copy).unwrap();
        let root = folder.path("").parent().unwrap().to_owned();
        for path in folder.store().ancestors().skip(1).take_while(|path| path.starts_with(&root)) {
            fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        }
        command = through(&[copy.as_ref()], &command);
        command.uid(65534);
    }
    assert_refused(used, command, "read-only");
}

#[test]
fn a_store_from_a_newer_release_is_left_as_it_is() {
    let used @ (folder, _) = &used();
    Connection::open(folder.store()).unwrap().pragma_update(None, "user_version", 999).unwrap();
    assert_refused(used, folder.command(RUN), "Upgrade dizgin");
}

#[test]
fn a_damaged_store_is_left_as_it_is() {
    let used @ (folder, _) = &used();
    let sound = fs::read(folder.store()).unwrap();
    let overwritten = |from: usize| [&sound[..from], &vec![b'x'; sound.len() - from]].concat();
    for damaged in [overwritten(0), overwritten(4096), sound[..sound.len() / 2].into()] {
        fs::write(folder.store(), damaged).unwrap();
        assert_refused(used, folder.command(RUN), "damaged");
        assert_refused(used, folder.command(RESUME), "damaged");
    }
}

#[test]
fn a_damaged_record_stops_its_own_run_and_no_other() {
    let used @ (folder, _) = &used();
    let garble = "UPDATE records SET event = substr(event, 2) WHERE event LIKE '{\"replied%'";
    assert_eq!(Connection::open(folder.store()).unwrap().execute(garble, []), Ok(2));
    assert_refused(used, folder.command(&["resume", "last", "More.", "--json"]), "damaged");
    folder.run(RUN).ends(0, &[]);
}

#[test]
fn wherever_the_disk_fills_nothing_goes_unrecorded_and_the_run_can_go_on() {
    let mut in_mid_run = 0;
    for blocks in (0..).step_by(48) {
        let mock = Mock::new(appends(2));
        let folder = Folder::new().serving(&mock).with("agent.toml", appender());
        let full = limited(&format!("trap '' XFSZ && ulimit -f {blocks}"), &folder.command(RUN));
        let ran = Started::new(full).finish();
        if ran.code == Some(0) {
            break;
        }
        ran.ends(1, &["store.db", "disk", "full"]);
        if mock.requests().is_empty() {
            continue;
        }
        in_mid_run += 1;
        let mut outcome = folder.run(RESUME).outcome();
        if outcome.status == Status::Waiting {
            outcome = folder.outcome(&["deny", "last"]);
        }
        assert_eq!(outcome.status, Status::Answered);
        assert_eq!(lines(&folder), [r#"{"n":0}"#, r#"{"n":1}"#]);
        assert!(mock.bill() <= outcome.usd + outcome.usd_unconfirmed);
    }
    assert!(in_mid_run >= 3, "the disk filled in mid-run only {in_mid_run} times");
}
