//! Later stages must know why the Service has each address, so the reason travels with it.

use std::net::IpAddr;

use crate::admit::edit::Origin;
use crate::model::{Family, Grant, Item, Pool, Reason};

/// Why the Service may have an item.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Basis {
    /// The Service has the item already, so that is never checked again.
    Held,
    /// The item is a new hostname, which is kube-vip's to resolve.
    Hostname,
    Granted(Grant),
}

/// An item that the Service gets.
#[derive(Clone, Debug)]
pub(crate) struct AllocatedAddress {
    pub item: Item,
    pub origin: Origin,
    pub basis: Basis,
}

impl AllocatedAddress {
    pub fn assigned(address: IpAddr, pool: Option<&Pool>, reason: Reason) -> Self {
        let basis = Basis::Granted(Grant { address, pool: pool.map(|pool| pool.name.clone()), reason });
        Self { item: Item::Address(address), origin: Origin::Assigned, basis }
    }

    pub fn grant(&self) -> Option<&Grant> {
        match &self.basis {
            Basis::Granted(grant) => Some(grant),
            Basis::Held | Basis::Hostname => None,
        }
    }
}

/// Those of `allocated` that are neither a hostname nor a DHCP placeholder.
pub(crate) fn concrete_addresses(allocated: &[AllocatedAddress]) -> impl Iterator<Item = IpAddr> {
    allocated.iter().filter_map(|each| each.item.concrete())
}

pub(crate) fn covers(allocated: &[AllocatedAddress], family: Family) -> bool {
    allocated.iter().any(|each| each.item.may_be_of(family))
}
