//! Which free address a Service gets.

use std::net::IpAddr;

use super::case::Case;
use super::draft::Draft;
use super::vacancies::Vacancies;
use super::{guard, hash, siblings};
use crate::address::{Assignable, number};
use crate::names::{TENANT_CLUSTER, TENANT_NAME, TENANT_NAMESPACE};
use crate::settings::Order;
use crate::{Family, ServiceKey};

/// Enough to find a free address 99 times in 100 in a pool that is 93% full.
const PROBES: u128 = 64;

fn configured(case: &Case, vacancies: &Vacancies) -> Order {
    let from_keys = vacancies.pools.kube_vip.as_ref().and_then(|rules| rules.order);
    case.view.options().order.or(from_keys).unwrap_or(Order::Spread)
}

pub(super) fn pick(case: &Case, draft: &Draft, vacancies: &Vacancies) -> Option<IpAddr> {
    match configured(case, vacancies) {
        Order::Ascending => vacancies.free().nth(0),
        Order::Descending => {
            let free = vacancies.free();
            free.nth(free.size().checked_sub(1)?)
        }
        order => own_ipv4(case, draft, vacancies)
            .and_then(|ipv4| paired_with(ipv4, vacancies))
            .or_else(|| by_identity(case, order, vacancies)),
    }
}

fn by_identity(case: &Case, order: Order, vacancies: &Vacancies) -> Option<IpAddr> {
    let (seed, obstructed) = (identity(case, order), guard::obstruction(case, &vacancies.services));
    let name = &case.incoming.key.name;
    let goes_by_name = seed == seed_of_name(case, name);
    match siblings::lower(name) {
        Some(lower) if goes_by_name => after_siblings(case, lower, vacancies, obstructed),
        _ => spread(seed, vacancies, obstructed),
    }
}

/// Helm creates a chart's Services at once. A numbered one leaves the picks of its `lower` siblings to them.
fn after_siblings(
    case: &Case,
    mut lower: Vec<String>,
    vacancies: &Vacancies,
    obstructed: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    if !lower.is_empty() {
        let family = vacancies.all.family();
        let mut served = vacancies.services.load_balancers_in(case.namespace());
        served.retain(|other| other.in_use().any(|address| Family::of(address) == family));
        lower.retain(|name| {
            let key = ServiceKey { namespace: case.namespace().to_owned(), name: name.clone() };
            served.iter().all(|other| other.key != key)
                && vacancies.pools.iter().all(|pool| !pool.reservations.contains_key(&key))
        });
    }
    let mut picks = Vec::new();
    for name in lower.iter().chain([&case.incoming.key.name]) {
        let Some(pick) = spread_steadily(seed_of_name(case, name), vacancies, &picks, &obstructed) else { break };
        picks.push(pick);
    }
    // Siblings that may never come must not make the pool look full, so the picks repeat once they have used it up.
    picks.get(lower.len().checked_rem(picks.len())?).copied()
}

/// The addresses that others hold in the pool, in the order that packing tries them.
pub(super) fn rank_shared(case: &Case, vacancies: &Vacancies) -> Vec<IpAddr> {
    let mut held: Vec<_> = vacancies.held_in(vacancies.all.set()).collect();
    held.dedup();
    held.retain(|address| vacancies.all.contains(*address) && !vacancies.is_avoided(*address));
    match configured(case, vacancies) {
        Order::Ascending => {}
        Order::Descending => held.reverse(),
        order => {
            let seed = identity(case, order);
            held.sort_by_cached_key(|address| hash::derive(seed, number(*address)));
        }
    }
    held
}

/// What stays the same when a Service is created again, and differs between Services that should not meet.
fn identity(case: &Case, order: Order) -> u128 {
    let (service, namespace) = (case.incoming, case.namespace());
    let of = |parts: &[&str]| hash::stable(&parts.iter().map(|part| part.as_bytes()).collect::<Vec<_>>());
    let tenant = [TENANT_CLUSTER, TENANT_NAMESPACE, TENANT_NAME].map(|key| service.label(key));
    match (&service.consent.key, tenant) {
        (Some(key), [cluster, ..]) => of(&["key", namespace, cluster.unwrap_or_default(), key]),
        _ if order == Order::Random => of(&["request", case.uid]),
        (_, [Some(cluster), Some(inner_namespace), Some(name)]) => {
            of(&["tenant", namespace, cluster, inner_namespace, name])
        }
        _ if service.key.name.is_empty() => of(&["request", case.uid]),
        _ => seed_of_name(case, &service.key.name),
    }
}

