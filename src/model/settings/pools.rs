//! Pools can overlap, and one pool's exclusions and reservations hold in all. So they are looked up together.

use std::cmp::Reverse;
use std::net::IpAddr;

use ipnet::IpNet;

use super::kube_vip::KubeVip;
use super::quota::Quota;
use super::reservations::{Reservation, Reservations, Stale, TopLevel};
use crate::model::address::{AddressSet, Assignable, Family};
use crate::model::service::{Selector, ServiceKey};

/// When Services may hold one of a pool's addresses together.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Sharing {
    /// When they agree to.
    #[default]
    Key,
    /// Whenever their ports differ: the pool packs them.
    Ports,
    None,
}

/// Who may use a pool.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    pub service_selector: Option<Selector>,
}

impl Scope {
    pub fn limits_namespaces(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }

    /// The only namespaces that may use the pool, if they are all named.
    pub fn named_namespaces(&self) -> Option<&[String]> {
        (self.limits_namespaces() && self.namespace_selector.is_none()).then_some(&self.namespaces)
    }

    pub fn is_open(&self) -> bool {
        !self.limits_namespaces() && self.service_selector.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pool {
    pub name: String,
    pub addresses: AddressSet,
    /// The families that are left to DHCP.
    pub dhcp: Vec<Family>,
    /// CIDR ends that are granted on request only.
    pub skipped: AddressSet,
    pub excluded: AddressSet,
    pub scope: Scope,
    pub priority: i64,
    pub auto_assign: bool,
    pub draining: bool,
    pub allow_zero_and_255: bool,
    pub interface: Option<String>,
    pub sharing: Sharing,
    pub quota: Option<Quota>,
    /// As they were written, for a warning.
    pub cidrs_with_host_bits: Vec<IpNet>,
}

impl Pool {
    pub fn offers(&self, family: Family) -> bool {
        self.addresses.has_family(family) || self.dhcp.contains(&family)
    }

    /// Only a kube-vip key can be.
    pub fn is_empty(&self) -> bool {
        !Family::BOTH.into_iter().any(|family| self.offers(family))
    }

    /// Whether it has `address`, which may be a DHCP placeholder.
    pub fn contains(&self, address: IpAddr) -> bool {
        self.addresses.contains(address) || (address.is_unspecified() && self.dhcp.contains(&Family::of(address)))
    }

    /// What it would assign by itself, before exclusions, reservations and holders.
    pub fn assignable(&self, family: Family) -> Assignable {
        Assignable::new(&self.addresses.without(&self.skipped), family, !self.allow_zero_and_255)
    }
}

/// All pools in the order that they are tried, and what holds across them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pools {
    list: Vec<Pool>,
    pub kube_vip: Option<KubeVip>,
    /// Every address of every pool.
    pub union: AddressSet,
    pub excluded: AddressSet,
    /// Excluded, reserved or on request: never assigned by order.
    pub withheld: AddressSet,
    pub reservations: Reservations,
    pub on_request: AddressSet,
    pub stale: Vec<(ServiceKey, IpAddr, Stale)>,
    unshared: AddressSet,
}

impl Pools {
    /// `reservations` are the pools' own. [`Self::with`] must follow.
    pub fn new(mut list: Vec<Pool>, reservations: Reservations, kube_vip: Option<KubeVip>) -> Self {
        list.sort_by_key(|pool| (Reverse(pool.priority), pool.scope.is_open()));
        let unshared = list.iter().filter(|pool| pool.sharing == Sharing::None);
        Self {
            unshared: unshared.flat_map(|pool| pool.addresses.spans()).collect(),
            union: list.iter().flat_map(|pool| pool.addresses.spans()).collect(),
            excluded: list.iter().flat_map(|pool| pool.excluded.spans()).collect(),
            reservations,
            kube_vip,
            list,
            ..Self::default()
        }
    }

