//! No change of a page moves another call's button under the pointer.
//!
//! A late click is made once no button is locked, so only the layout can make it harmless.

use std::process::Stdio;

use dizgin::testing::{Script, Step};
use serde_json::json;

use crate::agents::{folder, note, notes};
use crate::browser::ENTER;
use crate::card_page::{DESKTOP, PHONE, Page, card, decide, notes_at_once, start, waiting};
use crate::served::Owned;
use crate::support::{Folder, wait_until};

/// A write that lasts until the test makes the file `go`.
const SLOW_TOOL: &str = r#"
[[tools]]
name = "slow"
description = "Takes its time."
command = ["sh", "-c", "until [ -e go ] || [ ! -e agent.toml ]; do sleep 0.05; done"]
input_schema = { type = "object" }
"#;

fn with_slow_tool() -> Folder {
    let folder = folder(&Script::new([]));
    let agent = folder.read("agent.toml").expect("the file exists");
    folder.with("agent.toml", agent + SLOW_TOOL)
}

#[test]
#[ignore = "needs Chromium"]
fn a_double_click_on_deny_decides_one_call() {
    for size in [DESKTOP, PHONE] {
        let (folder, [milk, ..]) = waiting(["milk", "eggs", "rice"]);
        let page = Page::open(&folder, size, "/inbox", "");
        page.until_ready("milk");
        let (deny, bounds) = (page.button("milk", "Deny"), page.bounds("milk"));
        page.browser.double_click_at(deny);
        wait_until("a call is decided", || page.browser.text(".count") != "3");
        page.until_ready("rice");
        page.browser.click_at(deny);
        assert_eq!(page.sent(), json!([milk.pending[0].call]));

        page.until_outcome("milk", "Denied by web");
        assert_eq!(page.bounds("milk"), bounds);
        let link =
            page.browser.value(&format!("{}.querySelector('.outcome a').href", card("milk")));
        assert_eq!(link, page.served.page(&format!("/runs/{}", milk.run)));
        assert_eq!(page.served.get("/inbox")["total"]["runs"], 2);
        assert_eq!(page.browser.complaints(), json!([]));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_after_a_card_arrives_decides_the_call_that_it_was_aimed_at() {
    for size in [DESKTOP, PHONE] {
        let (folder, [milk]) = waiting(["milk"]);
        let page = Page::open(&folder, size, "/inbox", "");
        let approve = page.button("milk", "Approve");
        // These make the page long enough for a scroll bar.
        start(&folder, [notes_at_once(&["eggs", "rice", "salt", "tea", "figs"])]);
        page.until_ready("eggs");
        page.until_ready("milk");
        page.browser.click_at(approve);
        assert_eq!(page.sent(), json!([milk.pending[0].call]));
        assert_eq!(page.cards(), "milk eggs rice salt tea figs");
        assert_eq!(page.button("milk", "Approve"), approve);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_after_a_call_is_settled_elsewhere_decides_nothing() {
    let (folder, [milk, eggs, rice, salt, _]) = waiting(["milk", "eggs", "rice", "salt", "tea"]);
    let page = Page::open(&folder, [1000, 1800], "/inbox", "");
    let bounds = page.bounds("tea");
    let settle = |text, left: &str, outcome, change: &dyn Fn()| {
        let approve = page.button(text, "Approve");
        change();
        page.browser.until(".count", left);
        page.until_ready("tea");
        page.browser.click_at(approve);
        assert_eq!(page.sent(), json!([]), "{text}");
        page.until_outcome(text, outcome);
        assert_eq!(page.bounds("tea"), bounds, "{text}");
    };
    settle("milk", "4", "Approved by", &|| decide(&folder, "approve", &milk, 0));
    settle("eggs", "3", "Denied by Ada (web): <b>No", &|| {
        let reason = "<b>No</b>, not these. ".repeat(40);
        let body = json!({"call": eggs.pending[0].call, "by": "Ada", "reason": reason});
        page.served.post(&format!("/runs/{}/deny", eggs.run), body);
    });
    settle("rice", "2", "its run was deleted", &|| drop(folder.run(&["rm", rice.run.as_str()])));
    settle("salt", "1", "No longer waiting", &|| {
        page.served.post(&format!("/runs/{}/resume", salt.run), json!({"message": "Leave it."}));
    });
}

#[test]
#[ignore = "needs Chromium"]
fn the_next_question_of_a_run_does_not_take_the_place_of_the_last() {
    for (size, path) in [(DESKTOP, "/inbox"), (DESKTOP, "/runs/last"), (PHONE, "/runs/last")] {
        let folder = folder(&Script::new([]));
        let run = start(&folder, [note("milk"), note("eggs")]);
        let page = Page::open(&folder, size, path, "");
        page.until_ready("milk");
        page.scroll_to_end();
        let (deny, bounds) = (page.button("milk", "Deny"), page.bounds("milk"));
        page.browser.double_click_at(deny);
        assert_eq!(page.sent(), json!([run.pending[0].call]), "{size:?} {path}");
        page.until_ready("eggs");
        page.browser.click_at(deny);
        assert_eq!(page.sent(), json!([run.pending[0].call]), "{size:?} {path}");
        assert_eq!(page.bounds("milk"), bounds, "{size:?} {path}");
        assert_eq!(page.cards(), "milk eggs");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_cards_of_a_run_keep_their_places_while_its_timeline_grows() {
    for size in [[1000, 2000], PHONE] {
        let folder = folder(&Script::new([]));
        let run = start(&folder, [notes_at_once(&["milk", "eggs", "rice"])]);
        let page = Page::open(&folder, size, "/runs/last", "");
        page.scroll_to_end();
        let (deny, bounds) = (page.button("eggs", "Deny"), page.bounds("rice"));
        decide(&folder, "deny", &run, 0);
        page.browser.until(".aside", "Denied");
        page.until_ready("eggs");
        assert_eq!(page.bounds("rice"), bounds, "{size:?}");
        page.browser.click_at(deny);
        assert_eq!(page.sent(), json!([run.pending[1].call]), "{size:?}");

        // `last` now names another run, and this one's heading loses its link to the cards.
        page.until_outcome("eggs", "Denied by web");
        wait_until("it waits", || page.served.get("/inbox")["total"]["runs"] == 1);
        start(&folder, [note("salt")]);
        decide(&folder, "approve", &run, 2);
        page.browser.until(".prose", "Done.");
        assert_eq!((page.bounds("rice"), page.cards()), (bounds, "milk eggs rice".into()));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_card_keeps_its_place_when_its_step_leaves_the_page_of_a_long_run() {
    let folder = folder(&Script::new([]));
    let sections: String = (0..220).map(|number| format!("# S{number}\n\nText.\n")).collect();
    folder.write("notes.md", sections);
    let read = |number| Step::call("read", json!({"section": format!("S{number}")}));
    let (before, after) = ((0..110).map(read), (110..220).map(read));
    let run = start(&folder, before.chain([note("milk")]).chain(after).chain([note("eggs")]));
    let page = Page::open(&folder, DESKTOP, "/runs/last", "");
    page.scroll_to_end();
    let (approve, bounds) = (page.button("milk", "Approve"), page.bounds("milk"));
    decide(&folder, "approve", &run, 0);
    page.until_ready("eggs");
    page.browser.click_at(approve);
    assert_eq!((page.sent(), page.bounds("milk")), (json!([]), bounds));
}

#[test]
#[ignore = "needs Chromium"]
fn an_older_page_gets_its_next_card_at_the_end() {
    let (folder, [milk, _, rice, ..]) = waiting(["milk", "eggs", "rice", "salt", "tea"]);
    let page = Page::open(&folder, PHONE, "/inbox", &format!("&limit=3&before={}", milk.run));
    page.scroll_to_end();
    let (deny, bounds) = (page.button("rice", "Deny"), page.bounds("salt"));
    decide(&folder, "deny", &rice, 0);
    page.until_ready("tea");
    page.browser.click_at(deny);
    assert_eq!((page.sent(), page.bounds("salt")), (json!([]), bounds));
    assert_eq!(page.cards(), "eggs rice salt tea");
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_that_gets_shorter_does_not_scroll() {
    let (folder, [.., salt]) = waiting(["milk", "eggs", "rice", "salt"]);
    let page = Page::open(&folder, PHONE, "/inbox", "&limit=3");
    page.scroll_to_end();
    let deny = page.button("rice", "Deny");
    decide(&folder, "deny", &salt, 0);
    wait_until("no page is older", || !page.browser.text("#pager").contains("Older"));
    assert_eq!(page.button("rice", "Deny"), deny);
}

#[test]
#[ignore = "needs Chromium"]
fn a_call_whose_question_changes_gets_a_new_card_with_the_typed_text() {
    let folder = with_slow_tool();
    let run = start(&folder, [note("milk").and_call("slow", json!({}))]);
    let page = Page::open(&folder, [1000, 2000], "/inbox", "");
    page.browser.type_in("[name=reason]", "No milk.");
    let first = "document.querySelector('.approve')";
    let approve = page.middle(first);
    folder.run(&["resume", run.run.as_str(), "--allow", "slow"]).ends(4, &[]);
    page.browser.until(".ask:last-child", "then runs without a question");
    page.browser.type_in(".ask:last-child .approve", "");
    page.browser.click_at(approve);
    assert_eq!((page.sent(), page.middle(first)), (json!([]), approve));
    page.browser.until(".ask:first-child .outcome", "Replaced");
    let typed = page.browser.value("document.querySelector('.ask:last-child [name=reason]').value");
    assert_eq!(typed, "No milk.");
}

#[test]
#[ignore = "needs Chromium"]
fn a_card_that_newer_runs_push_off_the_list_keeps_its_text_and_can_be_decided() {
    let (folder, [milk]) = waiting(["milk"]);
    let page = Page::open(&folder, DESKTOP, "/inbox", "&limit=1");
    page.browser.type_in("[name=reason]", "We have some.");
    let deny = page.button("milk", "Deny");
    start(&folder, [note("eggs")]);
    page.until_ready("eggs");
    page.browser.click_at(deny);
    assert_eq!(page.sent(), json!([milk.pending[0].call]));
    page.until_outcome("milk", "Denied by web: We have some.");
}

#[test]
#[ignore = "needs Chromium"]
fn an_error_message_moves_no_card_and_the_call_can_be_decided_again() {
    let (folder, [milk, _]) = waiting(["milk", "eggs"]);
    let page = Page::open(&folder, PHONE, "/inbox", "");
    page.until_ready("milk");
    let (approve, bounds) = (page.button("milk", "Approve"), page.bounds("eggs"));
    // The server refuses a request with a field that it does not know.
    page.browser
        .value("window.field = document.querySelector('[name=call]'), field.name = 'wrong'");
    page.browser.click_at(approve);
    page.browser.until("#notice", "unknown field `wrong`");
    assert_eq!(page.bounds("eggs"), bounds);

    page.browser.value("field.name = 'call'");
    page.until_ready("milk");
    page.browser.click_at(approve);
    page.until_outcome("milk", "Approved by web");
    assert_eq!(page.sent(), json!([null, milk.pending[0].call]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_second_enter_or_space_decides_nothing_and_the_focus_stays() {
    let folder = folder(&Script::new([]));
    let run = start(&folder, [note("milk"), note("eggs")]);
    let page = Page::open(&folder, DESKTOP, "/runs/last", "");
    page.browser.type_in(".approve", &ENTER.repeat(2));
    page.until_ready("eggs");
    page.browser.press(&format!("{ENTER} "));
    assert_eq!((page.sent(), notes(&folder)), (json!([run.pending[0].call]), 1));
    let has_focus = format!("{}?.contains(document.activeElement)", card("milk"));
    assert_eq!(page.browser.value(&has_focus), true);
}

#[test]
#[ignore = "needs Chromium"]
fn a_full_page_takes_new_cards_after_a_clear_and_a_double_click_on_that_decides_nothing() {
    let folder = folder(&Script::new([]));
    let texts: Vec<_> = (0..199).map(|number| format!("item {number}")).collect();
    let many = start(&folder, [notes_at_once(&texts)]);
    start(&folder, [note("milk")]);
    let page = Page::open(&folder, PHONE, "/inbox", "");
    page.browser.type_in("[name=reason]", "We have");
    start(&folder, [note("eggs")]);
    folder.run(&["rm", many.run.as_str()]).ends(0, &[]);
    page.until_outcome("item 198", "its run was deleted");
    let is_full =
        || page.browser.value("document.querySelector('#full').checkVisibility()") == true;
    wait_until("the page is full", is_full);
    assert!(!page.cards().contains("eggs"));

    page.scroll_to_end();
    let clear = page.middle("document.querySelector('#clear')");
    page.browser.double_click_at(clear);
    page.until_ready("eggs");
    page.browser.click_at(clear);
    assert_eq!((page.sent(), page.cards(), is_full()), (json!([]), "milk eggs".into(), false));
    assert_eq!(page.browser.value("document.querySelector('[name=reason]').value"), "We have");
}

#[test]
#[ignore = "needs Chromium"]
fn a_card_stays_open_with_its_text_while_an_earlier_call_of_a_sub_agent_runs() {
    let folder = with_slow_tool();
    let calls =
        Step::call("slow", json!({"text": "slow"})).and_call("note", json!({"text": "milk"}));
    let script = Script::new([Step::call("helper", json!({"task": "Note it."})), "Done.".into()]);
    let folder = folder.with_script(&script.agent("helper", Script::new([calls, "Done.".into()])));
    folder.run(&["run", "boss.toml", "Delegate.", "--script", "script.json"]).ends(4, &[]);
    let page = Page::open(&folder, DESKTOP, "/inbox", "");
    page.browser.type_in(".ask + .ask [name=reason]", "We have some.");
    let deny = page.button("milk", "Deny");
    page.browser.click(".approve");
    page.until_outcome("slow", "Approved by web");
    assert!(page.browser.text(".ask + .ask").contains("Waiting for a decision"));

    folder.write("go", "");
    page.served.until("waiting");
    page.until_ready("milk");
    page.browser.click_at(deny);
    page.until_outcome("milk", "Denied by web: We have some.");
}

#[test]
#[ignore = "needs Chromium"]
fn following_a_run_scrolls_to_a_new_card_but_not_to_its_buttons() {
    let folder = with_slow_tool();
    let run =
        start(&folder, [Step::call("slow", json!({})).and_say("Word ".repeat(300)), note("milk")]);
    let mut approve = folder.command(&["approve", run.run.as_str(), run.pending[0].call.as_str()]);
    let _driver = Owned(approve.stderr(Stdio::null()).spawn().expect("the binary starts"));
    wait_until("it runs", || folder.run(&["show", "last", "--json"]).json()["status"] == "running");
    let page = Page::open(&folder, PHONE, "/runs/last", "");
    page.scroll_to_end();
    folder.write("go", "");
    page.until_ready("milk");
    let height = i64::from(PHONE[1]);
    assert!(page.bounds("milk")[1].as_i64().is_some_and(|top| top < height));
    assert!(page.button("milk", "Approve")[1] > height);
}

#[test]
#[ignore = "needs Chromium"]
fn the_second_click_of_a_double_click_decides_nothing_even_if_a_button_has_come_under_it() {
    let (folder, _) = waiting(["milk", "eggs", "rice", "salt"]);
    let page = Page::open(&folder, PHONE, "/inbox", "");
    page.until_ready("milk");
    let [x, y] = page.button("milk", "Approve");
    // This stands for a link that leads to a card: the first click scrolls a button under the pointer.
    page.browser.value("addEventListener('click', () => scrollBy(0, 80), {once: true})");
    page.browser.double_click_at([x, y - 80]);
    assert_eq!((page.button("milk", "Approve"), page.sent()), ([x, y - 80], json!([])));
}
