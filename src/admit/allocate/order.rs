//! Which free address a Service gets.

use std::net::IpAddr;

use super::spread::{seed_of_name, spread_evenly};
use super::vacancies::Vacancies;
use super::{pairing, siblings};
use crate::admit::context::Context;
use crate::admit::{hash, node_ports};
use crate::model::address::number;
use crate::model::names;
use crate::model::order::Order;

fn configured(context: &Context, vacancies: &Vacancies) -> Order {
    let from_keys = vacancies.occupancy.pools.kube_vip.as_ref().and_then(|rules| rules.order);
    context.view.options().order.or(from_keys).unwrap_or(Order::Spread)
}

/// An address that nobody is remembered to have had, or else the one that was released first.
///
/// `own` are the addresses that the Service has so far.
pub(crate) fn pick(context: &Context, own: &[IpAddr], vacancies: &Vacancies) -> Option<IpAddr> {
    let releases = context.view.memory().releases();
    in_order(context, own, &vacancies.without(releases.keys().copied())).or_else(|| {
        let seed = identity(context, configured(context, vacancies));
        let free =
            releases.iter().filter(|(address, _)| vacancies.all.contains(**address) && vacancies.is_free(**address));
        let first = free.min_by_key(|(address, released)| (**released, hash::derive(seed, number(**address))));
        first.map(|(address, _)| *address)
    })
}

fn in_order(context: &Context, own: &[IpAddr], vacancies: &Vacancies) -> Option<IpAddr> {
    match configured(context, vacancies) {
        Order::Ascending => vacancies.free().nth(0),
        Order::Descending => {
            let free = vacancies.free();
            free.nth(free.size().checked_sub(1)?)
        }
        order => pairing::ipv6_partner(context, own, vacancies).or_else(|| by_identity(context, order, vacancies)),
    }
}

fn by_identity(context: &Context, order: Order, vacancies: &Vacancies) -> Option<IpAddr> {
    let seed = identity(context, order);
    let name = &context.incoming.key.name;
    let is_obstructed = node_ports::obstruction(context, &vacancies.occupancy.services);
    match siblings::turning(context, vacancies).or_else(|| siblings::lower(name)) {
        Some(lower) if seed == seed_of_name(context, name) => {
            siblings::pick_after(context, lower, vacancies, is_obstructed)
        }
        _ => spread_evenly(seed, vacancies, is_obstructed),
    }
}

/// The addresses that others hold in the pool, in the order that packing tries them.
pub(crate) fn rank_shared(context: &Context, vacancies: &Vacancies) -> Vec<IpAddr> {
    let mut held: Vec<_> = vacancies.occupancy.held_in(vacancies.all.set()).collect();
    held.dedup();
    held.retain(|address| vacancies.all.contains(*address) && !vacancies.occupancy.avoided.contains(address));
    match configured(context, vacancies) {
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
        _ => seed_of_name(context, &service.key.name),
    }
}
