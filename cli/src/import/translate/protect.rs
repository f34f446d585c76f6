//! Addresses that the cluster itself uses, and that a pool may cover.

use std::collections::BTreeMap;
use std::net::IpAddr;

use vipam::Snapshot;
use vipam::survey::Survey;

use super::result::Import;
use crate::documents::Document;
use crate::documents::kube_vip::KubeVip;

pub enum User {
    ControlPlane,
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
    let (Some(settings), empty) = (import.parsed(), Snapshot::default()) else { return false };
    let Ok(survey) = Survey::new(&settings, &empty) else { return false };
    addresses(documents).into_keys().any(|address| !survey.pools_overlapping(address..=address).is_empty())
}
