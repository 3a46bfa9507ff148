//! The simulated journal, with each run's wallet and what the provider has really charged it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use dizgin::text::clip;
use dizgin::{CallId, Event, Funds, Purpose, Record, Run, RunId, Spec, Start, Usd, Wallet};

#[derive(Default)]
pub(crate) struct Store(BTreeMap<RunId, Stored>);

struct Stored {
    spec: Arc<Spec>,
    start: Start,
    records: Vec<Record>,
    wallet: Wallet,
    charged: Usd,
}

impl Store {
    pub(crate) fn create(&mut self, run: &Run) {
        let (spec, start) = (run.spec().clone(), run.start().clone());
        let wallet = Wallet::new(start.limits.max_usd);
        let stored = Stored { spec, start, records: Vec::new(), wallet, charged: Usd::ZERO };
        assert!(self.0.insert(run.id().clone(), stored).is_none(), "a run is started twice");
    }

    pub(crate) fn append(&mut self, run: &RunId, record: Record) {
        if let Some(charge) = record.event.charge() {
            self.for_payers(run, |stored| stored.wallet.charge(charge));
        }
        let stored = self.0.get_mut(run).unwrap();
        if let Event::LimitsChanged(limits) = record.event {
            stored.wallet.cap = limits.max_usd;
        }
        stored.records.push(record);
    }

    /// The run as another process reads it: from JSON, and from its last summary on.
    pub(crate) fn load(&self, id: &RunId) -> Option<Run> {
        let Stored { spec, start, records, .. } = self.0.get(id)?;
        let mut run = Run::new(id.clone(), spec.clone(), start.clone(), records[0].at);
        let summary = records.iter().rposition(|it| matches!(it.event, Event::Summarised { .. }));
        for record in &records[summary.unwrap_or(0)..] {
            let stored = serde_json::to_string(record).unwrap();
            run.apply(&serde_json::from_str(&stored).unwrap()).unwrap();
        }
        Some(run)
    }

    /// The run's events since its latest step was sent, the newest first.
    pub(crate) fn latest_step(&self, run: &RunId) -> impl Iterator<Item = &Event> {
        let is_step = |event: &Event| matches!(event, Event::RequestSent(sent) if sent.cue.purpose == Purpose::Step);
        self.0[run]
            .records
            .iter()
            .rev()
            .map(|record| &record.event)
            .take_while(move |it| !is_step(it))
    }

    /// Whether a new message, or the run's caller, has dropped its open calls.
    pub(crate) fn is_dropping(&self, run: &RunId) -> bool {
        self.latest_step(run).any(|event| matches!(event, Event::UserSaid(_) | Event::Abandoned))
    }

    /// The run that one of this run's open calls has started.
    pub(crate) fn child(&self, run: &RunId, id: CallId) -> Option<RunId> {
        self.latest_step(run).find_map(|event| match event {
            Event::ToolStarted { call, key } if *call == id => Some(key.child_run()),
            _ => None,
        })
    }

    /// The run's wallets, given what other runs have reserved for requests in flight.
    pub(crate) fn funds(&self, run: &RunId, in_flight: &[(RunId, Usd)]) -> Funds {
        let mut wallets = self.payers(run).map(|payer| {
            let pays = |other| self.payers(other).any(|id| id == payer);
            let others = in_flight.iter().filter(|(other, _)| other != run && pays(other));
            Wallet { settling: others.map(|(_, usd)| *usd).sum(), ..self.0[payer].wallet }
        });
        Funds { own: wallets.next().unwrap(), above: wallets.collect() }
    }

    /// Enters what the provider charges, which must fit the cap of the run and of each above it.
    pub(crate) fn charge(&mut self, run: &RunId, cost: Usd) {
        self.for_payers(run, |Stored { wallet, charged, .. }| {
            *charged += cost;
            let cap = wallet.cap;
            assert!(cost.is_zero() || *charged <= cap, "{charged} is charged under a cap of {cap}");
        });
    }

    /// What a user is told must enclose what the provider charges.
    pub(crate) fn check_bills(&self) {
        for (run, Stored { wallet: Wallet { bill, .. }, charged, .. }) in &self.0 {
            let told = bill.usd..=bill.usd + bill.usd_unconfirmed;
            assert!(told.contains(charged), "{run} is charged {charged}, and reports {told:?}");
        }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &Record> {
        self.0.values().flat_map(|stored| &stored.records)
    }

    fn payers<'a>(&'a self, run: &'a RunId) -> impl Iterator<Item = &'a RunId> {
        std::iter::successors(Some(run), |run| self.0[*run].start.parent.as_ref())
    }

    fn for_payers(&mut self, run: &RunId, mut change: impl FnMut(&mut Stored)) {
        for payer in self.payers(run).cloned().collect::<Vec<_>>() {
            change(self.0.get_mut(&payer).unwrap());
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, Stored { spec, start, records, .. }) in &self.0 {
            writeln!(f, "\n{id}: {:?}\n{:?}", start.limits, spec.model)?;
            for Record { at, event } in records {
                writeln!(f, "{:>9} {}", at.0, clip(&serde_json::to_string(event).unwrap(), 400))?;
            }
        }
        Ok(())
    }
}
