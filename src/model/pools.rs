//! Pools, ready for lookups.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use super::address::{AddressSet, Assignable, Family};
use super::kube_vip::KubeVip;
use super::labels::Selector;
use super::quota::Quota;
use super::service::ServiceKey;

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

    fn is_open(&self) -> bool {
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
    pub reservations: BTreeMap<ServiceKey, Vec<IpAddr>>,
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
    /// Excluded or reserved: never assigned by order.
    pub withheld: AddressSet,
    reserved: BTreeMap<IpAddr, Vec<ServiceKey>>,
    unshared: AddressSet,
}

impl Pools {
    pub fn new(mut list: Vec<Pool>, kube_vip: Option<KubeVip>) -> Self {
        list.sort_by_key(|pool| (Reverse(pool.priority), pool.scope.is_open()));
        let mut reserved = BTreeMap::<_, Vec<_>>::new();
        for (owner, addresses) in list.iter().flat_map(|pool| &pool.reservations) {
            addresses.iter().for_each(|address| reserved.entry(*address).or_default().push(owner.clone()));
        }
        let excluded: AddressSet = list.iter().flat_map(|pool| pool.excluded.spans()).collect();
        let unshared = list.iter().filter(|pool| pool.sharing == Sharing::None);
        Self {
            unshared: unshared.flat_map(|pool| pool.addresses.spans()).collect(),
            union: list.iter().flat_map(|pool| pool.addresses.spans()).collect(),
            withheld: excluded.spans().chain(reserved.keys().map(|address| (*address).into())).collect(),
            excluded,
            reserved,
            kube_vip,
            list,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pool> {
        self.list.iter()
    }

    pub fn containing(&self, address: IpAddr) -> impl Iterator<Item = &Pool> {
        self.iter().filter(move |pool| pool.contains(address))
    }

    pub fn reserved_for(&self, address: IpAddr) -> &[ServiceKey] {
        self.reserved.get(&address).map_or(&[], Vec::as_slice)
    }

    /// Whether `service` may keep an address that another allocator left in its status.
    pub fn adopts(&self, address: IpAddr, service: &ServiceKey) -> bool {
        self.union.contains(address)
            && (!self.withheld.contains(address) || self.reserved_for(address).contains(service))
    }

    pub fn reservations(&self) -> impl Iterator<Item = (IpAddr, &ServiceKey)> {
        self.reserved.iter().flat_map(|(address, owners)| owners.iter().map(|owner| (*address, owner)))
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
