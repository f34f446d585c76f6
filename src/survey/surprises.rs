//! What is legal in the settings but probably not meant.

use crate::input::settings::Settings;
use crate::model::address::Family;
use crate::model::pools::{Pool, Pools};
use crate::model::text::{bare, quoted};

pub(crate) fn surprises(settings: &Settings, pools: &Pools) -> Vec<String> {
    let mut surprises = Vec::new();
    if settings.options.order.is_some() && pools.kube_vip.as_ref().is_some_and(|rules| rules.order.is_some()) {
        surprises.push("search-order has no effect, because order is set".to_owned());
    }
    if !settings.options.classless && settings.options.classes.is_empty() {
        surprises.push("no Service is served: classless is false and classes is empty".to_owned());
    }
    for pool in pools.iter() {
        let name = quoted(&pool.name);
        surprises.extend(uselessness(pool, pools));
        for span in pool.excluded.spans().filter(|span| !pools.union.overlaps(*span)) {
            surprises.push(format!("pool {name} excludes {}, which is in no pool", span.addresses().start()));
        }
        for cidr in &pool.cidrs_with_host_bits {
            surprises.push(format!(
                "pool {name} has {cidr} with host bits, which means {}-{}; write {} or a range",
                cidr.network(),
                cidr.broadcast(),
                cidr.trunc()
            ));
        }
    }
    surprises
}

/// Why `pool` never assigns an address.
fn uselessness(pool: &Pool, pools: &Pools) -> Option<String> {
    if let Some(winner) = pools.kube_vip.as_ref().and_then(|rules| rules.hidden_by(&pool.name)) {
        return Some(format!("{} is never used, because {} comes first", bare(&pool.name), bare(winner)));
    }
    if pool.is_empty() {
        return Some(format!("{} is empty, so the Services that it is for are denied", bare(&pool.name)));
    }
    let assigns = |family| pool.assignable(family).without(&pools.withheld).size() > 0;
    if !pool.dhcp.is_empty() || !pool.reservations.is_empty() || Family::BOTH.into_iter().any(assigns) {
        return None;
    }
    Some(format!(
        "pool {} has nothing to assign: every address is excluded, reserved, a skipped end, or ends in .0 or .255",
        quoted(&pool.name)
    ))
}
