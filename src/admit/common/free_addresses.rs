//! Which of a pool's addresses are free for one Service.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::context::Context;
use crate::cluster::Occupancy;
use crate::model::{Assignable, Denial, Family, Pool};

#[derive(Clone)]
pub(crate) struct FreeAddresses<'a> {
    /// Free or not. This depends on the pool alone, so positions in it are the same for every request.
    pub all: Assignable,
    pub occupancy: Occupancy<'a>,
}

impl<'a> FreeAddresses<'a> {
    /// `avoid` are the addresses that the Service asked to leave.
    pub fn new(context: &Context<'a>, avoid: &BTreeSet<IpAddr>, pool: &Pool, family: Family) -> Result<Self, Denial> {
        let occupancy = Occupancy {
            pools: context.view.pools()?,
            services: context.services()?,
            objects: context.view.ip_addresses()?,
            asker: Some(&context.incoming.key),
            avoided: avoid.iter().copied().chain(context.in_flight()).collect(),
        };
        Ok(Self { all: pool.assignable(family), occupancy })
    }

    /// As if `addresses` were taken.
    pub fn without(&self, addresses: impl Iterator<Item = IpAddr>) -> Self {
        let mut fewer = self.clone();
        fewer.occupancy.avoided.extend(addresses);
        fewer
    }

    pub fn is_free(&self, address: IpAddr) -> bool {
        self.occupancy.is_free(address)
    }

    /// Every free address. It costs time for each holder, so try [`Self::is_free`] first.
    pub fn free(&self) -> Assignable {
        self.occupancy.free_in(&self.all)
    }
}
