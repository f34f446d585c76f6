//! Which addresses can be reserved for the Services that have them, for `lock` and `import --pin`.

use std::collections::BTreeSet;
use std::net::IpAddr;

use vipam::Service;
use vipam::survey::Survey;

/// Those of its annotation, and those that another allocator put in its status.
pub fn addresses(service: &Service) -> BTreeSet<IpAddr> {
    let in_status = service.status().iter().copied().filter(|_| !service.has_dynamic_address());
    service.addresses().chain(in_status).collect()
}

/// Why a reservation of `address` would have no effect, whoever it is for.
pub fn unfit(address: IpAddr, survey: &Survey) -> Option<&'static str> {
    if !survey.is_pooled(address) {
        Some("is in no pool")
    } else if survey.is_draining(address) {
        Some("is in a draining pool")
    } else if survey.is_excluded(address) {
        Some("is excluded")
    } else {
        None
    }
}

/// Why `address` cannot be reserved for `service` beside the `older` Services that it is reserved for.
pub fn obstacle(address: IpAddr, service: &Service, older: &[&Service], survey: &Survey) -> Option<&'static str> {
    let ports = service.ports();
    let clashes = |other: &&Service| {
        !other.ports().is_disjoint(&ports) && !service.replaces(other.key()) && !other.replaces(service.key())
    };
    unfit(address, survey).or_else(|| older.iter().any(clashes).then_some("is an older Service's, on the same port"))
}
