//! Structured answers, strict tools, and schemas in the forms that the API accepts.

use dizgin::{Output, Schema, ToolSpec};

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Rating {
    #[schemars(range(min = 1, max = 5))]
    stars: u8,
    note: Option<String>,
}

fn accepting(schema: Value) -> Tool {
    Tool::from_spec(ToolSpec::new("take", "Takes it.", Schema::from(schema)), |_, _| async {
        Ok(Output::from("Taken."))
    })
    .read()
}

#[tokio::test]
async fn an_answer_that_misses_the_whole_schema_goes_back_to_the_model_beside_tools() {
    let mock = mock([
        call("look", "a"),
        Step::say(r#"{"stars": 9}"#),
        Step::say("Four."),
        Step::say("```json\n{\"stars\": 4}\n```"),
    ]);
    let outcome = run(World::default().agent(mock.clone()).output::<Rating>()).await;

    assert_eq!(outcome.parse::<Rating>().unwrap(), Rating { stars: 4, note: None });
    assert_has(&last_blocks(&mock, 2)[0], "maximum of 5");
    let format = &sent(&mock)[0]["output_config"]["format"]["schema"];
    assert_eq!(
        (&format["additionalProperties"], &format["properties"]["stars"]["maximum"]),
        (&json!(false), &Value::Null)
    );
}

#[tokio::test]
async fn a_model_that_keeps_missing_gives_no_output() {
    let outcome =
        run(Agent::new(mock(std::iter::repeat_n(Step::say("{}"), 3))).output::<Rating>()).await;
    assert_eq!((outcome.status, &outcome.output), (Status::ErrorLimit, &None));
    assert_has(outcome.parse::<Rating>().unwrap_err(), "error_limit");
}

#[tokio::test]
async fn a_strict_tool_is_sent_in_the_subset_and_checked_against_the_original() {
    let mock = mock([Step::call("take", json!({"stars": 9})), done()]);
    let tool = accepting(Schema::of::<Rating>().json().clone()).strict().eager_input();
    let outcome = run(Agent::new(mock.clone()).tool(tool)).await;

    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![CallOutcome::Error]));
    let definition = &sent(&mock)[0]["tools"][0];
    assert_eq!(
        (&definition["strict"], &definition["eager_input_streaming"]),
        (&json!(true), &json!(true))
    );
}

#[tokio::test]
async fn references_resolve_and_a_recursive_one_is_kept_not_inlined() {
    let plain =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let mut recursive = plain.clone();
    recursive["properties"]["next"] = json!({"$ref": "#/$defs/Q"});
    for (target, is_strict) in [(plain, json!(true)), (recursive, Value::Null)] {
        let schema = json!({"type": "object", "properties": {"q": {"$ref": "#/$defs/Q"}}, "required": ["q"], "$defs": {"Q": target}});
        let mock = mock([
            Step::call("take", json!({"q": {"n": "one"}})).and_call("take", json!({"q": {"n": 1}})),
            done(),
        ]);
        let outcome = run(Agent::new(mock.clone()).tool(accepting(schema).strict())).await;

        assert_eq!(
            (outcome.status, outcomes(&outcome)),
            (Status::Answered, vec![CallOutcome::Error, CallOutcome::Ok])
        );
        let definition = &sent(&mock)[0]["tools"][0];
        assert_eq!(definition["strict"], is_strict);
        assert_eq!(definition["input_schema"]["$defs"].is_object(), is_strict.is_null());
    }
}

#[tokio::test]
async fn alternatives_at_the_root_become_one_object_on_the_wire() {
    let branch =
        |field: &str| json!({"properties": {field: {"type": "string"}}, "required": [field]});
    let mock = mock([Step::call("take", json!({})).and_call("take", json!({"url": "u"})), done()]);
    let outcome =
        run(Agent::new(mock.clone())
            .tool(accepting(json!({"oneOf": [branch("path"), branch("url")]}))))
        .await;

    assert_eq!(
        (outcome.status, outcomes(&outcome)),
        (Status::Answered, vec![CallOutcome::Error, CallOutcome::Ok])
    );
    let fields = &sent(&mock)[0]["tools"][0]["input_schema"]["properties"];
    assert_eq!(*fields, json!({"path": {"type": "string"}, "url": {"type": "string"}}));
}
