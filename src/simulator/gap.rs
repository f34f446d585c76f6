//! What a stored Service lacks, found by asking what admission would do with an update that changes nothing.

use std::collections::BTreeSet;

use super::state::Simulator;
use crate::input::request::Change;
use crate::model::{Denial, Family, Item, Service};

/// What a served Service lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    /// The Service has only `spec.loadBalancerIP`.
    Legacy,
    /// The Service has only status addresses, and they lie in a pool.
    Adoptable,
    /// The Service has only status addresses, and they do not lie in a pool.
    ForeignStatus,
    /// The Service has no address.
    Pending,
    /// The Service is dual stack, vipam keeps its annotation, and a pool could give it this family.
    MissingFamily(Family),
    /// Its labels, `externalIPs` or lease name are not as vipam writes them.
    Untidy,
}

impl Simulator {
    /// What an update through the policy would have to mend in a served Service.
    pub fn gap(&self, service: &Service) -> Option<Gap> {
        let update = |reassign| {
            self.decide(&Change::new(Service { reassign, ..service.clone() }, Some(service.clone())), &self.snapshot)
        };
        if service.annotation.is_none() {
            if service.load_balancer_ip.is_some() {
                return Some(Gap::Legacy);
            }
            if service.status.is_empty() {
                return Some(Gap::Pending);
            }
            let adopted = update(None).ok().and_then(|decision| decision.service?.annotation);
            return Some(if adopted.is_some() { Gap::Adoptable } else { Gap::ForeignStatus });
        }

        // `vipam.io/reassign` asks for missing families. A Service to which the API server gave one family lacks none.
        let reassign = if service.families.len() == 1 { None } else { Some(BTreeSet::new()) };
        let updated = match update(reassign) {
            Ok(decision) => decision.service?,
            Err(Denial::Exhausted { family, .. }) => return Some(Gap::MissingFamily(family)),
            // The Service cannot have the other family, but may lack something else.
            Err(_) => update(None).ok()?.service?,
        };
        if let Some(family) = updated.items().iter().find(|item| !service.has_item(item)).and_then(Item::family) {
            return Some(Gap::MissingFamily(family));
        }
        let is_tidy = updated.has_same_addresses(service)
            && (&updated.labels, &updated.lease, &updated.record) == (&service.labels, &service.lease, &service.record);
        if is_tidy { None } else { Some(Gap::Untidy) }
    }
}
