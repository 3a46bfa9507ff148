//! Without process groups a child could outlive its call, so none is started.

use std::io;

use tokio::process::{Child, Command};

pub(super) enum Group {}

impl Group {
    pub(super) async fn start(_: &mut Command) -> io::Result<(Child, Self)> {
        let reason =
            "programs run only on Linux, macOS and other Unix systems. On Windows, use WSL";
        Err(io::Error::new(io::ErrorKind::Unsupported, reason))
    }

    pub(super) async fn end(&mut self) -> bool {
        match *self {}
    }
}
