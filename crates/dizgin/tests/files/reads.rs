use serde_json::json;

use crate::calling::{fails, ok};
use crate::{EDITOR, Repo};

fn project() -> Repo {
    Repo::with(&[
        (".gitignore", "target/\n*.log\n"),
        (".git/config", "todo"),
        (".github/ci.yml", "# todo\r\n"),
        ("target/out.rs", "todo"),
        ("src/run.log", "todo"),
        ("src/main.rs", "fn main() {\n    // TODO: çalış\n}\n"),
        ("src/deep/lib.rs", "todo!()"),
        ("logo.png", "\0todo"),
    ])
}

#[tokio::test]
async fn listing_follows_gitignore_unless_told_not_to() {
    let repo = project();
    for (input, expected) in [
        (json!({"depth": 1}), ".github/ .gitignore logo.png src/"),
        (json!({"path": "src"}), "src/deep/ src/deep/lib.rs src/main.rs"),
        (json!({"path": "target"}), "target/out.rs"),
        (json!({"glob": "*.rs"}), "src/deep/lib.rs src/main.rs"),
        (json!({"glob": "src/*.rs", "path": "src"}), "src/main.rs"),
        (json!({"glob": "deep/*.rs", "path": "src"}), "src/deep/lib.rs"),
        (json!({"glob": "*.log"}), "[No files.]"),
        (json!({"glob": "*.log", "ignored": true}), "src/run.log"),
    ] {
        let listing = ok(&repo.tool("list_files"), input.clone()).await;
        assert_eq!(listing.replace('\n', " "), expected, "{input}");
    }
}

#[tokio::test]
async fn gitignore_counts_outside_a_repository_but_not_from_above_one() {
    let repo = Repo::with(&[(".gitignore", "*.log"), ("a.log", ""), ("b.txt", "")]);
    assert_eq!(ok(&repo.tool("list_files"), json!({})).await, ".gitignore\nb.txt");
    repo.put(".git/HEAD", "");
    repo.put("../.gitignore", "*");
    assert_eq!(ok(&repo.tool("list_files"), json!({})).await, ".gitignore\nb.txt");
}

#[tokio::test]
async fn search_gives_path_line_and_text_from_the_text_files() {
    let repo = project();
    let search = repo.tool("search_files");
    assert_eq!(
        ok(&search, json!({"pattern": "(?i)todo"})).await,
        ".github/ci.yml:1:# todo\nsrc/deep/lib.rs:1:todo!()\nsrc/main.rs:2:    // TODO: çalış"
    );
    assert_eq!(ok(&search, json!({"pattern": "todo$"})).await, ".github/ci.yml:1:# todo");
    let in_one_file = json!({"pattern": "^}", "path": "src/main.rs"});
    assert_eq!(ok(&search, in_one_file).await, "src/main.rs:3:}");
    fails(&search, json!({"pattern": "main("}), "backslash").await;
    fails(&search, json!({"pattern": "x", "path": "scr"}), "There is no `scr`").await;
}

#[tokio::test]
async fn search_shows_the_part_of_a_long_line_that_matches() {
    let repo = Repo::with(&[("min.js", &format!("{0}needle{0}", "ğ".repeat(50_001)))]);
    let found = ok(&repo.tool("search_files"), json!({"pattern": "needle"})).await;
    assert!(found.contains("ğneedleğ") && found.len() < 300, "{found}");
}

#[tokio::test]
async fn a_file_too_large_to_search_or_read_is_named() {
    let repo = Repo::with(&[("huge.txt", &"text\n".repeat(4000))]);
    let file = std::fs::File::options().write(true).open(repo.path("huge.txt")).unwrap();
    file.set_len(300 << 20).unwrap();
    let found = ok(&repo.tool("search_files"), json!({"pattern": "text"})).await;
    assert_eq!(found, "[Not searched: huge.txt: it is over 64 MiB.]");
    fails(&repo.tool("read_file"), json!({"path": "huge.txt"}), "limit of 256 MiB").await;
}

