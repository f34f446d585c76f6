//! Which addresses are taken, and which are free to be assigned.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::input::inventory::Services;
use crate::input::ip_address::IpAddresses;
use crate::model::{AddressSet, Assignable, Pools, ServiceKey, Span};

#[derive(Clone)]
pub(crate) struct Occupancy<'a> {
    pub pools: &'a Pools,
    pub services: Services<'a>,
    /// `None` unless `checkIPAddresses` is set.
    pub objects: Option<&'a IpAddresses>,
    /// The Service that asks, if any. What it holds itself is not taken.
    pub asker: Option<&'a ServiceKey>,
    /// Further addresses that count as taken.
    pub avoided: BTreeSet<IpAddr>,
}

impl Occupancy<'_> {
    pub fn is_free(&self, address: IpAddr) -> bool {
        let alone = [address].into_iter().collect();
        !self.pools.withheld.contains(address) && self.held_in(&alone).chain(self.blocked_in(&alone)).next().is_none()
    }

    /// The whole set costs time for each holder, so try [`Self::is_free`] first.
    pub fn free_in(&self, all: &Assignable) -> Assignable {
        all.without(&self.pools.withheld).without(&self.taken_in(all.set()))
    }

    /// The addresses in `set` that Services hold, ascending and possibly with repeats.
    pub fn held_in(&self, set: &AddressSet) -> impl Iterator<Item = IpAddr> {
        let holders = set.spans().flat_map(|span| self.services.holders_in(span.addresses()));
        holders.filter(|(_, holder)| !self.asker.is_some_and(|own| own.names(&holder.key))).map(|(address, _)| address)
    }

    pub fn taken_in(&self, set: &AddressSet) -> AddressSet {
        let held: Vec<_> = set.spans().flat_map(|span| self.services.held_in(span, self.asker)).collect();
        held.iter().flat_map(AddressSet::spans).chain(self.blocked_in(set).map(Span::from)).collect()
    }

    /// The addresses in `set` that count as taken whether or not a Service holds them.
    fn blocked_in(&self, set: &AddressSet) -> impl Iterator<Item = IpAddr> {
        let objects = self.objects.into_iter();
        let objects =
            objects.flat_map(|objects| set.spans().flat_map(|span| objects.of_others(span.addresses(), self.asker)));
        objects.chain(set.spans().flat_map(|span| self.avoided.range(span.addresses())).copied())
    }
}
