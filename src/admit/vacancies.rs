//! Which of a pool's addresses are free for one Service.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::case::Case;
use super::draft::Draft;
use crate::address::{AddressSet, Assignable};
use crate::denial::Denial;
use crate::inventory::Services;
use crate::pools::{Pool, Pools};
use crate::{Family, IpAddresses, ServiceKey};

pub(super) struct Vacancies<'a> {
    /// Free or not. This depends on the pool alone, so positions in it are the same for every request.
    pub all: Assignable,
    pub pools: &'a Pools,
    own: &'a ServiceKey,
    pub services: Services<'a>,
    objects: Option<&'a IpAddresses>,
    /// Those that the Service asked to leave, and those that are being given to another.
    avoid: BTreeSet<IpAddr>,
}

impl<'a> Vacancies<'a> {
    pub fn new(case: &Case<'a>, draft: &Draft, pool: &Pool, family: Family) -> Result<Self, Denial> {
        Ok(Self {
            all: pool.assignable(family),
            pools: case.view.pools()?,
            own: &case.incoming.key,
            services: case.services()?,
            objects: case.view.ip_addresses()?,
            avoid: &draft.avoid | &case.discovered.in_flight,
        })
    }

    pub fn is_free(&self, address: IpAddr) -> bool {
        !self.pools.withheld.contains(address) && self.taken_in(&[address].into_iter().collect()).next().is_none()
    }

    /// Every free address. It costs time for each holder, so try [`Self::is_free`] first.
    pub fn free(&self) -> Assignable {
        self.all.without(&self.pools.withheld).without(&self.taken_in(self.all.set()).collect())
    }

    /// The addresses in `set` that other Services hold, ascending and possibly with repeats.
    pub fn held_in(&self, set: &AddressSet) -> impl Iterator<Item = IpAddr> {
        let holders = set.spans().flat_map(|span| self.services.holders_in(span.addresses()));
        holders.filter(|(_, holder)| !self.own.names(&holder.key)).map(|(address, _)| address)
    }

    pub fn is_avoided(&self, address: IpAddr) -> bool {
        self.avoid.contains(&address)
    }

    fn taken_in(&self, set: &AddressSet) -> impl Iterator<Item = IpAddr> {
        let objects =
            self.objects.into_iter().flat_map(|objects| set.spans().flat_map(|span| objects.0.range(span.addresses())));
        let foreign = objects.filter(|(_, parent)| !parent.as_ref().is_some_and(|key| self.own.names(key)));
        let avoided = set.spans().flat_map(|span| self.avoid.range(span.addresses()));
        self.held_in(set).chain(foreign.map(|(address, _)| address).chain(avoided).copied())
    }
}
