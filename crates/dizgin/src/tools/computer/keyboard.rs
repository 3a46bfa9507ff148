//! Pressing keys, among them characters that the display's layout lacks.

use std::collections::HashSet;
use std::time::Duration;

use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, KeyButMask, Keycode, Keysym};

use super::display::Display;
use super::keysyms::{self, CAPS_LOCK, SHIFT};
use crate::ToolError;

const BETWEEN_CHARACTERS: Duration = Duration::from_millis(2);
/// How long programs get to read a borrowed key before it means something else.
const BEFORE_REUSE: Duration = Duration::from_millis(250);

pub(super) struct Keyboard<'a> {
    display: &'a Display,
    keys: Vec<Key>,
    /// The keys that a program may not have looked up yet.
    pressed: HashSet<Keycode>,
}

struct Key {
    code: Keycode,
    plain: Keysym,
    shifted: Keysym,
    is_spare: bool,
}

impl<'a> Keyboard<'a> {
    pub(super) fn of(display: &'a Display) -> Result<Self, ToolError> {
        let setup = display.connection.setup();
        let (first, last) = (setup.min_keycode, setup.max_keycode);
        let map = display.connection.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let rows = map.keysyms.chunks(map.keysyms_per_keycode.max(1).into());
        let keys = (first..=last).zip(rows).map(|(code, row)| {
            let (plain, shifted) = (row[0], row.get(1).copied().unwrap_or_default());
            let was_borrowed = plain == shifted && keysyms::is_past_ascii(plain);
            let is_spare = was_borrowed || row.iter().all(|&keysym| keysym == x11rb::NO_SYMBOL);
            Key { code, plain, shifted, is_spare }
        });
        Ok(Self { display, keys: keys.collect(), pressed: HashSet::new() })
    }

    pub(super) fn type_text(&mut self, text: &str) -> Result<(), ToolError> {
        let text = text.replace("\r\n", "\n");
        let text: Vec<_> = text.chars().map(keysyms::of_character).collect::<Result<_, _>>()?;
        let display = self.display;
        let state = display.connection.query_pointer(display.screen.root)?.reply()?.mask;
        let unlock = state.contains(KeyButMask::LOCK).then_some(CAPS_LOCK);
        let mut tap = |keysym| self.press(&[keysym], || Ok(()));
        unlock.map_or(Ok(()), &mut tap)?;
        let typed = text.into_iter().try_for_each(|keysym| {
            tap(keysym)?;
            display.pause(BETWEEN_CHARACTERS)
        });
        typed.and(unlock.map_or(Ok(()), tap))
    }

    /// Keeps a combination down during an action. However that ends, every key is let go.
    pub(super) fn holding(
        &mut self,
        combination: &str,
        action: impl FnOnce() -> Result<(), ToolError>,
    ) -> Result<(), ToolError> {
        self.press(&keysyms::of_combination(combination)?, action)
    }

    fn press(
        &mut self,
        keysyms: &[Keysym],
        action: impl FnOnce() -> Result<(), ToolError>,
    ) -> Result<(), ToolError> {
        let mut codes = Vec::new();
        for &keysym in keysyms {
            self.find(keysym, &mut codes)?;
        }
        let down = codes.iter().try_for_each(|&code| self.display.key(code, true));
        let done = down.and_then(|()| action());
        done.and(codes.iter().rev().try_for_each(|&code| self.display.key(code, false)))
    }

    /// Adds the keys that give this symbol.
    fn find(&mut self, keysym: Keysym, codes: &mut Vec<Keycode>) -> Result<(), ToolError> {
        let plain = self.keys.iter().find(|key| key.plain == keysym).map(|key| key.code);
        let shifted = self.keys.iter().find(|key| key.shifted == keysym).map(|key| key.code);
        let code = match (plain, shifted) {
            (Some(code), _) => code,
            (None, Some(code)) if keysym != SHIFT => self.find(SHIFT, codes).map(|()| code)?,
            _ => self.borrow(keysym)?,
        };
        self.pressed.insert(code);
        if !codes.contains(&code) {
            codes.push(code);
        }
        Ok(())
    }

    /// Gives the symbol to a key that the layout does not use. It stays there, since a program looks
    /// a key up only when it comes to the event.
    fn borrow(&mut self, keysym: Keysym) -> Result<Keycode, ToolError> {
        let key = (self.keys.iter_mut().filter(|key| key.is_spare))
            .min_by_key(|key| (self.pressed.contains(&key.code), key.plain != x11rb::NO_SYMBOL))
            .ok_or_else(|| {
                ToolError::effect_unknown("The keyboard lacks a character, and has no spare key.")
            })?;
        if self.pressed.contains(&key.code) {
            self.display.pause(BEFORE_REUSE)?;
            self.pressed.clear();
        }
        self.display.connection.change_keyboard_mapping(1, key.code, 2, &[keysym; 2])?.check()?;
        (key.plain, key.shifted) = (keysym, keysym);
        Ok(key.code)
    }
}
