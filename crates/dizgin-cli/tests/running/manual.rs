//! The manual's snippets, links and schema. CONTRIBUTING.md says how snippets are marked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use dizgin::file::AgentFile;
use dizgin::testing::{Mock, Step};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use crate::support::{Folder, Ran, repository};

/// `cargo run` would only build the binary that is under test.
const PRELUDE: &str = "set -eu\ncargo() { test \"$1 $2\" = 'run --'; shift 2; dizgin \"$@\"; }\n";

#[derive(Default)]
struct Page {
    path: PathBuf,
    /// Each fenced block's label and text.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let markdown = fs::read_to_string(path).unwrap();
        let (mut page, mut label, mut text) =
            (Self { path: path.into(), ..Self::default() }, None, String::new());
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    (label, text) = (Some(info.to_string()), String::new())
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Text(more) | Event::Code(more) => text += &more,
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.extend(label.take().map(|label| (label, text.clone())))
                }
                Event::End(TagEnd::Heading(_)) => {
                    page.anchors.push(
                        text.to_lowercase()
                            .replace(' ', "-")
                            .replace(|c| !dizgin::is_name_char(c), ""),
                    );
                }
                _ => {}
            }
        }
        page
    }

    fn run(&self) {
        let folder = Folder::new().with_examples().serving(&Mock::from_fn(|_| Step::say("Done.")));
        for (label, text) in &self.blocks {
            let place = format!("{}:\n{text}", self.path.display());
            let title = label.split_once("title=").map(|(_, name)| name.trim_matches('"'));
            title.inspect(|name| folder.write(name, text));
            match label
                .split_whitespace()
                .take_while(|word| !word.starts_with("title="))
                .collect::<Vec<_>>()[..]
            {
                ["sh"] if title.is_none() => run_shell(&folder, text, &place),
                ["sh", "build" | "manual"] => check_flags(&folder, text, &place),
                ["toml"] => load_agent_file(&folder, text, &place),
                ["toml", _] => drop(text.parse::<toml::Table>().expect(&place)),
                ["json", "result"] => {
                    drop(serde_json::from_str::<dizgin::Outcome>(text).expect(&place))
                }
                ["json"] => drop(serde_json::from_str::<Value>(text).expect(&place)),
                ["rust"] => {
                    let doctests =
                        fs::read_to_string(repository().join("crates/dizgin/src/lib.rs")).unwrap();
                    assert!(
                        doctests.contains(self.path.file_name().unwrap().to_str().unwrap()),
                        "not a doctest: {place}"
                    );
                }
                ["text"] => {}
                _ => assert!(title.is_some(), "nothing checks a block marked `{label}`: {place}"),
            }
        }
    }
}

fn pages() -> Vec<Page> {
    let manual =
        fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "examples/README.md"]
        .map(|name| repository().join(name));
    manual
        .chain(others)
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"))
        .map(|path| Page::read(&path))
        .collect()
}

fn run_shell(folder: &Folder, text: &str, place: &str) {
    let expecting = |line: &str| match line.split_once("# exits ") {
        Some((command, code)) => format!("code=0; {command} || code=$?; test $code = {code}\n"),
        None => format!("{line}\n"),
    };
    let dizgin = folder.command(&[]);
    let binaries = Path::new(dizgin.get_program()).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.env_clear().envs(dizgin.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let script =
        format!("{PRELUDE}PATH=\"$0:$PATH\"\n{}", text.lines().map(expecting).collect::<String>());
    let ran = Ran::from(
        shell.arg("-c").arg(script).arg(binaries).current_dir(folder.path("")).output().unwrap(),
    );
    assert_eq!(ran.code, Some(0), "{place}\n{}{}", ran.stdout, ran.stderr);
}

/// Flags are read up to `--help`, so an unknown one fails.
fn check_flags(folder: &Folder, text: &str, place: &str) {
    for line in text.replace("\\\n", " ").lines() {
        let words = shlex::split(line).unwrap_or_default();
        let words = words.iter().map(String::as_str).skip_while(|word| word.contains('='));
        if let ["dizgin", args @ ..] =
            &words.take_while(|word| !["|", ">", "&", "&&"].contains(word)).collect::<Vec<_>>()[..]
        {
            let ran = folder.run(&[args, &["--help"]].concat());
            assert_eq!(ran.code, Some(0), "{place}\n{}", ran.stderr);
        }
    }
}

fn load_agent_file(folder: &Folder, text: &str, place: &str) {
    let model = if text.contains("[model]") { "" } else { "[model]\nname = 'claude-opus-5-5'" };
    let whole = format!("{text}\n{model}");
    folder.write("snippet.toml", &whole);
    AgentFile::read(folder.path("snippet.toml")).expect(place);
    AgentFile::schema().check(&toml::from_str(&whole).unwrap()).expect(place);
    fs::remove_file(folder.path("snippet.toml")).unwrap();
}

#[test]
fn every_snippet_works() {
    std::thread::scope(|scope| {
        for page in pages() {
            scope.spawn(move || page.run());
        }
    });
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !target.exists()
                || !anchor.is_empty()
                    && !Page::read(&target).anchors.iter().any(|known| known == anchor)
            {
                broken.push(format!("{link} in {}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_published_schema_is_the_one_that_the_types_give() {
    let published = fs::read_to_string(repository().join("docs/agent.schema.json")).unwrap();
    assert!(
        Folder::new().run(&["schema"]).stdout == published,
        "run `dizgin schema > docs/agent.schema.json`"
    );
    assert!(
        AgentFile::schema()
            .check(&serde_json::json!({"model": {"name": "m", "max_token": 1}}))
            .is_err()
    );
}
