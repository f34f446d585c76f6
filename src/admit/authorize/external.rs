//! kube-proxy serves `spec.externalIPs` too, so an entry in a pool could take another Service's traffic. It is checked
//! like any other request.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::address::{Approach, Candidate, permit};
use super::requests::is_substituted;
use crate::admit::common::{AllocatedAddress, Context, concrete_addresses};
use crate::admit::intent::within_limit;
use crate::model::{Denial, Grant, Reason, Warning};

/// The user's entries that passed.
pub(crate) struct External {
    pub entries: BTreeSet<IpAddr>,
    /// The new ones that lie in a pool, and are not among the Service's addresses.
    pub grants: Vec<Grant>,
    pub warnings: Vec<Warning>,
}

/// A new entry inside a pool is a request like any other.
pub(crate) fn external_ips(context: &Context, allocated: &[AllocatedAddress]) -> Result<External, Denial> {
    let edit = &context.edit.external_ips;
    let mut own: Vec<IpAddr> = concrete_addresses(allocated).collect();
    let kept = own.iter().copied().collect();
    let mut new = &edit.new - &kept;
    let mut external = External { entries: edit.users.clone(), grants: Vec::new(), warnings: Vec::new() };

    // Where the list mirrors the addresses, a new entry that only repeats a refused request goes with that request.
    if context.view.options().write_external_ips {
        for refused in context.incoming.addresses().filter(|requested| new.remove(requested)) {
            external.entries.remove(&refused);
        }
    }
    let mut pooled = new.clone();
    if !pooled.is_empty() {
        let pools = context.view.pools()?;
        pooled.retain(|address| pools.union.contains(*address) || pools.excluded.contains(*address));
    }
    within_limit(pooled.len())?;
    let mut unannounced = if context.edit.was_served { new } else { pooled.clone() };
    unannounced.extend(context.edit.held.addresses().filter(|left| !kept.contains(left)));

    for address in pooled {
        match permit(context, &own, &Candidate { address, approach: Approach::Request, from: None }) {
            Ok(pool) => {
                let pool = pool.map(|pool| pool.name.clone());
                external.grants.push(Grant { address, pool, reason: Reason::Requested });
                own.push(address);
            }
            Err(cause) if is_substituted(context, &cause) => {
                external.entries.remove(&address);
                external.warnings.push(Warning::ExternalIpRemoved { address, cause });
            }
            Err(denial) => return Err(denial),
        }
    }
    unannounced.retain(|entry| external.entries.contains(entry));
    if !unannounced.is_empty() {
        external.warnings.push(Warning::NotAnnounced(unannounced.into_iter().collect()));
    }
    Ok(external)
}
