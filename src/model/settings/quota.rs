//! A quota limits a tenant, so it must say which Services are one tenant's, and which of their addresses count.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::model::address::{AddressSet, Family};
use crate::model::service::Service;

/// How many addresses of each family one tenant may hold in a pool.
#[derive(Clone, Debug)]
pub(crate) struct Quota {
    pub max: usize,
    /// A tenant is a namespace, or with this, each value of that label in a namespace.
    pub per_label: Option<String>,
}

impl Quota {
    /// The namespace of `service`, and its value of the label that tells tenants apart.
    pub fn tenant_of<'a>(&self, service: &'a Service) -> (&'a str, Option<&'a str>) {
        (&service.key.namespace, self.per_label.as_ref().and_then(|key| service.label(key)))
    }
}

/// The addresses of `family` in `pool` that count against the quota of one tenant: what its `load_balancers` use, and `more`.
///
/// Every LoadBalancer counts, served or not: an ignored one could come back and adopt its status address.
pub(crate) fn charged<'a>(
    pool: &AddressSet,
    family: Family,
    load_balancers: impl IntoIterator<Item = &'a Service>,
    more: impl IntoIterator<Item = IpAddr>,
) -> BTreeSet<IpAddr> {
    let used = load_balancers.into_iter().flat_map(Service::in_use);
    used.chain(more).filter(|address| Family::of(*address) == family && pool.contains(*address)).collect()
}
