//! How much of each quota is used.

use std::collections::BTreeMap;

use super::state::Simulator;
use crate::model::Family;
use crate::model::settings::charged;

/// What one tenant holds of one family in a pool that has a quota.
#[derive(Clone, Debug)]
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

impl Simulator {
    /// One entry for each tenant that holds addresses of a family in a pool with a quota, and that the pool's `namespaces`
    /// do not shut out.
    pub fn quotas(&self) -> Vec<QuotaUsage<'_>> {
        let (pools, services) = (&self.pools, self.listed());
        let mut usage = Vec::new();
        for pool in pools.iter() {
            let Some(quota) = &pool.quota else { continue };
            let in_scope = match pool.scope.named_namespaces() {
                Some(names) => names.iter().flat_map(|name| services.load_balancers_in(name)).collect(),
                None => services.all(),
            };
            let mut tenants = BTreeMap::<_, Vec<_>>::new();
            for service in in_scope.into_iter().filter(|service| service.is_load_balancer()) {
                tenants.entry(quota.tenant_of(service)).or_default().push(service);
            }
            for ((namespace, value), own) in tenants {
                for family in Family::BOTH {
                    let used = charged(&pool.addresses, family, own.iter().copied(), []).len();
                    let label = quota.per_label.as_deref().zip(value);
                    usage.push(QuotaUsage { pool: &pool.name, family, namespace, label, used, max: quota.max });
                }
            }
        }
        usage.retain(|tenant| tenant.used > 0);
        usage
    }
}
