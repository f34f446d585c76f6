//! Where the settings would not give a Service the address that it holds.

use std::net::IpAddr;

use vipam::{Family, Service, ServiceKey, Simulator, listed};

/// Its text completes "the address, which".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Disagreement {
    #[error("is excluded")]
    Excluded,
    #[error("is reserved for {}", listed(.0))]
    ReservedFor(Vec<ServiceKey>),
    #[error("is not its reservation, {0}")]
    BelongsAt(IpAddr),
}

/// Each with the address at issue.
pub fn of(service: &Service, simulator: &Simulator) -> Vec<(IpAddr, Disagreement)> {
    let mut found = Vec::new();
    for address in service.addresses() {
        if simulator.is_excluded(address) {
            found.push((address, Disagreement::Excluded));
        } else if simulator.holds_anothers_reservation(service, address) {
            found.push((address, Disagreement::ReservedFor(simulator.owners(address).to_vec())));
        }
        found.extend(proper_place(service, address, simulator).map(|own| (address, Disagreement::BelongsAt(own))));
    }
    found
}

/// The reservation that `service` would get in place of `address`, unless it is on one of that family.
pub fn proper_place(service: &Service, address: IpAddr, simulator: &Simulator) -> Option<IpAddr> {
    let reserved = simulator.reserved(service, Family::of(address));
    reserved.first().copied().filter(|_| !service.addresses().any(|own| reserved.contains(&own)))
}
