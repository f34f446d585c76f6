//! A Service that is deleted and created again should get its address back, so somebody must remember who held it.
//!
//! The reconciler keeps this in a ConfigMap, with a line for each holder of an address, and one more for the last
//! time that it held that address before:
//!
//! ```text
//! 192.0.2.14 shop/web 2026-03-01T09:00:00Z 2026-04-01T17:30:00Z
//! 192.0.2.15 shop/db 2026-03-01T09:00:00Z -
//! ```

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;
use std::time::SystemTime;

use humantime::{format_rfc3339_seconds, parse_rfc3339};

use super::address::{Assignable, Family, Item};
use super::service::{Labels, ServiceKey};

const DATA_KEY: &str = "holders";
const STILL_HELD: &str = "-";

/// With the longest names, that is 420 KB of the 1 MiB that a ConfigMap may have. The rest is for live Services.
const MAX_ENDED: usize = 2_000;

/// A time for which one Service held one address.
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryEntry {
    /// The address.
    pub address: IpAddr,
    /// The Service.
    pub holder: ServiceKey,
    /// When it was first seen to hold the address.
    pub since: SystemTime,
    /// When it was first seen not to.
    pub until: Option<SystemTime>,
}

impl MemoryEntry {
    fn parse(line: &str) -> Option<Self> {
        let [address, holder, since, until] = line.split_whitespace().take(5).collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            address: Item::parse(address).concrete()?,
            holder: ServiceKey::parse(holder)?,
            since: parse_rfc3339(since).ok()?,
            until: if until == STILL_HELD { None } else { Some(parse_rfc3339(until).ok()?) },
        })
    }

    /// Sorts the earliest end first. The record may be behind, so one that has not ended may have done so just now.
    fn end(&self) -> (bool, Option<SystemTime>) {
        (self.until.is_none(), self.until)
    }
}

impl Display for MemoryEntry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} ", self.address, self.holder, format_rfc3339_seconds(self.since))?;
        match self.until {
            Some(until) => format_rfc3339_seconds(until).fmt(f),
            None => f.write_str(STILL_HELD),
        }
    }
}

/// The addresses of a pool that have had a holder.
pub(crate) struct Remembered {
    /// The one that was released first comes first.
    pub released: Vec<IpAddr>,
    /// The record may be behind, so these may have been released just now.
    pub held: Vec<IpAddr>,
}

/// What the ConfigMap of the `memory` setting says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory(Vec<MemoryEntry>);

impl Memory {
    /// Reads a ConfigMap's data. A line that makes no sense is passed over.
    pub fn from_data(data: &Labels) -> Self {
        let lines = data.get(DATA_KEY).into_iter().flat_map(|text| text.lines());
        Self(lines.filter_map(MemoryEntry::parse).collect())
    }

    /// The data for its ConfigMap.
    pub fn to_data(&self) -> Labels {
        [(DATA_KEY.to_owned(), self.0.iter().map(|entry| format!("{entry}\n")).collect())].into()
    }

    /// Every entry.
    pub fn entries(&self) -> &[MemoryEntry] {
        &self.0
    }

    /// Brings it up to `now`, and returns the entries that begin. `held` has each holder's time of creation.
    pub fn record(&mut self, held: &BTreeMap<(IpAddr, ServiceKey), SystemTime>, now: SystemTime) -> Vec<MemoryEntry> {
        let key = |entry: &MemoryEntry| (entry.address, entry.holder.clone());
        let (mut running, mut ended) = (BTreeMap::new(), BTreeMap::new());
        for entry in self.0.drain(..) {
            // A Service of the same name may have taken the place of the recorded one.
            let end = entry.until.or(held.get(&key(&entry)).map_or(Some(now), |at| (*at > entry.since).then_some(*at)));
            if end.is_some() { &mut ended } else { &mut running }
                .insert(key(&entry), MemoryEntry { until: end, ..entry });
        }
        let begin = |(pair @ (address, holder), created): (&(IpAddr, ServiceKey), &SystemTime)| {
            let entry =
                MemoryEntry { address: *address, holder: holder.clone(), since: now.max(*created), until: None };
            (!running.contains_key(pair)).then_some(entry)
        };
        let begun: Vec<_> = held.iter().filter_map(begin).collect();
        self.0 = ended.into_values().chain(running.into_values()).chain(begun.clone()).collect();
        self.shrink();
        begun
    }

    /// Whether `service` has held `address` before, and has it again.
    pub(crate) fn has_returned(&self, service: &ServiceKey, address: IpAddr) -> bool {
        self.0.iter().any(|entry| entry.address == address && entry.holder == *service && entry.until.is_some())
    }

    /// The namespace with the most ended entries loses its oldest until they fit, so none is pushed below an equal share.
    fn shrink(&mut self) {
        let mut ended: Vec<_> = self.0.extract_if(.., |entry| entry.until.is_some()).collect();
        let excess = ended.len().saturating_sub(MAX_ENDED);
        ended.sort_by_key(|entry| Reverse((entry.until, entry.since)));
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for entry in ended {
            by_namespace.entry(entry.holder.namespace.clone()).or_default().push(entry);
        }
        let mut groups: Vec<_> = by_namespace.into_values().collect();
        let rank = |group: &Vec<MemoryEntry>| (group.len(), Reverse(group.last().map(|oldest| oldest.until)));
        let mut next: BinaryHeap<_> = groups.iter().map(rank).zip(0..).collect();
        for _ in 0..excess {
            let Some((_, index)) = next.pop() else { break };
            groups[index].pop();
            next.push((rank(&groups[index]), index));
        }
        self.0.extend(groups.into_iter().flatten());
        self.0.sort_by(|one, other| {
            (one.address, one.since, &one.holder).cmp(&(other.address, other.since, &other.holder))
        });
    }

    /// The address of `family` that `service` had last, unless it has since become the last address of another.
    pub(crate) fn last_address(&self, service: &ServiceKey, family: Family) -> Option<IpAddr> {
        let last_of = |holder: &ServiceKey| {
            let own = self.0.iter().filter(|entry| entry.holder == *holder && Family::of(entry.address) == family);
            own.max_by_key(|entry| (entry.end(), entry.since))
        };
        let own = last_of(service)?;
        let came_after = |other: &&MemoryEntry| {
            other.address == own.address && other.holder != *service && own.until.is_some_and(|end| other.since >= end)
        };
        let is_superseded = self.0.iter().filter(came_after).any(|other| last_of(&other.holder) == Some(other));
        (!is_superseded).then_some(own.address)
    }

    /// The addresses that both Services have had, at whichever times.
    pub(crate) fn common_addresses(&self, one: &ServiceKey, other: &ServiceKey) -> Vec<IpAddr> {
        let other_had = |address| self.0.iter().any(|entry| entry.address == address && entry.holder == *other);
        let of_one = self.0.iter().filter(|entry| entry.holder == *one);
        of_one.map(|entry| entry.address).filter(|address| other_had(*address)).collect()
    }

    pub(crate) fn within(&self, pool: &Assignable) -> Remembered {
        let mut ends = BTreeMap::new();
        for entry in self.0.iter().filter(|entry| pool.contains(entry.address)) {
            let latest = ends.entry(entry.address).or_insert(entry.end());
            *latest = entry.end().max(*latest);
        }
        let (mut released, held): (Vec<_>, Vec<_>) = ends.into_iter().partition(|(_, (_, until))| until.is_some());
        released.sort_unstable_by_key(|(address, end)| (*end, *address));
        let [released, held] = [released, held].map(|all| all.into_iter().map(|(address, _)| address).collect());
        Remembered { released, held }
    }
}
