//! Addresses that the cluster itself uses, and that a pool may cover.

use std::collections::BTreeMap;
use std::net::IpAddr;

use vipam::Simulator;

use super::result::Import;
use crate::load::documents::Document;
use crate::load::documents::kube_vip::KubeVip;

#[derive(Debug, thiserror::Error)]
pub enum User {
    #[error("kube-vip announces the API server on it")]
    ControlPlane,
    #[error("it is the address of node {0}")]
    Node(String),
}

pub fn addresses(documents: &[Document]) -> BTreeMap<IpAddr, User> {
    let mut users = BTreeMap::new();
    for node in documents.iter().filter(|document| document.is("", "Node")) {
        users.extend(node.node_addresses().map(|address| (address, User::Node(node.name()))));
    }
    let control_plane = KubeVip::all_in(documents).into_iter().flat_map(|kube_vip| kube_vip.control_plane);
    users.extend(control_plane.map(|address| (address, User::ControlPlane)));
    users
}

pub fn is_needed(documents: &[Document], import: &Import) -> bool {
    let simulator = import.parsed().map(Simulator::new);
    simulator.is_some_and(|simulator| addresses(documents).into_keys().any(|address| simulator.is_pooled(address)))
}
