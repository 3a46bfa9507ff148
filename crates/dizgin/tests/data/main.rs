//! The tools over data files.

#[path = "../calling/mod.rs"]
mod calling;
mod save;
mod sections;
mod table;

/// A text as Windows saves "Unicode".
fn utf16(text: &str) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}