fn seed_of_name(case: &Case, name: &str) -> u128 {
    hash::stable(&[b"name", case.namespace().as_bytes(), name.as_bytes()])
}

/// The addresses that `seed` tries, in order.
fn draws(seed: u128, from: &Assignable) -> impl Iterator<Item = IpAddr> {
    (0..PROBES).map_while(move |attempt| from.nth(hash::derive(seed, attempt).checked_rem(from.size())?))
}

/// Draws from the whole pool until a draw is free. That is as even as drawing from the free addresses, but the result
/// does not shift each time that some other Service comes or goes.
fn spread(seed: u128, vacancies: &Vacancies, obstructed: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
    let search = |from| draws(seed, from).find(|address| vacancies.is_free(*address) && !obstructed(*address));
    if let Some(address) = search(&vacancies.all) {
        return Some(address);
    }
    let free = vacancies.free();
    search(&free).or_else(|| draws(seed, &free).next())
}

/// Like [`spread`], but steady in a nearly full pool too: no pick depends on whether another address is free. So
/// siblings agree on each other's picks, whichever of them each one sees stored.
fn spread_steadily(
    seed: u128,
    vacancies: &Vacancies,
    picked: &[IpAddr],
    obstructed: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    /// Among more free addresses than this, siblings seldom meet anyway.
    const RANKED: u128 = 256;
    let is_open = |address: &IpAddr| !picked.contains(address) && vacancies.is_free(*address);
    if let Some(address) = draws(seed, &vacancies.all).find(|address| is_open(address) && !obstructed(*address)) {
        return Some(address);
    }
    let free = vacancies.free();
    let open = (0..RANKED).map_while(|index| free.nth(index)).filter(|address| !picked.contains(address));
    open.min_by_key(|address| (obstructed(*address), hash::derive(seed, number(*address))))
}

/// The IPv4 address that the IPv6 one is to be derived from. One that strangers may share would pair them all alike.
fn own_ipv4(case: &Case, draft: &Draft, vacancies: &Vacancies) -> Option<IpAddr> {
    let pools = vacancies.pools;
    let ipv4 = draft.addresses().find(IpAddr::is_ipv4).filter(|_| vacancies.all.family() == Family::IPv6)?;
    let packed = pools.containing(ipv4).any(|pool| pools.packs(pool, case.namespace()));
    let shared = packed
        || pools.reserved_for(ipv4).len() > 1
        || vacancies.held_in(&[ipv4].into_iter().collect()).next().is_some();
    (!shared).then_some(ipv4)
}

/// An IPv6 address that a Service with any other IPv4 address would not pick.
///
/// A Service with one port can guard only its IPv4 address, so the IPv6 one follows from that. The IPv6 pool is read
/// as rows with one column for each IPv4 address, and a Service takes the first free address in its column.
fn paired_with(ipv4: IpAddr, vacancies: &Vacancies) -> Option<IpAddr> {
    const ALL_IPV4: u128 = 1 << 32;
    let (pool, columns) = (&vacancies.all, |set| Assignable::new(set, Family::IPv4, false));
    // If all IPv4 pools together are too many, at least the racers from one of them stay apart.
    let together = columns(&vacancies.pools.union);
    let own_pool = (together.size() > pool.size()).then(|| vacancies.pools.containing(ipv4).next()).flatten();
    let pooled = own_pool.map_or(together, |own| columns(&own.addresses));
    // With room for a column per possible address, the pairing survives edits of the IPv4 pools.
    let (column, width) =
        if pool.size() >= ALL_IPV4 { (number(ipv4), ALL_IPV4) } else { (pooled.position(ipv4)?, pooled.size()) };
    let mut own = (0..PROBES).map_while(|row| pool.nth(column + row * width));
    own.find(|address| vacancies.is_free(*address)).or_else(|| borrow_column(ipv4, &pooled, vacancies))
}

/// Matches the IPv4 addresses whose column is taken, one to one, with the columns that nobody will come for.
fn borrow_column(ipv4: IpAddr, pooled: &Assignable, vacancies: &Vacancies) -> Option<IpAddr> {
    let across = |from: &Assignable, to: &Assignable| {
        let mut found: Vec<_> = vacancies.held_in(from.set()).filter_map(|held| to.nth(from.position(held)?)).collect();
        found.dedup();
        found.retain(|address| vacancies.is_free(*address));
        found
    };
    let (displaced, unclaimed) = (across(&vacancies.all, pooled), across(pooled, &vacancies.all));
    unclaimed.get(displaced.binary_search(&ipv4).ok()?).copied()
}
