//! A Service's final addresses, from which its other fields and its guards are derived.

use std::collections::BTreeSet;

use crate::admit::authorize::External;
use crate::admit::common::{AllocatedAddress, Context};
use crate::admit::edit::Origin;
use crate::admit::intent::Intent;
use crate::model::{Grant, Item};

/// The Service's final addresses, and the intent that they answer.
pub(crate) struct Outcome<'a> {
    pub intent: &'a Intent,
    pub allocated: &'a [AllocatedAddress],
    pub external: &'a External,
    items: BTreeSet<&'a Item>,
}

impl<'a> Outcome<'a> {
    pub fn new(intent: &'a Intent, allocated: &'a [AllocatedAddress], external: &'a External) -> Self {
        Self { intent, allocated, external, items: allocated.iter().map(|each| &each.item).collect() }
    }

    pub fn has(&self, item: &Item) -> bool {
        self.items.contains(item)
    }

    pub fn has_assigned(&self, item: &Item) -> bool {
        self.allocated.iter().any(|each| each.item == *item && each.origin == Origin::Assigned)
    }

    /// What is new in the annotation, DHCP placeholders included.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.allocated.iter().filter_map(AllocatedAddress::grant)
    }

    /// The concrete addresses that are new to the Service, `externalIPs` last.
    pub fn new_addresses(&self) -> impl Iterator<Item = &Grant> {
        self.grants().chain(&self.external.grants).filter(|grant| !grant.address.is_unspecified())
    }

    /// Whether the annotation still has every one of `items`.
    pub fn keeps_all_of(&self, items: &[Item]) -> bool {
        items.iter().all(|item| self.has(item))
    }

    /// Whether the update neither gains nor loses an address, so that what follows from them stays as it is.
    pub fn keeps_addresses(&self, context: &Context) -> bool {
        self.grants().next().is_none() && context.edit.was_served && self.keeps_all_of(context.edit.held.items)
    }
}
