//! The names of the Leases by which kube-vip elects the node that announces a Service.

use std::net::IpAddr;

use super::object::Service;
use crate::model::address::number;

/// Without `kube-vip.io/leaseName`, kube-vip puts this before the Service's name.
const DEFAULT_PREFIX: &str = "kubevip-";

/// The Lease that elects the node for `service`, as `namespace/name`, if its annotation were `name`.
pub(crate) fn qualified_lease(service: &Service, name: Option<&str>) -> String {
    match name {
        Some(name) if name.contains('/') => name.to_owned(),
        Some(name) => format!("{}/{name}", service.key.namespace),
        None => format!("{}/{}", service.key.namespace, default_lease(service)),
    }
}

impl Service {
    /// The Lease by which kube-vip elects a node for it alone, as `namespace/name`.
    pub fn own_lease(&self) -> String {
        qualified_lease(self, self.lease.as_deref())
    }
}

pub(crate) fn default_lease(service: &Service) -> String {
    format!("{DEFAULT_PREFIX}{}", service.key.name)
}

/// A name that simultaneous partners all arrive at.
pub(crate) fn lease_of_address(address: IpAddr) -> String {
    match address {
        IpAddr::V4(_) => format!("vipam-{}", address.to_string().replace('.', "-")),
        IpAddr::V6(_) => format!("vipam-{:032x}", number(address)),
    }
}

/// Whether `lease` has a form that vipam gives to `service`: made from its address, or another Service's default.
pub(crate) fn has_generated_form(lease: &str, service: &Service) -> bool {
    let name = lease.rsplit_once('/').map_or(lease, |(_, name)| name);
    name.starts_with(DEFAULT_PREFIX) || service.addresses().any(|address| name == lease_of_address(address))
}

/// Whether two sharers have different leases, so that a node which runs no pod of one may announce their address.
///
/// Two Local ones can have no lease in common, and need none: with one selector, either's node will do for both.
pub(crate) fn elect_apart(one: &Service, other: &Service) -> bool {
    one.is_load_balancer()
        && other.is_load_balancer()
        && !(one.local_traffic && other.local_traffic)
        && qualified_lease(one, one.lease.as_deref()) != qualified_lease(other, other.lease.as_deref())
}
