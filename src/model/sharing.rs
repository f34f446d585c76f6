//! One address can serve several Services, but only if their ports differ and their owners agree. This is that rule.

use std::net::IpAddr;

use super::service::{Coverage, Peers, Port, Service, names};
use super::settings::Pools;

/// What keeps two Services from holding one address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// The holder is not a LoadBalancer that vipam serves.
    Foreign,
    PoolForbids,
    NoConsent {
        same_owner: bool,
    },
    /// The newcomer names another owner's Service in `vipam.io/replaces`, and the settings do not agree.
    NotHandedOver,
    Port {
        port: Port,
        /// `vipam.io/replaces` would remove the obstacle.
        replaceable: bool,
    },
    /// The two have Local traffic and different selectors.
    TrafficPolicy,
}

/// The circumstances in which a Service meets the holders of an address.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub coverage: &'a Coverage,
    pub pools: &'a Pools,
    pub address: IpAddr,
    /// One of the two named this address on purpose.
    pub asked: bool,
    /// The pool packs by port.
    pub packs: bool,
    /// vipam proposes it, and nobody has said that the newcomer belongs there.
    pub is_proposed: bool,
}

impl<'a> Terms<'a> {
    /// For two Services that already hold `address`. Which came first is not recorded, so either may be the newcomer.
    pub fn between(coverage: &'a Coverage, pools: &'a Pools, address: IpAddr, pair: [&Service; 2]) -> Self {
        let packs_for =
            |service: &Service| pools.containing(address).any(|pool| pools.packs(pool, &service.key.namespace));
        let asked = pair.iter().any(|service| !service.was_assigned(address));
        Self { coverage, pools, address, asked, packs: pair.into_iter().any(packs_for), is_proposed: false }
    }

    pub fn obstacle(&self, service: &Service, holder: &Service) -> Option<Obstacle> {
        let is_served = self.coverage.serve(holder);
        if !is_served && !self.is_external_partner(service, holder) {
            return Some(Obstacle::Foreign);
        }
        // `vipam.io/replaces` may have been left in, and the other may only have the old Service's name.
        if is_served && !self.is_proposed && (self.takes_over(service, holder) || self.takes_over(holder, service)) {
            return None;
        }
        if self.pools.forbids_sharing(self.address) {
            return Some(Obstacle::PoolForbids);
        }
        let same_owner = service.has_same_owner(holder);
        let owners = self.pools.reserved_for(self.address);
        let reserved_together = owners.contains(&service.key) && owners.contains(&holder.key);
        let one_key = have_one_key(service, holder, self.coverage.peers);
        if !((self.asked && same_owner) || one_key || self.packs || reserved_together) {
            let wants_it_handed_over = !same_owner && service.names_in_full(&holder.key);
            return Some(if wants_it_handed_over {
                Obstacle::NotHandedOver
            } else {
                Obstacle::NoConsent { same_owner }
            });
        }
        if let Some(&port) = service.ports().intersection(&holder.ports()).next() {
            return Some(Obstacle::Port { port, replaceable: same_owner && is_served });
        }
        if fit_one_node(service, holder) { None } else { Some(Obstacle::TrafficPolicy) }
    }

    /// From another owner, that takes the administrator's word: the address is reserved for `new`, and not for `old`.
    fn takes_over(&self, new: &Service, old: &Service) -> bool {
        let owners = self.pools.reserved_for(self.address);
        replaces(new, old) || (new.names_in_full(&old.key) && owners.contains(&new.key) && !owners.contains(&old.key))
    }

    /// Whether `holder` is the same owner's Service of another type, which has the address in its `externalIPs`.
    fn is_external_partner(&self, service: &Service, holder: &Service) -> bool {
        self.asked
            && !holder.is_load_balancer()
            && service.has_same_owner(holder)
            && holder.external_ips.contains(&self.address)
    }
}

/// What makes two stored holders of `address` a duplicate. The first of them is served.
pub(crate) fn conflict(coverage: &Coverage, pools: &Pools, address: IpAddr, pair: [&Service; 2]) -> Option<Obstacle> {
    let [service, holder] = pair;
    match Terms::between(coverage, pools, address, pair).obstacle(service, holder)? {
        // Two Services cannot change their selectors at the same instant.
        Obstacle::TrafficPolicy if service.has_same_owner(holder) => None,
        obstacle => Some(obstacle),
    }
}

