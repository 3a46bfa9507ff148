//! A `dizgin serve` of the test's own, and a client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response};
use serde::Deserialize;
use serde_json::Value;

use crate::support::{Folder, RUNTIME, wait_until};

pub(crate) static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    Client::builder().no_proxy().timeout(Duration::from_secs(120)).build().expect("a client")
});

/// A child process that ends with its test.
pub(crate) struct Owned(pub(crate) Child);

pub(crate) struct Served {
    pub(crate) process: Owned,
    pub(crate) address: Address,
}

#[derive(Deserialize)]
pub(crate) struct Address {
    pub(crate) url: String,
    pub(crate) api: String,
    pub(crate) token: String,
}

/// A stream of server-sent events.
pub(crate) struct Events {
    response: Response,
    unread: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Sent {
    pub(crate) name: String,
    pub(crate) id: Option<String>,
    pub(crate) data: Value,
}

impl Served {
    /// Serves `agent.toml`, with `script.json` for its model.
    pub(crate) fn agent(folder: &Folder) -> Self {
        Self::start(folder.command(&["serve", "agent.toml", "--script", "script.json"]))
    }

    pub(crate) fn store(folder: &Folder) -> Self {
        Self::start(folder.command(&["serve"]))
    }

    pub(crate) fn start(mut command: Command) -> Self {
        command.args(["--port", "0", "--json"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Owned(command.spawn().expect("the binary starts"));
        let line = BufReader::new(process.0.stdout.take().expect("a pipe")).lines().next();
        let line = line.expect("the server starts").expect("text");
        Self { process, address: serde_json::from_str(&line).expect("an address") }
    }

    /// A page's address, with the token.
    pub(crate) fn page(&self, path: &str) -> String {
        self.address.url.replace("/?", &format!("{path}?"))
    }

    pub(crate) fn request(&self, path: &str) -> RequestBuilder {
        CLIENT.get(format!("{}{path}", self.address.api)).bearer_auth(&self.address.token)
    }

    pub(crate) fn get(&self, path: &str) -> Value {
        json(self.request(path)).1
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let request = CLIENT.post(format!("{}{path}", self.address.api));
        json(request.bearer_auth(&self.address.token).body(body.to_string()))
    }

    /// Waits until the latest run stands so, and returns it.
    #[track_caller]
    pub(crate) fn until(&self, status: &str) -> Value {
        wait_until(status, || self.get("/runs/last")["status"] == status);
        self.get("/runs/last")
    }

    pub(crate) fn events(&self) -> Events {
        Events::of(self.request("/runs/last/events"))
    }
}

impl Events {
    pub(crate) fn of(request: RequestBuilder) -> Self {
        let response = RUNTIME.block_on(async { request.send().await }).expect("an answer");
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: Vec::new() }
    }
}

impl Iterator for Events {
    type Item = Sent;

    fn next(&mut self) -> Option<Sent> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(RUNTIME.block_on(self.response.chunk()).expect("a stream")?);
                continue;
            };
            let block = String::from_utf8(self.unread.drain(..end + 2).collect()).expect("UTF-8");
            let field =
                |name| block.lines().find_map(|line| Some(line.strip_prefix(name)?.to_owned()));
            if let (Some(name), Some(data)) = (field("event: "), field("data: ")) {
                let data = serde_json::from_str(&data).expect("JSON");
                return Some(Sent { name, id: field("id: "), data });
            }
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub(crate) fn text(request: RequestBuilder) -> (u16, String) {
    RUNTIME.block_on(async {
        let response = request.send().await.expect("an answer");
        (response.status().as_u16(), response.text().await.expect("a body"))
    })
}

pub(crate) fn json(request: RequestBuilder) -> (u16, Value) {
    let (status, body) = text(request);
    (status, serde_json::from_str(&body).unwrap_or_else(|_| panic!("no JSON: {status} {body}")))
}
