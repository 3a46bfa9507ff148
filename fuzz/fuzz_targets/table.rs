//! A table is refused or answers in JSON. The first line of the input is the key to look up.

#![no_main]

use dizgin::tools::data::Table;
use dizgin_fuzz::call;
use serde_json::json;
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((key, text)) = input.split_once('\n') else { return };
    let Ok(table) = Table::parse(text, "name") else { return };
    match call(&table.tool("find", ""), json!({"name": key})) {
        Ok(rows) => {
            let rows: Vec<&RawValue> = serde_json::from_str(&rows).expect("the rows are JSON");
            assert!(!rows.is_empty() && rows.iter().all(|row| row.get().starts_with('{')));
        }
        Err(message) => assert!(message.starts_with("No row has"), "{message}"),
    }
});
