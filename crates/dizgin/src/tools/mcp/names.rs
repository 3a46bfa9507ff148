//! Names that every provider accepts.

use dizgin_core::{Digest, ToolSpec, is_name_char};

use crate::{Error, Result};

const LONGEST_SERVER_NAME: usize = 32;
const HASH_DIGITS: usize = 10;

pub(super) fn check_server_name(name: &str) -> Result<()> {
    if (1..=LONGEST_SERVER_NAME).contains(&name.len()) && name.chars().all(is_name_char) {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "its name starts each tool's. Use 1 to {LONGEST_SERVER_NAME} ASCII letters, digits, `_` and `-`"
    )))
}

/// `<server>_<tool>`. A name that has to be changed ends in a hash of the original, which keeps it
/// apart from others, and the same whichever other tools the server has.
pub(super) fn for_model(server: &str, tool: &str) -> String {
    let name = format!("{server}_{tool}");
    if name.len() <= ToolSpec::LONGEST_NAME && name.chars().all(is_name_char) {
        return name;
    }
    let legal = name.chars().map(|char| if is_name_char(char) { char } else { '_' });
    let stem: String = legal.take(ToolSpec::LONGEST_NAME - HASH_DIGITS - 1).collect();
    format!("{stem}_{}", &String::from(Digest::of(&name))[..HASH_DIGITS])
}
