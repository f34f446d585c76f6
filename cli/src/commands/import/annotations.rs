//! The annotations of other allocators that vipam does not honour.

use vipam::{Labels, ServiceKey, names};

const PREFIXES: [&str; 10] = [
    "metallb.io/",
    "metallb.universe.tf/",
    "lbipam.cilium.io/",
    "io.cilium/lb-ipam-",
    "projectcalico.org/",
    "purelb.io/",
    "eip.openelb.kubesphere.io/",
    "eip.porter.kubesphere.io/",
    "node-proxy.openelb.kubesphere.io/",
    "loadbalancer.harvesterhci.io/",
];

/// Parts of those that the allocators write themselves.
const NOTES: [&str; 6] =
    ["ip-allocated-from-pool", "allocated-by", "allocated-from", "pool-type", "skip-ipv6-dad", "/announcing"];

const COUNTERPARTS: [(&str, &str); 4] = [
    ("purelb.io/service-group", names::POOL),
    ("purelb.io/allow-shared-ip", names::SHARING_KEY),
    ("eip.openelb.kubesphere.io/v1alpha2", names::POOL),
    ("eip.porter.kubesphere.io/v1alpha2", names::POOL),
];

pub fn losses(service: &ServiceKey, annotations: &Labels) -> Vec<String> {
    let is_lost = |key: &&String| {
        PREFIXES.iter().any(|prefix| key.starts_with(prefix))
            && !NOTES.iter().any(|note| key.contains(note))
            && names::peer_annotations().all(|known| known != *key)
    };
    let describe = |key: &String| match COUNTERPARTS.iter().find(|(old, _)| old == key) {
        Some((_, new)) => format!("Service {service}: {key} is not read; write its value to {new}"),
        None => format!("Service {service}: {key} has no counterpart"),
    };
    annotations.keys().filter(is_lost).map(describe).collect()
}

/// What Services must have alike for their old allocator to let them share: MetalLB's key, or just OpenELB's annotation.
pub fn sharing_terms(annotations: &Labels) -> Option<String> {
    let key = annotations.iter().find(|(name, _)| name.ends_with("/allow-shared-ip")).map(|(_, key)| key.clone());
    key.or_else(|| annotations.keys().any(|name| name.starts_with("eip.")).then(String::new))
}
