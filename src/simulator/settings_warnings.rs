//! What is legal in the settings but probably not meant.

use super::state::Simulator;
use crate::model::text::{bare, quoted};
use crate::model::{AddressSet, Family, Pool, Pools};

impl Simulator {
    /// What is legal in the settings but probably not meant.
    pub fn settings_warnings(&self) -> Vec<String> {
        let (settings, pools) = (&self.settings, &self.pools);
        let mut warnings = Vec::new();
        if settings.options.order.is_some() && pools.kube_vip.as_ref().is_some_and(|rules| rules.order.is_some()) {
            warnings.push("search-order has no effect, because order is set".to_owned());
        }
        if !settings.options.classless && settings.options.classes.is_empty() {
            warnings.push("no Service is served: classless is false and classes is empty".to_owned());
        }
        for pool in pools.iter() {
            let name = quoted(&pool.name);
            warnings.extend(uselessness(pool, pools));
            for span in pool.excluded.spans().filter(|span| !pools.union.overlaps(*span)) {
                warnings.push(format!("pool {name} excludes {}, which is in no pool", span.addresses().start()));
            }
            for cidr in &pool.cidrs_with_host_bits {
                warnings.push(format!(
                    "pool {name} has {cidr} with host bits, which means {}-{}; write {} or a range",
                    cidr.network(),
                    cidr.broadcast(),
                    cidr.trunc()
                ));
            }
        }
        warnings.extend(overlaps(pools));
        for (owner, address, why) in &pools.stale {
            warnings.push(format!("the reservation of {address} for {owner} has no effect: {why}"));
        }
        for span in pools.on_request.spans().filter(|span| !pools.union.overlaps(*span)) {
            warnings.push(format!("onRequest has {}, which is in no pool", span.addresses().start()));
        }
        warnings
    }
}

/// The pools that are meant for some Services only, and whose addresses a pool for everybody assigns too.
fn overlaps(pools: &Pools) -> Vec<String> {
    let is_for_everybody = |pool: &Pool| match &pools.kube_vip {
        Some(rules) => rules.pool_for("") == Some(&pool.name),
        None => pool.auto_assign && pool.scope.is_open(),
    };
    let is_used =
        |pool: &&Pool| !pool.draining && pools.kube_vip.iter().all(|rules| rules.hidden_by(&pool.name).is_none());
    let (open, narrow): (Vec<_>, Vec<_>) = pools.iter().filter(is_used).partition(|pool| is_for_everybody(pool));
    let everybodys: AddressSet = open.iter().flat_map(|pool| pool.addresses.spans()).collect();
    let everybodys = everybodys.without(&pools.withheld);
    let overlap = |pool: &Pool| {
        let common = pool.addresses.without(&pool.addresses.without(&everybodys));
        let first = *common.spans().next()?.addresses().start();
        let other = open.iter().find(|other| other.contains(first))?;
        Some(format!(
            "pool {} is for everybody and overlaps pool {}, which is {}, from {first} on; any Service may be assigned \
             those addresses",
            quoted(&other.name),
            quoted(&pool.name),
            if pool.auto_assign { "for some Services only" } else { "on request" },
        ))
    };
    narrow.into_iter().filter_map(overlap).collect()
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
    let is_spoken_for = || {
        pools.reservations.iter().any(|(address, _)| pool.contains(address))
            || pools.on_request.spans().any(|span| pool.addresses.overlaps(span))
    };
    if !pool.dhcp.is_empty() || Family::BOTH.into_iter().any(assigns) || is_spoken_for() {
        return None;
    }
    Some(format!(
        "pool {} has nothing to assign: every address is excluded, reserved, a skipped end, or ends in .0 or .255",
        quoted(&pool.name)
    ))
}
