//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::served::{CLIENT, Owned, json};
use crate::support::{RUNTIME, wait_until};

/// WebDriver's name for the field that holds an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub(crate) const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";

/// A place in the viewport, in CSS pixels.
pub(crate) type Point = [i64; 2];

pub(crate) struct Browser {
    session: String,
    _driver: Owned,
}

impl Browser {
    pub(crate) fn open(url: &str) -> Self {
        let mut driver = Command::new("chromedriver");
        driver.arg("--port=0").stdout(Stdio::piped()).stderr(Stdio::null());
        let mut driver = Owned(driver.spawn().expect("chromedriver is installed"));
        let output = BufReader::new(driver.0.stdout.as_mut().expect("a pipe"));
        let port = output.lines().map_while(Result::ok).find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        let sessions = format!("http://127.0.0.1:{}/session", port.expect("chromedriver starts"));
        let wishes = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"args": flags()},
            "goog:loggingPrefs": {"browser": "ALL"},
        }}});
        let (_, made) = json(CLIENT.post(&sessions).body(wishes.to_string()));
        let id = made["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{made}"));
        let browser = Self { session: format!("{sessions}/{id}"), _driver: driver };
        browser.go(url);
        browser
    }

    pub(crate) fn go(&self, url: &str) {
        self.command("/url", json!({"url": url}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub(crate) fn value(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of all that a selector finds.
    pub(crate) fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.value(&format!("{all}.map(found => found.textContent).join('\\n')"));
        text.as_str().expect("text").to_owned()
    }

    #[track_caller]
    pub(crate) fn until(&self, selector: &str, words: &str) {
        wait_until(&format!("{selector} has `{words}`"), || self.text(selector).contains(words));
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) {
        self.command(&format!("{}/click", self.element(selector)), json!({}));
    }

    #[track_caller]
    pub(crate) fn type_in(&self, selector: &str, keys: &str) {
        self.command(&format!("{}/value", self.element(selector)), json!({"text": keys}));
    }

    /// Clicks with the mouse, on whatever is there by then.
    pub(crate) fn click_at(&self, point: Point) {
        self.clicks_at(point, 1);
    }

    pub(crate) fn double_click_at(&self, point: Point) {
        self.clicks_at(point, 2);
    }

    /// Presses keys on whatever has the focus.
    pub(crate) fn press(&self, keys: &str) {
        let press = |key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let actions: Vec<_> = keys.chars().flat_map(press).collect();
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": actions});
        self.command("/actions", json!({"actions": [keyboard]}));
    }

    /// Sets the viewport's size, which can be smaller than Chromium lets a window be.
    pub(crate) fn resize(&self, [width, height]: [u32; 2]) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let call = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size});
        self.command("/goog/cdp/execute", call);
    }

    /// What has gone to the console: script errors, failed loads, and all that the policy blocked.
    pub(crate) fn complaints(&self) -> Value {
        self.command("/se/log", json!({"type": "browser"}))
    }

    fn clicks_at(&self, [x, y]: Point, count: usize) {
        let mut actions = vec![json!({"type": "pointerMove", "x": x, "y": y, "duration": 0})];
        for click in 0..count {
            // As long as a person takes, so that the page can change between two clicks.
            actions.extend((click > 0).then(|| json!({"type": "pause", "duration": 300})));
            actions.extend(
                ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0})),
            );
        }
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": actions});
        self.command("/actions", json!({"actions": [mouse]}));
        // Otherwise the driver counts the next click as part of this double click.
        json(CLIENT.delete(format!("{}/actions", self.session)));
    }

    /// Waits until a selector finds something that is not locked.
    #[track_caller]
    fn element(&self, selector: &str) -> String {
        let query = format!(
            "document.querySelector({})",
            json!(format!("{selector}:not([aria-disabled])"))
        );
        let mut found = Value::Null;
        wait_until(selector, || {
            found = self.value(&query);
            !found.is_null()
        });
        format!("/element/{}", found[ELEMENT].as_str().expect("an element"))
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        let request = CLIENT.post(format!("{}{path}", self.session)).body(body.to_string());
        let (status, mut answer) = json(request);
        assert_eq!(status, 200, "{path} {body}: {answer}");
        answer["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        RUNTIME.block_on(async { CLIENT.delete(&self.session).send().await }).ok();
    }
}

fn flags() -> Vec<&'static str> {
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-dev-shm-usage",
        "--window-size=1000,1400",
    ];
    // Chromium's sandbox refuses root.
    #[cfg(unix)]
    flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    flags
}
