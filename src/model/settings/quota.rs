//! A quota limits a tenant, so it must say which Services are one tenant's, and which of their addresses count.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::model::address::{AddressSet, Family};
use crate::model::service::Service;

/// How many addresses of each family one tenant may hold in a pool.
#[derive(Clone, Debug)]
pub(crate) struct Quota {
    pub max: usize,
    /// The namespaces with one value of this label are a team, and count together.
    pub per_namespace_label: Option<String>,
    /// The Services with each value of this label count on their own.
    pub per_label: Option<String>,
}

/// Whose quota a Service counts against.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tenant<'a> {
    pub team: Option<String>,
    /// A namespace that is in no team counts on its own.
    namespace: Option<&'a str>,
    pub label: Option<&'a str>,
}

impl Quota {
    /// `team` is the value of `per_namespace_label` on the Service's Namespace.
    pub fn tenant_of<'a>(&self, service: &'a Service, team: Option<String>) -> Tenant<'a> {
        let label = self.per_label.as_ref().and_then(|key| service.label(key));
        Tenant { namespace: team.is_none().then_some(&service.key.namespace), team, label }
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
