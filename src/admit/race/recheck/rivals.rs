//! Which other creates could take one of this Service's addresses.
//!
//! A create in flight shows only its namespace and name. So it counts as a rival unless the settings prove otherwise.

use std::net::IpAddr;

use crate::model::{Pools, ServiceKey};

pub(super) struct Rivals<'a> {
    pools: &'a Pools,
    service: &'a ServiceKey,
    addresses: &'a [IpAddr],
}

impl<'a> Rivals<'a> {
    pub fn new(pools: &'a Pools, service: &'a ServiceKey, addresses: &'a [IpAddr]) -> Self {
        Self { pools, service, addresses }
    }

    /// Whether each of the Service's addresses is reserved for it.
    pub fn is_on_its_reservation(&self) -> bool {
        self.addresses.iter().all(|address| self.pools.reserved_for(*address).contains(self.service))
    }

    /// This covers quotas too: only a Service that may use a pool can count against its quota.
    pub fn include(&self, other: &ServiceKey) -> bool {
        self.addresses.iter().any(|address| self.could_take(other, *address))
    }

    fn could_take(&self, other: &ServiceKey, address: IpAddr) -> bool {
        let owners = self.pools.reserved_for(address);
        if owners.contains(other) {
            return true;
        }
        // Nobody can join a reservation before all its owners are stored.
        if owners.contains(self.service) {
            return false;
        }
        // Anybody may ask for an address that is in no pool.
        !self.pools.union.contains(address)
            || self.pools.containing(address).any(|pool| self.pools.may_serve(pool, &other.namespace))
    }
}
