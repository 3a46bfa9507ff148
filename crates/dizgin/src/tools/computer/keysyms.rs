//! X's numbers for characters and named keys.

use dizgin_core::text::{clip, did_you_mean};
use x11rb::protocol::xproto::Keysym;

use crate::ToolError;

pub(super) const SHIFT: Keysym = 0xffe1;
pub(super) const CAPS_LOCK: Keysym = 0xffe5;
const RETURN: Keysym = 0xff0d;
const TAB: Keysym = 0xff09;
const F1: Keysym = 0xffbe;
const KEYPAD_0: Keysym = 0xffb0;
/// Added to a code point past Latin-1.
const UNICODE: Keysym = 0x0100_0000;

/// In lower case and without underscores.
const NAMED: &[(&[&str], Keysym)] = &[
    (&["shift", "shiftl"], SHIFT),
    (&["shiftr"], 0xffe2),
    (&["ctrl", "control", "controll"], 0xffe3),
    (&["controlr"], 0xffe4),
    (&["alt", "altl", "option"], 0xffe9),
    (&["altr"], 0xffea),
    (&["super", "superl", "meta", "cmd", "command", "win"], 0xffeb),
    (&["superr"], 0xffec),
    (&["capslock"], CAPS_LOCK),
    (&["numlock"], 0xff7f),
    (&["scrolllock"], 0xff14),
    (&["return", "enter"], RETURN),
    (&["kpenter"], 0xff8d),
    (&["tab"], TAB),
    (&["escape", "esc"], 0xff1b),
    (&["backspace"], 0xff08),
    (&["delete", "del"], 0xffff),
    (&["insert"], 0xff63),
    (&["home"], 0xff50),
    (&["left", "arrowleft"], 0xff51),
    (&["up", "arrowup"], 0xff52),
    (&["right", "arrowright"], 0xff53),
    (&["down", "arrowdown"], 0xff54),
    (&["pageup", "prior"], 0xff55),
    (&["pagedown", "next"], 0xff56),
    (&["end"], 0xff57),
    (&["print"], 0xff61),
    (&["pause"], 0xff13),
    (&["menu"], 0xff67),
    (&["space"], b' ' as Keysym),
    (&["plus"], b'+' as Keysym),
    (&["minus"], b'-' as Keysym),
    (&["equal"], b'=' as Keysym),
    (&["comma"], b',' as Keysym),
    (&["period"], b'.' as Keysym),
    (&["slash"], b'/' as Keysym),
    (&["backslash"], b'\\' as Keysym),
    (&["semicolon"], b';' as Keysym),
    (&["apostrophe"], b'\'' as Keysym),
    (&["grave"], b'`' as Keysym),
    (&["bracketleft"], b'[' as Keysym),
    (&["bracketright"], b']' as Keysym),
];

pub(super) fn of_character(character: char) -> Result<Keysym, ToolError> {
    match character {
        '\n' => Ok(RETURN),
        '\t' => Ok(TAB),
        _ if character.is_control() => {
            Err(format!("{character:?} cannot be typed. Use `key` for control keys.").into())
        }
        ..='\u{ff}' => Ok(character.into()),
        _ => Ok(UNICODE + Keysym::from(character)),
    }
}

/// Whether this is a character that ASCII lacks.
pub(super) fn is_past_ascii(keysym: Keysym) -> bool {
    matches!(keysym, 0xa0..=0xff) || keysym >> 24 == UNICODE >> 24
}

/// The keys of a combination such as `ctrl+shift+Tab` or `ctrl++`. Case does not matter, except in a
/// letter that stands alone.
pub(super) fn of_combination(text: &str) -> Result<Vec<Keysym>, ToolError> {
    let text = match text.trim() {
        "" if text.is_empty() => return Ok(Vec::new()),
        "" => "space".into(),
        "+" => "plus".into(),
        text if text.contains('+') => text.replace("++", "+plus").to_lowercase(),
        text => text.to_owned(),
    };
    text.split('+').map(|name| of_name(name.trim())).collect()
}

fn of_name(name: &str) -> Result<Keysym, ToolError> {
    if let Ok(character) = name.parse() {
        return of_character(character);
    }
    let plain = name.to_lowercase().replace(['_', ' '], "");
    let number = |prefix| plain.strip_prefix(prefix)?.parse::<Keysym>().ok();
    let named = NAMED.iter().find(|(names, _)| names.contains(&plain.as_str()));
    match (named, number("f"), number("kp")) {
        (Some(&(_, keysym)), ..) => Ok(keysym),
        (_, Some(number @ 1..=24), _) => Ok(F1 + number - 1),
        (.., Some(digit @ 0..=9)) => Ok(KEYPAD_0 + digit),
        _ => {
            let hint = did_you_mean(&plain, NAMED.iter().map(|(names, _)| names[0]));
            let hint = hint.as_deref().unwrap_or("use `type` for text.");
            Err(format!("No key is named `{}`; {hint}", clip(name, 80)).into())
        }
    }
}
