//! The ledgers in the store, and the runs that wait for room in them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use dizgin_core::{Bill, Funds, ReplySizes, Usage, Usd, Wallet};
use tokio::sync::oneshot;

use super::database::damaged;
use super::store::{Row, Store};
use crate::Result;

/// The columns that [`read_wallet`] reads.
pub(super) const WALLET: &str =
    "cap, usd, usd_unconfirmed, input, cache_write, cache_read, output, web_searches";

/// A run that waits for other runs' reservations to settle.
pub(super) struct Waiter {
    pub(super) row: Row,
    /// No call of the run is open, so nothing changes its own wallet meanwhile.
    pub(super) own: Wallet,
    pub(super) need: Usd,
    pub(super) answer: oneshot::Sender<Result<Funds>>,
}

/// Reads the wallet from a row's first columns.
pub(super) fn read_wallet(row: &rusqlite::Row<'_>) -> rusqlite::Result<Wallet> {
    let count = |column: usize| row.get(column).map(i64::unsigned_abs);
    let money = |column| count(column).map(Usd::from_nanos);
    let usage = Usage {
        input: count(3)?,
        cache_write: count(4)?,
        cache_read: count(5)?,
        output: count(6)?,
        web_searches: count(7)?,
    };
    let bill = Bill { usd: money(1)?, usd_unconfirmed: money(2)?, usage };
    Ok(Wallet { bill, ..Wallet::new(money(0)?) })
}

/// A count as SQLite holds it. Only a server that reports nonsense gets past the range.
pub(super) fn stored(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl Store {
    /// A run's own wallet, then those above it.
    pub(super) fn wallets_of(&self, row: Row) -> Result<Vec<Row>> {
        let mut wallets = vec![row];
        let above = "SELECT parent FROM runs WHERE row = ? AND parent < row";
        while let Some(parent) =
            self.select_one(above, [wallets[wallets.len() - 1]], |row| row.get(0))?
        {
            wallets.push(parent);
        }
        Ok(wallets)
    }

    pub(super) fn funds(&self, wallets: &[Row]) -> Result<Funds> {
        let above = wallets[1..].iter().map(|&row| self.wallet(row));
        Ok(Funds { own: self.wallet(wallets[0])?, above: above.collect::<Result<_>>()? })
    }

    fn wallet(&self, row: Row) -> Result<Wallet> {
        let sql = format!(
            "SELECT {WALLET}, kind = 'batch', replies, largest_reply FROM runs WHERE row = ?"
        );
        let wallet = self.select_one(&sql, [row], |row| {
            let count = |column: usize| row.get(column).map(i64::unsigned_abs);
            let replies = ReplySizes { count: count(9)?, largest: count(10)? };
            Ok(Wallet { is_total: row.get(8)?, replies, ..read_wallet(row)? })
        })?;
        let settling = self.settling.get(&row).copied().unwrap_or_default();
        Ok(Wallet { settling, ..wallet.ok_or_else(|| damaged("a wallet is missing"))? })
    }

    pub(super) fn save_bills(&self, wallets: &[Row], funds: &Funds) -> Result<()> {
        let sql = "UPDATE runs SET usd = ?, usd_unconfirmed = ?, input = ?, cache_write = ?,
                   cache_read = ?, output = ?, web_searches = ?, replies = ?, largest_reply = ?
                   WHERE row = ?";
        for (&row, wallet) in wallets.iter().zip(std::iter::once(&funds.own).chain(&funds.above)) {
            let Bill { usd, usd_unconfirmed, usage } = wallet.bill;
            let Usage { input, cache_write, cache_read, output, web_searches } = usage;
            let counts = [
                usd.nanos(),
                usd_unconfirmed.nanos(),
                input,
                cache_write,
                cache_read,
                output,
                web_searches,
                wallet.replies.count,
                wallet.replies.largest,
            ];
            self.execute(
                sql,
                rusqlite::params_from_iter(counts.map(stored).into_iter().chain([row])),
            )?;
        }
        Ok(())
    }

    /// Notes how much a run now has in flight.
    pub(super) fn hold(&mut self, row: Row, reserved: Usd) {
        let Some(driven) = self.driven.get_mut(&row) else { return };
        let before = std::mem::replace(&mut driven.in_flight, reserved);
        for wallet in &driven.wallets {
            let settling = self.settling.remove(wallet).unwrap_or_default() + reserved - before;
            if !settling.is_zero() {
                self.settling.insert(*wallet, settling);
            }
        }
    }

    /// Wakes, in the order of their coming, the runs that can now be paid for, and those that
    /// never can. What one is woken for is not offered to the next.
    pub(super) fn wake_waiters(&mut self) {
        let mut offered = HashMap::new();
        for waiter in std::mem::take(&mut self.waiters) {
            match self.offer(&waiter, &mut offered).transpose() {
                Some(funds) => drop(waiter.answer.send(funds.map_err(|error| self.name(error)))),
                None if waiter.answer.is_closed() => {}
                None => self.waiters.push_back(waiter),
            }
        }
    }

    fn offer(&self, waiter: &Waiter, offered: &mut HashMap<Row, Wallet>) -> Result<Option<Funds>> {
        let rows = self.driven.get(&waiter.row).map_or(&[][..], |driven| &driven.wallets[1..]);
        let mut funds = Funds { own: waiter.own, above: Vec::new() };
        for &row in rows {
            funds.above.push(match offered.entry(row) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => *unknown.insert(self.wallet(row)?),
            });
        }
        let fits = waiter.need <= funds.shared_left();
        for row in rows.iter().filter(|_| fits) {
            offered.entry(*row).and_modify(|wallet| {
                wallet.bill.usd_unconfirmed += waiter.need;
                wallet.settling += waiter.need;
            });
        }
        Ok((fits || funds.shared_left_at_best() < waiter.need).then_some(funds))
    }
}
