//! How much of each quota is used.

use std::collections::{BTreeMap, BTreeSet};

use super::state::Simulator;
use crate::cluster::View;
use crate::model::Family;
use crate::model::settings::{Tenant, charged};

/// What one tenant holds of one family in a pool that has a quota.
#[derive(Clone, Debug)]
pub struct QuotaUsage<'a> {
    /// The pool's name.
    pub pool: &'a str,
    /// The family counted.
    pub family: Family,
    /// The namespaces in which the tenant has LoadBalancers. Only a team can have several.
    pub namespaces: BTreeSet<&'a str>,
    /// The quota's `perNamespaceLabel` as `key=value`, if those namespaces have that label.
    pub team: Option<String>,
    /// The quota's `perLabel` as `key=value`, if the tenant's Services have that label.
    pub label: Option<String>,
    /// The addresses that it holds.
    pub used: usize,
    /// The most that it is given.
    pub max: usize,
}

impl Simulator {
    /// One entry for each tenant that holds addresses of a family in a pool with a quota.
    pub fn quotas(&self) -> Vec<QuotaUsage<'_>> {
        let (view, services) = (View::new(&self.settings, &self.snapshot, None), self.listed());
        let pair = |key: &Option<String>, value: Option<&str>| Some(format!("{}={}", key.as_ref()?, value?));
        let mut usage = Vec::new();
        for pool in self.pools.iter() {
            let Some(quota) = &pool.quota else { continue };
            // Hundreds of pools may lie over one range, each for a few namespaces.
            let in_scope = match pool.scope.named_namespaces().filter(|_| quota.per_namespace_label.is_none()) {
                Some(names) => names.iter().flat_map(|name| services.load_balancers_in(name)).collect(),
                None => services.all(),
            };
            let mut tenants = BTreeMap::<_, Vec<_>>::new();
            for service in in_scope.into_iter().filter(|service| service.is_load_balancer()) {
                view.tenant_of(service, quota).into_iter().for_each(|it| tenants.entry(it).or_default().push(service));
            }
            for (Tenant { team, label, .. }, own) in tenants {
                usage.extend(Family::BOTH.map(|family| QuotaUsage {
                    pool: &pool.name,
                    family,
                    namespaces: own.iter().map(|service| service.key.namespace.as_str()).collect(),
                    team: pair(&quota.per_namespace_label, team.as_deref()),
                    label: pair(&quota.per_label, label),
                    used: charged(&pool.addresses, family, own.iter().copied(), []).len(),
                    max: quota.max,
                }));
            }
        }
        usage.retain(|tenant| tenant.used > 0);
        usage
    }
}
