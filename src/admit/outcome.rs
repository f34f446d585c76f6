//! A Service's final addresses, from which its other fields and its guards are derived.

use std::collections::BTreeSet;

use super::allotment::{Allotment, Origin};
use super::authorize::External;
use super::context::Context;
use super::intent::Intent;
use crate::model::address::Item;
use crate::model::service::Service;
use crate::model::verdict::Grant;

/// The Service's final addresses, and the intent that they answer.
pub(crate) struct Outcome<'a> {
    pub intent: &'a Intent,
    pub allotments: &'a [Allotment],
    pub external: &'a External,
    items: BTreeSet<&'a Item>,
}

impl<'a> Outcome<'a> {
    pub fn new(intent: &'a Intent, allotments: &'a [Allotment], external: &'a External) -> Self {
        Self { intent, allotments, external, items: allotments.iter().map(|allotment| &allotment.item).collect() }
    }

    pub fn has(&self, item: &Item) -> bool {
        self.items.contains(item)
    }

    pub fn has_assigned(&self, item: &Item) -> bool {
        self.allotments.iter().any(|allotment| allotment.item == *item && allotment.origin == Origin::Assigned)
    }

    /// What is new in the annotation, DHCP placeholders included.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.allotments.iter().filter_map(Allotment::grant)
    }

    /// The concrete addresses that are new to the Service, `externalIPs` last.
    pub fn new_addresses(&self) -> impl Iterator<Item = &Grant> {
        self.grants().chain(&self.external.grants).filter(|grant| !grant.address.is_unspecified())
    }

    /// Whether the annotation still has every item of `service`.
    pub fn keeps_all_of(&self, service: &Service) -> bool {
        service.items().iter().all(|item| self.has(item))
    }

    /// Whether the update neither gains nor loses an address, so that what follows from them stays as it is.
    pub fn keeps_addresses(&self, context: &Context) -> bool {
        self.grants().next().is_none() && context.stored.is_some_and(|stored| self.keeps_all_of(stored))
    }
}
