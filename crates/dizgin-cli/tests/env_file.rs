//! `--env-file`: how values are read, and the proxies and certificates that it names.
#![cfg(test)]

mod support;
#[path = "support/tls.rs"]
mod tls;

use dizgin::testing::{Script, Step};
use serde_json::json;
use support::{Folder, Ran};
use tls::Server;

const MODEL: &str = "[model]\nname = 'claude-opus-5-5'\n";
const RUN: [&str; 5] = ["run", "agent.toml", "Go.", "--env-file", "vars"];
const SCRIPTED: [&str; 4] = ["--script", "script.json", "--allow", "t"];

/// A folder whose script calls this tool once.
fn with_tool(keys: &str) -> Folder {
    let script = Script::new([Step::call("t", json!({})), Step::say("Done.")]);
    let agent = format!("{MODEL}[[tools]]\nname = 't'\ndescription = 'T.'\n{keys}");
    Folder::new().with("agent.toml", agent).with_script(&script)
}

fn run(folder: &Folder, more: &[&str], environment: &[(&str, &str)]) -> Ran {
    let mut command = folder.command(&RUN);
    command.args(more).envs(environment.iter().copied()).output().unwrap().into()
}

/// Runs a tool that writes the value of `V` to `v.txt`.
fn read_v(vars: &str) -> (Ran, Option<String>) {
    let tool = "command = ['sh', '-c', 'printf %s \"$V\" > v.txt']\nenv = ['V']";
    let folder = with_tool(tool).with("vars", vars);
    let ran = run(&folder, &SCRIPTED, &[("OUTER", "outer"), ("EMPTY", "")]);
    (ran, folder.read("v.txt"))
}

#[test]
fn values_are_read_whole_with_their_variables_expanded() {
    for (vars, expected) in [
        ("A=one\nV=\"$A\"", "one"),
        ("A_B=one\nV=$A_B/${A_B}s", "one/ones"),
        ("V=$OUTER$EMPTY:x", "outer:x"),
        ("OUTER=inner\nV=$OUTER", "inner"),
        ("V=${UNSET:-a b}${EMPTY:-c}${OUTER:-d}${UNSET:-}", "a bcouter"),
        ("V='pa$sw0rd123'", "pa$sw0rd123"),
        ("V=pa\\$sw0rd123", "pa$sw0rd123"),
        ("V=$5-$$-a$", "$5-$$-a$"),
        ("V=#a#b # note", "#a#b"),
        ("V=db://me:'pa$s'@host", "db://me:pa$s@host"),
        ("V='it'\\''s'", "it's"),
        ("V='C:\\new\\'", "C:\\new\\"),
        ("V=\"a\\n\\\"b\\\" \\\\ it's\"", "a\n\"b\" \\ it's"),
        ("\u{feff}# note\r\n\r\n export V = \"a\r\n# b\" # it's\r\n", "a\n# b"),
        ("A=one \nB= # none\nc.d=\nV=old\nV=ğ$B ", "ğ"),
    ] {
        let (ran, value) = read_v(vars);
        assert_eq!(value.as_deref(), Some(expected), "{vars:?}: {}", ran.stderr);
    }
}

#[test]
fn a_value_that_could_be_misread_is_refused_by_its_line_and_is_not_quoted() {
    for (entry, cause) in [
        ("V=pa$sw0rd123", "not set"),
        ("V=\"pa$sw0rd123\"", "not set"),
        ("V=pa$$sw0rd", "not set"),
        ("V=pa${sw0rd}", "not set"),
        ("V=pa${sw0rd", "${NAME}"),
        ("V=pa sw0rd", "space"),
        ("V=pa'sw0rd'", "quote"),
        ("V={\"sw0rd\":1}", "quote"),
        ("V=\"sw0rd\nW=x", "not closed"),
        ("V=C:\\new\\sw0rd", "backslash"),
        ("V=sw0rd\\new", "backslash"),
        ("sw0rd", "NAME=value"),
    ] {
        let (ran, _) = read_v(&format!("# Keys\nA='one\ntwo'\n{entry}\n"));
        assert!(!ran.ends(2, &["vars, line 4", cause]).stderr.contains("sw0rd"), "{entry}");
    }
}

