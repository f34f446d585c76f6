//! Racers that both take the lowest free address always collide. So by default each picks by a hash of its identity.

mod pairing;
mod siblings;
mod spread;

use std::cell::LazyCell;
use std::iter::{once, once_with};
use std::net::IpAddr;

use self::spread::{seed_of_name, spread_evenly};
use super::{guard, hash};
use crate::admit::common::{Context, FreeAddresses};
use crate::model::address::number;
use crate::model::{Order, Remembered, names};

fn configured(context: &Context, candidates: &FreeAddresses) -> Order {
    let from_keys = candidates.occupancy.pools.kube_vip.as_ref().and_then(|rules| rules.order);
    context.view.options().order.or(from_keys).unwrap_or(Order::Spread)
}

/// An address that nobody is remembered to have had, or else one that was released long ago.
///
/// `own` are the addresses that the Service has so far.
pub(crate) fn pick(context: &Context, own: &[IpAddr], candidates: &FreeAddresses) -> Option<IpAddr> {
    let Remembered { released, held } = context.view.memory().within(&candidates.all);
    let is_free = |address: &IpAddr| candidates.is_free(*address);
    let oldest_first = || released.iter().chain(&held).copied();
    let unused = candidates.without(oldest_first());
    match configured(context, candidates) {
        Order::Ascending => unused.free().nth(0).or_else(|| oldest_first().find(is_free)),
        Order::Descending => {
            let free = unused.free();
            free.size().checked_sub(1).and_then(|last| free.nth(last)).or_else(|| oldest_first().find(is_free))
        }
        order => {
            // Newcomers would all meet on the address that was released first, so only the newest eighth is spared.
            // Finding it costs time for each holder, and most pools never get that far.
            let newest = oldest_first().rev().filter(is_free).take(released.len().div_ceil(8));
            let older = LazyCell::new(|| candidates.without(newest));
            spread(context, order, own, once(&unused).chain(once_with(|| &*older)).chain([candidates]))
        }
    }
}

/// Picks from the first of `choices` that has a free address.
fn spread<'a>(
    context: &Context,
    order: Order,
    own: &[IpAddr],
    choices: impl Iterator<Item = &'a FreeAddresses<'a>> + Clone,
) -> Option<IpAddr> {
    let seed = identity(context, order);
    let is_obstructed = guard::obstruction(context, &choices.clone().next()?.occupancy.services);
    let (candidates, alone) =
        choices.clone().find_map(|among| Some((among, spread_evenly(seed, among, &is_obstructed)?)))?;
    if let Some(partner) = pairing::ipv6_partner(context, own, candidates) {
        return Some(partner);
    }
    if seed != seed_of_name(&context.incoming.key) {
        return Some(alone);
    }
    // Most of these will never come, so they are no reason to take a remembered address.
    if let Some(lower) = siblings::updated(context, candidates) {
        return siblings::pick_after(context, lower, once(candidates), is_obstructed);
    }
    match siblings::numbered(context, candidates) {
        Some(lower) => siblings::pick_after(context, lower, choices, is_obstructed),
        None => Some(alone),
    }
}

/// The addresses that others hold in the pool, in the order that packing tries them.
pub(crate) fn rank_shared(context: &Context, candidates: &FreeAddresses) -> Vec<IpAddr> {
    let mut held: Vec<_> = candidates.occupancy.held_in(candidates.all.set()).collect();
    held.dedup();
    held.retain(|address| candidates.all.contains(*address) && !candidates.occupancy.avoided.contains(address));
    match configured(context, candidates) {
        Order::Ascending => {}
        Order::Descending => held.reverse(),
        order => {
            let seed = identity(context, order);
            held.sort_by_cached_key(|address| hash::derive(seed, number(*address)));
        }
    }
    held
}

/// What stays the same when a Service is created again, and differs between Services that should not meet.
fn identity(context: &Context, order: Order) -> u128 {
    let service = context.incoming;
    let namespace = context.namespace();
    let of = |parts: &[&str]| hash::stable(&parts.iter().map(|part| part.as_bytes()).collect::<Vec<_>>());
    let tenant = [names::TENANT_CLUSTER, names::TENANT_NAMESPACE, names::TENANT_NAME].map(|key| service.label(key));
    match (context.consent().key, tenant) {
        (Some(key), [cluster, ..]) => of(&["key", namespace, cluster.unwrap_or_default(), key]),
        _ if order == Order::Random => of(&["request", context.uid]),
        (_, [Some(cluster), Some(inner_namespace), Some(name)]) => {
            of(&["tenant", namespace, cluster, inner_namespace, name])
        }
        _ if service.key.name.is_empty() => of(&["request", context.uid]),
        _ => seed_of_name(&service.key),
    }
}
