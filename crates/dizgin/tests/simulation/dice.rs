//! The one source of chance.

use std::ops::Range;
use std::time::Duration;

pub(crate) struct Dice(fastrand::Rng);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn percent(&mut self, chance: u32) -> bool {
        self.0.u32(..100) < chance
    }

    pub(crate) fn number(&mut self, range: Range<u64>) -> u64 {
        self.0.u64(range)
    }

    pub(crate) fn index(&mut self, length: usize) -> usize {
        self.number(0..length as u64) as usize
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())].clone()
    }

    /// Mostly seconds, and now and then minutes.
    pub(crate) fn duration(&mut self) -> Duration {
        let longest = if self.percent(4) { 200_000 } else { 4_000 };
        Duration::from_millis(self.number(0..longest))
    }

    /// Text of about this many bytes, some of it of the kinds that grow when they are encoded.
    pub(crate) fn text(&mut self, bytes: usize) -> String {
        let word = self.pick(&["plain words ", "plain words ", "dağ ışığı ", "\"\\\n\u{1b}x"]);
        word.repeat(bytes / word.len() + 1)
    }
}
