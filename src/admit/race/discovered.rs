//! What uncached reads have shown during one request, beyond the list of Services.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use crate::input::inventory::Inventory;
use crate::model::{Service, ServiceKey};

/// Something about a new address that the decision did not know.
pub(crate) enum Discovery {
    Holder(Rc<Service>),
    /// Its ClusterIP is taken for a Service that is not stored: one in flight, or one whose refusal leaked it.
    InFlight(IpAddr),
}

#[derive(Default)]
pub(crate) struct Discovered {
    /// These Services count as if the list had shown them.
    pub holders: Inventory,
    /// The addresses that are being given to somebody else.
    pub in_flight: BTreeSet<IpAddr>,
}

impl Discovered {
    pub fn extend(&mut self, discoveries: Vec<Discovery>) {
        for discovery in discoveries {
            match discovery {
                Discovery::Holder(service) if self.has_holder(&service.key) => {}
                Discovery::Holder(service) => self.holders.add(Rc::unwrap_or_clone(service)),
                Discovery::InFlight(address) => _ = self.in_flight.insert(address),
            }
        }
    }

    pub fn has_holder(&self, key: &ServiceKey) -> bool {
        self.holders.iter().any(|holder| holder.key == *key)
    }
}
