use dizgin::tools::data::Table;
use dizgin::{Effect, Tool};
use serde_json::json;

use crate::calling::{fails, ok};

const AHRI: &str = r#"[{"name":"Ahri","main lane":"mid","roles":"mage, assassin"}]"#;

fn table(text: &str) -> Tool {
    Table::parse(text, "name").expect(text).tool("champion", "Looks one up.")
}

fn refusal(text: &str) -> String {
    Table::parse(text, "name").expect_err(text).to_string()
}

#[tokio::test]
async fn a_table_gives_the_same_rows_however_a_spreadsheet_saved_it() {
    let clean = "name,main lane,roles\nAhri,mid,\"mage, assassin\"\nLux,mid,mage\n";
    let semicolons = "name;main lane;roles\nAhri;mid;mage, assassin\nLux;mid;mage\n";
    for text in [
        clean,
        semicolons,
        clean.trim_end(),
        &semicolons.replace(';', "\t"),
        &semicolons.replace(';', " ; "),
        &format!("sep=;\n{semicolons}"),
        &format!("\u{feff}{clean}"),
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        &clean.replace('\n', "\n\n,,\n"),
        &clean.replace('\n', ",,\n"),
        &format!("Champions, patch 1,\n,,\n{clean}"),
        &format!("Name\n\n{semicolons}"),
        &format!("[Draft] Champions\n{clean}"),
        &clean.replace("name,main lane,roles", " NAME ,Main  Lane,\"Roles\""),
    ] {
        assert_eq!(ok(&table(text), json!({"name": "Ahri"})).await, AHRI, "{text:?}");
    }
}

#[tokio::test]
async fn a_file_is_read_as_utf16_by_its_mark_and_refused_in_a_legacy_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cities.csv");
    std::fs::write(&path, crate::utf16("name\tcode\r\nMuğla\t48\r\n")).unwrap();
    let tool = Table::load(&path, "name").unwrap().tool("city", "Looks one up.");
    assert_eq!(ok(&tool, json!({"name": "muğla"})).await, r#"[{"name":"Muğla","code":"48"}]"#);

    std::fs::write(&path, b"name,code\nMu\xf0la,48\n").unwrap();
    let error = Table::load(&path, "name").unwrap_err().to_string();
    assert!(error.contains("cities.csv") && error.contains("Save it as UTF-8"), "{error}");
}

#[tokio::test]
async fn a_file_is_read_in_the_named_encoding_unless_it_has_a_byte_order_mark() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cities.csv");
    for (bytes, encoding, name) in [
        (&b"name;code\r\nMu\xf0la;48\r\n"[..], "windows-1254", "Muğla"),
        (b"name;code\r\nCaf\xe9 \x80;48\r\n", "CP1252", "Café €"),
        ("\u{feff}name;code\r\nMuğla;48\r\n".as_bytes(), "windows-1254", "Muğla"),
    ] {
        std::fs::write(&path, bytes).unwrap();
        let tool = Table::load_with_encoding(&path, "name", encoding).unwrap().tool("city", "One.");
        assert!(ok(&tool, json!({"name": name})).await.contains(name));
    }
    std::fs::write(&path, b"name;code\r\n\x81;48\r\n").unwrap();
    let error = Table::load_with_encoding(&path, "name", "shift_jis").unwrap_err().to_string();
    assert!(error.contains("not Shift_JIS text. Correct `encoding`"), "{error}");
}

#[tokio::test]
async fn keys_match_regardless_of_case_outer_spaces_and_the_turkish_i() {
    let tool = table("name,code\n İzmir ,35\nIğdır,76\n");
    assert_eq!(tool.spec().effect, Effect::Pure);
    for (keys, code) in [(["izmir", "IZMIR", " İZMİR "], "35"), (["ığdır", "IĞDIR", "iğdir"], "76")]
    {
        for key in keys {
            assert!(ok(&tool, json!({"name": key})).await.contains(code), "{key}");
        }
    }
}

#[tokio::test]
async fn a_key_matches_whether_its_accents_are_composed_or_not() {
    let tool = table("name,code\nJose\u{301},1\nZo\u{eb},2\nKa\u{17c},3\n");
    assert!(ok(&tool, json!({"name": "Jos\u{e9}"})).await.contains('1'));
    assert!(ok(&tool, json!({"name": "Zoe\u{308}"})).await.contains('2'));
    fails(&tool, json!({"name": "Kaz"}), "No row").await;
}

#[tokio::test]
async fn every_row_with_the_key_comes_back_with_its_cells_unchanged() {
    let tool = table("name,note\nAhri,007\nLux,x\nahri,\"said \"\"hi\"\"\r\n1,50\"\n");
    assert_eq!(
        ok(&tool, json!({"name": "Ahri"})).await,
        r#"[{"name":"Ahri","note":"007"},{"name":"ahri","note":"said \"hi\"\n1,50"}]"#
    );
}

#[tokio::test]
async fn a_miss_names_near_keys_even_among_many() {
    let filler = String::from_iter((0..20_000).map(|number| format!("unit {number},top\n")));
    let tool = table(&format!("name,lane\n{filler}Ahri,mid\nKatarina,mid\nLux,mid\n"));
    for (given, near) in [("Ahir", "Ahri"), ("katerina", "Katarina"), ("Luxx", "Lux")] {
        fails(&tool, json!({"name": given}), &format!("did you mean `{near}`")).await;
    }
    fails(&tool, json!({"name": "ğğğ"}), "none is near").await;
}

#[tokio::test]
async fn json_rows_keep_their_numbers_as_written_and_lose_their_escapes() {
    let row = r#"{"name": "Ahri", "id": 123456789012345678901234567890, "cost": 1.10, "q": "\u011f \" b"}"#;
    for text in [format!("\u{feff}[\r\n  {row}\r\n]"), format!("{{\"Name\": 7}}\n\n{row}\n")] {
        assert_eq!(
            ok(&table(&text), json!({"name": "ahri"})).await,
            r#"[{"name":"Ahri","id":123456789012345678901234567890,"cost":1.10,"q":"ğ \" b"}]"#
        );
    }
}

#[tokio::test]
async fn a_key_column_whose_name_a_provider_would_refuse_is_asked_for_as_key() {
    let tool = Table::parse("ŞEHİR ADI;kod\nVan;65", "şehir adı").unwrap().tool("city", "A city.");
    assert!(ok(&tool, json!({"key": "van"})).await.contains("65"));
}

#[test]
fn a_table_that_could_be_misread_is_refused_with_the_line_and_the_remedy() {
    for (text, expected) in [
        ("name,cost\r\nAhri,1\r\nLux,1,50\r\n", "line 3: the header names 2 columns"),
        ("name,lane,cost\nAhri,1\n", "line 2: the header names 3 columns"),
        ("name,note\nAhri,\"open\nLux,mage\n", "line 2: a quote is not closed"),
        ("name,lane,Lane\nAhri,a,b\n", "line 1: two columns are named `lane`"),
        ("champion,lane\nAhri,mid\n", "no column is named `name`"),
        ("", "the table is empty"),
        ("// Export\n[{\"name\": \"Ahri\"}]", "If it is JSON"),
        ("name,lane\n", "no row has a value for `name`"),
        ("[{\"name\": \"Ahri\"},\n{\"title\": \"Lux\"}]", "line 2: this row has no `name`"),
        ("[{\"name\": \"Ahri\"}, 3]", "`3` is not an object"),
        ("[{\"name\": \"Ahri\"},]", "the JSON is malformed"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?} gave: {}", refusal(text));
    }
}
