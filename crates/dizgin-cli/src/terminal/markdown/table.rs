//! A table, with its columns in line.

use anstyle::Style;

use super::{inline, width};
use crate::terminal::style::{BOLD, DIM};

/// A longer cell runs past its column, rather than make every row wrap.
const WIDEST_COLUMN: usize = 40;

/// Draws rows that each begin with `|`, a line for each.
pub(super) fn draw(rows: &[String]) -> String {
    let has_header = rows.get(1).is_some_and(|row| is_divider(row));
    let cells_of = |(index, row): (usize, &String)| {
        let style = if has_header && index == 0 { BOLD } else { Style::new() };
        let cell = |cell: &str| inline::draw(' ', cell.trim(), style);
        (!has_header || index != 1).then(|| split(row).into_iter().map(cell).collect::<Vec<_>>())
    };
    let rows: Vec<_> = rows.iter().enumerate().map(cells_of).collect();
    let mut widths = Vec::<usize>::new();
    for cells in rows.iter().flatten() {
        widths.resize(widths.len().max(cells.len()), 0);
        for (most, cell) in widths.iter_mut().zip(cells) {
            *most = width(cell).clamp(*most, WIDEST_COLUMN);
        }
    }
    let line = |cells: &Option<Vec<String>>| match cells {
        Some(cells) => {
            let pad = |(cell, most): (&String, &usize)| {
                format!("{cell}{}", " ".repeat(most.saturating_sub(width(cell))))
            };
            let cells: Vec<_> = cells.iter().zip(&widths).map(pad).collect();
            format!("{}\n", cells.join(&format!(" {DIM}│{DIM:#} ")).trim_end())
        }
        None => {
            let dashes: Vec<_> = widths.iter().map(|&most| "─".repeat(most)).collect();
            format!("{DIM}{}{DIM:#}\n", dashes.join("─┼─"))
        }
    };
    rows.iter().map(line).collect()
}

fn split(row: &str) -> Vec<&str> {
    let row = row.strip_prefix('|').unwrap_or(row);
    let mut last = ' ';
    let is_border = |character| std::mem::replace(&mut last, character) != '\\' && character == '|';
    row.split_terminator(is_border).collect()
}

fn is_divider(row: &str) -> bool {
    row.contains('-') && row.chars().all(|character| "|-: ".contains(character))
}
