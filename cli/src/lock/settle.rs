//! The entries that follow from the old lock and the cluster, before any address is picked.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::survey::{Prospects, Survey};
use vipam::{Family, Service, ServiceKey};

use super::candidates::Candidate;
use super::file::Lock;
use super::remarks::Remarks;
use crate::claims;
use crate::documents::some_of;
use crate::output::joined;
use crate::world::World;

/// Where one family of a Service's entry comes from.
enum Source {
    /// The old lock, or a pool's reservation.
    Kept(Vec<IpAddr>),
    /// The old lock, though that no longer fits the pools. Only the cluster can tell where the Service has gone.
    Stale(Vec<IpAddr>),
    /// The cluster.
    Live(Vec<IpAddr>),
    /// The policy has to grant these.
    Named(Vec<IpAddr>),
    Planned,
}

/// What is left to the policy for one Service.
#[derive(Default)]
pub struct Open {
    pub families: Vec<Family>,
    pub named: Vec<IpAddr>,
}

pub struct Settler<'a> {
    pub old: &'a Lock,
    pub world: &'a World,
    /// Under the settings with the old lock, and without it.
    pub locked: &'a Survey<'a>,
    pub plain: &'a Survey<'a>,
}

impl Settler<'_> {
    /// Rewrites the entry of each candidate in `lock`, and returns what is still open for each.
    pub fn settle(
        &self,
        candidates: &[&Candidate],
        lock: &mut Lock,
        remarks: &mut Remarks,
    ) -> BTreeMap<ServiceKey, Open> {
        let mut open = BTreeMap::<_, Open>::new();
        let mut adoptions = Vec::new();
        for &candidate in candidates {
            let key = candidate.key();
            let prospects = self.locked.prospects(&candidate.service, &self.world.snapshot);
            let open = open.entry(key.clone()).or_default();
            lock.reservations.remove(key);
            for family in Family::BOTH {
                match self.source(candidate, &prospects, family) {
                    Source::Kept(addresses) => {
                        remark_on_difference(candidate, family, &addresses, remarks);
                        lock.extend(key, addresses);
                    }
                    Source::Stale(addresses) => {
                        remarks.warn(format!(
                            "{key} has a stale entry; once it has moved, lock with --cluster, or delete the entry"
                        ));
                        lock.extend(key, addresses);
                    }
                    Source::Live(addresses) => adoptions.extend(addresses.into_iter().map(|each| (candidate, each))),
                    Source::Named(addresses) => {
                        open.families.push(family);
                        open.named.extend(addresses);
                    }
                    Source::Planned => open.families.push(family),
                }
            }
        }
        adoptions.sort_by_key(|(candidate, _)| self.world.age(candidate.key()));
        self.adopt(&adoptions, lock, remarks);
        open
    }

    fn source(&self, candidate: &Candidate, prospects: &Prospects, family: Family) -> Source {
        let Candidate { service, manifest, .. } = candidate;
        let entry = of_family(family, self.old.entry(service.key()));
        let live = of_family(family, candidate.live.iter().copied());
        let named = match manifest {
            Some(_) => of_family(family, prospects.named.iter().copied()),
            None => live.iter().copied().filter(|address| !service.was_assigned(*address)).collect(),
        };
        let reserved = of_family(family, prospects.reserved.iter().copied());
        let predecessors = self.old.reservations.iter().filter(|(other, _)| service.replaces(other));
        let inherited = || of_family(family, predecessors.flat_map(|(_, addresses)| addresses.iter().copied()));
        let is_usable = |addresses: &[IpAddr]| {
            let in_named_pool = |address: &IpAddr| {
                prospects
                    .pool
                    .as_deref()
                    .is_none_or(|pool| self.plain.pools_overlapping(*address..=*address).contains(&pool))
            };
            !addresses.is_empty() && addresses.iter().all(in_named_pool)
        };
        let are_fit = |addresses: &[IpAddr]| addresses.iter().all(|each| claims::unfit(*each, self.plain).is_none());

        if !named.is_empty() {
            return match named {
                _ if named == entry => Source::Kept(entry),
                _ if named.iter().all(|address| live.contains(address)) => Source::Live(named),
                _ if entry.is_empty() && named == inherited() => Source::Kept(named),
                _ => Source::Named(named),
            };
        }
        if !reserved.is_empty() {
            Source::Kept(reserved)
        } else if is_usable(&live) && (entry.is_empty() || are_fit(&live)) {
            Source::Live(live)
        } else if is_usable(&entry) {
            Source::Stale(entry)
        } else {
            Some(inherited()).filter(|all| is_usable(all) && are_fit(all)).map_or(Source::Planned, Source::Kept)
        }
    }

    /// `adoptions` have the oldest holder first.
    fn adopt(&self, adoptions: &[(&Candidate, IpAddr)], lock: &mut Lock, remarks: &mut Remarks) {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for (owner, addresses) in &lock.reservations {
            addresses.iter().for_each(|address| owners.entry(*address).or_default().push(owner.clone()));
        }
        for &(candidate, address) in adoptions {
            let (key, owners) = (candidate.key(), owners.entry(address).or_default());
            match self.obstacle(&candidate.service, address, owners) {
                Some(obstacle) => remarks.warn(format!("{key} is not locked to {address}, which {obstacle}")),
                None => {
                    owners.push(key.clone());
                    lock.extend(key, [address]);
                }
            }
        }
    }

    /// Two names on one address may share it, so only Services that do so already are written together.
    fn obstacle(&self, service: &Service, address: IpAddr, in_lock: &[ServiceKey]) -> Option<String> {
        let in_settings = self.plain.owners(address);
        if !in_settings.is_empty() && !in_settings.contains(service.key()) {
            return Some(format!("is reserved for {}", some_of(in_settings)));
        }
        let mut sharers = Vec::new();
        for owner in in_lock {
            match self.world.snapshot.service(owner).filter(|stored| claims::addresses(stored).contains(&address)) {
                Some(sharer) => sharers.push(sharer),
                None if service.replaces(owner) => {}
                None => return Some(format!("is locked for {owner}")),
            }
        }
        if let Some(obstacle) = claims::obstacle(address, service, &sharers, self.plain) {
            return Some(obstacle.to_owned());
        }
        let stored = self.world.snapshot.service(service.key())?;
        let rival = sharers.into_iter().find(|sharer| self.plain.are_rivals(address, [stored, sharer]))?;
        Some(format!("{} holds too, against the sharing rules", rival.key()))
    }
}

fn of_family(family: Family, addresses: impl Iterator<Item = IpAddr>) -> Vec<IpAddr> {
    addresses.filter(|address| Family::of(*address) == family).collect::<BTreeSet<_>>().into_iter().collect()
}

fn remark_on_difference(candidate: &Candidate, family: Family, kept: &[IpAddr], remarks: &mut Remarks) {
    let live = of_family(family, candidate.live.iter().copied());
    if !live.is_empty() && live != kept {
        remarks.warn(format!(
            "{} holds {}, but is locked to {}; delete its entry to keep what it has, or move it with `vipam reconcile \
             --follow-settings`",
            candidate.key(),
            joined(live, ","),
            joined(kept, ",")
        ));
    }
}
