//! A Markdown file, read one section at a time.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use dizgin_core::text::did_you_mean;
use dizgin_core::{Output, ToolSpec};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::json;

use crate::{Error, Result, Tool, ToolError};

/// The sections of a Markdown text. Each runs from a heading to the next of the same or a higher
/// rank, so it includes its subsections.
///
/// ```
/// use dizgin::tools::data::Sections;
///
/// let notes = Sections::parse("# Items\nBoots cost less.\n# Champions\nAhri is faster.")?;
/// let tool = notes.tool("read_notes", "Returns one section of the patch notes.");
/// assert_eq!(tool.spec().input_schema.json()["properties"]["section"]["enum"][1], "Champions");
/// # Ok::<(), dizgin::Error>(())
/// ```
#[derive(Debug)]
pub struct Sections {
    text: String,
    sections: Vec<Section>,
}

#[derive(Debug)]
struct Section {
    name: String,
    level: HeadingLevel,
    parent: Option<usize>,
    span: Range<usize>,
}

impl Sections {
    /// Finds the sections of a text.
    ///
    /// # Errors
    ///
    /// If it has no heading.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let text = without_front_matter(&text).to_owned();
        let mut sections = headings(&text);
        if sections.is_empty() {
            return Err(Error::invalid(
                "there is no heading. Start each section with a line such as `# Title`",
            ));
        }
        nest(&mut sections);
        name_apart(&mut sections);
        Ok(Self { text, sections })
    }

    /// Finds the sections of a file.
    ///
    /// # Errors
    ///
    /// If it cannot be read as text, or has no heading.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        super::load(path.as_ref(), encoding_rs::UTF_8, |text| Self::parse(&text))
    }

    /// As [`Sections::load`], for a file in another encoding than UTF-8, such as `windows-1254`. The
    /// names are those of the WHATWG Encoding Standard. A byte order mark in the file wins.
    ///
    /// # Errors
    ///
    /// Also if no encoding has that name.
    pub fn load_with_encoding(path: impl AsRef<Path>, encoding: &str) -> Result<Self> {
        super::load(path.as_ref(), super::encoding_named(encoding)?, |text| Self::parse(&text))
    }

    /// A pure tool that takes `{"section"}`, one of the headings, and returns that section.
    pub fn tool(self, name: &str, description: impl Into<String>) -> Tool {
        let schema = json!({
            "type": "object",
            "properties": {"section": {"type": "string", "enum": Vec::from_iter(self.names())}},
            "required": ["section"],
            "additionalProperties": false,
        });
        let sections = Arc::new(self);
        Tool::from_spec(ToolSpec::new(name, description, schema.into()), move |input, _| {
            std::future::ready(sections.read(input["section"].as_str().unwrap_or_default()))
        })
        .pure()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().map(|section| section.name.as_str())
    }

    fn read(&self, name: &str) -> Result<Output, ToolError> {
        let section =
            self.sections.iter().find(|section| section.name == name).ok_or_else(|| {
                let hint = did_you_mean(name, self.names());
                format!(
                    "There is no section `{name}`; {}",
                    hint.as_deref().unwrap_or("try another.")
                )
            })?;
        Ok(self.text[section.span.clone()].trim().into())
    }
}

/// Only the first block can be front matter: further down, two rules may well enclose a heading.
fn without_front_matter(text: &str) -> &str {
    if !text.starts_with(['-', '+']) {
        return text;
    }
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    match Parser::new_ext(text, options).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(_)), span)) => &text[span.end..],
        _ => text,
    }
}

/// The headings outside quotes and lists, each as a section that runs to the end of the text.
fn headings(text: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut depth = 0;
    let mut title: Option<Range<usize>> = None;
    for (event, span) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        match event {
            Event::Start(Tag::Heading { .. }) => title = None,
            Event::End(TagEnd::Heading(level)) if depth == 0 => {
                sections.extend(title.take().map(|title| Section {
                    name: text[title].replace('\n', " "),
                    level,
                    parent: None,
                    span: span.start..text.len(),
                }));
            }
            _ => title.get_or_insert(span.clone()).end = span.end,
        }
    }
    sections
}

/// Gives each section its parent and its end.
fn nest(sections: &mut [Section]) {
    let mut open: Vec<usize> = Vec::new();
    for next in 0..sections.len() {
        while let Some(ended) = open.pop_if(|last| sections[*last].level >= sections[next].level) {
            sections[ended].span.end = sections[next].span.start;
        }
        sections[next].parent = open.last().copied();
        open.push(next);
    }
}

/// Renames a repeated heading to `Parent > Heading`, with a number if that is repeated too.
fn name_apart(sections: &mut [Section]) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    for section in &*sections {
        *uses.entry(section.name.clone()).or_default() += 1;
    }
    let mut taken: HashSet<_> =
        uses.extract_if(|_, uses| *uses == 1).map(|(name, _)| name).collect();
    let mut numbers: HashMap<String, usize> = HashMap::new();
    for index in 0..sections.len() {
        let Section { name, parent, .. } = &sections[index];
        if !uses.contains_key(name) {
            continue;
        }
        let path = parent.map_or(name.clone(), |up| format!("{} > {name}", sections[up].name));
        let number = numbers.entry(path.clone()).or_insert(1);
        let mut name = path.clone();
        while !taken.insert(name.clone()) {
            *number += 1;
            name = format!("{path} ({number})");
        }
        sections[index].name = name;
    }
}
