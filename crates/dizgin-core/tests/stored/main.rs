//! Pins every stored name. The files `*-1.jsonl` are in store format 1, and never change.
//!
//! Many stored fields have defaults, so a renamed one would compile, and forget what it held.
#![cfg(test)]

use dizgin_core::{Record, Spec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn rewritten<T: Serialize + DeserializeOwned>(line: &str) -> Value {
    let read: T = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
    serde_json::to_value(read).unwrap()
}

/// Whether everything in `old` is in `new`, which may have further fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[track_caller]
fn assert_kept<T: Serialize + DeserializeOwned>(lines: &str) {
    for line in lines.lines() {
        let new = rewritten::<T>(line);
        assert!(keeps(&new, &serde_json::from_str(line).unwrap()), "{line}\nbecame\n{new}");
    }
}

#[test]
fn the_records_of_format_1_keep_every_field() {
    assert_kept::<Record>(include_str!("records-1.jsonl"));
}

#[test]
fn the_specs_of_format_1_keep_every_field() {
    assert_kept::<Spec>(include_str!("specs-1.jsonl"));
}
