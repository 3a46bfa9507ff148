//! What each way of ending a reply does to a run.

use crate::support::*;

#[tokio::test]
async fn max_tokens_a_refusal_and_an_unknown_reason_run_nothing() {
    for (reason, phrase) in
        [("max_tokens", "cut off"), ("refusal", "refusal"), ("tea_break", "`tea_break`")]
    {
        let (world, mock) =
            (World::default(), mock([call("look", "a").stop_reason(reason), done()]));
        let agent = world.agent(mock.clone()).max_usd("10").build().unwrap();
        let outcome = agent.run("Go.").await.unwrap();

        assert_eq!(
            (outcome.status, outcomes(&outcome)),
            (Status::ModelStopped, vec![CallOutcome::NotRun])
        );
        assert!(world.ran().is_empty());
        assert_has(outcome.reason.unwrap(), phrase);
        let later = agent.resume(&outcome.run).say("Again.").await.unwrap();
        assert_eq!(later.status, Status::Answered);
        assert_eq!(
            sent(&mock)[1]["messages"].as_array().unwrap().len(),
            1,
            "the reply is left out"
        );
    }
}

#[tokio::test]
async fn a_call_that_max_tokens_cut_is_neither_run_nor_repaired() {
    let mut step = call("save", "a").stop_reason("max_tokens");
    step.calls[0].raw_input = Some(r#"{"name":"xx"#.into());
    let world = World::default();
    let outcome = run(world.agent(mock([step])).max_usd("10").approver(yes())).await;
    assert_eq!((outcome.status, world.ran().len()), (Status::ModelStopped, 0));
}

#[tokio::test]
async fn a_script_that_runs_out_names_the_request() {
    let outcome = run(World::default().agent(mock([call("look", "a")]))).await;
    assert_eq!(outcome.status, Status::Failed);
    assert_has(outcome.reason.unwrap(), "no step 2");
}

#[tokio::test]
async fn an_empty_answer_gets_one_nudge_and_is_never_sent_back() {
    let mock = mock([call("look", "a"), Step::say(""), Step::say(" \n"), done()]);
    let agent = World::default().agent(mock.clone()).build().unwrap();
    let outcome = agent.run("Go.").await.unwrap();
    assert_eq!((outcome.status, outcome.steps), (Status::Answered, 3));
    assert_has(&last_blocks(&mock, 2)[1], "empty");

    let later = agent.resume(&outcome.run).say("Well?").await.unwrap();
    assert_eq!(later.answer.as_deref(), Some("Done."));
}

#[tokio::test]
async fn signed_thinking_and_unknown_blocks_go_back_untouched() {
    let novelty = json!({"type": "novelty", "depth": [1, 2.5], "more": null});
    let mock = mock([
        call("look", "a").thinking("").block(novelty.clone()).and_say(" "),
        call("look", "b").thinking("Hm."),
        done(),
    ]);
    let outcome = run(World::default().agent(mock.clone())).await;

    assert_eq!(outcome.status, Status::Answered);
    let replayed = &sent(&mock)[2]["messages"][1]["content"];
    assert_eq!((&replayed[0]["type"], &replayed[0]["thinking"]), (&json!("thinking"), &json!("")));
    assert_eq!((&replayed[1], &replayed[2]["type"]), (&novelty, &json!("tool_use")));
}

#[tokio::test]
async fn a_failed_schema_enforcement_is_dropped_and_counts_as_a_failed_step() {
    let failed = || call("look", "a").stop_reason("schema_enforcement_failed");
    let (world, mock) = (World::default(), mock([failed(), done()]));
    assert_eq!(run(world.agent(mock.clone())).await.status, Status::Answered);
    assert_eq!(sent(&mock)[0]["messages"], sent(&mock)[1]["messages"]);

    let outcome = run(world.agent(crate::support::mock([failed(), failed(), failed()]))).await;
    assert_eq!((outcome.status, world.ran().len()), (Status::ErrorLimit, 0));
}

#[tokio::test]
async fn turkish_passes_unchanged_however_the_bytes_are_split() {
    let (task, name, answer) =
        ("İğne ve şemsiye kaç lira?", "Çağrı Öztürk", "Iğdır'da üç şişe 🥛 süt.");
    for bytes in 1..=7 {
        let mock =
            mock([call("look", name), Step::say(answer)]).chunk_bytes(bytes).delta_bytes(bytes + 1);
        let outcome =
            World::default().agent(mock.clone()).build().unwrap().run(task).await.unwrap();
        assert_eq!(outcome.answer.as_deref(), Some(answer));
        assert_eq!(last_blocks(&mock, 0)[0]["text"], task);
        assert_eq!(result(&mock, 1), format!("about {name}"));
    }
}

#[tokio::test]
async fn a_watcher_sees_the_pieces_and_is_told_to_take_back_a_broken_reply() {
    use dizgin::{Delta, Update};
    let shown = std::sync::Arc::new(std::sync::Mutex::new((String::new(), 0)));
    let (answer, screen) = ("An answer that is long enough for several pieces.", shown.clone());
    let agent = Agent::new(mock([Step::say(answer).fault(Fault::Error)])).build().unwrap();
    let watched = agent.run("Go.").watch(move |progress| {
        match (progress.update, &mut *screen.lock().unwrap()) {
            (Update::Delta(Delta::Text(more)), (text, _)) => text.push_str(more),
            (Update::Delta(Delta::Discard), (text, discarded)) => {
                *discarded += std::mem::take(text).len()
            }
            _ => {}
        }
    });
    watched.await.unwrap();

    let (text, discarded) = shown.lock().unwrap().clone();
    assert!(text == answer && discarded > 0, "{text} {discarded}");
}

#[tokio::test]
async fn a_call_in_a_reply_that_ends_the_turn_is_not_run() {
    for step in [call("look", "a"), call("look", "a").and_say("Done.")] {
        let world = World::default();
        let outcome = run(world.agent(mock([step.stop_reason("end_turn"), done()]))).await;
        assert_eq!(
            (outcome.status, outcomes(&outcome), world.ran().len()),
            (Status::Answered, vec![CallOutcome::NotRun], 0)
        );
    }
}

#[tokio::test]
async fn events_and_deltas_of_unknown_kinds_are_skipped() {
    let events = [
        r#"data: {"type":"message_start","message":{"usage":{"input_tokens":9}}}"#,
        "event: message_notice\ndata: {\"type\":\"message_notice\",\"message\":\"hello\"}",
        "event: ping\ndata: ping",
        "data:",
        r#"data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}"#,
        r#"data: {"type":"content_block_delta","index":0,"delta":{"type":"new_delta","text":{"a":1}}}"#,
        r#"data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hi","signature":null}}"#,
        r#"data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}"#,
        r#"data: {"type":"message_stop"}"#,
    ];
    let assemble = |events: [&str; 9]| {
        let chunks = events.map(|event| Ok(format!("{event}\n\n").into()));
        dizgin::perform::assemble(dizgin::Api::Anthropic, futures_util::stream::iter(chunks))
    };
    assert_eq!(assemble(events).await.unwrap().text, "Hi");
    let mut garbled = events;
    garbled[5] =
        r#"data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":5}}"#;
    assert!(assemble(garbled).await.is_err(), "a known piece is never dropped");
}