    /// Adds the top-level entries. A pool's own reservation comes before them.
    pub fn with(mut self, TopLevel { reservations, on_request }: TopLevel) -> Self {
        let live = self.list.iter().filter(|pool| !pool.draining);
        let in_service: AddressSet = live.flat_map(|pool| pool.addresses.spans()).collect();
        let mut fitting = Vec::new();
        for (owner, addresses) in &reservations {
            for &address in addresses {
                let takes_its_place = |other: &Reservation| {
                    let pool = other.pool.as_deref().and_then(|name| self.named(name));
                    Family::of(other.address) == Family::of(address) && pool.is_some_and(|pool| !pool.draining)
                };
                let stale = match self.reserved_for(address) {
                    _ if !self.union.contains(address) => Stale::InNoPool,
                    _ if self.excluded.contains(address) => Stale::Excluded,
                    _ if !in_service.contains(address) => Stale::Draining,
                    owners if owners.contains(owner) => continue,
                    [_, ..] => Stale::AnothersAddress,
                    [] if self.reservations.of(owner).iter().any(takes_its_place) => Stale::HasAnother,
                    [] => {
                        fitting.push((owner, address));
                        continue;
                    }
                };
                self.stale.push((owner.clone(), address, stale));
            }
        }
        for (owner, address) in fitting {
            self.reservations.add(owner, Reservation { address, pool: None });
        }
        let reserved = self.reservations.iter().map(|(address, _)| address.into());
        self.withheld = self.excluded.spans().chain(on_request.spans()).chain(reserved).collect();
        self.on_request = on_request;
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pool> {
        self.list.iter()
    }

    pub fn containing(&self, address: IpAddr) -> impl Iterator<Item = &Pool> {
        self.iter().filter(move |pool| pool.contains(address))
    }

    pub fn reserved_for(&self, address: IpAddr) -> &[ServiceKey] {
        self.reservations.owners(address)
    }

    /// The addresses in `pool` that it, or the top level, reserves for `service`.
    pub fn reserved_in<'a>(&'a self, pool: &'a Pool, service: &ServiceKey) -> impl Iterator<Item = IpAddr> + use<'a> {
        let holds_there =
            |each: &&Reservation| each.pool.as_ref().map_or(pool.contains(each.address), |name| *name == pool.name);
        self.reservations.of(service).iter().filter(holds_there).map(|each| each.address)
    }

    /// Whether `service` may keep an address that another allocator left in its status.
    pub fn adopts(&self, address: IpAddr, service: &ServiceKey) -> bool {
        let owners = self.reserved_for(address);
        self.union.contains(address)
            && !self.excluded.contains(address)
            && (owners.is_empty() || owners.contains(service))
    }

    /// Whether some Service of `namespace` might be in the scope of `pool`, for all that the settings alone show.
    pub fn may_serve(&self, pool: &Pool, namespace: &str) -> bool {
        match &self.kube_vip {
            Some(rules) => rules.pool_for(namespace) == Some(&pool.name),
            None => pool.scope.named_namespaces().is_none_or(|named| named.iter().any(|name| name == namespace)),
        }
    }

    pub fn packs(&self, pool: &Pool, namespace: &str) -> bool {
        pool.sharing == Sharing::Ports || self.kube_vip.as_ref().is_some_and(|rules| rules.allows_share(namespace))
    }

    /// Where pools overlap, one that forbids sharing wins.
    pub fn forbids_sharing(&self, address: IpAddr) -> bool {
        self.unshared.contains(address)
    }

    pub fn named(&self, name: &str) -> Option<&Pool> {
        self.iter().find(|pool| pool.name == name)
    }

    /// The other pools that have exactly the addresses of `pool`.
    pub fn copies_of<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = &'a Pool> {
        self.iter()
            .filter(|other| other.name != pool.name && other.addresses == pool.addresses && other.dhcp == pool.dhcp)
    }

    /// The kube-vip key that applies to `namespace`, if it is empty.
    pub fn key_that_closes(&self, namespace: &str) -> Option<&str> {
        let pool = self.named(self.kube_vip.as_ref()?.pool_for(namespace)?)?;
        if pool.is_empty() { Some(&pool.name) } else { None }
    }

    /// The interfaces that the pools which have `address` give to a Service in `namespace`.
    pub fn interfaces_at<'a>(&'a self, address: IpAddr, namespace: &'a str) -> impl Iterator<Item = &'a str> {
        self.containing(address).filter_map(move |pool| self.interface(pool, namespace))
    }

    pub fn interface<'a>(&'a self, pool: &'a Pool, namespace: &str) -> Option<&'a str> {
        pool.interface.as_deref().or_else(|| self.kube_vip.as_ref()?.interface(namespace))
    }
}
