//! The SQLite file: making it, checking its format, and saying what is wrong with it.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use dizgin_core::DecodeError;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use crate::{Error, ErrorKind, Result};

pub(super) const FORMAT: u32 = 2;
/// "dzgn", which tells a store from another program's database.
const APPLICATION_ID: i32 = 0x647a_676e;
/// How long another process's write is waited for. Each takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(10);
const BETWEEN_TRIES: Duration = Duration::from_millis(2);

/// Opens the database in this file, or in memory, with its tables.
pub(super) fn open(path: Option<&Path>) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut database = match path {
        Some(path) => Connection::open_with_flags(path, flags)?,
        None => Connection::open_in_memory()?,
    };
    database.busy_handler(Some(wait_for_lock))?;
    database.set_prepared_statement_cache_capacity(32);
    // Otherwise SQLite plans a statement anew whenever a range or a limit is bound.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    database.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")?;
    let format = format_of(&database)?;
    if format == 0 {
        use_write_ahead_log(&database)?;
    }
    if format < FORMAT {
        migrate(&mut database)?;
    }
    Ok(database)
}

/// Brings an empty database, or one of an earlier format, to this format in one transaction.
fn migrate(database: &mut Connection) -> Result<()> {
    let mark = |transaction: &Transaction<'_>| {
        Ok(transaction.pragma_update(None, "application_id", APPLICATION_ID)?)
    };
    let migrations = Migrations::new(vec![
        M::up_with_hook(include_str!("migrations/1.sql"), mark),
        M::up(include_str!("migrations/2.sql")),
    ]);
    database.set_transaction_behavior(TransactionBehavior::Immediate);
    let migrated = migrations.to_latest(database);
    database.set_transaction_behavior(TransactionBehavior::Deferred);
    match migrated {
        // Another process may have done it while this one waited for the lock.
        _ if format_of(database)? == FORMAT => Ok(()),
        Err(rusqlite_migration::Error::RusqliteError { err, .. }) => Err(err.into()),
        migrated => migrated.map_err(damaged),
    }
}

/// A short log is soon written over, which syncs faster than a file that grows. But it must hold
/// several commits of all the runs that go on at once, or each commit is written twice.
pub(super) fn size_log(database: &Connection, runs: usize) -> rusqlite::Result<()> {
    database.pragma_update(None, "wal_autocheckpoint", 256 + 6 * runs.min(1024) as i64)
}

/// Tries often, since SQLite's own growing waits let a busy neighbour keep the lock.
fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(BETWEEN_TRIES);
    BETWEEN_TRIES * tries.unsigned_abs() < PATIENCE
}

/// SQLite does not wait for this switch by itself when several processes make one store at once.
fn use_write_ahead_log(database: &Connection) -> rusqlite::Result<()> {
    let began = Instant::now();
    loop {
        match database.pragma_update(None, "journal_mode", "WAL") {
            Err(error) if is_locked(&error) && began.elapsed() < PATIENCE => {
                std::thread::sleep(BETWEEN_TRIES);
            }
            result => return result,
        }
    }
}

/// The store's format, or 0 for an empty database.
fn format_of(database: &Connection) -> Result<u32> {
    let header = "SELECT application_id, user_version, schema_version
                  FROM pragma_application_id, pragma_user_version, pragma_schema_version";
    let header: (i32, u32, i64) = database.query_row(header, [], |row| row.try_into())?;
    match header {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, format @ 1..=FORMAT, _) => Ok(format),
        (APPLICATION_ID, format, _) => Err(fault(format_args!(
            "it has format {format}, from a newer dizgin, and this one reads format {FORMAT}. Upgrade dizgin"
        ))),
        _ => Err(fault("it is another program's database. Name another file")),
    }
}

/// Makes the file for its owner alone, unless it exists, and returns its one true path. SQLite
/// gives the files beside it the same permissions.
pub(super) fn create_private(path: &Path) -> io::Result<PathBuf> {
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        private_folder(folder)?;
    }
    if !path.exists() {
        private_file().open(path)?;
    } else if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    path.canonicalize()
}

pub(super) fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub(super) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true);
    options
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) fn fault(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Store, cause)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    fault(format_args!("it is damaged ({cause}). Restore it from a backup, or name another file"))
}

/// Reads stored JSON that belongs to one run or batch.
pub(super) fn decode<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    dizgin_core::decode(json.as_bytes()).map_err(|error| match error {
        DecodeError::Newer(_) => {
            Error::new(ErrorKind::Unreadable, format_args!("a record cannot be read: {error}"))
        }
        DecodeError::Damaged(cause) => damaged_run(cause),
    })
}

pub(super) fn damaged_run(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unreadable,
        format_args!(
            "a run in it is damaged ({cause}). Restore the store from a backup, or delete that run"
        ),
    )
}

pub(super) fn unusable(error: io::Error) -> Error {
    fault(format_args!("{error}. Check the path, its permissions and the space on the disk"))
}

fn is_locked(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            _ if is_locked(&error) => {
                fault("another program keeps it locked. Close that program, and try again")
            }
            Some(ErrorCode::DiskFull) => fault("the disk is full. Free some space, and try again"),
            Some(ErrorCode::SystemIoFailure) => {
                fault(format_args!("{error}. The disk may be full: check it, and try again"))
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                fault(
                    "it, or its folder, is read-only or closed to this user. Check the permissions",
                )
            }
            _ => damaged(error),
        }
    }
}
