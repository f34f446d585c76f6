//! Finds a duplicate among the holders of one address without trying every pair.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::model::sharing::{asks_to_replace, likeness};
use crate::model::{Coverage, Pools, Service};

/// Two holders are at odds for a port that they have in common, or for what they are like. So it is enough to try the
/// pairs on each port, and one pair for each two likenesses. A pair in which one replaces the other stands for no other.
pub(super) fn any<'a>(
    holders: &[&'a Service],
    coverage: &Coverage,
    pools: &Pools,
    address: IpAddr,
    is_duplicate: impl Fn([&'a Service; 2]) -> bool,
) -> bool {
    let has_local_traffic = holders.iter().any(|holder| holder.local_traffic);
    let mut by_port = BTreeMap::<_, Vec<_>>::new();
    let mut by_likeness = BTreeMap::<_, Vec<_>>::new();
    for &holder in holders {
        holder.ports().into_iter().for_each(|port| by_port.entry(port).or_default().push(holder));
        by_likeness.entry(likeness(holder, coverage, pools, address, has_local_traffic)).or_default().push(holder);
    }
    let are_at_odds = |some: &Vec<_>, others: &Vec<_>| {
        for pair in pairs(some, others) {
            if is_duplicate(pair) {
                return true;
            } else if !asks_to_replace(pair[0], pair[1]) && !asks_to_replace(pair[1], pair[0]) {
                break;
            }
        }
        false
    };
    by_port.values().any(|group| pairs(group, group).any(&is_duplicate))
        || by_likeness.values().any(|some| by_likeness.values().any(|others| are_at_odds(some, others)))
}

fn pairs<'a>(some: &[&'a Service], others: &[&'a Service]) -> impl Iterator<Item = [&'a Service; 2]> {
    let all = some.iter().flat_map(|one| others.iter().map(|other| [*one, *other]));
    all.filter(|[one, other]| one.key != other.key)
}
