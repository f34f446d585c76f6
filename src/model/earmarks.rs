//! The top-level `reservations` and `onRequest`, which `vipam lock` writes.
//!
//! They outlive edits of the pools, and with `configMap` they never meet the pools before a request does. So an entry
//! that does not fit is no mistake: it is left out, and [`Stale`] says why.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::address::AddressSet;
use super::service::ServiceKey;

/// From a Service to the addresses that are kept for it.
pub(crate) type Reservations = BTreeMap<ServiceKey, Vec<IpAddr>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Earmarks {
    pub reservations: Reservations,
    pub on_request: AddressSet,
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
