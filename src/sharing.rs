//! When two Services may hold one address.

use std::net::IpAddr;

use crate::pools::Pools;
use crate::{Port, Service, Settings};

/// What keeps two Services from holding one address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// The other is not a LoadBalancer that vipam serves.
    Foreign,
    PoolForbids,
    NoConsent {
        neighbours: bool,
    },
    Port(Port),
    TrafficPolicy,
}

/// The circumstances in which a Service comes to an address.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub settings: &'a Settings,
    pub pools: &'a Pools,
    pub address: IpAddr,
    /// Somebody named this address on purpose.
    pub asked: bool,
    /// The pool packs by port.
    pub packs: bool,
}

impl<'a> Terms<'a> {
    /// For two Services that already hold `address`. Which came first is not recorded, so either may be the newcomer.
    pub fn between(settings: &'a Settings, pools: &'a Pools, address: IpAddr, pair: [&Service; 2]) -> Self {
        let packs_for =
            |service: &Service| pools.containing(address).any(|pool| pools.packs(pool, &service.key.namespace));
        let asked = pair.iter().any(|service| !service.was_assigned(address));
        Self { settings, pools, address, asked, packs: pair.into_iter().any(packs_for) }
    }

    pub fn obstacle(&self, service: &Service, holder: &Service) -> Option<Obstacle> {
        if !self.settings.serves(holder) {
            return Some(Obstacle::Foreign);
        }
        if replaces(service, holder) || replaces(holder, service) {
            return None;
        }
        if self.pools.forbids_sharing(self.address) {
            return Some(Obstacle::PoolForbids);
        }
        let neighbours = service.is_neighbour_of(holder);
        let owners = self.pools.reserved_for(self.address);
        let reserved_together = owners.contains(&service.key) && owners.contains(&holder.key);
        if !((self.asked && neighbours) || have_one_key(service, holder) || self.packs || reserved_together) {
            return Some(Obstacle::NoConsent { neighbours });
        }
        if let Some(port) = service.ports().intersection(&holder.ports()).next() {
            return Some(Obstacle::Port(*port));
        }
        (!fit_one_node(service, holder)).then_some(Obstacle::TrafficPolicy)
    }
}

/// Whether the claim of `holder` on `address` is void. Anybody can write kube-vip's DHCP note, so a reservation beats
/// a value there that kube-vip would not use.
pub(crate) fn is_overruled(holder: &Service, address: IpAddr, pools: &Pools) -> bool {
    !pools.reserved_for(address).is_empty() && holder.only_notes(address)
}

/// With Local traffic, the announcing node must run the pods of both.
pub(crate) fn fit_one_node(one: &Service, other: &Service) -> bool {
    !(one.local_traffic || other.local_traffic) || (!one.selector.is_empty() && one.selector == other.selector)
}

pub(crate) fn replaces(new: &Service, old: &Service) -> bool {
    new.consent.replaces.as_ref() == Some(&old.key.name) && new.is_neighbour_of(old)
}

/// The same key in another namespace is a different key, unless both sides consent.
pub(crate) fn have_one_key(one: &Service, other: &Service) -> bool {
    let invites = |host: &Service, guest: &Service| {
        let mut invited = host.consent.namespaces.iter().flat_map(|list| list.split(',')).map(str::trim);
        invited.any(|namespace| namespace == "*" || namespace == guest.key.namespace)
    };
    one.consent.key.is_some()
        && one.consent.key == other.consent.key
        && (one.is_neighbour_of(other) || (invites(one, other) && invites(other, one)))
}

/// The addresses of a stored Service that must be its alone or properly shared.
///
/// Status addresses and `externalIPs` count only inside pools: k3s gives every LoadBalancer the same node addresses.
pub(crate) fn exclusive_addresses<'a>(service: &'a Service, pools: &'a Pools) -> impl Iterator<Item = IpAddr> {
    let others = service.status.iter().chain(&service.external_ips).copied();
    service.addresses().chain(others.filter(|address| pools.union.contains(*address)))
}

/// The Lease that elects the node for `service`, as `namespace/name`, if its annotation were `lease`.
pub(crate) fn qualified_lease(service: &Service, lease: Option<&str>) -> String {
    match lease {
        Some(lease) if lease.contains('/') => lease.to_owned(),
        Some(lease) => format!("{}/{lease}", service.key.namespace),
        None => format!("{}/kubevip-{}", service.key.namespace, service.key.name),
    }
}
