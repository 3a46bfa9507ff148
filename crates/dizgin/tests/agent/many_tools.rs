//! Tools that are deferred behind a search.

use dizgin::Api;

use crate::support::*;

fn agent(world: &World, api: Api, mock: &Mock) -> AgentBuilder {
    let tool = |number| {
        let world = world.clone();
        let subject = if number == 170 { "a refund for an order" } else { "a record" };
        Tool::new(
            &format!("service_{number}"),
            format!("Creates {subject} in system {number}."),
            move |Name { name }| {
                world.note(format!("{number} {name}"));
                std::future::ready(Ok::<_, ToolError>("Created."))
            },
        )
    };
    let model =
        ModelSettings { api, ..ModelSettings::new("claude-opus-5-5") }.scripted(mock.clone());
    Agent::new(model).tools((0..200).map(tool))
}

#[tokio::test]
async fn with_200_tools_the_first_request_is_under_a_fifth_of_its_undeferred_size() {
    let mock = mock([done()]);
    run(agent(&World::default(), Api::Anthropic, &mock)).await;
    run(agent(&World::default(), Api::Anthropic, &mock).listed_tools(200)).await;

    let sizes: Vec<_> = mock.requests().iter().map(|request| request.body.len()).collect();
    assert!(sizes[0] * 5 <= sizes[1], "{sizes:?}");
    println!("deferred and undeferred bytes: {sizes:?}");
}

#[tokio::test]
async fn a_deferred_tool_is_found_and_called_through_the_gate_on_either_api() {
    for api in [Api::Anthropic, Api::OpenAi] {
        let call = |input| {
            Step::call("call_tool", json!({"name": "service_170", "input": input})).thinking("")
        };
        let search = Step::call("search_tools", json!({"query": "create a refund"})).thinking("");
        let (world, mock) =
            (World::default(), mock([search, call(json!({})), call(named("o-1")), done()]));
        let agent = agent(&world, api, &mock).approver(Approver::later()).build().unwrap();
        let waiting = agent.run("Refund o-1.").await.unwrap();
        let pending = &waiting.pending[0];
        assert_eq!((&*pending.tool, &pending.input), ("service_170", &named("o-1")));

        let outcome =
            agent.resume(&waiting.run).decide(pending.call.clone(), Decision::yes()).await.unwrap();
        assert_eq!((outcome.status, world.ran()), (Status::Answered, vec!["170 o-1".to_owned()]));
        assert_has(&sent(&mock)[1]["messages"], r#"[{\"name\":\"service_170\""#);
        assert_eq!(sent(&mock)[0]["tools"], sent(&mock)[3]["tools"]);
    }
}
