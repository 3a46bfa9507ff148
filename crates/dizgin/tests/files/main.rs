//! The file tools, on a folder that each test makes.

#[path = "../calling/mod.rs"]
mod calling;
mod changes;
#[cfg(unix)]
mod confinement;
mod reads;

use std::fs;
use std::path::PathBuf;

use dizgin::Tool;
use dizgin::tools::files::Files;
use dizgin::tools::protected::Protected;
use tempfile::TempDir;

const EDITOR: &str = "str_replace_based_edit_tool";

/// A root named `repo`, in a folder that has room for what lies outside it.
struct Repo(TempDir);

impl Repo {
    fn with(files: &[(&str, &str)]) -> Self {
        let repo = Self(tempfile::tempdir().expect("a folder"));
        fs::create_dir(repo.path("")).expect("a root");
        files.iter().for_each(|(name, text)| repo.put(name, text));
        repo
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().expect("a folder").join("repo").join(name)
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a folder");
        fs::write(path, bytes).expect("a file");
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("a text file")
    }

    fn tools(&self, files: Files) -> Vec<Tool> {
        let protected =
            Protected::default().hide(self.path("store")).freeze(self.path("agent.toml"));
        files.tools(self.0.path(), &protected).expect("the root opens")
    }

    fn tool(&self, name: &str) -> Tool {
        let mut files = Files::new("repo").write();
        files.text_editor = name == EDITOR;
        self.tools(files).into_iter().find(|tool| *tool.spec().name == *name).expect(name)
    }
}
