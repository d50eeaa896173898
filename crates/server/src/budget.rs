//! A limited amount of something that callers share, such as bytes of memory or connections.
//!
//! One holder gets at most three quarters of what the others leave, so there is always some for the
//! next. Every wait is bounded, so reservations cannot deadlock.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv6Addr},
    ops::Deref,
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, futures::Notified, oneshot},
    time::timeout,
};

/// Whose share a reservation counts toward.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Holder {
    Caller(Arc<str>),
    /// Somebody who has shown no credential.
    Address(IpAddr),
    /// A holder's second share, for modest amounts, so that its large ones cannot keep those out.
    Modest(Arc<Holder>),
    /// Stands for many callers, as a trusted proxy does, and so may take more than a share.
    Everyone,
}

impl Holder {
    /// An IPv6 address counts as its /64, since one machine can use all of those.
    pub fn at(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V6(address) => Self::Address(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
            address => Self::Address(address),
        }
    }
}

/// Clones are the same budget.
#[derive(Clone)]
pub(crate) struct Budget(Arc<Shared>);

struct Shared {
    accounts: Mutex<Accounts>,
    freed: Notify,
}

/// A waiter's amount, and its number in order of arrival.
type Ticket = (usize, u64);

#[derive(Default)]
struct Accounts {
    limit: usize,
    used: usize,
    held: HashMap<Holder, usize>,
    waiting: HashMap<Holder, BTreeMap<Ticket, oneshot::Sender<()>>>,
    arrivals: u64,
    /// The last waiter to be served, and its amount.
    last_served: Option<(Holder, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fit {
    Fits,
    OverShare,
    NoRoom,
}

/// Part of a [`Budget`], until it is dropped. The default is an empty one.
#[derive(Default)]
pub(crate) struct Reservation {
    source: Option<(Budget, Holder)>,
    amount: usize,
}

/// A value that counts toward one of the server's memory budgets until it is dropped.
pub struct Held<T> {
    pub(crate) value: T,
    #[expect(dead_code, reason = "it is only dropped")]
    pub(crate) memory: Reservation,
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A place among the waiters. Dropping it gives up the place, or what was granted meanwhile.
struct Waiting<'a> {
    budget: &'a Budget,
    holder: &'a Holder,
    ticket: Option<Ticket>,
}

impl Accounts {
    fn held_by(&self, holder: &Holder) -> usize {
        self.held.get(holder).copied().unwrap_or(0)
    }

    /// Whether a reservation that has `current` can have `wanted`. One that is alone always can, so
    /// that nothing is too large ever to be served.
    fn fit(&self, holder: &Holder, current: usize, wanted: usize) -> Fit {
        let used = self.used - current;
        let own = self.held_by(holder) - current;
        let left_by_others = self.limit.saturating_sub(used - own);
        let share = left_by_others - left_by_others / 4;
        if own > 0 && *holder != Holder::Everyone && own.saturating_add(wanted) > share {
            Fit::OverShare
        } else if used > 0 && used.saturating_add(wanted) > self.limit {
            Fit::NoRoom
        } else {
            Fit::Fits
        }
    }

    fn change(&mut self, holder: &Holder, from: usize, to: usize) {
        self.used = self.used - from + to;
        match self.held_by(holder) - from + to {
            0 => self.held.remove(holder),
            held => self.held.insert(holder.clone(), held),
        };
    }

    /// The lowest goes first: whoever would hold least (max-min fairness). What the last one got counts
    /// once more, so that holders take turns at amounts of which only one fits.
    fn rank(&self, holder: &Holder, more: usize) -> usize {
        let last = self.last_served.as_ref().filter(|(last, _)| last == holder).map_or(0, |(_, amount)| *amount);
        self.held_by(holder).saturating_add(more).saturating_add(last)
    }

    fn next_waiter(&self) -> Option<(&Holder, Ticket)> {
        let firsts = self.waiting.iter().filter_map(|(holder, queue)| Some((holder, *queue.first_key_value()?.0)));
        firsts
            .filter(|(holder, (amount, _))| self.fit(holder, 0, *amount) != Fit::OverShare)
            .min_by_key(|(holder, (amount, arrival))| (self.rank(holder, *amount), *arrival))
    }

    /// Grows a reservation if that fits, and no waiter should go first.
    fn try_grow(&mut self, holder: &Holder, current: usize, wanted: usize) -> bool {
        let rank = self.rank(holder, wanted - current);
        let must_yield = self.next_waiter().is_some_and(|(other, (amount, _))| self.rank(other, amount) <= rank);
        if must_yield || self.fit(holder, current, wanted) != Fit::Fits {
            return false;
        }
        self.change(holder, current, wanted);
        true
    }

    fn stop_waiting(&mut self, holder: &Holder, ticket: Ticket) -> Option<oneshot::Sender<()>> {
        let queue = self.waiting.get_mut(holder)?;
        let wake = queue.remove(&ticket);
        if queue.is_empty() {
            self.waiting.remove(holder);
        }
        wake
    }

    fn serve_waiters(&mut self) {
        while let Some((holder, ticket)) = self.next_waiter()
            && self.fit(holder, 0, ticket.0) == Fit::Fits
        {
            let holder = holder.clone();
            self.change(&holder, 0, ticket.0);
            if let Some(wake) = self.stop_waiting(&holder, ticket) {
                wake.send(()).ok();
            }
            self.last_served = Some((holder, ticket.0));
        }
    }
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        let accounts = Mutex::new(Accounts { limit, ..Accounts::default() });
        Self(Arc::new(Shared { accounts, freed: Notify::new() }))
    }

    pub fn limit(&self) -> usize {
        self.0.accounts.lock().limit
    }

    /// Whether more is counted than the limit allows.
    pub fn is_overdrawn(&self) -> bool {
        let accounts = self.0.accounts.lock();
        accounts.used > accounts.limit
    }

    /// Resolves when something is given back after this call.
    pub fn freed(&self) -> Notified<'_> {
        self.0.freed.notified()
    }

