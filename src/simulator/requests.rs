//! What a Service asks for, before any address is picked.

use std::net::IpAddr;

use super::state::Simulator;
use crate::admit::{Context, questions};
use crate::input::request::Change;
use crate::model::reply::near_misses;
use crate::model::{Applied, Family, Service, Traces};

impl Simulator {
    /// The addresses that `service` would ask for if it were created, in whichever way.
    pub fn requested(&self, service: &Service) -> Vec<IpAddr> {
        self.about_create(service, questions::requested)
    }

    /// The reserved addresses of `family` that `service` would get if it were created and asked for none.
    pub fn reserved(&self, service: &Service, family: Family) -> Vec<IpAddr> {
        self.about_create(service, |context| questions::reserved(context, family))
    }

    /// Whether `service` names a pool that does not have `address`.
    pub fn is_outside_named_pool(&self, service: &Service, address: IpAddr) -> bool {
        self.about_create(service, |context| questions::is_outside_named_pool(context, address))
    }

    /// Whether a manifest that is applied to the stored `service` names `address`, so that it must not be moved.
    pub fn is_pinned(&self, service: &Service, address: IpAddr) -> bool {
        let applied = Applied::read(self.json(&service.key).unwrap_or_default(), service);
        // Without a trace, a requested address may just as well come from a one-off command or from another allocator.
        if !applied.names_addresses() && !service.was_assigned(address) {
            return false;
        }
        let change = Change::new(Service { reassign: None, ..service.clone() }, Some(service.clone()));
        self.ask(&change, &Traces { incoming: applied, ..Traces::default() }, questions::named).contains(&address)
    }

    /// A warning for each annotation of `service` that vipam would read, if it were not misspelt or among the labels.
    pub fn near_misses(&self, service: &Service) -> Vec<String> {
        near_misses(service, None, self.settings.coverage.peers).iter().map(ToString::to_string).collect()
    }

    pub(super) fn about_create<T>(&self, service: &Service, question: impl FnOnce(&Context) -> T) -> T {
        self.ask(&Change::new(service.clone(), None), &Traces::default(), question)
    }
}
