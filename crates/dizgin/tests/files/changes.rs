use dizgin::testing::{Script, Step};
use dizgin::{Agent, Approver, Decision, Effect, Listing, Status};
use serde_json::{Value, json};

use crate::calling::{fails, ok};
use crate::{EDITOR, Repo};

fn edit(old: &str, new: &str) -> Value {
    json!({"path": "a.txt", "old_text": old, "new_text": new})
}

async fn after(before: &str, tool: &str, input: Value) -> String {
    let repo = Repo::with(&[("a.txt", before)]);
    ok(&repo.tool(tool), input).await;
    repo.text("a.txt")
}

#[tokio::test]
async fn an_edit_keeps_line_endings_and_the_byte_order_mark() {
    for (before, old, new, expected) in [
        ("a\nb\nc\n", "a\nb", "x\ny\nz", "x\ny\nz\nc\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("\u{feff}a\r\nb\r\nc", "a\nb\n", "ğ\n", "\u{feff}ğ\r\nc"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\nb\r\nc\n", "b", "b\nb", "a\nb\r\nb\r\nc\n"),
    ] {
        assert_eq!(after(before, "edit_file", edit(old, new)).await, expected);
    }
    let whole = json!({"path": "a.txt", "text": "x\ny\n"});
    assert_eq!(after("\u{feff}a\r\n", "write_file", whole).await, "\u{feff}x\r\ny\r\n");
    let all = json!({"path": "a.txt", "old_text": "a", "new_text": "aa", "all": true});
    assert_eq!(after("a\r\nb\r\na\n", "edit_file", all).await, "aa\r\nb\r\naa\n");
}

#[tokio::test]
async fn an_edit_that_is_not_clear_changes_nothing() {
    let repo = Repo::with(&[("a.txt", "one\nooo\none\n")]);
    let tool = repo.tool("edit_file");
    fails(&tool, edit("one", "x"), "first on line 1 and last on line 3").await;
    fails(&tool, edit("oo", "x"), "more than once").await;
    fails(&tool, edit("two", "x"), "not in the file").await;
    fails(&tool, edit("", "x"), "empty").await;
    assert_eq!(repo.text("a.txt"), "one\nooo\none\n");
    repo.put("a.txt", b"one \xf0");
    fails(&tool, edit("one", "x"), "not UTF-8").await;
}

