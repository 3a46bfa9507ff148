//! The ledger that holds a run, its sub-agents and its batch to their caps.

use serde::{Deserialize, Serialize};

use crate::{Usage, Usd};

const UNLIMITED: Usd = Usd::from_nanos(u64::MAX);

/// What has been spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bill {
    /// What the provider's reported usage comes to.
    pub usd: Usd,
    /// The most that requests with no reported usage may have cost besides. A reservation is in
    /// here until it is settled, so a crash leaves it counted.
    pub usd_unconfirmed: Usd,
    /// The reported usage.
    pub usage: Usage,
}

/// A change to a [`Bill`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charge {
    /// Sets a request's worst case aside.
    Reserve(Usd),
    /// Puts what is known of its cost in the reservation's place.
    Settle(Settlement),
}

/// What is known of a request's cost once it has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settlement {
    /// The part of the reservation that is no longer in doubt.
    pub released: Usd,
    /// What the reported usage cost.
    pub spent: Usd,
    /// The reported usage.
    pub usage: Usage,
}

impl Bill {
    /// Enters a charge.
    pub fn charge(&mut self, charge: Charge) {
        match charge {
            Charge::Reserve(usd) => self.usd_unconfirmed += usd,
            Charge::Settle(Settlement { released, spent, usage }) => {
                self.usd_unconfirmed = self.usd_unconfirmed - released;
                self.usd += spent;
                self.usage += usage;
            }
        }
    }

    /// What counts against a cap.
    pub fn committed(&self) -> Usd {
        self.usd + self.usd_unconfirmed
    }
}

/// A cap, and the bill that counts against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wallet {
    /// The most that may be committed.
    pub cap: Usd,
    /// What has been.
    pub bill: Bill,
    /// The part of the bill that other runs have reserved for requests still in flight.
    pub settling: Usd,
    /// It is a batch's total, not a run's cap.
    pub is_total: bool,
    /// The replies that it has paid for.
    pub replies: ReplySizes,
}

/// How many replies there have been, and the size of the largest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplySizes {
    /// How many there have been.
    pub count: u64,
    /// The most output tokens that one had.
    pub largest: u64,
}

impl Wallet {
    /// An unused wallet.
    pub fn new(cap: Usd) -> Self {
        Self { cap, ..Self::default() }
    }

    /// Enters a charge.
    pub fn charge(&mut self, charge: Charge) {
        self.bill.charge(charge);
        if let Charge::Settle(Settlement { usage, .. }) = charge
            && usage.output > 0
        {
            self.replies.count += 1;
            self.replies.largest = self.replies.largest.max(usage.output);
        }
    }

    pub(crate) fn left(&self) -> Usd {
        self.cap - self.bill.committed()
    }

    /// What would be left if every other run's request in flight turned out to be free.
    pub(crate) fn left_at_best(&self) -> Usd {
        self.cap + self.settling - self.bill.committed()
    }
}

/// The wallets that a run pays from: its own, and those of the runs and the batch above it. Every
/// charge goes to all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Funds {
    /// The run's own wallet, which its sub-agents pay from too.
    pub own: Wallet,
    /// The wallets above it, the nearest first.
    pub above: Vec<Wallet>,
}

impl Funds {
    /// The funds of a run that shares no wallet.
    pub fn new(cap: Usd) -> Self {
        Self { own: Wallet::new(cap), above: Vec::new() }
    }

    /// What the wallets above the run's own have left, at the least.
    pub fn shared_left(&self) -> Usd {
        self.above.iter().map(Wallet::left).min().unwrap_or(UNLIMITED)
    }

    /// The same, if every other run's request in flight turned out to be free.
    pub fn shared_left_at_best(&self) -> Usd {
        self.above.iter().map(Wallet::left_at_best).min().unwrap_or(UNLIMITED)
    }

    /// Whether a charge keeps within every cap. Only a reservation can fail to.
    pub fn admits(&self, charge: Charge) -> bool {
        !matches!(charge, Charge::Reserve(usd) if usd > self.own.left().min(self.shared_left()))
    }

    /// Enters a charge in every wallet.
    pub fn charge(&mut self, charge: Charge) {
        for wallet in std::iter::once(&mut self.own).chain(&mut self.above) {
            wallet.charge(charge);
        }
    }
}
