//! Markdown that is drawn as it arrives. Nothing drawn is ever taken back, so text is held only
//! while what follows could change its look.

mod inline;
mod table;
mod wrap;

use anstream::adapter::strip_str;
use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use self::wrap::Wrap;
use super::style::{BOLD, DIM};
use super::text;

/// An emphasis or a link that is still open after this much is given up, so that the text flows on.
const MOST_HELD_BYTES: usize = 400;
const RULE_WIDTH: usize = 40;

pub(super) struct Markdown {
    /// The terminal's width, which is asked for at each line.
    columns: fn() -> usize,
    /// The part of the current line that is not yet drawn.
    held: String,
    /// How far the current line is drawn, if any of it is.
    flow: Option<Flow>,
    /// The fence that opened the current block of code.
    fence: Option<String>,
    /// A table's columns are as wide as their widest cells, so it is drawn when it ends.
    rows: Vec<String>,
}

struct Flow {
    wrap: Wrap,
    style: Style,
    /// The last character drawn, which decides whether a marker after it opens an emphasis.
    last: char,
}

impl Markdown {
    pub(super) fn new(columns: fn() -> usize) -> Self {
        Self { columns, held: String::new(), flow: None, fence: None, rows: Vec::new() }
    }

    /// Takes more of the text, and returns what can be drawn now.
    pub(super) fn push(&mut self, more: &str) -> String {
        let mut drawn = String::new();
        for piece in more.split_inclusive('\n') {
            self.held += piece;
            if piece.ends_with('\n') {
                self.draw_line(&mut drawn);
                drawn += if self.rows.is_empty() { "\n" } else { "" };
            } else if self.can_flow() {
                self.draw_prose(&mut drawn);
            }
        }
        drawn
    }

    /// Ends the text, and returns all that was still held.
    pub(super) fn finish(&mut self) -> String {
        let mut drawn = String::new();
        if !self.held.is_empty() || self.flow.is_some() {
            self.draw_line(&mut drawn);
        }
        self.fence = None;
        drawn + &self.end_table()
    }

    fn can_flow(&self) -> bool {
        let start = self.held.trim_start();
        let is_prose = self.flow.is_some()
            || self.fence.is_none()
                && !start.starts_with('|')
                && fence(start).is_none()
                && start.contains(|character| !" #>-+*_`~\r".contains(character));
        let (last, prose) = match &self.flow {
            Some(flow) => (flow.last, &*self.held),
            None => (' ', start),
        };
        is_prose && (self.held.len() > MOST_HELD_BYTES || inline::is_settled(last, prose))
    }

    fn draw_line(&mut self, drawn: &mut String) {
        self.held.truncate(self.held.trim_end_matches(['\r', '\n']).len());
        let (line, is_whole) = (self.held.trim(), self.flow.is_none());
        if let Some(opening) = &self.fence {
            let closes = fence(line) == Some(line) && line.starts_with(opening);
            let style = if closes { DIM } else { Style::new() };
            *drawn += &format!("{style}{}{style:#}", text(&self.held));
            self.fence.take_if(|_| closes);
        } else if is_whole && line.starts_with('|') {
            self.rows.push(line.into());
        } else if let Some(opening) = fence(line).filter(|_| is_whole) {
            self.fence = Some(opening.into());
            *drawn += &format!("{}{DIM}{}{DIM:#}", self.end_table(), text(&self.held));
        } else if is_whole && is_rule(line) {
            *drawn += &format!("{}{DIM}{}{DIM:#}", self.end_table(), "─".repeat(RULE_WIDTH));
        } else {
            self.draw_prose(drawn);
        }
        self.held.clear();
        if let Some(mut flow) = self.flow.take() {
            flow.wrap.end_word(drawn);
        }
    }

    fn draw_prose(&mut self, drawn: &mut String) {
        *drawn += &self.end_table();
        let held = std::mem::take(&mut self.held);
        let (mut flow, prose) = match self.flow.take() {
            Some(flow) => (flow, &*held),
            None => begin(&held, (self.columns)(), drawn),
        };
        flow.wrap.push(&inline::draw(flow.last, prose, flow.style), drawn);
        flow.last = prose.chars().next_back().unwrap_or(flow.last);
        self.flow = Some(flow);
    }

    fn end_table(&mut self) -> String {
        table::draw(&std::mem::take(&mut self.rows))
    }
}

/// Draws the marker with which a line begins, and returns the rest.
fn begin<'a>(line: &'a str, columns: usize, drawn: &mut String) -> (Flow, &'a str) {
    let start = line.trim_start_matches(' ');
    let (marker, style, rest) = match start.split_once(' ') {
        Some(("-" | "*" | "+", rest)) => ("• ", Style::new(), rest),
        Some((">", rest)) => ("▌ ", Style::new().italic(), rest),
        Some((marks, rest)) if "######".starts_with(marks) => ("", BOLD.underline(), rest),
        _ => ("", Style::new(), start),
    };
    let margin = [&line[..line.len() - start.len()], marker].concat();
    *drawn += &margin;
    (Flow { wrap: Wrap::new(columns, margin.width()), style, last: ' ' }, rest)
}

/// The backquotes or tildes with which a line opens or closes a block of code.
fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains('`')).then_some(fence)
}

fn is_rule(line: &str) -> bool {
    line.len() >= 3 && ['-', '*', '_'].iter().any(|&mark| line.trim_matches(mark).is_empty())
}

/// How many columns text with style codes takes.
pub(super) fn width(styled: &str) -> usize {
    strip_str(styled).map(UnicodeWidthStr::width).sum()
}

#[cfg(test)]
mod tests;