    /// A reservation of nothing, to be grown.
    pub fn open(&self, holder: &Holder) -> Reservation {
        Reservation { source: Some((self.clone(), holder.clone())), amount: 0 }
    }

    pub fn try_reserve(&self, holder: &Holder, amount: usize) -> Option<Reservation> {
        let mut reservation = self.open(holder);
        reservation.try_grow_to(amount).then_some(reservation)
    }

    /// Waits for room, for up to `patience`.
    pub async fn reserve(&self, holder: &Holder, amount: usize, patience: Duration) -> Option<Reservation> {
        let (wake, granted) = oneshot::channel();
        let mut waiting = Waiting { budget: self, holder, ticket: None };
        {
            let mut accounts = self.0.accounts.lock();
            accounts.arrivals += 1;
            let ticket = (amount, accounts.arrivals);
            waiting.ticket = Some(ticket);
            accounts.waiting.entry(holder.clone()).or_default().insert(ticket, wake);
            accounts.serve_waiters();
        }
        timeout(patience, granted).await.ok()?.ok()?;
        waiting.ticket = None;
        Some(Reservation { source: Some((self.clone(), holder.clone())), amount })
    }

    /// Counts what exists already, whether or not it fits.
    pub fn count(&self, holder: &Holder, amount: usize) -> Reservation {
        let mut reservation = self.open(holder);
        reservation.set(amount);
        reservation
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let Some(ticket) = self.ticket else { return };
        let mut accounts = self.budget.0.accounts.lock();
        if accounts.stop_waiting(self.holder, ticket).is_none() {
            accounts.change(self.holder, ticket.0, 0);
        }
        accounts.serve_waiters();
        self.budget.0.freed.notify_waiters();
    }
}

