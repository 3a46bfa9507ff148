//! Replacing a file so that, after a crash, it holds all of the old bytes or all of the new.

use std::ffi::OsStr;
use std::io::{self, Write};

use cap_std::fs::{Dir, File, Metadata, OpenOptions};

/// How many symbolic links are followed on the way to a file: as many as Linux follows.
pub(super) const MOST_LINKS: usize = 40;

/// Replaces or creates the file `name` in `folder`. It keeps its permissions.
pub(super) fn replace(folder: &Dir, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
    let old = folder.metadata(name).ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    let draft = format!(".dizgin-{:016x}.tmp", fastrand::u64(..));
    let file = folder.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
    fill(file, old, bytes).and_then(|()| folder.rename(&draft, folder, name)).inspect_err(
        |_| {
            let _ = folder.remove_file(&draft);
        },
    )?;
    // The file is replaced by now, and not every system can sync a folder.
    let _ = folder.open(".").and_then(|folder| folder.sync_all());
    Ok(())
}

fn fill(mut file: File, old: Option<Metadata>, bytes: &[u8]) -> io::Result<()> {
    if let Some(old) = old {
        #[cfg(unix)]
        keep_owner(&file, &old);
        file.set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.sync_all()
}

/// Only a privileged process may give a file away, so a refusal is no fault.
#[cfg(unix)]
fn keep_owner(file: &File, old: &Metadata) {
    use cap_std::fs::MetadataExt;
    let _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()));
}
