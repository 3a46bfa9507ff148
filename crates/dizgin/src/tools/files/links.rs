//! Protecting what protected links lead to. A `.env` or a Git hook is often a link to a file with an
//! ordinary name.

use std::path::Path;
use std::sync::mpsc;

use ignore::{WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use crate::ToolError;
use crate::tools::protected::{Access, Protected};

/// Gives the target of each protected link under `root` the same protection. It looks in the folders
/// that Git ignores too, since that is where secrets are kept.
pub(super) fn protect_targets(
    protected: &Protected,
    root: &Path,
    cancel: &CancellationToken,
) -> Result<Protected, ToolError> {
    let (sender, links) = mpsc::channel();
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false);
    // Plain files are most of a tree, and leaving them out here keeps them off the work queue.
    walk.filter_entry(|entry| entry.file_type().is_some_and(|kind| !kind.is_file()));
    walk.build_parallel().run(|| {
        Box::new(|entry| {
            if cancel.is_cancelled() {
                return WalkState::Quit;
            }
            let Ok(entry) = entry else { return WalkState::Continue };
            let access = protected.access(entry.path());
            if access != Access::Write && entry.path_is_symlink() {
                sender.send((entry.into_path(), access)).ok();
            }
            if access == Access::None { WalkState::Skip } else { WalkState::Continue }
        })
    });
    if cancel.is_cancelled() {
        return Err("The call was stopped.".into());
    }
    Ok(links.try_iter().fold(protected.clone(), |all, (link, access)| all.limit(&link, access)))
}
