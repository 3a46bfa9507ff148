//! Pins every name that a run keeps in Temporal. `stored-1.json` is as release 0.1 wrote it, and
//! never changes. The types are private, so this test is inside the crate.

use dizgin::RunInfo;
use dizgin_core::Invocation;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::agents::Variant;
use crate::journal::Page;
use crate::messages::{Input, Job, Resume};
use crate::parcel::{CLAIM, Claim, Parcel};
use crate::shelf::Shelf;
use crate::workflow::{MEMO, task_queue, workflow_id};

/// The JSON pointers of all the plain values in a value.
fn leaves(value: &Value, at: &str) -> Vec<String> {
    let inside = |name: &dyn std::fmt::Display, inner| leaves(inner, &format!("{at}/{name}"));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(name, it)| inside(name, it)).collect(),
        Value::Array(items) => (0..).zip(items).flat_map(|(name, it)| inside(&name, it)).collect(),
        _ => vec![at.into()],
    }
}

fn assert_kept<T: Serialize + DeserializeOwned>(name: &str) {
    let all: Value = serde_json::from_str(include_str!("stored-1.json")).unwrap();
    let read: T = serde_json::from_str(&all[name].to_string()).unwrap();
    let new = serde_json::to_value(read).unwrap();
    for leaf in leaves(&all[name], "") {
        assert_eq!(new.pointer(&leaf), all[name].pointer(&leaf), "{name}{leaf}");
    }
}

#[test]
fn what_a_history_holds_keeps_every_field() {
    assert_kept::<Parcel<Input>>("new");
    assert_kept::<Parcel<Input>>("saved");
    assert_kept::<Parcel<Resume>>("resume");
    assert_kept::<Parcel<Job<Invocation>>>("job");
    assert_kept::<Page>("page");
    assert_kept::<Claim>("claim");
    assert_kept::<Variant>("variant");
    assert_kept::<RunInfo>("memo");
}

#[test]
fn workflows_and_queues_keep_their_names() {
    let run = "run1".into();
    assert_eq!(
        [workflow_id(&run), Shelf::prefix(&run), task_queue("clerk")],
        ["dizgin-run/run1", "dizgin-data/run1/", "dizgin/clerk"]
    );
    assert_eq!([MEMO, CLAIM], ["dizgin", "dizgin-claim"]);
}
