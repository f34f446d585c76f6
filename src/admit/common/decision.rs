//! The simulator needs a decision without its JSON, so the stages end in this plain value.

use std::net::IpAddr;

use crate::model::{Grant, Service, Warning};

/// The default leaves the Service as it came.
#[derive(Default)]
pub(crate) struct Decision {
    /// The Service as it is to be stored.
    pub service: Option<Service>,
    pub guards: Guards,
    pub warnings: Vec<Warning>,
    pub grants: Vec<Grant>,
    pub external_grants: Vec<Grant>,
}

/// The values that keep simultaneous requests off one address.
#[derive(Default)]
pub(crate) struct Guards {
    pub node_ports: Vec<(Slot, i32)>,
    /// The primary family first.
    pub cluster_ips: Vec<IpAddr>,
    pub stale: Stale,
}

/// The guards in the request that are to go, whether or not others take their place.
#[derive(Default)]
pub(crate) struct Stale {
    pub node_ports: Vec<Slot>,
    pub cluster_ips: bool,
}

/// A place for a nodePort.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    /// An index into `spec.ports`.
    Port(usize),
    HealthCheck,
}