/// What an update from `stored` to `incoming` puts between that Service and `holder`.
pub(crate) fn introduced_obstacle(
    terms: &Terms,
    stored: &Service,
    incoming: &Service,
    holder: &Service,
) -> Option<Obstacle> {
    let now = terms.obstacle(incoming, holder)?;
    match terms.obstacle(stored, holder) {
        None => Some(now),
        Some(Obstacle::Foreign) => None,
        // Differing selectors come last among the obstacles, so any other one is new.
        Some(Obstacle::TrafficPolicy) if now != Obstacle::TrafficPolicy => Some(now),
        // The two were at odds already, so only what breaks for the first time counts.
        Some(_) => {
            let before = stored.ports();
            let theirs = holder.ports();
            if let Some(port) =
                incoming.ports().into_iter().find(|port| !before.contains(port) && theirs.contains(port))
            {
                return Some(Obstacle::Port { port, replaceable: false });
            }
            let is_parted = fit_one_node(stored, holder) && !fit_one_node(incoming, holder);
            if is_parted { Some(Obstacle::TrafficPolicy) } else { None }
        }
    }
}

/// All that [`conflict`] reads of a holder of `address`, but for a port in common and whom it replaces. The search for
/// duplicates compares only one of the holders that are alike, so it misses a rule that reads anything else.
pub(crate) fn likeness<'a>(
    holder: &'a Service,
    coverage: &Coverage,
    pools: &Pools,
    address: IpAddr,
    beside_local_traffic: bool,
) -> impl Ord + use<'a> {
    let traits = [
        coverage.serve(holder),
        holder.is_load_balancer(),
        holder.was_assigned(address),
        holder.external_ips.contains(&address),
        pools.reserved_for(address).contains(&holder.key),
        holder.local_traffic,
    ];
    let owner = (&holder.key.namespace, holder.label(names::TENANT_CLUSTER));
    (traits, owner, holder.consent(coverage.peers), beside_local_traffic.then_some(&holder.selector))
}

/// Whether `holder` has no say about `address`. Anybody can write kube-vip's DHCP note, so a reservation beats a value
/// there that kube-vip would not use.
pub(crate) fn is_overruled(holder: &Service, address: IpAddr, pools: &Pools) -> bool {
    !pools.reserved_for(address).is_empty() && holder.only_notes(address)
}

/// With Local traffic, the announcing node must run the pods of both.
pub(crate) fn fit_one_node(one: &Service, other: &Service) -> bool {
    !(one.local_traffic || other.local_traffic) || select_the_same_pods(one, other)
}

pub(crate) fn select_the_same_pods(one: &Service, other: &Service) -> bool {
    !one.selector.is_empty() && one.selector == other.selector
}

pub(crate) fn replaces(new: &Service, old: &Service) -> bool {
    new.has_same_owner(old) && new.replaces(&old.key)
}

/// Like [`replaces`], or for another owner's Service, which it may or may not be allowed to replace.
pub(crate) fn asks_to_replace(new: &Service, old: &Service) -> bool {
    replaces(new, old) || new.names_in_full(&old.key)
}

/// The same key in another namespace is a different key, unless both sides consent.
pub(crate) fn have_one_key(one: &Service, other: &Service, peers: Peers) -> bool {
    let invites = |host: &Service, guest: &Service| {
        host.consent(peers).namespaces.iter().any(|namespace| namespace == "*" || namespace == guest.key.namespace)
    };
    let key = one.consent(peers).key;
    key.is_some()
        && key == other.consent(peers).key
        && (one.has_same_owner(other) || (invites(one, other) && invites(other, one)))
}

/// The addresses of a stored Service that must be its alone or properly shared.
///
/// Status addresses and `externalIPs` count only inside pools: k3s gives every LoadBalancer the same node addresses.
pub(crate) fn exclusive_addresses<'a>(service: &'a Service, pools: &'a Pools) -> impl Iterator<Item = IpAddr> {
    let others = service.status.iter().chain(&service.external_ips).copied();
    service.addresses().chain(others.filter(|address| pools.union.contains(*address)))
}
