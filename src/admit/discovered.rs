//! What uncached reads have shown during one request, beyond the list of Services.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::{Inventory, Service, ServiceKey};

#[derive(Default)]
pub(super) struct Discovered {
    /// They count as if the list had shown them.
    pub holders: Inventory,
    /// The addresses that are being given to somebody else.
    pub in_flight: BTreeSet<IpAddr>,
}

impl Discovered {
    pub fn has_holder(&self, key: &ServiceKey) -> bool {
        self.holders.iter().any(|holder| holder.key == *key)
    }

    pub fn add_holder(&mut self, service: &Service) {
        if !self.has_holder(&service.key) {
            self.holders.add(service.clone());
        }
    }
}
