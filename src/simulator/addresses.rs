//! How full the pools are, and whether an address can be had.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::state::Simulator;
use crate::cluster::{Cluster, Occupancy};
use crate::input::inventory::Services;
use crate::input::ip_address::IpAddresses;
use crate::model::sharing::is_overruled;
use crate::model::{AddressSet, Family, Pool, Service, ServiceKey, ServiceType, Span};

/// How full one family of one pool is.
#[derive(Clone, Debug)]
pub struct Usage<'a> {
    /// The pool's name.
    pub pool: &'a str,
    /// The family counted.
    pub family: Family,
    /// All its addresses.
    pub size: u128,
    /// Those that are held.
    pub used: u128,
    /// Those that could still be assigned. The rest are excluded, reserved or given on request only.
    pub free: u128,
    /// Whether it falls back on DHCP, and so never runs out.
    pub dhcp: bool,
    /// Whether it is draining.
    pub draining: bool,
    /// Whether it serves Services that do not ask for it.
    pub auto_assign: bool,
}

/// Whether an address can be had.
#[derive(Clone, Debug, PartialEq)]
pub enum Availability<'a> {
    /// Services hold it; see [`Simulator::holders`].
    Held,
    /// The address has an IPAddress object.
    IpAddressObject,
    /// A pool excludes it.
    Excluded,
    /// The address is kept for these Services.
    Reserved(&'a [ServiceKey]),
    /// Every pool that has it is draining.
    Draining,
    /// The address is granted on request, but never assigned by order.
    OnRequest,
    /// The address can be assigned.
    Free,
    /// The address is in no pool.
    Outside,
}

impl Simulator {
    /// One entry for each family of each pool, in the order that the pools are tried.
    pub fn usage(&self) -> Vec<Usage<'_>> {
        let occupancy = self.occupancy();
        // Many tenants' pools may lie over one range.
        let mut counted = BTreeMap::new();
        let offers = self.pools.iter().flat_map(|pool| Family::BOTH.map(|family| (pool, family)));
        let usage = offers.filter(|(pool, family)| pool.offers(*family)).map(|(pool, family)| {
            let addresses = pool.addresses.of_family(family);
            let size = addresses.size();
            let (used, free) =
                *counted.entry((addresses, pool.assignable(family))).or_insert_with_key(|(all, assignable)| {
                    (occupancy.taken_in(all).size(), occupancy.free_in(assignable).size())
                });
            Usage {
                pool: &pool.name,
                family,
                size,
                used,
                free: if pool.draining { 0 } else { free },
                dhcp: pool.dhcp.contains(&family),
                draining: pool.draining,
                auto_assign: pool.auto_assign,
            }
        });
        usage.collect()
    }

    /// The ranges of the pool of that name, ascending.
    pub fn ranges(&self, pool: &str) -> Vec<RangeInclusive<IpAddr>> {
        self.addresses_by_pool.get(pool).into_iter().flat_map(AddressSet::spans).map(Span::addresses).collect()
    }

    /// Each address of `family` in the pool of that name, range by range.
    pub fn addresses_by_range(&self, pool: &str, family: Family) -> impl Iterator<Item = impl Iterator<Item = IpAddr>> {
        let spans = self.addresses_by_pool.get(pool).into_iter().flat_map(AddressSet::spans);
        spans
            .filter(move |span| span.family == family)
            .map(move |span| (span.first..=span.last).map(move |it| family.address(it)))
    }

    /// The names of the pools that have any address in `range`.
    pub fn pools_overlapping(&self, range: RangeInclusive<IpAddr>) -> Vec<&str> {
        let Some(span) = Span::between(*range.start(), *range.end()) else { return Vec::new() };
        self.pools.iter().filter(|pool| pool.addresses.overlaps(span)).map(|pool| pool.name.as_str()).collect()
    }

    /// Every address that is held in a pool or by a served Service.
    pub fn held(&self) -> BTreeSet<IpAddr> {
        self.occupancy().held_in(&self.pools.union).chain(self.served().flat_map(Service::addresses)).collect()
    }

    /// The Services that hold `address` in any way, by name.
    pub fn holders(&self, address: IpAddr) -> Vec<&Service> {
        let mut holders = self.listed().holders(address);
        holders.retain(|holder| !is_overruled(holder, address, &self.pools));
        holders
    }

    /// Whether a pool excludes `address`, be it held or not.
    pub fn is_excluded(&self, address: IpAddr) -> bool {
        self.pools.excluded.contains(address)
    }

    /// The Services that `address` is reserved for.
    pub fn owners(&self, address: IpAddr) -> &[ServiceKey] {
        self.pools.reserved_for(address)
    }

    /// Every reservation that is in force, by address.
    pub fn reservations(&self) -> impl Iterator<Item = (IpAddr, &ServiceKey)> {
        self.pools.reservations.iter()
    }

    /// Whether a Service that asks for nothing may be given `address` once it is free.
    pub fn is_assignable(&self, address: IpAddr) -> bool {
        let assigns = |pool: &Pool| pool.auto_assign && self.assigns(pool, address);
        self.pools.containing(address).any(assigns)
    }

    fn assigns(&self, pool: &Pool, address: IpAddr) -> bool {
        !pool.draining
            && !self.pools.withheld.contains(address)
            && pool.assignable(Family::of(address)).contains(address)
    }

    /// Whether some pool has `address`.
    pub fn is_pooled(&self, address: IpAddr) -> bool {
        self.pools.union.contains(address)
    }

    /// Whether some pool has `address`, and all that do are draining.
    pub fn is_draining(&self, address: IpAddr) -> bool {
        self.is_pooled(address) && self.pools.containing(address).all(|pool| pool.draining)
    }

    /// Whether `address` can be had, and if not, why.
    pub fn availability(&self, address: IpAddr) -> Availability<'_> {
        let pools = || self.pools.containing(address);
        let owners = self.pools.reserved_for(address);
        if !self.holders(address).is_empty() {
            Availability::Held
        } else if self.ip_addresses().is_some_and(|objects| objects.0.contains_key(&address)) {
            Availability::IpAddressObject
        } else if self.pools.excluded.contains(address) {
            Availability::Excluded
        } else if !owners.is_empty() {
            Availability::Reserved(owners)
        } else if pools().next().is_none() {
            Availability::Outside
        } else if self.is_draining(address) {
            Availability::Draining
        } else if pools().any(|pool| self.assigns(pool, address)) {
            Availability::Free
        } else {
            Availability::OnRequest
        }
    }

    /// The addresses in pools that `scan: exposed` does not see to be held, each with its holder.
    pub fn hidden_by_exposed_scan(&self) -> Vec<(IpAddr, &Service)> {
        let pooled = self.pools.union.spans().flat_map(|span| self.listed().holders_in(span.addresses()));
        pooled.filter(|(_, holder)| holder.r#type == ServiceType::ClusterIp).collect()
    }

    pub(super) fn listed(&self) -> Services<'_> {
        Services(vec![self.snapshot.all()])
    }

    fn ip_addresses(&self) -> Option<&IpAddresses> {
        self.snapshot.ip_addresses().ok().filter(|_| self.settings.reads_ip_addresses())
    }

    fn occupancy(&self) -> Occupancy<'_> {
        let (services, objects) = (self.listed(), self.ip_addresses());
        Occupancy { pools: &self.pools, services, objects, asker: None, avoided: BTreeSet::new() }
    }
}
