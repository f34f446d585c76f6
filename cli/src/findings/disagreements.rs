//! Where the settings would not give a Service the address that it holds.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use vipam::simulator::Simulator;
use vipam::{Family, Service, ServiceKey};

use crate::load::documents::some_of;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disagreement {
    Excluded,
    ReservedFor(Vec<ServiceKey>),
    /// This address is reserved for the Service.
    BelongsAt(IpAddr),
}

/// It completes "the address, which".
impl Display for Disagreement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Excluded => f.write_str("is excluded"),
            Self::ReservedFor(owners) => write!(f, "is reserved for {}", some_of(owners)),
            Self::BelongsAt(reserved) => write!(f, "is not its reservation, {reserved}"),
        }
    }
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
