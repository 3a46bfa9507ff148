use dizgin::Tool;
use dizgin::tools::data::Sections;
use serde_json::{Value, json};

use crate::calling::{fails, ok};

const NOTES: &str = "# Champions\nAll are faster.\n\n## Ahri\nQ: 45\n\n# Eşyalar\nBoots: 300\n";

fn notes(text: &str) -> Tool {
    Sections::parse(text).expect(text).tool("read_notes", "Reads a section.")
}

fn headings(tool: &Tool) -> Value {
    tool.spec().input_schema.json()["properties"]["section"]["enum"].clone()
}

#[tokio::test]
async fn markdown_gives_the_same_sections_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.md");
    for bytes in [
        NOTES.into(),
        NOTES.replace('\n', "\r\n").into(),
        format!("\u{feff}{NOTES}").into(),
        format!("---\ntitle: Patch\n---\n{NOTES}").into(),
        crate::utf16(NOTES),
    ] {
        std::fs::write(&path, bytes).unwrap();
        let tool = Sections::load(&path).unwrap().tool("read_notes", "Reads a section.");
        assert_eq!(headings(&tool), json!(["Champions", "Ahri", "Eşyalar"]));
        assert_eq!(
            ok(&tool, json!({"section": "Champions"})).await,
            "# Champions\nAll are faster.\n\n## Ahri\nQ: 45"
        );
        assert_eq!(ok(&tool, json!({"section": "Eşyalar"})).await, "# Eşyalar\nBoots: 300");
    }
}

#[tokio::test]
async fn a_hash_in_code_or_a_quote_is_no_heading() {
    let setup = "# Setup\n```sh\n# one\n```\n~~~\n# two\n~~~\n\n    # three\n\n> # four\n\n#five";
    let tool = notes(&format!("{setup}\n\nUse\n===\nRun it.\n"));
    assert_eq!(headings(&tool), json!(["Setup", "Use"]));
    assert_eq!(ok(&tool, json!({"section": "Setup"})).await, setup);
}

#[tokio::test]
async fn a_repeated_heading_is_told_apart_by_its_parent() {
    let tool = notes("# Ahri\n## Q\none\n# Lux\n## Q\ntwo\n## Q\nthree\n");
    assert_eq!(headings(&tool), json!(["Ahri", "Ahri > Q", "Lux", "Lux > Q", "Lux > Q (2)"]));
    assert_eq!(ok(&tool, json!({"section": "Lux > Q (2)"})).await, "## Q\nthree");
}

#[tokio::test]
async fn a_misspelt_section_gets_near_names() {
    fails(&notes(NOTES), json!({"section": "champoins"}), "did you mean `Champions`").await;
}

#[test]
fn a_missing_file_or_one_without_headings_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.md");
    assert!(Sections::load(&path).unwrap_err().to_string().contains("notes.md"));
    std::fs::write(&path, "Only prose.").unwrap();
    let error = Sections::load(&path).unwrap_err().to_string();
    assert!(error.contains("notes.md: there is no heading"), "{error}");
}
