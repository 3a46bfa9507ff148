use std::os::unix::fs::symlink;

use dizgin::tools::files::Files;
use dizgin::tools::protected::Protected;
use serde_json::{Value, json};

use crate::calling::{fails, ok};
use crate::{EDITOR, Repo};

fn linked(files: &[(&str, &str)], links: &[(&str, &str)]) -> Repo {
    let repo = Repo::with(files);
    links.iter().for_each(|(link, target)| symlink(target, repo.path(link)).expect("a link"));
    repo
}

fn reads(path: &str) -> [(&str, Value); 4] {
    [
        ("read_file", json!({"path": path})),
        ("list_files", json!({"path": path})),
        ("search_files", json!({"path": path, "pattern": "."})),
        (EDITOR, json!({"command": "view", "path": path})),
    ]
}

fn writes(path: &str) -> [(&str, Value); 4] {
    [
        ("write_file", json!({"path": path, "text": "x"})),
        ("edit_file", json!({"path": path, "old_text": "secret", "new_text": "x"})),
        (EDITOR, json!({"command": "create", "path": path, "file_text": "x"})),
        (EDITOR, json!({"command": "insert", "path": path, "insert_line": 0, "insert_text": "x"})),
    ]
}

async fn all_fail(repo: &Repo, calls: [(&str, Value); 4], why: &str) {
    for (name, input) in calls {
        let tool = repo.tool(name);
        assert_eq!(tool.preview_of(&input), None, "{name} {input}");
        fails(&tool, input, why).await;
    }
}

#[tokio::test]
async fn no_path_or_link_leads_out_of_the_root() {
    let repo = linked(
        &[("../outside.txt", "secret"), ("../repo2/a", "secret"), ("src/a", "")],
        &[("file", "../outside.txt"), ("up", ".."), ("dangling", "../new"), ("src/top", "..")],
    );
    let outside = repo.0.path().join("outside.txt");
    symlink(&outside, repo.path("absolute")).unwrap();
    let absolute = [outside, repo.path("../outside.txt"), repo.0.path().join("repo2/a")];
    let relative = [
        "..",
        "../outside.txt",
        "src/../../outside.txt",
        "new/../../outside.txt",
        "src/top/../outside.txt",
        "file",
        "absolute",
        "dangling",
        "up/outside.txt",
    ];
    for path in absolute.iter().map(|path| path.to_str().unwrap()).chain(relative) {
        all_fail(&repo, reads(path), "outside the root").await;
        all_fail(&repo, writes(path), "outside the root").await;
    }
    assert_eq!(repo.text("../outside.txt"), "secret");
    assert_eq!(repo.0.path().read_dir().unwrap().count(), 3);
    let search = json!({"pattern": "secret", "ignored": true});
    assert_eq!(ok(&repo.tool("search_files"), search).await, "[No line matches.]");
}

#[tokio::test]
async fn the_store_and_env_files_cannot_be_read_by_any_name() {
    let hidden = ["store/runs.db", ".env", "app/.env.local", "app/.ENV", "keys.txt"];
    let repo = linked(
        &hidden.map(|name| (name, "secret")),
        &[("notes", ".env"), ("data", "store"), (".env.production", "keys.txt")],
    );
    repo.put(".env.example", "a secret goes here");
    let other_names = ["notes", "data/runs.db", "app/../.env", "./.env/", ".env.production"];
    for path in hidden.into_iter().chain(other_names) {
        all_fail(&repo, reads(path), "protected").await;
        all_fail(&repo, writes(path), "protected").await;
    }
    assert_eq!(
        ok(&repo.tool("search_files"), json!({"pattern": "secret", "ignored": true})).await,
        ".env.example:1:a secret goes here"
    );
    let listing = ok(&repo.tool("list_files"), json!({"ignored": true})).await;
    assert_eq!(listing, ".env.example\napp/\ndata\nnotes");
}

#[tokio::test]
async fn git_hooks_and_the_agents_files_can_be_read_but_not_changed() {
    let frozen = [".git/hooks/pre-commit", ".git/config", "agent.toml", "scripts/push.sh"];
    let repo = linked(
        &frozen.map(|name| (name, "secret")),
        &[("hooks", ".git/hooks"), (".git/hooks/pre-push", "../../scripts/push.sh")],
    );
    let new = [".git/hooks/post-merge", "hooks/post-merge", "sub/.git/config", ".GIT/config"];
    for path in frozen.into_iter().chain(new) {
        all_fail(&repo, writes(path), "cannot be changed").await;
    }
    for path in frozen {
        assert_eq!(ok(&repo.tool("read_file"), json!({"path": path})).await, "1\tsecret\n");
    }
    assert!(new.iter().all(|path| !repo.path(path).exists()));
}

