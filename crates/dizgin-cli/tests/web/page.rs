//! The served page and the HTML file.

use dizgin::testing::{Fault, Script, Step};
use serde_json::json;

use crate::agents::{self, UNRULY, folder, has_all, note, note_and_answer, notes};
use crate::browser::{Browser, ENTER, TAB};
use crate::served::{CLIENT, Served, text};
use crate::support::{Folder, wait_until};

fn waiting(script: &Script, task: &str) -> Folder {
    let folder = folder(script);
    folder.run(&["run", "agent.toml", task, "--script", "script.json"]).ends(4, &[]);
    folder
}

#[test]
#[ignore = "needs Chromium"]
fn a_person_starts_a_run_watches_it_stream_and_approves_its_write_once() {
    // The stall holds the first words on the page for as long as the test needs.
    let first = note("milk").and_say("I will note that down for you.").fault(Fault::Stalled);
    let folder = folder(&Script::new([first, Step::say("It is **noted**.")]));
    let served = Served::agent(&folder);
    let browser = Browser::open(&served.address.url);
    browser.until(".empty", "No runs yet");
    browser.type_in("#start textarea", "Note milk.");
    browser.click("#start button");
    browser.until(".draft", "I w");
    browser.click("#cancel button");
    browser.click("#resume button");
    browser.until(".ask", "milk");
    assert_eq!(notes(&folder), 0);

    browser.value("window.old = document.querySelector('.ask').cloneNode(true), null");
    browser.click(".approve");
    browser.until(".prose strong", "noted");
    browser.until(".aside", "Approved by web");
    assert_eq!((notes(&folder), browser.complaints()), (1, json!([])));

    // The old approval, as a page that has not been refreshed still shows it.
    let before = served.until("answered");
    browser.value("old.querySelector('button').ariaDisabled = null, document.body.append(old)");
    browser.click(".approve");
    browser.until("#notice", "decided already");
    assert_eq!((notes(&folder), served.get("/runs/last")), (1, before));
}

