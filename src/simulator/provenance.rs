//! A Service does not record why it got its address. The settings, the memory and the other holders still show it.

use std::net::IpAddr;

use super::state::Simulator;
use crate::admit::questions;
use crate::model::text::quoted;
use crate::model::{Reason, Service};

impl Simulator {
    /// Why the stored `service` has `address`, as far as today's cluster shows.
    pub fn reason_for(&self, service: &Service, address: IpAddr) -> Reason {
        let came_first = |other: &&Service| {
            other.key != service.key
                && (self.created(&other.key), &other.key) < (self.created(&service.key), &service.key)
                && !self.are_rivals(address, [service, other])
        };
        match self.holders(address).into_iter().find(came_first) {
            _ if self.owners(address).contains(&service.key) => Reason::Reserved,
            _ if !service.was_assigned(address) => Reason::Requested,
            Some(other) if service.replaces(&other.key) => Reason::TakenOverFrom(other.key.clone()),
            Some(other) if service.consent(self.settings.coverage.peers).key.is_some() => {
                Reason::SharedWith(other.key.clone())
            }
            Some(_) => Reason::Packed,
            None if self.memory().has_returned(&service.key, address) => Reason::Remembered,
            None => Reason::Free,
        }
    }

    /// A sentence on each pool that `service` would be assigned from before the one that has `address`.
    pub fn pools_passed_over(&self, service: &Service, address: IpAddr) -> Vec<String> {
        let earlier = self.about_create(service, |context| questions::pools_before(context, address));
        let describe = |(pool, why): (String, Option<_>)| match why {
            Some(why) => format!("{why}"),
            None => format!("pool {} comes first, and has room by now", quoted(&pool)),
        };
        earlier.into_iter().map(describe).collect()
    }
}
