//! What is wrong is said, with exit status 2, before anything is sent.

use dizgin::testing::{Mock, Script, Step};

use crate::NOTE_TAKER;
use crate::support::Folder;

const MODEL: &str = "[model]\nname = \"claude-opus-5-5\"\n";

#[track_caller]
fn refused(agent_file: &str, flags: &[&str], phrases: &[&str]) {
    let mock = Mock::new(Script::new([Step::say("Hello.")]));
    let folder = Folder::new().with("agent.toml", agent_file).serving(&mock);
    let ran = folder.run(&[&["run", "agent.toml", "Go."], flags].concat()).ends(2, phrases);
    assert!(mock.requests().is_empty() && ran.stdout.is_empty() && !folder.store().exists());
}

#[test]
fn a_wrong_key_or_value_shows_its_line_and_the_remedy() {
    let cases: [(&str, &[&str]); 11] = [
        ("[limits]\nmax_usd = 0,25", &["line 4", "decimal point"]),
        ("system = 'Hi'", &["line 3", "belongs to the [table] above"]),
        ("[[tools]]\ncommand = 'echo hi'", &["line 4", "expected a list"]),
        (
            "[limits]\nmax_step = 3",
            &["agent.toml, line 4", "max_step = 3", "did you mean `max_steps`"],
        ),
        ("[limits]\nmax_steps = -1", &["line 4", "a whole number, 0 or more"]),
        ("[limits]\nmax_steps = 'ten'", &["line 4", "a whole number"]),
        ("[limits]\nmax_usd = -0.5", &["line 4", "such as 0.25"]),
        ("[limits]\nmax_usd = '0,25'", &["line 4", "decimal point"]),
        ("[limits]\nmax_minutes = nan", &["line 4", "such as 60"]),
        ("effort = 'hihg'", &["line 3", "did you mean `high`"]),
        ("max_tokens = 0", &["line 3", "1 or more"]),
    ];
    for (wrong, phrases) in cases {
        refused(&format!("{MODEL}{wrong}"), &[], phrases);
    }
    refused("system = 'Hi'", &[], &["missing key `model`"]);
}

#[test]
fn a_wrong_tool_shows_its_line_and_the_remedy() {
    let cases = [
        ("command = ['no-such-program']", "no-such-program"),
        ("sections = 'missing.md'", "missing.md"),
        ("table = 'agent.toml'", "key = \"name\""),
        ("command = ['cat']\nsave = 'x'", "exactly one of"),
        ("save = 'x'\neffect = 'read'", "always `write`"),
        ("save = 'x'\nenv = ['A']", "`env` means nothing"),
        ("command = ['cat']\ninput_schema = { type = 'objekt' }", "not a JSON Schema"),
        ("command = ['cat']\nenv = ['ANTHROPIC_API_KEY']", "no tool is given it"),
        ("agent = 'agent.toml'", "cycle"),
    ];
    for (wrong, phrase) in cases {
        refused(
            &format!("{MODEL}[[tools]]\nname = 't'\ndescription = 'T.'\n{wrong}"),
            &[],
            &["line 3", phrase],
        );
    }
}

#[test]
fn a_wrong_flag_is_not_read_as_something_else() {
    for cap in ["0,25", "-1", "abc", "", "NaN"] {
        refused(NOTE_TAKER, &["--max-usd", cap], &["such as 0.25"]);
    }
    refused(NOTE_TAKER, &["--max-steps", "-1"], &["whole number"]);
    refused(NOTE_TAKER, &["--script", "agent.toml"], &["agent.toml", "line 2"]);
    refused(NOTE_TAKER, &["--attach", "missing.png"], &["missing.png"]);
    refused(NOTE_TAKER, &["--tool-choice", "notes"], &["did you mean `note`"]);
}

#[test]
fn a_model_needs_a_price_and_a_stated_one_belongs_to_the_model_beside_it() {
    refused(
        "[model]\nname = 'local'",
        &[],
        &["no known price", "price = { input = 0, output = 0 }"],
    );
    refused(
        "[model]\nname = 'local'\nprice = { input = 0, output = 0 }",
        &["--model", "other"],
        &["`other` has no known price"],
    );
}

#[test]
fn a_missing_key_or_task_is_refused_and_no_env_file_is_read_unasked() {
    let folder = Folder::new()
        .with("agent.toml", MODEL)
        .with(".env", "ANTHROPIC_API_KEY=dummy\nANTHROPIC_BASE_URL=http://127.0.0.1:9");
    folder
        .run(&["run", "agent.toml", "Go."])
        .ends(2, &["ANTHROPIC_API_KEY is not set", "--script"]);
    folder.run(&["run", "agent.toml", " "]).ends(2, &["empty"]);
    folder.run(&["run", "agent.toml"]).ends(2, &["empty"]);
    folder.run(&["run", "other.toml", "Go."]).ends(2, &["other.toml", "Check the path"]);
}

#[test]
fn an_agent_file_as_windows_saves_it_sends_the_same_request() {
    let text = format!("system = \"\"\"\nBir.\nİki.\"\"\"\n{MODEL}");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mock = Mock::new(Script::new([Step::say("Hello.")]));
    let folder = Folder::new().serving(&mock);
    for bytes in [text.as_bytes(), windows.as_bytes(), &utf16] {
        folder.write("agent.toml", bytes);
        folder.run(&["run", "agent.toml", "Go."]).ends(0, &[]);
        assert_eq!(mock.requests().last().unwrap().body, mock.requests()[0].body);
    }
}