#[test]
#[ignore = "needs Chromium"]
fn the_inbox_fills_by_itself_keeps_what_is_typed_and_works_by_keyboard() {
    let folder = waiting(&note_and_answer(), "The first.");
    let served = Served::store(&folder);
    let browser = Browser::open(&served.page("/inbox"));
    browser.type_in("[name=reason]", "We have");
    let first = served.get("/runs/last")["run"].as_str().expect("an id").to_owned();
    folder.run(&["run", "agent.toml", "The second.", "--script", "script.json"]).ends(4, &[]);
    browser.until(".count", "2");
    assert_eq!(browser.value("document.activeElement.value"), "We have");

    browser.type_in(":focus", &format!(" milk.{TAB}{ENTER}"));
    browser.until(".count", "1");
    browser.type_in(".approve", ENTER);
    browser.until(".empty", "Nothing waits");
    served.until("answered");
    has_all(&folder.run(&["show", &first]).stdout, &["Denied by web: We have milk."]);
    assert_eq!(notes(&folder), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn markup_stays_text_and_nothing_that_a_model_names_is_fetched() {
    let folder = waiting(&agents::unruly(), UNRULY);
    folder.write("run.html", folder.run(&["show", "last", "--html"]).stdout);
    let served = Served::store(&folder);
    let file = format!("file://{}", folder.path("run.html").display());
    let whole_run = ["h1", ".message", ".prose", "summary code", ".inside dd", ".ask"];
    let browser = Browser::open("about:blank");
    for (url, places) in [
        (served.page("/"), &[".task"][..]),
        (served.page("/inbox"), &[".origin", ".ask"]),
        (served.page("/runs/last"), &whole_run),
        (file, &whole_run),
    ] {
        browser.go(&url);
        for place in places {
            has_all(&browser.text(place), &["<script>document.title='acted'</script><img"]);
        }
        assert!(!browser.text("html").contains(['\u{1b}', '\u{7}', '\u{202e}']), "{url}");
        assert_eq!(browser.value("document.querySelectorAll('img, body script').length"), 0);
        let fetched = browser.value("performance.getEntriesByType('resource').map(it => it.name)");
        assert!(!fetched.to_string().contains("named"), "{fetched}");
        assert_eq!(browser.complaints(), json!([]), "{url}");
    }
    assert_eq!(browser.text(".ask mark"), "\\u001b\n\\u0007\n\\u202e\n\\u200b");
}

#[test]
fn the_file_has_the_timeline_and_the_charts_and_names_nothing_to_load() {
    let mut script = agents::unruly();
    script.steps[0].say = Some(format!("Look: {UNRULY} &#x202e; [this](javascript:alert(1))"));
    let folder = waiting(&script, UNRULY);
    let page = folder.run(&["show", "last", "--html"]).ends(0, &[]).stdout;
    has_all(&page, &["Step 2", "<svg", "cap $1.00", "a picture <span", "dizgin approve"]);
    for unwanted in ["<script", "<img", "<a ", "src=\"", "url(", "\u{1b}", "\u{202e}"] {
        assert!(!page.contains(unwanted), "{unwanted:?} is in:\n{page}");
    }
}

#[test]
fn an_edit_that_waits_is_shown_as_a_diff() {
    let edit = json!({"path": "a.txt", "old_text": "old", "new_text": "new"});
    let agent = "[model]\nname = 'claude-opus-5-5'\n[files]\nroot = 'repo'\nwrite = true\n";
    let folder = folder(&Script::new([Step::call("edit_file", edit)]));
    let folder = folder.with("agent.toml", agent).with("repo/a.txt", "the old line\n");
    let served = Served::agent(&folder);
    served.post("/runs", json!({"task": "Edit."}));
    served.until("waiting");
    let (_, inbox) = text(CLIENT.get(served.page("/inbox")));
    has_all(&inbox, &["\"removed\">-the old line<", "\"added\">+the new line<"]);
}

#[test]
fn a_long_run_is_served_in_parts_and_is_whole_in_the_file() {
    let reads = (0..450).map(|number| Step::call("read", json!({"section": format!("S{number}")})));
    let sections: String = (0..450).map(|number| format!("# S{number}\n\nText.\n")).collect();
    let folder = folder(&Script::new(reads.chain(["Done.".into()]))).with("notes.md", sections);
    let limits = ["--max-steps", "500", "--max-usd", "100"];
    let run = ["run", "agent.toml", "Read.", "--script", "script.json"];
    folder.run(&[&run[..], &limits].concat()).ends(0, &[]);
    let served = Served::store(&folder);
    let steps = |page: &str| page.matches("<h3>Step ").count();

    let (_, latest) = text(CLIENT.get(served.page("/runs/last")));
    assert!(steps(&latest) == 99 && latest.contains("<h3>Step 451 ") && latest.contains("Earlier"));
    let (_, first) = text(CLIENT.get(served.page("/runs/last") + "&before=100"));
    assert!(first.contains("<h3>Step 1 ") && first.contains("Later") && !first.contains("Earlier"));
    assert_eq!(steps(&folder.run(&["show", "last", "--html"]).stdout), 451);
}

#[test]
fn a_batch_opens_as_the_list_of_its_runs_whose_calls_are_in_the_inbox() {
    let folder = folder(&note_and_answer()).with("tasks.txt", "The first.\nThe second.\n");
    folder.run(&[
        "batch",
        "agent.toml",
        "tasks.txt",
        "--total-usd",
        "1",
        "--script",
        "script.json",
    ]);
    let served = Served::store(&folder);
    has_all(&text(CLIENT.get(served.page("/runs/last"))).1, &["The first.", "The second."]);

    let waiting = &served.get("/inbox")["runs"][1];
    let path = format!("/runs/{}", waiting["run"].as_str().expect("an id"));
    has_all(&text(CLIENT.get(served.page(&path))).1, &["Part of", "Approve"]);
    served.post(&format!("{path}/approve"), json!({"call": waiting["pending"][0]["call"]}));
    wait_until("it is answered", || served.get(&path)["status"] == "answered");
    assert_eq!((notes(&folder), &served.get("/inbox")["total"]["runs"]), (1, &json!(1)));
}
