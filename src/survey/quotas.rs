//! How much of each quota is used.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::address::Family;
use crate::model::pools::Pools;
use crate::model::service::Service;

/// What one tenant holds of one family in a pool that has a quota.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuotaUsage<'a> {
    /// The pool's name.
    pub pool: &'a str,
    /// The family counted.
    pub family: Family,
    /// The tenant's namespace.
    pub namespace: &'a str,
    /// The key and the value of the quota's `perLabel`, if the tenant's Services have that label.
    pub label: Option<(&'a str, &'a str)>,
    /// The addresses that it holds.
    pub used: usize,
    /// The most that it is given.
    pub max: usize,
}

/// Tenants that hold nothing are left out.
pub(crate) fn usage<'a>(pools: &'a Pools, services: &[&'a Service]) -> Vec<QuotaUsage<'a>> {
    let mut usage = Vec::new();
    for pool in pools.iter() {
        let Some(quota) = &pool.quota else { continue };
        let mut held = BTreeMap::<_, BTreeSet<_>>::new();
        for service in services.iter().filter(|service| service.is_load_balancer()) {
            for address in service.in_use().filter(|address| pool.addresses.contains(*address)) {
                held.entry((quota.tenant_of(service), Family::of(address))).or_default().insert(address);
            }
        }
        usage.extend(held.into_iter().map(|(((namespace, value), family), addresses)| QuotaUsage {
            pool: &pool.name,
            family,
            namespace,
            label: quota.per_label.as_deref().zip(value),
            used: addresses.len(),
            max: quota.max,
        }));
    }
    usage
}
