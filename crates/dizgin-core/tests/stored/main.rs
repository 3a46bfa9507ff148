//! Pins every stored name. The number in a file's name is its store format, and a released one
//! never changes.
//!
//! Many stored fields have defaults, so a renamed one would compile, and forget what it held.
#![cfg(test)]

use dizgin_core::{Cause, DecodeError, Event, Record, Spec, decode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn rewritten<T: Serialize + DeserializeOwned>(line: &str) -> Value {
    let read: T = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
    serde_json::to_value(read).unwrap()
}

/// Format 1's fields that are read no more, or into another. A test below has what became of the flags.
const RETIRED: [&str; 4] = ["from_above", "is_outage", "out_of_money", "last_step_cost"];

/// Whether everything in `old` is in `new`, which may have further fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old
            .iter()
            .filter(|(name, _)| !RETIRED.contains(&name.as_str()))
            .all(|(name, old)| new.get(name).is_some_and(|new| keeps(new, old))),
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

#[test]
fn the_records_of_format_2_keep_every_field() {
    assert_kept::<Record>(include_str!("records-2.jsonl"));
}

#[test]
fn the_stops_of_format_1_get_their_causes() {
    let stops = include_str!("records-1.jsonl").lines().filter_map(|line| {
        let (Event::Stopping(stop) | Event::Stopped(stop)) =
            decode::<Record>(line.as_bytes()).unwrap().event
        else {
            return None;
        };
        assert_eq!(stop.cause.map_or(stop.status, Cause::status), stop.status);
        stop.cause.map(|cause| cause.to_string())
    });
    assert_eq!(
        stops.collect::<Vec<_>>().join(" "),
        "total_usd outage rejected max_steps max_usd max_errors cycle max_minutes context_window \
         approval bad_reply interrupted"
    );
}

#[test]
fn a_newer_record_is_told_from_a_damaged_one() {
    let read = |event: &str| decode::<Event>(event.as_bytes()).unwrap_err();
    let newer = [
        r#"{"parked": 1}"#,
        r#"{"limits_changed": {"max_tea": 1}}"#,
        r#"{"stopped": {"status": "asleep"}}"#,
    ];
    for event in newer {
        assert!(matches!(read(event), DecodeError::Newer(_)), "{event}");
    }
    for event in [r#"{"counted": 1"#, r#"{"counted": "one"}"#, r#"{"decided": {}}"#] {
        assert!(matches!(read(event), DecodeError::Damaged(_)), "{event}");
    }
}
