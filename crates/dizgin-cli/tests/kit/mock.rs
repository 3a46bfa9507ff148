//! `dizgin mock`, with dizgin itself and with Anthropic's SDKs as its clients.

use std::io::{BufRead, BufReader};
use std::process::Command;

use crate::support::{Folder, Ran};
use crate::{Background, MODEL};

fn serve(folder: &Folder) -> (Background, String) {
    let mut server = Background::start(folder.command(&["mock", "script.json", "--port", "0"]));
    let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, url)
}

#[test]
fn it_prints_its_loopback_address_and_serves_any_number_of_runs() {
    let folder = Folder::new().with("script.json", r#"{"steps": ["Merhaba."]}"#);
    let (_server, url) = serve(&folder);
    let port = url.strip_prefix("http://127.0.0.1:").unwrap();
    for api in ["anthropic", "openai"] {
        folder.write("agent.toml", format!("{MODEL}api = '{api}'\nbase_url = '{url}'"));
        folder.run(&["run", "agent.toml", "Hi."]).prints(0, &["Merhaba."]);
    }
    folder.run(&["mock", "script.json", "--port", port]).ends(1, &["Pass another --port"]);
}

fn official_sdk_finishes_tool_loops(client: &str) {
    let folder = Folder::new().with("script.json", include_str!("sdks/script.json"));
    let (_server, url) = serve(&folder);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let output = Command::new(client).arg(url).env_clear().env("PATH", path).output();
    let ran = Ran::from(output.expect("`.ci/install/sdks.sh` has put the client on the PATH"));
    assert_eq!(ran.ends(0, &[]).stdout, include_str!("sdks/expected.txt"));
}

#[test]
#[ignore = "needs Anthropic's Python SDK"]
fn the_python_sdk_finishes_tool_loops_and_raises_its_400() {
    official_sdk_finishes_tool_loops("sdk-client-python");
}

#[test]
#[ignore = "needs Anthropic's TypeScript SDK"]
fn the_typescript_sdk_finishes_tool_loops_and_throws_its_400() {
    official_sdk_finishes_tool_loops("sdk-client-typescript");
}
