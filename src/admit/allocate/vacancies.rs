//! Which of a pool's addresses are free for one Service.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::admit::context::Context;
use crate::input::inventory::Services;
use crate::input::ip_address::IpAddresses;
use crate::model::address::{AddressSet, Assignable, Family};
use crate::model::denial::Denial;
use crate::model::pools::{Pool, Pools};
use crate::model::service::ServiceKey;

pub(crate) struct Vacancies<'a> {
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
    pub fn new(context: &Context<'a>, avoid: &BTreeSet<IpAddr>, pool: &Pool, family: Family) -> Result<Self, Denial> {
        Ok(Self {
            all: pool.assignable(family),
            pools: context.view.pools()?,
            own: &context.incoming.key,
            services: context.services()?,
            objects: context.view.ip_addresses()?,
            avoid: avoid.iter().copied().chain(context.in_flight()).collect(),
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
        let objects = self.objects.into_iter();
        let objects =
            objects.flat_map(|objects| set.spans().flat_map(|span| objects.of_others(span.addresses(), self.own)));
        let avoided = set.spans().flat_map(|span| self.avoid.range(span.addresses())).copied();
        self.held_in(set).chain(objects).chain(avoided)
    }
}
