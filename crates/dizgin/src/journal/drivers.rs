//! Telling a live driver from a dead one. Each holds a lock on a file of its own, which the system
//! lets go of the moment that the process dies.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use dizgin_core::RunId;

use super::database::{beside, private_file, private_folder};

pub(super) const SUFFIX: &str = "-drivers";

pub(super) struct Drivers {
    /// None for a store in memory, which has no other driver.
    pub(super) folder: Option<PathBuf>,
    name: String,
    lock: Option<File>,
}

impl Drivers {
    pub(super) fn new(store: Option<&Path>) -> Self {
        let name = RunId::from_bits(crate::random_bits()).to_string();
        Self { folder: store.map(|store| beside(store, SUFFIX)), name, lock: None }
    }

    /// This process's name. Other processes see it as alive from now on.
    pub(super) fn enlist(&mut self) -> io::Result<&str> {
        if let Some(folder) = self.folder.as_ref().filter(|_| self.lock.is_none()) {
            private_folder(folder)?;
            let file = private_file().read(true).open(folder.join(&self.name))?;
            file.lock()?;
            self.lock = Some(file);
        }
        Ok(&self.name)
    }

    pub(super) fn is_own(&self, name: &str) -> bool {
        name == self.name
    }

    /// Whether another process of this name is alive. A dead one's file is cleared away.
    pub(super) fn is_alive(&self, name: &str) -> bool {
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let Some(folder) = self.folder.as_ref().filter(|_| is_name) else { return false };
        let path = folder.join(name);
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                fs::remove_file(path).ok();
                false
            }
            Ok(Err(_)) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Drivers {
    fn drop(&mut self) {
        if let (Some(folder), Some(_)) = (&self.folder, self.lock.take()) {
            fs::remove_file(folder.join(&self.name)).ok();
        }
    }
}
