//! `dizgin check`.

use serde_json::json;

use crate::support::Folder;
use crate::{MODEL, tool};

const GOOD: &str = "description = 'Converts an amount. Use it when the user names two currencies.'";

fn warnings(tools: &str) -> Vec<String> {
    let folder = Folder::new().with("agent.toml", format!("{MODEL}{tools}"));
    let checked = folder.run(&["check", "agent.toml", "--json"]).ends(0, &[]).json();
    serde_json::from_value(checked["warnings"].clone()).unwrap()
}

fn with_field(field: &str) -> String {
    format!(
        "{GOOD}\ninput_schema = {{ type = 'object', required = ['to'], properties.to = {field} }}"
    )
}

fn with_words(description: &str) -> String {
    with_field(&format!("{{ type = 'string', description = '{description}' }}"))
}

#[test]
fn it_lists_tools_and_estimates_the_fixed_cost_with_no_key() {
    let checked =
        Folder::example("patch-notes").run(&["check", "agent.toml", "--json"]).ends(0, &[]).json();
    let save =
        json!({"name": "save_summary", "effect": "write", "approval": "ask", "deferred": false});
    assert_eq!((&checked["tools"][2], &checked["warnings"]), (&save, &json!([])));
    assert_eq!(checked["missing_keys"], json!(["ANTHROPIC_API_KEY"]));
    assert!((400..1200).contains(&checked["fixed_tokens"].as_u64().unwrap()));
    assert!(checked["fixed_usd"].as_f64() > checked["fixed_usd_cached"].as_f64());
}

#[test]
fn each_bad_habit_gets_one_warning() {
    for (keys, phrase) in [
        (String::new(), "no description"),
        ("description = 'Does stuff.'".into(), "vague"),
        ("description = 'Converts an amount. ALWAYS use this tool.'".into(), "an order"),
        ("description = 'Converts an amount. You must call it first.'".into(), "an order"),
        ("description = 'Para birimi çevirir. Her zaman bu aracı kullan.'".into(), "an order"),
        (with_words("One of USD, EUR or GBP."), "`enum`"),
        (with_words("The currency: USD, EUR, GBP"), "`enum`"),
        (with_words("The target currency (TL, USD or EUR)."), "`enum`"),
        (with_field("{ type = 'string' }"), "no description for `to`"),
        (with_field("{ description = 'Where.', properties.city = {} }"), "`to.city`"),
        (with_words("The code.").replace("required = ['to'], ", ""), "no `required`"),
    ] {
        let warnings = warnings(&tool("convert", "cat", &keys));
        assert!(matches!(&warnings[..], [one] if one.contains(phrase)), "{keys}: {warnings:?}");
    }
}

#[test]
fn good_habits_get_none() {
    for keys in [
        "description = 'Returns the rate, which is always in TL. Use this when asked for one.'"
            .into(),
        with_words("A currency, such as USD, EUR or GBP."),
        with_words("The city, in English."),
        with_words("Either a path or a URL."),
        with_field("{ enum = ['USD', 'EUR'] }"),
    ] {
        assert_eq!(warnings(&tool("convert", "cat", &keys)), [""; 0], "{keys}");
    }
    assert_eq!(warnings("[files]\nroot = '.'\nwrite = true"), [""; 0]);
}

#[test]
fn too_many_tools_are_a_warning() {
    let described =
        |number| tool(&format!("t{number}"), "cat", &GOOD.replace("an", &format!("{number}")));
    let warnings = warnings(&(0..21).map(described).collect::<String>());
    assert!(
        matches!(&warnings[..], [one] if one.starts_with("21 tools are too many")),
        "{warnings:?}"
    );
}

#[test]
fn a_sub_agents_tools_are_listed_and_advised_on() {
    let parent = format!("{MODEL}[[tools]]\nname = 'helper'\nagent = 'helper.toml'\n{GOOD}");
    let folder = Folder::new()
        .with("agent.toml", parent)
        .with("helper.toml", format!("{MODEL}{}", tool("send", "cat", "")));
    folder
        .run(&["check", "agent.toml"])
        .prints(0, &["send    write  ask", "helper > send: it has no description"]);
}

#[test]
fn what_would_stop_a_real_run_is_an_error_with_its_line() {
    for (rest, phrase) in [
        ("[on_wait]\ncommand = ['no-such-program']", "no-such-program"),
        ("base_url = 'not a url'", "line 1"),
        ("[[tools]]\nname = 'a'\ncommand = ['no-such-program']", "line 3"),
        ("[[tools]]\nname = 'a'\nsections = 'missing.md'", "missing.md"),
    ] {
        let folder = Folder::new().with("agent.toml", format!("{MODEL}{rest}"));
        folder.run(&["check", "agent.toml"]).ends(2, &[phrase]);
    }
}

#[test]
fn windows_line_ends_do_not_reach_the_prompt_or_a_description() {
    let folder = Folder::example("patch-notes");
    let check = || folder.run(&["check", "agent.toml", "--json"]).ends(0, &[]).json();
    let clean = check();
    folder.write("agent.toml", folder.read("agent.toml").unwrap().replace('\n', "\r\n"));
    assert_eq!(check(), clean);
}
