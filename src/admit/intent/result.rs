//! The addresses that a Service holds or asks for, before any is checked.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::admit::edit::Origin;
use crate::model::address::{AddressList, Family, Item, MAX_PER_SERVICE};
use crate::model::{Denial, Service, Warning};

/// An item that the Service wants in its address annotation.
#[derive(Clone, Debug)]
pub(crate) struct RequestedAddress {
    pub item: Item,
    pub origin: Origin,
    /// The Service has it already.
    pub is_held: bool,
    /// The manifest names it, in whichever way. So no other field can take it away.
    pub is_named: bool,
}

impl RequestedAddress {
    pub fn held(item: Item, origin: Origin) -> Self {
        Self { item, origin, is_held: true, is_named: false }
    }

    pub fn new(item: Item, origin: Origin) -> Self {
        Self { item, origin, is_held: false, is_named: false }
    }
}

/// Whether vipam is to add an address for each wanted family that has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Fill {
    #[default]
    No,
    Yes,
    /// A failure is only a warning. The Service has no address, and is no worse off without one.
    IfPossible,
}

impl Fill {
    /// The same after an address was taken out, which needs a substitute.
    pub fn reopened(self) -> Self {
        if self == Self::No { Self::Yes } else { self }
    }
}

/// Whose list of addresses it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum ManagedBy {
    #[default]
    Vipam,
    /// The user wrote the whole annotation, and that is the complete list.
    User,
    /// Its addresses are in the status, and the Service gets nothing from vipam, not even the label.
    OtherAllocator,
}

#[derive(Debug, Default)]
pub(crate) struct Intent {
    /// In the order of the annotation.
    pub addresses: Vec<RequestedAddress>,
    /// What the Service has or names, and is not to keep.
    pub given_up: Vec<RequestedAddress>,
    /// The addresses that `vipam.io/reassign` names. They are not to be assigned either.
    pub avoid: BTreeSet<IpAddr>,
    /// The entries of `spec.externalIPs` that are to fill a missing family.
    pub external_ips: Vec<IpAddr>,
    /// What it would ask for, if no other field came first.
    pub overruled: BTreeSet<IpAddr>,
    pub fill: Fill,
    pub managed_by: ManagedBy,
    /// The annotation that the addresses were read from, so that its spelling can stay.
    pub annotation: Option<AddressList>,
    pub warnings: Vec<Warning>,
}

impl Intent {
    pub fn has(&self, item: &Item) -> bool {
        self.addresses.iter().any(|each| each.item == *item)
    }

    /// Takes the `unwanted` addresses out, and asks for substitutes.
    pub fn give_up(&mut self, unwanted: impl Fn(&RequestedAddress) -> bool) {
        for each in self.addresses.extract_if(.., |each| unwanted(each)) {
            self.given_up.push(each);
            self.fill = self.fill.reopened();
            self.managed_by = ManagedBy::Vipam;
        }
    }

    /// Asks for any family that is missing, unless the list is not vipam's to add to.
    pub fn complete(&mut self) {
        if self.managed_by == ManagedBy::Vipam {
            self.fill = self.fill.reopened();
        }
    }

    /// The request asks for an address, so the Service leaves any that another allocator has put in its status.
    pub fn take_over(&mut self) {
        if self.managed_by == ManagedBy::OtherAllocator || self.fill == Fill::IfPossible {
            self.fill = Fill::Yes;
            self.warnings.retain(|warning| !matches!(warning, Warning::ForeignStatus(_)));
        }
        self.managed_by = ManagedBy::Vipam;
    }

    /// Follows `vipam.io/reassign`.
    pub fn reassign(&mut self, incoming: &Service) {
        let Some(named) = &incoming.reassign else { return };
        self.avoid.clone_from(named);
        self.give_up(|each| each.item.address().is_some_and(|address| named.contains(&address)));
        self.complete();
    }

    /// Whether the Service gives up a live address: of `family`, or with `None` of any.
    pub fn leaves_live_address(&self, family: Option<Family>) -> bool {
        self.given_up.iter().any(|each| each.is_held && (family.is_none() || each.item.family() == family))
    }
}

pub(crate) fn within_limit(count: usize) -> Result<(), Denial> {
    if count > MAX_PER_SERVICE { Err(Denial::TooManyAddresses(count)) } else { Ok(()) }
}
