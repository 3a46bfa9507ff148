//! Summaries, cuts and recall.

use Purpose::{Step as Stepped, Summary};
use dizgin::Model;

use crate::support::*;

fn at(tokens: u64) -> Memory {
    Memory { summarize_at_tokens: tokens, ..Memory::default() }
}

fn script(steps: impl IntoIterator<Item = Step>) -> Mock {
    Mock::new(Script::new(steps).summaries(["Ahri: Q 40 to 45.", "More.", "Yet more."]))
}

#[tokio::test]
async fn just_over_the_threshold_there_is_a_summary_and_just_under_it_none() {
    // The reply's 100 tokens, and 6,000 bytes at 3.3 a token.
    let grown = 100 + 1818;
    for (threshold, expected) in
        [(grown, vec![Stepped, Stepped]), (grown - 1, vec![Stepped, Summary, Stepped])]
    {
        let mock = script([call("page", 1).output_tokens(100), done()]);
        let outcome = run(World::default().agent(mock.clone()).memory(at(threshold))).await;
        assert_eq!(purposes(&mock), expected);
        assert_eq!(
            (outcome.steps, outcome.usd),
            (2, mock.bill()),
            "a summary costs, and is no step"
        );
    }
}

#[tokio::test]
async fn the_history_restarts_with_the_users_words_the_summary_and_the_writes() {
    let mock = script([
        done().thinking(""),
        call("save", "notes").thinking(""),
        call("page", 1).thinking(""),
        done(),
    ]);
    let agent =
        World::default().agent(mock.clone()).memory(at(1000)).approver(yes()).build().unwrap();
    let first = agent.run("İlk söz.").await.unwrap();
    assert_eq!(agent.resume(&first.run).say("Son söz.").await.unwrap().status, Status::Answered);

    let (summary, after) = (&sent(&mock)[3], &sent(&mock)[4]);
    assert_eq!((&summary["tools"], &summary["tool_choice"]), (&after["tools"], &Value::Null));
    assert_eq!(after["messages"].as_array().unwrap().len(), 1);
    for phrase in ["İlk söz.", "Son söz.", "Ahri: Q 40 to 45.", r#"save {"name":"notes"}"#] {
        assert_has(after["messages"][0]["content"][0]["text"].as_str().unwrap(), phrase);
    }
}

#[tokio::test]
async fn after_a_summary_the_same_pure_call_runs_again() {
    let world = World::default();
    run(world.agent(script([call("page", 1), call("page", 1), done()])).memory(at(1000))).await;
    assert_eq!(world.ran(), ["page 1", "page 1"]);
}

#[tokio::test]
async fn a_cut_summary_replaces_nothing_and_is_not_tried_at_every_step() {
    let steps = [call("page", 1), call("look", 1), call("look", 2), done()];
    let mock = Mock::new(
        Script::new(steps).summaries([Step::say("Half a sum").stop_reason("max_tokens")]),
    );
    let outcome = run(World::default().agent(mock.clone()).memory(at(1000))).await;

    assert_eq!(
        (outcome.status, purposes(&mock)),
        (Status::Answered, vec![Stepped, Summary, Stepped, Stepped, Stepped])
    );
    assert_eq!(sent(&mock)[4]["messages"].as_array().unwrap().len(), 7);
}

#[tokio::test]
async fn a_system_prompt_over_the_threshold_causes_no_summary() {
    let mock = mock([call("look", 1), call("look", 2), done()]);
    run(World::default().agent(mock.clone()).system("Rule. ".repeat(3000)).memory(at(1000))).await;
    assert_eq!(purposes(&mock), [Stepped; 3]);
}

#[tokio::test]
async fn a_prompt_that_is_too_long_is_shrunk_without_the_model() {
    let page = |number| call("page", number).thinking("");
    let mock = mock([page(1), page(2), page(3), done()]).context_window(5000);
    let outcome = run(World::default().agent(mock.clone())).await;

    assert_eq!(outcome.status, Status::Answered, "{outcome:?}");
    let last = sent(&mock).pop().unwrap().to_string();
    assert!(
        last.contains("removed to save space")
            && last.contains("3....")
            && !last.contains("signature")
    );
}

#[tokio::test]
async fn a_task_that_no_shrinking_fits_is_a_context_limit() {
    let model = Model::from(mock([done()])).context_window(2000);
    let outcome = Agent::new(model).build().unwrap().run("word ".repeat(3000)).await.unwrap();
    assert_eq!(outcome.status, Status::ContextLimit);
}

#[tokio::test]
async fn a_huge_result_is_its_head_and_tail_and_recall_reaches_the_middle() {
    let dump = World::default()
        .tool("dump", |_| format!("HEAD{0}İğne 4471{0}TAIL", "ş".repeat(5_000_000)))
        .read();
    let recall = |input| Step::call("recall", input);
    let mock = mock([
        call("dump", "x"),
        recall(json!({"query": "ğNE 44"})),
        recall(json!({"id": "1.1", "offset": 10_000_004})),
        done(),
    ]);
    run(Agent::new(mock.clone()).tool(dump)).await;

    let shown = result(&mock, 1);
    assert!(shown.len() < 33_000 && shown.starts_with("HEAD") && shown.ends_with("TAIL"));
    assert_has(shown, "of 20000019 are left out");
    assert_has(result(&mock, 2), "İğne 4471");
    let page = result(&mock, 3);
    assert!(
        page.starts_with("İğne 4471")
            && page.contains("Go on with offset")
            && !page.contains("[Cut")
    );
}

#[tokio::test]
async fn the_results_of_one_step_share_a_cap() {
    let dump = World::default().tool("dump", |name| name.repeat(30_000)).read();
    let mock = mock([
        (1..20).fold(call("dump", 0), |step, number| step.and_call("dump", named(number))),
        done(),
    ]);
    run(Agent::new(mock.clone()).tool(dump)).await;

    let sizes: Vec<_> = last_blocks(&mock, 1)
        .iter()
        .map(|block| block["content"].as_str().unwrap().len())
        .collect();
    assert!(
        sizes.iter().sum::<usize>() < 5 * 32_768 && sizes.iter().all(|&size| size > 1000),
        "{sizes:?}"
    );
}

#[tokio::test]
async fn recall_finds_what_a_summary_replaced_but_nothing_of_another_run() {
    let search = |query| Step::call("recall", json!({"query": query}));
    let mock = script([
        call("look", "Zed").and_call("page", named(1)),
        search("about zed"),
        search("other task"),
        done(),
    ]);
    let agent = World::default().agent(mock.clone()).memory(at(1000)).build().unwrap();
    agent.run("The other task.").await.unwrap();
    agent.run("This one.").await.unwrap();

    assert_has(result(&mock, 8), r#""id":"1.1""#);
    assert_has(result(&mock, 9), "Nothing matches");
}

#[tokio::test]
async fn a_local_model_is_shown_recall_only_once_a_result_is_cut() {
    let mock = mock([call("look", 1), call("page", 1), done()]);
    let model = ModelSettings::new("local").scripted(mock.clone()).price(dizgin::Price::default());
    run(World::default()
        .agent(model)
        .memory(Memory { max_result_bytes: 1000, ..Memory::default() }))
    .await;

    let lists_recall = |body: &Value| body["tools"].to_string().contains("recall");
    assert_eq!(sent(&mock).iter().map(lists_recall).collect::<Vec<_>>(), [false, false, true]);
}
