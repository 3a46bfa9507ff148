//! Keeping a journal in memory from growing without end.

use dizgin_core::RunId;
use dizgin_core::bounds::MEMORY_JOURNAL_BYTES;

use super::store::{Row, Store};
use crate::Result;

impl Store {
    /// Past the limit, drops finished runs and batches, those that stopped longest ago first. A run
    /// that waits is kept, and so is `latest`, whose caller may be about to read it.
    pub(super) fn evict(&mut self, latest: Row) -> Result<()> {
        if self.size()? <= self.evict_at {
            return Ok(());
        }
        let finished = "SELECT id FROM runs WHERE parent IS NULL AND row != ? AND status != 'waiting'
            AND NOT EXISTS (SELECT 1 FROM runs AS own WHERE own.parent = runs.row AND own.status = 'waiting')
            ORDER BY updated, row";
        for id in self.select(finished, [latest], |row| row.get::<_, String>(0))? {
            if self.size()? <= MEMORY_JOURNAL_BYTES / 4 * 3 {
                break;
            }
            // One that is being resumed refuses.
            self.remove(&RunId::from(id)).ok();
        }
        // If the runs that must stay fill it, the search is not repeated at every stop.
        self.evict_at = MEMORY_JOURNAL_BYTES.max(self.size()? + MEMORY_JOURNAL_BYTES / 4);
        Ok(())
    }

    fn size(&self) -> Result<usize> {
        let pragma = |sql| self.select_one(sql, [], |row| row.get::<_, u32>(0));
        let [pages, free, bytes] =
            ["PRAGMA page_count", "PRAGMA freelist_count", "PRAGMA page_size"]
                .map(|sql| pragma(sql).map(|value| value.unwrap_or(0) as usize));
        Ok((pages? - free?) * bytes?)
    }
}
