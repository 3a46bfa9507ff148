//! Breaking a line between its words, as they arrive.

use unicode_width::UnicodeWidthChar;

use super::width;

/// One line that is being drawn.
pub(super) struct Wrap {
    columns: usize,
    /// Where its later rows begin.
    indent: usize,
    column: usize,
    spaces: usize,
    /// Held until it ends, with any style codes in it.
    word: String,
}

impl Wrap {
    pub(super) fn new(columns: usize, indent: usize) -> Self {
        let hanging = if indent < columns / 2 { indent } else { 0 };
        Self { columns, indent: hanging, column: indent, spaces: 0, word: String::new() }
    }

    pub(super) fn push(&mut self, styled: &str, drawn: &mut String) {
        for character in styled.chars() {
            if character == ' ' {
                self.end_word(drawn);
                self.spaces += 1;
            } else {
                self.word.push(character);
                // Scripts with wide characters have no spaces, and break anywhere.
                if character.width() == Some(2) {
                    self.end_word(drawn);
                }
            }
        }
    }

    /// A word that is longer than a row, such as an address, is left whole for the terminal to fold.
    pub(super) fn end_word(&mut self, drawn: &mut String) {
        if self.word.is_empty() {
            return;
        }
        let (word, mut spaces) = (std::mem::take(&mut self.word), std::mem::take(&mut self.spaces));
        let length = width(&word);
        if length > 0 && self.column > self.indent && self.column + spaces + length > self.columns {
            drawn.push('\n');
            (self.column, spaces) = (0, self.indent);
        }
        drawn.extend([" ".repeat(spaces), word]);
        self.column += spaces + length;
    }
}