#[tokio::test]
async fn too_many_results_give_the_first_ones_and_say_so() {
    let repo = Repo::with(&[("z.txt", "hit")]);
    let names = Vec::from_iter((0..600).map(|index| format!("{:02}/{index:03}", index / 30)));
    names.iter().for_each(|name| repo.put(name, "hit"));
    let found = ok(&repo.tool("search_files"), json!({"pattern": "hit"})).await;
    let first = String::from_iter(names[..100].iter().map(|name| format!("{name}:1:hit\n")));
    assert!(found.starts_with(&format!("{first}[There are more.")), "{found}");

    let listing = ok(&repo.tool("list_files"), json!({})).await;
    assert_eq!(listing.lines().count(), 401);
    assert!(listing.contains("\n19/\nz.txt\n[There are more."), "{listing}");
}

#[tokio::test]
async fn the_pages_of_a_long_file_hold_every_line_once() {
    let text = String::from_iter((1..=9000).map(|number| format!("satır {number}\r\n")));
    let repo = Repo::with(&[("long.txt", &format!("\u{feff}{text}"))]);
    let (read, mut lines, mut next) = (repo.tool("read_file"), String::new(), Some(1));
    while let Some(start) = next {
        let page = ok(&read, json!({"path": "long.txt", "start_line": start})).await;
        assert!(page.len() < 32_768);
        let (body, note) = page.split_once('[').unwrap_or((&page, ""));
        lines += body;
        next = note.trim_end_matches(".]").rsplit(' ').next().unwrap().parse::<usize>().ok();
    }
    assert_eq!(lines, String::from_iter((1..=9000).map(|at| format!("{at}\tsatır {at}\n"))));
}

#[tokio::test]
async fn a_read_that_cannot_be_done_says_what_to_try() {
    let repo = project();
    let read = repo.tool("read_file");
    fails(&read, json!({"path": "src/mian.rs"}), "did you mean `main.rs`").await;
    fails(&read, json!({"path": "src"}), "Use list_files").await;
    fails(&read, json!({"path": "logo.png"}), "not UTF-8 text").await;
    fails(&read, json!({"path": "src/main.rs", "start_line": 4}), "lines 1 to 3").await;
}

#[tokio::test]
async fn the_editor_views_a_range_or_a_folder() {
    let repo = project();
    for (path, range, expected) in [
        ("src/main.rs", json!([1, 1]), "1\tfn main() {\n"),
        ("src/main.rs", json!([3, -1]), "3\t}\n"),
        ("src", json!(null), "src/deep/\nsrc/deep/lib.rs\nsrc/main.rs"),
    ] {
        let view = json!({"command": "view", "path": path, "view_range": range});
        assert_eq!(ok(&repo.tool(EDITOR), view).await, expected);
    }
}

#[tokio::test]
async fn a_file_with_a_byte_that_is_not_utf8_is_shown_with_a_note_and_cannot_be_changed() {
    let repo = Repo::with(&[]);
    repo.put("a.c", b"// caf\xe9\nint x;\n");
    let view = json!({"command": "view", "path": "a.c"});
    for (tool, input) in [("read_file", json!({"path": "a.c"})), (EDITOR, view)] {
        let page = ok(&repo.tool(tool), input).await;
        let (note, lines) = page.split_once('\n').unwrap();
        assert!(note.contains("not valid UTF-8") && note.contains("cannot be changed"), "{note}");
        assert_eq!(lines, "1\t// caf\u{fffd}\n2\tint x;\n");
    }
    let edit = json!({"path": "a.c", "old_text": "int", "new_text": "long"});
    fails(&repo.tool("edit_file"), edit, "not UTF-8").await;
}

#[tokio::test]
async fn text_that_looks_like_a_magic_number_is_read_as_text() {
    for text in ["GIFT_ID,amount", "%PDF-1.7 is a version", "RIFF of WEBP"] {
        let page = ok(&Repo::with(&[("a", text)]).tool("read_file"), json!({"path": "a"})).await;
        assert_eq!(page, format!("1\t{text}\n"));
    }
}