#[test]
#[cfg(not(feature = "temporal"))]
fn without_the_feature_temporal_says_how_to_get_it() {
    refused(MODEL, &["--temporal", "localhost:7233"], &["--features temporal"]);
    Folder::new().run(&["worker", "agent.toml"]).ends(2, &["--features temporal"]);
}

#[test]
fn a_key_of_any_name_is_given_to_no_tool_and_is_not_echoed() {
    let with_key = |name| {
        format!(
            "{MODEL}api_key_env = '{name}'\n[[tools]]\nname = 't'\ncommand = ['env']\nenv = ['MY_KEY']"
        )
    };
    let folder = Folder::new().with("agent.toml", with_key("MY_KEY")).with("vars", "MY_KEY=dummy");
    folder.run(&["check", "agent.toml", "--env-file", "vars"]).ends(2, &["no tool is given it"]);
    let folder = Folder::new().with("agent.toml", with_key("sk-pasted-by-mistake"));
    for command in [&["run", "agent.toml", "Go."][..], &["check", "agent.toml"]] {
        assert!(!folder.run(command).ends(2, &["must name a variable"]).stderr.contains("pasted"));
    }
}

#[test]
fn check_warns_of_a_field_outside_properties_and_of_a_refused_setting() {
    let tool = "[[tools]]\nname = 't'\ncommand = ['cat']\ninput_schema = { amount = 'number' }";
    let folder =
        Folder::new().with("agent.toml", format!("{MODEL}extra = {{ temperature = 0 }}\n{tool}"));
    let report = folder.run(&["check", "agent.toml"]).ends(0, &[]).stdout;
    assert!(
        report.contains("Put `amount` under `properties`") && report.contains("has `temperature`"),
        "{report}"
    );
}

#[test]
fn a_named_store_that_does_not_exist_is_an_error_unless_the_command_starts_a_run() {
    let folder = Folder::new().with("vars", "DIZGIN_STORE=typo.db");
    let commands: [&[&str]; 7] = [
        &["runs"],
        &["show", "last"],
        &["export", "last"],
        &["resume", "last"],
        &["approve", "last"],
        &["deny", "last"],
        &["rm", "last"],
    ];
    for command in commands {
        for flags in [["--store", "typo.db"], ["--env-file", "vars"]] {
            folder.run(&[command, &flags].concat()).ends(2, &["no store at typo.db"]);
        }
    }
    assert!(!folder.path("typo.db").exists());
    assert!(folder.run(&["runs"]).ends(0, &[]).stdout.contains("0 runs"));
}

#[test]
fn with_json_a_wrong_command_prints_its_error_as_json_too() {
    let folder = Folder::new();
    let cases: [(&[&str], &str); 5] = [
        (&["run", "gone.toml", "Go.", "--json"], "cannot read"),
        (&["show", "last", "--json"], "no run"),
        (&["runs", "--limt", "3", "--json"], "--limit"),
        (&["--json", "batch", "agent.toml", "tasks.txt"], "--total-usd"),
        (&["--json"], "subcommand"),
    ];
    for (args, phrase) in cases {
        let printed = folder.run(args).ends(2, &[phrase]).json();
        let error = printed["error"].as_str().expect("an error");
        assert!(error.contains(phrase) && !error.starts_with("error"), "{error}");
        assert_eq!(printed, serde_json::json!({"error": error}));
    }
    for flag in ["--help", "--version"] {
        assert!(!folder.run(&["--json", flag]).ends(0, &[]).stdout.contains("\"error\""));
    }
    assert_eq!(folder.run(&["runs", "--", "--json"]).ends(2, &[]).stdout, "");

    folder.write("a.test.toml", "task = ");
    assert!(folder.run(&["test", "--json"]).ends(2, &[]).json()["error"].is_string());
}

#[test]
fn a_data_file_in_a_legacy_encoding_is_refused_until_the_agent_file_names_it() {
    let tools = [
        ("table = 'data'\nkey = 'name'", &b"name;city\nA;Mu\xf0la\n"[..], "name"),
        ("sections = 'data'", b"# A\nMu\xf0la\n", "section"),
    ];
    for (keys, data, field) in tools {
        let call = Step::call("t", serde_json::json!({field: "A"}));
        let mock = Mock::new(Script::new([call, Step::say("Done.")]));
        let folder = Folder::new().with("data", data).serving(&mock);
        let run = |encoding: &str| {
            let tool = format!("[[tools]]\nname = 't'\ndescription = 'T.'\n{keys}\n{encoding}");
            folder.write("agent.toml", format!("{MODEL}{tool}"));
            folder.run(&["run", "agent.toml", "Go."])
        };
        run("").ends(2, &["not UTF-8", "encoding = \"windows-1252\""]);
        run("encoding = 'turkish'").ends(2, &["`turkish` is not an encoding", "windows-1254"]);
        run("encoding = 'windows-1254'").ends(0, &[]);
        assert!(mock.requests().last().unwrap().json().to_string().contains("Muğla"));
    }
    let misplaced = "[[tools]]\nname = 't'\nsave = 'x'\nencoding = 'latin1'";
    refused(&format!("{MODEL}{misplaced}"), &[], &["`encoding` means nothing"]);
}
