//! What the engine answers.

use std::net::IpAddr;

use serde_json::Value;

use crate::model::service::ServiceKey;

/// A request that is denied.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// What was wanted, what is in the way and what to do.
    pub message: String,
    /// Its kind, such as `held` or `pool-full`. There are few, and they stay the same from release to release.
    pub reason: &'static str,
    /// The HTTP status: 409 from the recheck, whose refusals call for sending the request again, and otherwise 400.
    pub code: u16,
}

/// How a request is let through. The default leaves it untouched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Admission {
    /// The whole Service, if anything in it changed.
    pub object: Option<Value>,
    /// For the client to show.
    pub warnings: Vec<String>,
    /// The addresses that the Service did not have before.
    pub grants: Vec<Grant>,
    /// The new entries of `spec.externalIPs` that lie in a pool.
    pub external_grants: Vec<Grant>,
    /// Whether the guard found every nodePort taken.
    pub(crate) found_no_node_port: bool,
}

/// An address given to a Service.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    /// The address, or a DHCP placeholder.
    pub address: IpAddr,
    /// The pool that it comes from, if any.
    pub pool: Option<String>,
    /// Why this one.
    pub reason: Reason,
}

/// Why a Service got the address that it got.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    /// The Service asked for it.
    #[error("requested")]
    Requested,
    /// vipam had assigned it to the Service that this manifest was saved from.
    #[error("assigned before and still free")]
    Restored,
    /// The settings reserve it for this Service.
    #[error("reserved")]
    Reserved,
    /// That Service holds it under the same sharing key.
    #[error("shares its key with {0}")]
    SharedWith(ServiceKey),
    /// That Service holds it, and this one replaces it.
    #[error("replaces {0}")]
    TakenOverFrom(ServiceKey),
    /// The pool packs by port and the address had room.
    #[error("packed by port")]
    Packed,
    /// The address was free, and the configured order picked it.
    #[error("free")]
    Free,
    /// The pool leaves the choice to a DHCP server.
    #[error("left to DHCP")]
    Dhcp,
    /// The memory says that a Service of this name had it last.
    #[error("had it before")]
    Remembered,
}
