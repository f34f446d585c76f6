//! Where pools are defined, by vipam or by another allocator.

use serde_json::Value;

use super::document::{Document, is_of_kind, items};
use super::helm;

pub const METALLB: (&str, &str) = ("metallb.io", "IPAddressPool");
/// MetalLB 0.13 reads these as well.
pub const OLD_METALLB: (&str, &str) = ("metallb.io", "AddressPool");
pub const CILIUM: (&str, &str) = ("cilium.io", "CiliumLoadBalancerIPPool");
pub const CALICO: [(&str, &str); 2] = [("projectcalico.org", "IPPool"), ("crd.projectcalico.org", "IPPool")];
pub const PURELB: (&str, &str) = ("purelb.io", "ServiceGroup");
pub const OPENELB: (&str, &str) = ("network.kubesphere.io", "Eip");
pub const HARVESTER: (&str, &str) = ("loadbalancer.harvesterhci.io", "IPPool");

/// The API group and the kind of each allocator's pools.
pub const KINDS: [(&str, &str); 8] = [METALLB, OLD_METALLB, CILIUM, CALICO[0], CALICO[1], PURELB, OPENELB, HARVESTER];

pub fn is_pool(value: &Value) -> bool {
    KINDS.iter().any(|(group, kind)| is_of_kind(value, group, kind))
}

/// The parts of `document` that define pools or are vipam's settings, as JSON.
pub fn definitions(document: &Document) -> Vec<String> {
    let mut found = Vec::new();
    if helm::is_release(document) && document.name() == "vipam" {
        found.extend(helm::values(document).iter().map(Value::to_string));
    } else {
        search(&document.value, &mut found);
    }
    found
}

/// Definitions can stand at any depth, as in a chart's values, and in YAML that is a string of other YAML.
fn search(value: &Value, found: &mut Vec<String>) {
    match value {
        _ if is_pool(value) => found.push(value.to_string()),
        Value::Object(map) => {
            for (key, value) in map {
                if is_definition(key, value) { found.push(value.to_string()) } else { search(value, found) }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| search(item, found)),
        Value::String(text) if text.contains('\n') => helm::all_embedded(text).for_each(|inner| search(&inner, found)),
        _ => {}
    }
}

fn is_definition(key: &str, value: &Value) -> bool {
    match key {
        "onRequest" => true,
        "reservations" => value.as_object().is_some_and(|owners| owners.keys().all(|owner| owner.contains('/'))),
        _ if key.to_ascii_lowercase().ends_with("pools") => {
            items(value).iter().any(|pool| !pool["addresses"].is_null())
        }
        _ => vipam::kube_vip::is_pool_key(key),
    }
}
