//! Two Services on one address: duplicates, sharers and handovers.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::find_duplicate;
use super::state::Simulator;
use crate::model::service::{NameSet, Service, elect_apart};
use crate::model::sharing::{Terms, asks_to_replace, conflict, exclusive_addresses, fit_one_node};

/// Two holders of one address, the first of them served.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    /// The address.
    pub address: IpAddr,
    /// The holders.
    pub services: [&'a Service; 2],
}

impl Pair<'_> {
    /// Whether they work together on the address: on different ports, and announced by one node. The reconciler
    /// does not part such Services, whatever the sharing rules now say.
    pub fn cooperates(&self) -> bool {
        let [first, second] = self.services;
        // One owner's selectors may differ while they are being changed.
        let fit = fit_one_node(first, second) || self.have_one_owner();
        // A Service with Local traffic has no lease name to show it by.
        first.ports().is_disjoint(&second.ports()) && fit && (self.has_local_traffic() || !elect_apart(first, second))
    }

    /// Whether either has `externalTrafficPolicy: Local`, and so can have no lease name.
    pub fn has_local_traffic(&self) -> bool {
        self.services.iter().any(|service| service.local_traffic)
    }

    /// Whether they have one owner: one namespace, and in it one KubeVirt tenant.
    pub fn have_one_owner(&self) -> bool {
        self.services[0].has_same_owner(self.services[1])
    }
}

impl Simulator {
    /// The pairs that hold one address against the sharing rules.
    pub fn duplicates(&self) -> Vec<Pair<'_>> {
        let contested = self.exclusive().into_iter().filter(|address| self.is_contested(*address));
        contested.flat_map(|address| self.pairs_at(address)).filter(|pair| self.is_duplicate(pair)).collect()
    }

    /// Whether two Services hold `address` against the sharing rules.
    pub fn is_contested(&self, address: IpAddr) -> bool {
        let holders = self.holders(address);
        let is_duplicate = |services| self.is_duplicate(&Pair { address, services });
        holders.len() > 1 && find_duplicate::any(&holders, &self.settings.coverage, &self.pools, address, is_duplicate)
    }

    /// Whether two Services, the first of them served, could not hold `address` together.
    pub fn are_rivals(&self, address: IpAddr, services: [&Service; 2]) -> bool {
        self.is_duplicate(&Pair { address, services })
    }

    /// A Service with which `service` would be a duplicate if it were stored with these addresses.
    pub fn rival(&self, service: &Service, addresses: &[IpAddr]) -> Option<&Service> {
        addresses.iter().find_map(|&address| {
            let is_rival = |holder: &&Service| {
                holder.key != service.key && self.is_duplicate(&Pair { address, services: [service, holder] })
            };
            self.holders(address).into_iter().find(is_rival)
        })
    }

    /// The pairs that properly share an address under different leases, so that two nodes may announce it.
    pub fn split_leases(&self) -> Vec<Pair<'_>> {
        self.lawful_pairs().filter(|pair| elect_apart(pair.services[0], pair.services[1])).collect()
    }

    /// The pairs that share an address with Local traffic, and whose selectors have come to differ.
    pub fn split_selectors(&self) -> Vec<Pair<'_>> {
        let terms = |pair: &Pair| Terms::between(&self.settings.coverage, &self.pools, pair.address, pair.services);
        self.lawful_pairs().filter(|pair| terms(pair).obstacle(pair.services[0], pair.services[1]).is_some()).collect()
    }

    /// The pairs that may hold one address only because the first replaces the second.
    pub fn handovers(&self) -> Vec<Pair<'_>> {
        let plain = |service: &Service| Service { replaces: NameSet::default(), ..service.clone() };
        let mut pairs = Vec::new();
        for new in self.served().filter(|service| !service.replaces.is_empty()) {
            for address in new.addresses() {
                let is_excused = |old: &&Service| {
                    // Of two that name each other, one stands for both.
                    let is_second = asks_to_replace(old, new) && old.key <= new.key;
                    asks_to_replace(new, old)
                        && !is_second
                        && !self.are_rivals(address, [new, old])
                        && self.are_rivals(address, [&plain(new), &plain(old)])
                };
                let replaced = self.holders(address).into_iter().filter(is_excused);
                pairs.extend(replaced.map(|old| Pair { address, services: [new, old] }));
            }
        }
        pairs
    }

    /// Whether `service` holds `address` though it is reserved for others, and none of those has let it share.
    pub fn holds_anothers_reservation(&self, service: &Service, address: IpAddr) -> bool {
        let is_host = |holder: &&Service| {
            self.pools.reservations.is_top_level(&holder.key, address)
                && !self.is_duplicate(&Pair { address, services: [service, holder] })
        };
        let owners = self.owners(address);
        !owners.is_empty() && !owners.contains(&service.key) && !self.holders(address).iter().any(is_host)
    }

    fn exclusive(&self) -> BTreeSet<IpAddr> {
        self.served().flat_map(|service| exclusive_addresses(service, &self.pools)).collect()
    }

    /// Each pair once, in a stable order.
    fn pairs_at(&self, address: IpAddr) -> Vec<Pair<'_>> {
        let (mut holders, others): (Vec<_>, Vec<_>) =
            self.holders(address).into_iter().partition(|holder| self.settings.serves(holder));
        let served = holders.len();
        holders.extend(others);
        let indexes = (0..served).flat_map(|first| (first + 1..holders.len()).map(move |second| [first, second]));
        indexes.map(|pair| Pair { address, services: pair.map(|index| holders[index]) }).collect()
    }

    fn lawful_pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        let pairs = self.exclusive().into_iter().flat_map(|address| self.pairs_at(address));
        pairs.filter(|pair| !self.is_duplicate(pair))
    }

    fn is_duplicate(&self, pair: &Pair) -> bool {
        conflict(&self.settings.coverage, &self.pools, pair.address, pair.services).is_some()
    }
}
