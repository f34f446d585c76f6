//! Services that are likely to want an address at the same instant, and can tell each other's names.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::spread::{seed_of_name, spread_steadily};
use super::vacancies::Vacancies;
use crate::admit::context::Context;
use crate::model::address::Family;
use crate::model::service::ServiceKey;

/// A Service works out the pick of each lower sibling, so this bounds the work.
const HIGHEST: u8 = 15;

/// The names with a lower number, from 0 up: for `kafka-2-external`, `kafka-0-external` and `kafka-1-external`.
///
/// The number is the last one that ends a hyphen-separated part. `None` if there is none, or if it is too high.
pub(crate) fn lower(name: &str) -> Option<Vec<String>> {
    let ends_a_part = |end: &usize| name.as_bytes().get(*end).is_none_or(|next| *next == b'-');
    let end = name.rmatch_indices(|each: char| each.is_ascii_digit()).map(|(at, _)| at + 1).find(ends_a_part)?;
    let (head, suffix) = name.split_at(end);
    let prefix = head.trim_end_matches(|each: char| each.is_ascii_digit());
    let digits = &head[prefix.len()..];

    let number = digits.parse::<u8>().ok().filter(|number| *number <= HIGHEST)?;
    let width = if digits.starts_with('0') { digits.len() } else { 1 };
    Some((0..number).map(|lower| format!("{prefix}{lower:0>width$}{suffix}", width = width.min(63))).collect())
}

/// For a Service that turns into a LoadBalancer, those before it by name that may be turning in the same instant: the
/// others of its type in its namespace. `None` unless the list shows them, and they are few enough.
pub(crate) fn turning(context: &Context, vacancies: &Vacancies) -> Option<Vec<String>> {
    const MOST: usize = 64;
    let previous = context.previous.filter(|previous| !previous.is_load_balancer())?;
    let alike = vacancies.occupancy.services.in_namespace(context.namespace()).into_iter();
    let alike = alike.filter(|other| other.r#type == previous.r#type);
    let names: BTreeSet<_> = alike.map(|other| &other.key.name).collect();
    let lower = names.iter().take_while(|name| ***name < previous.key.name).map(|name| (*name).clone());
    (names.contains(&previous.key.name) && names.len() <= MOST).then(|| lower.collect())
}

/// Helm sends a chart's Services at once. Each leaves the picks of its `lower` siblings to them.
pub(crate) fn pick_after(
    context: &Context,
    mut lower: Vec<String>,
    vacancies: &Vacancies,
    obstructed: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    if !lower.is_empty() {
        let family = vacancies.all.family();
        let mut served = vacancies.occupancy.services.load_balancers_in(context.namespace());
        served.retain(|other| other.in_use().any(|address| Family::of(address) == family));
        lower.retain(|name| {
            let key = ServiceKey { namespace: context.namespace().to_owned(), name: name.clone() };
            let pools = vacancies.occupancy.pools;
            served.iter().all(|other| other.key != key)
                && pools.iter().all(|pool| pools.reserved_in(pool, &key).next().is_none())
        });
    }
    let mut picks = Vec::new();
    for name in lower.iter().chain([&context.incoming.key.name]) {
        let Some(pick) = spread_steadily(seed_of_name(context, name), vacancies, &picks, &obstructed) else { break };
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
