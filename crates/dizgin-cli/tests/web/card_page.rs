//! Runs that wait, and a browser on a page with their cards.

use dizgin::Outcome;
use dizgin::testing::{Script, Step};
use serde_json::{Value, json};

use crate::agents::{folder, note};
use crate::browser::{Browser, Point};
use crate::served::Served;
use crate::support::{Folder, wait_until};

pub(crate) const DESKTOP: [u32; 2] = [1000, 1200];
pub(crate) const PHONE: [u32; 2] = [360, 740];

/// A browser on a served page. A card is known by the text that its call would note.
pub(crate) struct Page {
    pub(crate) browser: Browser,
    pub(crate) served: Served,
}

impl Page {
    pub(crate) fn open(folder: &Folder, size: [u32; 2], path: &str, parameters: &str) -> Self {
        let (served, browser) = (Served::store(folder), Browser::open("about:blank"));
        browser.resize(size);
        browser.go(&(served.page(path) + parameters));
        // A click sends its request at once, so this shows without a wait that none was sent.
        browser.value(
            "window.sent = [], window.fetch = new Proxy(fetch, {apply(fetch, _, [url, options]) {
                if (/\\/(approve|deny)\\?/.test(url)) sent.push(JSON.parse(options.body).call);
                return fetch(url, options);
            }}), null",
        );
        Self { browser, served }
    }

    /// The calls for which the page has sent a decision.
    pub(crate) fn sent(&self) -> Value {
        self.browser.value("sent")
    }

    /// The texts of the cards, from the top.
    pub(crate) fn cards(&self) -> String {
        self.browser.text(".ask dd").replace('\n', " ")
    }

    /// Waits until the call has a card that can be decided.
    #[track_caller]
    pub(crate) fn until_ready(&self, text: &str) {
        let is_ready = format!("{}?.querySelector('button[aria-disabled]') === null", card(text));
        wait_until(&format!("`{text}` can be decided"), || self.browser.value(&is_ready) == true);
    }

    #[track_caller]
    pub(crate) fn until_outcome(&self, text: &str, words: &str) {
        let has_words = format!("{}.textContent.includes({})", card(text), json!(words));
        wait_until(&format!("`{text}` is {words}"), || self.browser.value(&has_words) == true);
    }

    /// The middle of a card's button.
    #[track_caller]
    pub(crate) fn button(&self, text: &str, label: &str) -> Point {
        self.middle(&format!(
            "[...{}.querySelectorAll('button')].find(button => button.textContent === '{label}')",
            card(text)
        ))
    }

    #[track_caller]
    pub(crate) fn middle(&self, element: &str) -> Point {
        let middle = "[box.x + box.width / 2, box.y + box.height / 2].map(Math.round)";
        let point =
            self.browser.value(&format!("(box => {middle})({element}.getBoundingClientRect())"));
        serde_json::from_value(point).expect("a point")
    }

    /// A card's place and size in the viewport.
    pub(crate) fn bounds(&self, text: &str) -> Value {
        let sides = "[box.x, box.y, box.width, box.height].map(Math.round)";
        self.browser
            .value(&format!("(box => box && {sides})({}?.getBoundingClientRect())", card(text)))
    }

    pub(crate) fn scroll_to_end(&self) {
        self.browser.value("scrollTo(0, document.documentElement.scrollHeight)");
    }
}

/// A JavaScript expression for a call's card.
pub(crate) fn card(text: &str) -> String {
    let is_it = format!("card => card.querySelector('dd').textContent === '{text}'");
    format!("[...document.querySelectorAll('.ask')].find({is_it})")
}

/// Starts a run with these steps, which stops to wait.
pub(crate) fn start(folder: &Folder, steps: impl IntoIterator<Item = Step>) -> Outcome {
    let script = Script::new(steps.into_iter().chain(["Done.".into()]));
    // A run reads its script again when it goes on, so each has its own file.
    let name =
        (0..).map(|number| format!("{number}.json")).find(|name| folder.read(name).is_none());
    let name = name.expect("a free name");
    folder.write(&name, serde_json::to_vec(&script).expect("a script encodes"));
    let limits = ["--max-steps", "500", "--max-usd", "100"];
    folder.outcome(&[&["run", "agent.toml", "Note it.", "--script", &name], &limits[..]].concat())
}

/// A run for each text. The inbox has them in this order.
pub(crate) fn waiting<const N: usize>(mut texts: [&str; N]) -> (Folder, [Outcome; N]) {
    let folder = folder(&Script::new([]));
    texts.reverse();
    let mut runs = texts.map(|text| start(&folder, [note(text)]));
    runs.reverse();
    (folder, runs)
}

/// One reply with a call for each text.
pub(crate) fn notes_at_once(texts: &[impl AsRef<str>]) -> Step {
    let add =
        |step: Step, text: &_| step.and_call("note", json!({"text": AsRef::<str>::as_ref(text)}));
    texts[1..].iter().fold(note(texts[0].as_ref()), add)
}

pub(crate) fn decide(folder: &Folder, verb: &str, run: &Outcome, position: usize) {
    folder.run(&[verb, run.run.as_str(), run.pending[position].call.as_str()]);
}