/// Has the model, an HTTP tool and an MCP server's client each connect to `url`, and says for each
/// whether `server` got the request.
fn reaches(server: &Server, url: &str, vars: &str, environment: &[(&str, &str)]) -> [bool; 3] {
    let model = format!("{MODEL}base_url = '{url}'\napi_key_env = 'KEY'");
    let mcp = format!("{MODEL}[[mcp]]\nname = 'm'\nurl = '{url}'");
    let script = Script::new([Step::say("Done.")]);
    let clients = [
        (Folder::new().with("agent.toml", model), &["--max-minutes", "0.1"][..]),
        (with_tool(&format!("http = {{ url = '{url}' }}")), &SCRIPTED),
        (Folder::new().with("agent.toml", mcp).with_script(&script), &SCRIPTED[..2]),
    ];
    clients.map(|(folder, flags)| {
        let folder = folder.with("vars", format!("KEY=dummy\n{vars}"));
        run(&folder.with("certs/ca.pem", tls::certificate()), flags, environment);
        server.take_request_count() > 0
    })
}

#[test]
fn every_client_trusts_the_certificates_that_the_file_names() {
    let server = Server::start();
    for vars in ["SSL_CERT_FILE=certs/ca.pem", "SSL_CERT_DIR=certs"] {
        assert_eq!(reaches(&server, &server.https_url(), vars, &[]), [true; 3], "{vars}");
    }
    run(
        &with_tool(&format!("http = {{ url = '{}' }}", server.https_url())).with("vars", ""),
        &SCRIPTED,
        &[],
    )
    .ends(0, &[]);
    assert_eq!(server.take_request_count(), 0);
}

#[test]
fn every_client_uses_the_proxy_that_the_file_names() {
    let (site, proxy, outer) = (Server::start(), Server::start(), Server::start());
    let (https, outer_url) = (site.https_url(), outer.http_url());
    // Plain HTTP to this machine is never proxied. The proxies answer for this host themselves.
    let http = "http://site.invalid";
    for (name, url) in [
        ("HTTPS_PROXY", &*https),
        ("https_proxy", &https),
        ("ALL_PROXY", &https),
        ("HTTP_PROXY", http),
    ] {
        let environment = [("SSL_CERT_FILE", "certs/ca.pem"), (&name.to_uppercase(), &outer_url)];
        let vars = format!("{name}={}", proxy.http_url());
        assert_eq!(reaches(&proxy, url, &vars, &environment), [true; 3], "{name}");
    }
    assert_eq!((site.take_request_count(), outer.take_request_count()), (0, 0));
}

#[test]
fn the_file_can_turn_off_the_proxy_of_the_environment() {
    let (site, outer) = (Server::start(), Server::start());
    let environment = [("SSL_CERT_FILE", "certs/ca.pem"), ("HTTPS_PROXY", &outer.http_url())];
    for vars in ["NO_PROXY=localhost", "HTTPS_PROXY="] {
        assert_eq!(reaches(&site, &site.https_url(), vars, &environment), [true; 3], "{vars}");
    }
}

#[test]
fn a_proxy_or_certificate_that_cannot_be_used_is_refused_by_its_variable() {
    let server = Server::start();
    let folder = with_tool(&format!("http = {{ url = '{}' }}", server.https_url()));
    for (name, value) in [
        ("HTTPS_PROXY", "http://me:sw0rd@"),
        ("ALL_PROXY", "ftp://me:sw0rd@127.0.0.1"),
        ("SSL_CERT_FILE", "missing.pem"),
        ("SSL_CERT_FILE", "agent.toml"),
    ] {
        folder.write("vars", format!("{name}={value}"));
        assert!(!run(&folder, &SCRIPTED, &[]).ends(2, &[name]).stderr.contains("sw0rd"));
    }
}
