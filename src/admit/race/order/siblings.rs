//! Services that are likely to want an address at the same instant, and can tell each other's names.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::spread::{seed_of_name, spread_steadily};
use crate::admit::common::{Context, FreeAddresses};
use crate::input::inventory::Services;
use crate::model::{Family, Service, ServiceKey, ServiceType};

/// A Service works out the pick of each lower sibling, so this bounds the work.
const HIGHEST: u8 = 15;
const MOST_UPDATED: usize = 64;

/// The Services whose names have a lower number, and that still need an address.
pub(super) fn numbered(context: &Context, candidates: &FreeAddresses) -> Option<Vec<ServiceKey>> {
    let key = |name| ServiceKey { namespace: context.namespace().to_owned(), name };
    let mut lower: Vec<_> = lower(&context.incoming.key.name)?.into_iter().map(key).collect();
    if !lower.is_empty() {
        let mut served = candidates.occupancy.services.load_balancers_in(context.namespace());
        served.retain(|other| other.in_use().any(|address| Family::of(address) == candidates.all.family()));
        lower.retain(|key| served.iter().all(|other| other.key != *key));
    }
    Some(lower)
}

/// The names with a lower number, from 0 up: for `kafka-2-external`, `kafka-0-external` and `kafka-1-external`.
///
/// The number is the last one that ends a hyphen-separated part. `None` if there is none, or if it is too high.
fn lower(name: &str) -> Option<Vec<String>> {
    let ends_a_part = |end: &usize| name.as_bytes().get(*end).is_none_or(|next| *next == b'-');
    let end = name.rmatch_indices(|each: char| each.is_ascii_digit()).map(|(at, _)| at + 1).find(ends_a_part)?;
    let (head, suffix) = name.split_at(end);
    let prefix = head.trim_end_matches(|each: char| each.is_ascii_digit());
    let digits = &head[prefix.len()..];

    let number = digits.parse::<u8>().ok().filter(|number| *number <= HIGHEST)?;
    let width = if digits.starts_with('0') { digits.len() } else { 1 };
    Some((0..number).map(|lower| format!("{prefix}{lower:0>width$}{suffix}", width = width.min(63))).collect())
}

/// For an update that turns a Service into a LoadBalancer or moves it to another pool, the Services before it by name
/// that may be doing the same in this instant. They are those of the whole cluster, or if these are too many, those of
/// its namespace. `None` unless the list shows them.
pub(super) fn updated(context: &Context, candidates: &FreeAddresses) -> Option<Vec<ServiceKey>> {
    let (held, key) = (&context.edit.held, &context.incoming.key);
    let services = &candidates.occupancy.services;
    let before = |everywhere: &mut dyn Iterator<Item = &Service>, is_alike: &dyn Fn(&&Service) -> bool| {
        before(key, everywhere.filter(is_alike)).or_else(|| before_in_namespace(key, services, is_alike))
    };
    let has_its_type = |other: &&Service| other.r#type == held.r#type;
    match held.r#type {
        _ if context.edit.is_create => None,
        // A ClusterIP Service that turns gets a new nodePort, and with it a guard.
        ServiceType::ClusterIp => before_in_namespace(key, &context.view.every_service().ok()?, &has_its_type),
        ServiceType::Other => before(&mut services.with_node_port_in(1..=i32::MAX), &has_its_type),
        ServiceType::LoadBalancer => {
            let target = &candidates.all;
            let is_elsewhere = |address: &IpAddr| Family::of(*address) == target.family() && !target.contains(*address);
            let left =
                candidates.occupancy.pools.containing(held.addresses_of_any_class().find(is_elsewhere)?).next()?;
            let is_there = |other: &&Service| other.addresses().filter(is_elsewhere).any(|own| left.contains(own));
            before(&mut services.holding_any_of(&left.addresses), &|other| has_its_type(other) && is_there(other))
        }
    }
}

fn before_in_namespace(
    own: &ServiceKey,
    services: &Services,
    is_alike: &dyn Fn(&&Service) -> bool,
) -> Option<Vec<ServiceKey>> {
    before(own, services.in_namespace(&own.namespace).into_iter().filter(is_alike))
}

/// `None` unless `own` is among them, and they are few enough.
fn before<'a>(own: &ServiceKey, services: impl Iterator<Item = &'a Service>) -> Option<Vec<ServiceKey>> {
    let mut keys = BTreeSet::new();
    for service in services {
        keys.insert(&service.key);
        if keys.len() > MOST_UPDATED {
            return None;
        }
    }
    keys.contains(own).then(|| keys.into_iter().take_while(|key| *key < own).cloned().collect())
}

/// Helm sends a chart's Services at once. Each leaves the picks of its `lower` siblings to them.
///
/// A pick comes from the first of `choices` that has an address left.
pub(super) fn pick_after<'a>(
    context: &Context,
    mut lower: Vec<ServiceKey>,
    choices: impl Iterator<Item = &'a FreeAddresses<'a>> + Clone,
    obstructed: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    let pools = choices.clone().next()?.occupancy.pools;
    lower.retain(|key| pools.reservations.of(key).is_empty());
    let mut picks = Vec::new();
    for seed in lower.iter().chain([&context.incoming.key]).map(seed_of_name) {
        let Some(pick) = choices.clone().find_map(|among| spread_steadily(seed, among, &picks, &obstructed)) else {
            break;
        };
        picks.push(pick);
    }
    // Siblings that may never come must not make the pool look full, so the picks repeat once they have used it up.
    picks.get(lower.len().checked_rem(picks.len())?).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_number_that_ends_a_part_counts() {
        assert_eq!(lower("kafka-2-external").unwrap(), ["kafka-0-external", "kafka-1-external"]);
        assert_eq!(lower("db7-node1").unwrap(), ["db7-node0"]);
        assert_eq!(lower("web-1-k8s").unwrap(), ["web-0-k8s"]);
        assert_eq!(lower("shard-02").unwrap(), ["shard-00", "shard-01"]);
        assert_eq!(lower("shard-0").unwrap(), [""; 0]);
        assert_eq!(lower("shard-15").unwrap().len(), 15);
        for name in ["", "web", "k8s", "shard-16", "web-1-8080", "é"] {
            assert_eq!(lower(name), None, "{name}");
        }
    }
}
