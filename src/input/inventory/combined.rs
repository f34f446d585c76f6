//! Several inventories, asked as one.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::list::Inventory;
use crate::model::{AddressSet, Service, ServiceKey, Span};

/// The Services that a decision knows of. One name may occur more than once, and then each entry counts.
#[derive(Clone)]
pub(crate) struct Services<'a>(pub Vec<&'a Inventory>);

impl<'a> Services<'a> {
    fn collect<T, I: Iterator<Item = T>>(&self, ask: impl Fn(&'a Inventory) -> I) -> Vec<T> {
        self.0.iter().copied().flat_map(ask).collect()
    }

    pub fn all(&self) -> Vec<&'a Service> {
        self.collect(Inventory::iter)
    }

    pub fn load_balancers_in(&self, namespace: &str) -> Vec<&'a Service> {
        self.collect(|part| part.load_balancers_in(namespace))
    }

    pub fn in_namespace(&self, namespace: &'a str) -> Vec<&'a Service> {
        self.collect(|part| part.in_namespace(namespace))
    }

    pub fn with_sharing_key(&self, key: &'a str) -> Vec<&'a Service> {
        self.collect(|part| part.with_sharing_key(key))
    }

    /// Each address in `range` with each of its holders, in ascending order.
    pub fn holders_in(&self, range: RangeInclusive<IpAddr>) -> Vec<(IpAddr, &'a Service)> {
        let mut found = self.collect(|part| part.holders_in(range.clone()));
        found.sort_unstable_by_key(|(address, _)| *address);
        found
    }

    /// In any order, and possibly with repeats. Each is parsed only when its turn comes.
    pub fn holding_any_of(&self, set: &AddressSet) -> impl Iterator<Item = &'a Service> {
        let in_part = |part: &'a Inventory| set.spans().flat_map(|span| part.holders_in(span.addresses()));
        self.0.iter().copied().flat_map(in_part).map(|(_, holder)| holder)
    }

    /// The addresses in `span` that have a holder other than `asker`, as one set for each inventory.
    pub fn held_in(&self, span: Span, asker: Option<&ServiceKey>) -> impl Iterator<Item = AddressSet> {
        self.0.iter().map(move |part| part.held_in(span, asker))
    }

    /// In the order of their names, so that messages do not depend on the order of the host's list.
    pub fn holders(&self, address: IpAddr) -> Vec<&'a Service> {
        let mut holders = self.collect(|part| part.holders_in(address..=address).map(|(_, holder)| holder));
        holders.sort_by_key(|holder| &holder.key);
        holders
    }

    pub fn with_node_port_in(&self, range: RangeInclusive<i32>) -> impl Iterator<Item = &'a Service> {
        self.0.iter().flat_map(move |part| part.with_node_port_in(range.clone()))
    }

    pub fn has_node_port_in(&self, range: RangeInclusive<i32>) -> bool {
        self.with_node_port_in(range).next().is_some()
    }
}