impl Reservation {
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Whether it has at least `amount` now. It never waits.
    pub fn try_grow_to(&mut self, amount: usize) -> bool {
        if amount > self.amount
            && let Some((budget, holder)) = &self.source
            && budget.0.accounts.lock().try_grow(holder, self.amount, amount)
        {
            self.amount = amount;
        }
        self.amount >= amount
    }

    /// Makes it `amount`, whether or not that fits.
    pub fn set(&mut self, amount: usize) {
        if amount == self.amount {
            return;
        }
        let Some((budget, holder)) = &self.source else { return };
        let mut accounts = budget.0.accounts.lock();
        accounts.change(holder, self.amount, amount);
        if amount < self.amount {
            accounts.serve_waiters();
            budget.0.freed.notify_waiters();
        }
        self.amount = amount;
    }

    /// Keeps up to `amount`, and gives the rest as a reservation of its own.
    pub fn split_off(&mut self, amount: usize) -> Self {
        let rest = self.amount.saturating_sub(amount);
        self.amount -= rest;
        Self { source: self.source.clone(), amount: rest }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(10);

    fn caller(name: &str) -> Holder {
        Holder::Caller(name.into())
    }

    fn take_all(budget: &Budget, holder: &Holder) -> Vec<Reservation> {
        std::iter::from_fn(|| budget.try_reserve(holder, 1)).collect()
    }

    #[test]
    fn each_holder_leaves_a_quarter_of_what_the_others_left() {
        let budget = Budget::new(64);
        let taken = ["a", "b", "c"].map(|name| take_all(&budget, &caller(name)));
        assert_eq!(taken.each_ref().map(Vec::len), [48, 12, 3]);
        drop(taken);
        assert_eq!(take_all(&budget, &Holder::Everyone).len(), 64);
        assert!(budget.0.accounts.lock().held.is_empty());
    }

    #[test]
    fn what_is_alone_fits_whatever_its_size() {
        let budget = Budget::new(10);
        let mut alone = budget.try_reserve(&caller("a"), 5).unwrap();
        assert!(alone.try_grow_to(100) && budget.is_overdrawn());
        assert!(budget.try_reserve(&caller("b"), 1).is_none());
    }

    #[test]
    fn addresses_of_one_ipv6_network_are_one_holder() {
        let at = |address: &str| Holder::at(address.parse().unwrap());
        assert_eq!(at("2001:db8::1"), at("2001:db8::2"));
        assert_ne!(at("2001:db8::1"), at("2001:db8:0:1::1"));
        assert_eq!(at("::ffff:192.0.2.1"), at("192.0.2.1"));
        assert_ne!(at("::ffff:192.0.2.1"), at("::ffff:192.0.2.2"));
    }

    #[tokio::test(start_paused = true)]
    async fn holders_take_turns_and_a_small_amount_passes_large_ones() {
        let budget = Budget::new(100);
        let greedy = caller("greedy");
        let polite = caller("polite");
        let first = budget.reserve(&greedy, 60, PATIENCE).await;
        let mut second = pin!(budget.reserve(&greedy, 60, PATIENCE));
        let mut other = pin!(budget.reserve(&polite, 70, PATIENCE));
        assert!(second.as_mut().now_or_never().is_none() && other.as_mut().now_or_never().is_none());
        assert!(budget.try_reserve(&caller("third"), 5).is_some());

        drop(first);
        assert!(second.as_mut().now_or_never().is_none());
        assert!(other.await.is_some());
        assert!(second.await.is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_waiter_that_gives_up_or_is_dropped_leaves_nothing_behind() {
        let budget = Budget::new(10);
        let late = caller("late");
        let all = budget.try_reserve(&caller("early"), 10);
        assert!(budget.reserve(&late, 5, PATIENCE).await.is_none());

        let mut dropped = Box::pin(budget.reserve(&late, 5, PATIENCE));
        assert!(dropped.as_mut().now_or_never().is_none());
        drop(all);
        drop(dropped);
        let accounts = budget.0.accounts.lock();
        assert!(accounts.used == 0 && accounts.held.is_empty() && accounts.waiting.is_empty());
    }
}
