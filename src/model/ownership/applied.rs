//! When a manifest comes to name the address that its Service already has, the request looks as if nothing had changed.
//! Only `managedFields` and kubectl's last-applied annotation show it, and this is what they say.
//!
//! Helm 3, Helm 4 with `--server-side=false`, `kubectl edit`, `kubectl patch` and Terraform leave no such trace.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::model::address::Item;
use crate::model::service::Port;

/// The default is what a Service without any trace gives.
#[derive(Debug, Default)]
pub(crate) struct Applied {
    /// Those items of the Service's address annotation that a manifest has.
    pub items: Vec<Item>,
    /// Whether one has the Service's `spec.loadBalancerIP`.
    pub has_field: bool,
    /// Whether one has that field, with whichever value.
    pub has_any_field: bool,
    /// Whether each apply may send that field empty, as a chart with `loadBalancerIP: ""` does. Helm leaves no trace of it.
    pub may_blank_field: bool,
    /// Whether a server-side apply owns that field and leaves it empty.
    pub owns_blank_field: bool,
    /// The entries of `spec.externalIPs` that one is known to have.
    pub external_ips: BTreeSet<IpAddr>,
    /// Whether one has that list, with whichever entries.
    pub has_external_ips: bool,
    pub has_peer_addresses: bool,
    pub has_pool: bool,
    /// Whether one has the Service's lease name.
    pub has_lease: bool,
    pub has_interface: bool,
    pub node_ports: Vec<i32>,
    /// The ports whose nodePort any client has set. `None` without `managedFields`.
    pub owned_node_ports: Option<BTreeSet<Port>>,
    pub has_cluster_ip: bool,
    /// Whether a client has sent `vipam.io/assigned`, as in an export.
    pub has_assigned: bool,
    /// Whether a client has sent the address annotation. Nobody owns a field that only a webhook has written.
    pub has_annotation: bool,
    /// Whether it was kube-vip-cloud-provider that wrote `spec.loadBalancerIP`.
    pub has_providers_field: bool,
}

impl Applied {
    pub fn names_addresses(&self) -> bool {
        !self.items.is_empty() || self.has_field || self.has_external_ips || self.has_peer_addresses
    }
}

/// The traces on both sides of an update.
#[derive(Debug, Default)]
pub(crate) struct Traces {
    pub stored: Applied,
    pub incoming: Applied,
}
