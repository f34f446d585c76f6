//! Which addresses are kept for which Services.
//!
//! Reservations stand in a pool or at the top level of the settings, where `vipam lock` writes them. Both kinds end up in
//! one table. The top-level ones outlive edits of the pools, and with `configMap` they never meet the pools before a
//! request does. So one that does not fit is no mistake: it is left out, and [`Stale`] says why.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::model::address::AddressSet;
use crate::model::service::ServiceKey;

/// A `reservations` key as it is written.
pub(crate) type AddressesByOwner = BTreeMap<ServiceKey, Vec<IpAddr>>;

/// The top-level `reservations` and `onRequest`.
#[derive(Clone, Debug, Default)]
pub(crate) struct TopLevel {
    pub reservations: AddressesByOwner,
    pub on_request: AddressSet,
}

#[derive(Clone, Debug)]
pub(crate) struct Reservation {
    pub address: IpAddr,
    /// The pool in whose settings it stands. A top-level one holds in every pool that has the address.
    pub pool: Option<String>,
}

/// The reservations that are in force.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reservations {
    by_owner: BTreeMap<ServiceKey, Vec<Reservation>>,
    by_address: BTreeMap<IpAddr, Vec<ServiceKey>>,
}

impl Reservations {
    pub fn add(&mut self, owner: &ServiceKey, reservation: Reservation) {
        self.by_address.entry(reservation.address).or_default().push(owner.clone());
        self.by_owner.entry(owner.clone()).or_default().push(reservation);
    }

    pub fn owners(&self, address: IpAddr) -> &[ServiceKey] {
        self.by_address.get(&address).map_or(&[], Vec::as_slice)
    }

    pub fn of(&self, owner: &ServiceKey) -> &[Reservation] {
        self.by_owner.get(owner).map_or(&[], Vec::as_slice)
    }

    pub fn is_top_level(&self, owner: &ServiceKey, address: IpAddr) -> bool {
        self.of(owner).iter().any(|each| each.address == address && each.pool.is_none())
    }

    /// In the order of the addresses.
    pub fn iter(&self) -> impl Iterator<Item = (IpAddr, &ServiceKey)> {
        self.by_address.iter().flat_map(|(address, owners)| owners.iter().map(|owner| (*address, owner)))
    }
}

/// Why a top-level reservation has no effect.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Stale {
    #[error("it is in no pool")]
    InNoPool,

    #[error("it is excluded")]
    Excluded,

    #[error("its pool is draining")]
    Draining,

    #[error("a pool reserves it for another Service")]
    AnothersAddress,

    #[error("a pool reserves another address for that Service")]
    HasAnother,
}
