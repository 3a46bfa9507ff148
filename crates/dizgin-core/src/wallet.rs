//! The ledger that holds a run, its sub-agents and its batch to their caps.

use serde::{Deserialize, Serialize};

use crate::{Usage, Usd};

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
}

impl Wallet {
    /// An unused wallet.
    pub fn new(cap: Usd) -> Self {
        Self { cap, ..Self::default() }
    }

    fn left(&self) -> Usd {
        self.cap - self.bill.committed()
    }

    fn left_at_best(&self) -> Usd {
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

    /// What can be reserved now.
    pub fn left(&self) -> Usd {
        self.above.iter().map(Wallet::left).fold(self.own.left(), Usd::min)
    }

    /// What could be reserved if every other run's request in flight turned out to be free.
    pub fn left_at_best(&self) -> Usd {
        self.above.iter().map(Wallet::left_at_best).fold(self.own.left_at_best(), Usd::min)
    }

    /// Whether a wallet above the run's own is the one with the least left.
    pub(crate) fn is_bound_from_above(&self) -> bool {
        self.left_at_best() < self.own.left_at_best()
    }

    /// Whether a charge keeps within every cap. Only a reservation can fail to.
    pub fn admits(&self, charge: Charge) -> bool {
        !matches!(charge, Charge::Reserve(usd) if usd > self.left())
    }

    /// Enters a charge in every wallet.
    pub fn charge(&mut self, charge: Charge) {
        for wallet in std::iter::once(&mut self.own).chain(&mut self.above) {
            wallet.bill.charge(charge);
        }
    }
}