#[tokio::test]
async fn the_preview_is_a_diff_and_changes_nothing() {
    let repo = Repo::with(&[("a.txt", "one\r\ntwo\r\n")]);
    assert_eq!(
        repo.tool("edit_file").preview_of(&edit("two", "2")).unwrap(),
        "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    );
    let (write, new) = (repo.tool("write_file"), json!({"path": "x/y/b.txt", "text": "new\n"}));
    assert_eq!(
        write.preview_of(&new).unwrap(),
        "--- /dev/null\n+++ b/x/y/b.txt\n@@ -0,0 +1 @@\n+new\n"
    );
    assert_eq!(repo.text("a.txt"), "one\r\ntwo\r\n");
    assert!(!repo.path("x").exists());
    assert_eq!(ok(&write, new).await, "Created `x/y/b.txt`.");
    assert_eq!(repo.text("x/y/b.txt"), "new\n");
}

#[cfg(unix)]
#[tokio::test]
async fn an_edit_swaps_in_a_whole_file_with_the_same_permissions() {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    let repo = Repo::with(&[("a.txt", "one")]);
    fs::set_permissions(repo.path("a.txt"), fs::Permissions::from_mode(0o750)).unwrap();
    let opened_before = fs::File::open(repo.path("a.txt")).unwrap();
    ok(&repo.tool("edit_file"), edit("one", "two")).await;
    assert_eq!(std::io::read_to_string(opened_before).unwrap(), "one");
    assert_eq!(repo.path("a.txt").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(repo.path("").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn the_editor_creates_replaces_and_inserts() {
    let create = json!({"command": "create", "path": "a.txt", "file_text": "new"});
    assert_eq!(after("old", EDITOR, create).await, "new");
    let delete = json!({"command": "str_replace", "path": "a.txt", "old_str": "b"});
    assert_eq!(after("abc", EDITOR, delete).await, "ac");
    let insert = |line: usize, text: &str| json!({"command": "insert", "path": "a.txt", "insert_line": line, "insert_text": text});
    assert_eq!(after("", EDITOR, insert(0, "x")).await, "x\n");
    assert_eq!(after("\u{feff}a\n", EDITOR, insert(0, "x\n")).await, "\u{feff}x\na\n");
    assert_eq!(after("a\r\nb\r\n", EDITOR, insert(1, "x\ny")).await, "a\r\nx\r\ny\r\nb\r\n");
    assert_eq!(after("a\nb", EDITOR, insert(2, "x\n")).await, "a\nb\nx");

    let repo = Repo::with(&[("a.txt", "a\n")]);
    fails(&repo.tool(EDITOR), insert(2, "x"), "has 1 lines").await;
    fails(&repo.tool(EDITOR), json!({"command": "create", "path": "a.txt"}), "file_text").await;
    assert_eq!(repo.text("a.txt"), "a\n");
}

#[test]
fn only_changes_are_writes() {
    let repo = Repo::with(&[]);
    let effect = |name, input| repo.tool(name).spec().effect_of(&input);
    for name in ["list_files", "search_files", "read_file"] {
        assert_eq!(effect(name, json!({})), Effect::Read);
    }
    for name in ["write_file", "edit_file", EDITOR] {
        assert_eq!(effect(name, json!({"command": "create"})), Effect::Write);
    }
    assert_eq!(effect(EDITOR, json!({"command": "view"})), Effect::Read);
    let Listing::Provider { definition, .. } = repo.tool(EDITOR).spec().listing.clone() else {
        panic!("the editor is defined by the provider");
    };
    assert_eq!(definition.get(), format!(r#"{{"type":"text_editor_20250728","name":"{EDITOR}"}}"#));
}

#[tokio::test]
async fn in_a_run_a_view_goes_ahead_and_an_edit_waits_with_its_diff() {
    let repo = Repo::with(&[("a.txt", "one\n")]);
    let edit = json!({"command": "str_replace", "path": "a.txt", "old_str": "one", "new_str": "1"});
    let script = Script::new([
        Step::call(EDITOR, json!({"command": "view", "path": "a.txt"})),
        Step::call(EDITOR, edit),
        Step::say("Done."),
    ]);
    let agent = Agent::new(script).tool(repo.tool(EDITOR)).approver(Approver::later());
    let agent = agent.build().unwrap();
    let waiting = agent.run("Use digits.").await.unwrap();
    let ask = &waiting.pending[0];
    assert!(ask.preview.as_ref().unwrap().ends_with("-one\n+1\n"), "{ask:?}");
    assert_eq!(repo.text("a.txt"), "one\n");

    let done = agent.resume(&waiting.run).decide(ask.call.clone(), Decision::yes()).await.unwrap();
    assert_eq!(done.status, Status::Answered);
    assert_eq!(repo.text("a.txt"), "1\n");
}

#[tokio::test]
async fn an_edit_that_nearly_matches_is_told_the_line_and_the_difference() {
    let text = "fn total() {\r\n\tlet price =\u{a0}10; // net\r\n\tsay(“hi”); \r\n\r\n\tcount(it\u{200b}ems)\r\n}";
    let repo = Repo::with(&[("a.txt", text)]);
    let tool = repo.tool("edit_file");
    for (old, line, in_file, given) in [
        ("price = 10", 2, "U+00A0 (a no-break space)", "a space"),
        ("fn total() {\n\tlet price = 10;", 2, "U+00A0 (a no-break space)", "a space"),
        ("fn total() {\n    let price", 2, "a tab", "a space"),
        ("say(\"hi\");", 3, "`“` (U+201C)", "`\"`"),
        ("say(“hi”);\n\n\tcount(", 3, "a space", "the end of the line"),
        ("count(items)", 5, "U+200B", "`e`"),
        ("fn Total() {", 1, "`t`", "`T`"),
        ("1\tfn total() {", 1, "the start of the line", "a tab"),
    ] {
        let difference = format!("the file has {in_file} where your text has {given}");
        let error = fails(&tool, edit(old, "x"), &difference).await.message;
        assert!(error.contains(&format!("line {line}")), "{error}");
        assert!(error.contains(text.lines().nth(line - 1).unwrap()), "{error}");
    }
    fails(&tool, edit("ems)\n}\n", "x"), "the file ends with line 6").await;
    let far = fails(&tool, edit("nothing like it", "x"), "not in the file").await;
    assert!(!far.message.contains("nearest"), "{}", far.message);
    assert_eq!(repo.text("a.txt"), text);
}

#[tokio::test]
async fn a_near_miss_in_a_long_line_shows_only_the_part_that_differs() {
    let repo = Repo::with(&[("a.txt", &format!("{0}let price\u{a0}= 10{0}", "ğ;".repeat(20_000)))]);
    let error = fails(&repo.tool("edit_file"), edit("let price = 10", "x"), "U+00A0").await.message;
    assert!(error.contains("price\u{a0}= 10") && error.len() < 1000, "{error}");
}
