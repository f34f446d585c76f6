//! Two Services on one address.

use std::net::IpAddr;

use crate::model::lease::elect_apart;
use crate::model::service::Service;
use crate::model::sharing::fit_one_node;

/// Two holders of one address, the first of them served.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pair<'a> {
    /// The address.
    pub address: IpAddr,
    /// The holders.
    pub services: [&'a Service; 2],
}

impl Pair<'_> {
    /// Whether they work together on the address: on different ports, and announced by one node.
    pub fn cooperates(&self) -> bool {
        let [first, second] = self.services;
        // Neighbours' selectors may differ while they are being changed.
        let fit = fit_one_node(first, second) || self.are_neighbours();
        // A Service with Local traffic has no lease name to show it by.
        first.ports().is_disjoint(&second.ports()) && fit && (self.has_local_traffic() || !elect_apart(first, second))
    }

    /// Whether either has `externalTrafficPolicy: Local`, and so can have no lease name.
    pub fn has_local_traffic(&self) -> bool {
        self.services.iter().any(|service| service.local_traffic)
    }

    /// Whether they have one owner: one namespace, and in it one KubeVirt tenant.
    pub fn are_neighbours(&self) -> bool {
        self.services[0].is_neighbour_of(self.services[1])
    }
}
