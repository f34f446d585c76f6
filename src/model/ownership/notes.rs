//! What vipam notes of earlier requests, because the Service that it stored no longer shows it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Not;

use serde::{Deserialize, Serialize};

/// With these, a manifest that is applied again or rolled back to is not taken for a new edit. They are a part of
/// `vipam.io/written`, and grant nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    /// The last `spec.loadBalancerIP` that an edited address annotation displaced.
    #[serde(rename = "removedLoadBalancerIP", skip_serializing_if = "Option::is_none")]
    pub removed_field: Option<String>,
    /// vipam's lease name, which Local traffic displaced.
    #[serde(rename = "removedLeaseName", skip_serializing_if = "Option::is_none")]
    pub removed_lease: Option<String>,
    /// The address annotation as it was before vipam added a family to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended: Option<String>,
    /// Addresses in a peer's annotation or `spec.externalIPs` that the Service would have, if nothing came first.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub overruled: BTreeSet<IpAddr>,
    /// A peer's annotation names a pool that the Service would be in, if the address annotation did not come first.
    #[serde(rename = "overruledPool", skip_serializing_if = "Not::not")]
    pub overruled_pool: bool,
    /// The user has asked for the Service's address, and no value of the user's shows that now.
    #[serde(rename = "unpinned", skip_serializing_if = "Not::not")]
    pub was_requested: bool,
}

impl Notes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
