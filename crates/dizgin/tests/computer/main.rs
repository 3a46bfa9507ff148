//! Computer use, on a display that each test starts.
#![cfg(unix)]

#[path = "../calling/mod.rs"]
mod calling;
mod desktop;

use std::sync::Arc;

use calling::{call, fails, ok};
use desktop::{Desktop, Picture};
use dizgin::testing::{Call, Mock, Script, Step};
use dizgin::tools::computer::Computer;
use dizgin::{Agent, Approval, Approver, Context, Decision, Pending, Status};
use serde_json::{Value, json};

#[test]
fn a_display_is_never_guessed() {
    for (display, expected) in [("", "`display` is empty"), ("screen", "X display `screen`")] {
        let error = Computer::new(display).tools().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs Xvfb and xterm"]
async fn whatever_moves_the_mouse_or_presses_a_key_asks_first() {
    let desktop = Desktop::start("640x480x24", "true").await;
    let specs = Vec::from_iter(desktop.tools.iter().map(|tool| tool.spec()));
    let unasked = specs.iter().filter(|spec| spec.approval_for(spec.effect) == Approval::Allow);
    assert_eq!(
        Vec::from_iter(unasked.map(|spec| &*spec.name)),
        ["screenshot", "zoom", "cursor_position", "wait"]
    );
    assert_eq!(specs.iter().filter(|spec| spec.repeatable).count(), 17);
}

#[tokio::test]
#[ignore = "needs Xvfb and xterm"]
async fn any_text_can_be_typed_and_keys_combine() {
    let desktop = Desktop::start("640x480x24", "true").await;
    let (key, type_text) = (desktop.tool("key"), desktop.tool("type"));
    ok(desktop.tool("left_click"), json!({"coordinate": [100, 60]})).await;
    ok(type_text, json!({"text": "wiped"})).await;
    ok(key, json!({"text": "Ctrl+U"})).await;
    ok(key, json!({"text": "Caps_Lock"})).await;
    let text = "Hi <a|b> \"Iğdır\" ĞÜŞİÖÇ üşöç € 日本";
    ok(type_text, json!({"text": text})).await;
    ok(key, json!({"text": "Caps_Lock"})).await;
    ok(key, json!({"text": "plus", "repeat": 2})).await;
    fails(key, json!({"text": "ctrl+retrun"}), "did you mean `return`").await;
    fails(type_text, json!({"text": "no\u{1b}"}), "cannot be typed").await;
    ok(key, json!({"text": "return"})).await;
    desktop.receives(&format!("{text}++\n")).await;
}

#[tokio::test]
#[ignore = "needs Xvfb and xterm"]
async fn buttons_reach_the_window_with_their_place_and_held_keys() {
    // The terminal reports each press as `ESC [ < button ; column ; row M`, and a release with `m`.
    let desktop = Desktop::start("640x480x24", r"stty raw -echo; printf '\33[?1000;1006h'").await;
    let at = json!({"coordinate": [5, 5]});
    let mut expected = String::new();
    for (name, input, events) in [
        ("right_click", at.clone(), "2;1;1M 2;1;1m"),
        ("double_click", at, "0;1;1M 0;1;1m 0;1;1M 0;1;1m"),
        ("scroll", json!({"scroll_direction": "down", "scroll_amount": 2}), "65;1;1M 65;1;1M"),
        ("left_click", json!({"text": "alt"}), "8;1;1M 8;1;1m"),
        ("left_mouse_down", json!({}), "0;1;1M"),
        ("left_mouse_up", json!({}), "0;1;1m"),
        (
            "left_click_drag",
            json!({"start_coordinate": [5, 5], "coordinate": [65, 35]}),
            "0;1;1M 0;11;3m",
        ),
    ] {
        ok(desktop.tool(name), input).await;
        expected.extend(events.split(' ').map(|event| format!("\u{1b}[<{event}")));
        desktop.receives(&expected).await;
    }
}

#[tokio::test]
#[ignore = "needs Xvfb and xterm"]
async fn a_cancelled_hold_lets_its_key_go() {
    let desktop = Desktop::start("640x480x24", "true").await;
    ok(desktop.tool("mouse_move"), json!({"coordinate": [100, 60]})).await;
    let context = Context::new("hold");
    context.cancel.cancel();
    let hold = desktop.tool("hold_key").call(json!({"text": "shift", "duration": 100}), context);
    assert!(hold.await.unwrap_err().effect_unknown);
    ok(desktop.tool("type"), json!({"text": "small\n"})).await;
    desktop.receives("small\n").await;
}

#[tokio::test]
#[ignore = "needs Xvfb and xterm"]
async fn a_large_screen_is_shown_smaller_and_points_follow() {
    // Half of this width is the longest edge that is shown.
    let desktop = Desktop::start("3136x400x24", "true").await;
    let screenshot = desktop.screenshot().await;
    assert_eq!(screenshot.size, (1568, 200));
    assert!(screenshot.is_white(170, 30) && !screenshot.is_white(200, 30));
    for (x, text) in [(200, "beside\n"), (170, "inside\n")] {
        ok(desktop.tool("left_click"), json!({"coordinate": [x, 30]})).await;
        ok(desktop.tool("type"), json!({"text": text})).await;
    }
    desktop.receives("inside\n").await;
    assert_eq!(ok(desktop.tool("cursor_position"), json!({})).await, "X=170,Y=30");
    fails(desktop.tool("left_click"), json!({"coordinate": [1568, 0]}), "1568x200").await;

    let zoom = call(desktop.tool("zoom"), json!({"region": [160, 20, 200, 40]})).await.unwrap();
    let zoom = Picture::decode(&zoom.media[0].base64);
    assert_eq!(zoom.size, (400, 200));
    assert!(zoom.is_white(100, 100) && !zoom.is_white(300, 100));
    fails(desktop.tool("zoom"), json!({"region": [9, 9, 9, 20]}), "within 1568x200").await;
}

#[tokio::test]
#[ignore = "needs Xvfb and xterm"]
async fn a_model_clicks_and_types_and_its_next_screenshot_shows_it() {
    let desktop = Arc::new(Desktop::start("640x480x24", "true").await);
    let step = |calls: &[(&str, Value)]| {
        let toolset = Some("computer".to_owned());
        let call = |(name, input): &(&str, Value)| Call {
            toolset: toolset.clone(),
            ..Call::new(*name, input.clone())
        };
        Step { calls: calls.iter().map(call).collect(), ..Step::default() }
    };
    let model = Mock::new(Script::new([
        step(&[("screenshot", json!({}))]),
        step(&[
            ("left_click", json!({"coordinate": [100, 60]})),
            ("type", json!({"text": "Merhaba, dünya"})),
            ("key", json!({"text": "Return"})),
            ("screenshot", json!({})),
        ]),
        Step::say("It is there."),
    ]));
    let (asks, asked) = std::sync::mpsc::channel();
    let watched = desktop.clone();
    let approver = Approver::new(move |call: Pending| {
        asks.send(call.tool.to_string()).unwrap();
        let desktop = watched.clone();
        async move {
            // On a loaded machine, the terminal may be slow to draw.
            if &*call.tool == "key" {
                desktop.shows(|picture| picture.ink() >= 50).await;
            }
            Decision::yes()
        }
    });
    let agent = Agent::new(model.clone()).tools(desktop.tools.clone()).approver(approver);
    let outcome = agent.build().unwrap().run("Greet the world.").await.unwrap();

    assert_eq!(outcome.status, Status::Answered, "{outcome:?}");
    assert_eq!(Vec::from_iter(asked.try_iter()), ["left_click", "type", "key"]);
    desktop.receives("Merhaba, dünya\n").await;
    let request = model.requests().pop().unwrap().json();
    let tools = request["tools"].as_array().unwrap();
    assert_eq!(tools.iter().filter(|tool| tool["type"] == "computer_toolset_20260801").count(), 1);
    let ink = |message: usize, result: usize| {
        let image = &request["messages"][message]["content"][result]["content"][1];
        Picture::decode(image["source"]["data"].as_str().expect("an image")).ink()
    };
    assert_eq!(ink(2, 0), 0);
    assert!(ink(4, 3) >= 50);
}