#[tokio::test]
#[ignore = "needs git"]
async fn hooks_that_gits_configuration_puts_elsewhere_cannot_be_changed() {
    let repo = linked(&[(".husky/pre-commit", "secret")], &[]);
    for args in [&["init", "-q"][..], &["config", "core.hooksPath", ".husky/_"]] {
        let git = std::process::Command::new("git").args(args).current_dir(repo.path("")).status();
        assert!(git.unwrap().success());
    }
    for path in [".husky/pre-commit", ".husky/_/pre-push"] {
        all_fail(&repo, writes(path), "cannot be changed").await;
    }
}

#[tokio::test]
async fn links_and_absolute_paths_work_inside_the_root() {
    let repo = linked(&[("src/a.txt", "one\n")], &[("link", "src/a.txt"), ("loop", "loop")]);
    symlink(repo.path("src"), repo.path("absolute")).unwrap();
    ok(&repo.tool("write_file"), json!({"path": "link", "text": "two\n"})).await;
    assert!(repo.path("link").is_symlink());
    let read = repo.tool("read_file");
    for path in [repo.path("src/a.txt"), "absolute/a.txt".into(), "src/../link".into()] {
        assert_eq!(ok(&read, json!({"path": path})).await, "1\ttwo\n");
    }
    fails(&read, json!({"path": "loop"}), "loop of links").await;
}

#[tokio::test]
async fn a_special_file_is_not_opened() {
    let repo = Repo::with(&[]);
    let _socket = std::os::unix::net::UnixListener::bind(repo.path("socket")).unwrap();
    fails(&repo.tool("read_file"), json!({"path": "socket"}), "not a plain file").await;
    all_fail(&repo, writes("socket"), "not a plain file").await;
    assert_eq!(ok(&repo.tool("search_files"), json!({"pattern": ""})).await, "[No line matches.]");
}

#[tokio::test]
async fn without_write_nothing_can_be_changed() {
    let repo = Repo::with(&[]);
    assert_eq!(repo.tools(Files::new("repo")).len(), 3);
    let editor = repo.tools(Files::new("repo").text_editor()).pop().unwrap();
    let create = json!({"command": "create", "path": "a", "file_text": "x"});
    fails(&editor, create, "can only be read").await;
    assert!(!repo.path("a").exists());
}

#[test]
fn a_root_that_is_no_folder_is_refused() {
    let repo = Repo::with(&[("file", "")]);
    for root in ["missing", "file"] {
        let error = Files::new(root).tools(&repo.path(""), &Protected::default()).unwrap_err();
        assert!(error.to_string().contains("Set `root` to a folder"), "{error}");
    }
}

#[tokio::test]
async fn the_target_of_an_env_link_in_any_folder_is_hidden() {
    let files = [("dev.conf", "secret"), ("api/main.py", ""), (".gitignore", "api/\n")];
    let repo = linked(&files, &[("api/.env", "../dev.conf")]);
    all_fail(&repo, reads("dev.conf"), "protected").await;
    all_fail(&repo, writes("dev.conf"), "protected").await;
    let found = ok(&repo.tool("search_files"), json!({"pattern": "secret"})).await;
    assert_eq!(found, "[No line matches.]");
    assert_eq!(ok(&repo.tool("list_files"), json!({})).await, ".gitignore");
    fails(&repo.tool("read_file"), json!({"path": "dev.con"}), "try list_files").await;
}

#[tokio::test]
async fn a_link_made_after_the_tools_were_loaded_protects_its_target() {
    let repo = Repo::with(&[("dev.conf", "secret"), ("push.sh", ""), ("lib/.git/hooks/a", "")]);
    let (read, write) = (repo.tool("read_file"), repo.tool("write_file"));
    ok(&read, json!({"path": "dev.conf"})).await;
    symlink("../dev.conf", repo.path("lib/.env")).unwrap();
    symlink("../../../push.sh", repo.path("lib/.git/hooks/pre-push")).unwrap();
    fails(&read, json!({"path": "dev.conf"}), "protected").await;
    fails(&write, json!({"path": "push.sh", "text": "x"}), "cannot be changed").await;
}

#[tokio::test]
async fn a_link_named_env_to_a_folder_hides_nothing() {
    let repo = linked(&[("venv/a.py", "text"), ("api/b.py", "")], &[("api/.env", "../venv")]);
    assert_eq!(ok(&repo.tool("read_file"), json!({"path": "venv/a.py"})).await, "1\ttext\n");
}
