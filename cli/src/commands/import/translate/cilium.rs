//! CiliumLoadBalancerIPPools.

use std::collections::BTreeSet;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::result::{Import, Pool};
use crate::load::documents::pools::CILIUM as KIND;
use crate::load::documents::{Document, helm, is_true, items, strings, text};

pub const CONFIG_MAP: &str = "cilium-config";

const NAMESPACE: &str = "io.kubernetes.service.namespace";
const NAME: &str = "io.kubernetes.service.name";

pub fn translate(documents: &[Document], import: &mut Import) {
    let pools: Vec<_> = documents.iter().filter(|document| document.is(KIND.0, KIND.1)).collect();
    if pools.is_empty() {
        return;
    }
    pools.into_iter().for_each(|pool| translate_pool(pool, import));
    let other_default = default_allocator(documents).filter(|allocator| allocator != "lbipam");
    if let Some(allocator) = &other_default {
        import.change(&format!(
            "Cilium's default-lb-service-ipam is {allocator:?}, so its pools were not for Services without a class"
        ));
    }
    import.leaves_status_allocator(&["io.cilium/bgp-control-plane", "io.cilium/l2-announcer"], other_default.is_none());
}

/// What serves a Service without a class, by Cilium's ConfigMap or its chart's values.
fn default_allocator(documents: &[Document]) -> Option<String> {
    let in_config_map = documents.iter().find_map(|document| text(&document.value["data"]["default-lb-service-ipam"]));
    let in_values = || documents.iter().flat_map(helm::values).find_map(|values| text(&values["defaultLBServiceIPAM"]));
    in_config_map.or_else(in_values).map(|allocator| allocator.trim().to_owned())
}

fn translate_pool(document: &Document, import: &mut Import) {
    let (spec, name) = (&document.value["spec"], document.name());
    import.report_unknown(&name, spec, &["blocks", "cidrs", "serviceSelector", "disabled", "allowFirstLastIPs"]);
    let mut pool = Pool { name, ..Pool::default() };
    for block in items(&spec["blocks"]).iter().chain(items(&spec["cidrs"])) {
        match ["cidr", "start", "stop"].map(|key| text(&block[key]).filter(|text| !text.is_empty())) {
            [Some(cidr), None, None] => pool.addresses.push(cidr),
            [Some(cidr), ..] => {
                import.losses.push(format!(
                    "pool {:?}: start and stop beside the cidr {cidr}; Cilium gives out the whole CIDR, and so does this",
                    pool.name
                ));
                pool.addresses.push(cidr);
            }
            [_, Some(start), Some(stop)] => pool.addresses.push(format!("{start}-{stop}")),
            [_, Some(single), None] => pool.addresses.push(single),
            _ => import.losses.push(format!("pool {:?}: the block {block}", pool.name)),
        }
    }
    let is_conflict = |it: &Value| it["type"] == "cilium.io/PoolConflict" && is_true(&it["status"]) == Some(true);
    let is_in_conflict = items(&document.value["status"]["conditions"]).iter().any(is_conflict);
    if is_in_conflict {
        import.change(&format!("pool {:?} is draining, since Cilium has disabled it for an overlap", pool.name));
    }
    pool.set("draining", (is_in_conflict || is_true(&spec["disabled"]) == Some(true)).then_some(true));
    let has_cidr = pool.addresses.iter().any(|entry| entry.contains('/'));
    if has_cidr && spec["allowFirstLastIPs"].is_null() && spec["cidrs"].is_null() {
        import.change(
            "without allowFirstLastIPs, a CIDR's ends are assigned, as from Cilium 1.16; for 1.15, set skipEnds",
        );
    }
    // The releases that had only `cidrs` always kept the ends back.
    if !is_true(&spec["allowFirstLastIPs"]).unwrap_or(spec["cidrs"].is_null()) {
        keep_back_ends(&mut pool);
    }
    translate_selector(&spec["serviceSelector"], &mut pool, import);
    import.add_pool(pool);
}

/// Cilium keeps back the ends of each CIDR of four addresses or more. `skipEnds` does that only for IPv4, and it merges
/// adjacent CIDRs first, so it can miss some ends and invent others.
fn keep_back_ends(pool: &mut Pool) {
    let ends = |nets: &[IpNet]| -> BTreeSet<_> {
        nets.iter()
            .filter(|net| net.prefix_len() + 1 < net.max_prefix_len())
            .flat_map(|net| [net.network(), net.broadcast()])
            .collect()
    };
    let nets: Vec<IpNet> = pool.addresses.iter().filter_map(|entry| entry.parse().ok()).collect();
    let ipv4 = nets.iter().filter_map(|net| if let IpNet::V4(net) = net { Some(*net) } else { None }).collect();
    let merged: Vec<_> = ipnet::Ipv4Net::aggregate(&ipv4).into_iter().map(IpNet::from).collect();
    let (mut wanted, skipped) = (ends(&nets), ends(&merged));
    if skipped.is_subset(&wanted) {
        pool.set("skipEnds", true);
        wanted = &wanted - &skipped;
    }
    pool.exclude = wanted.iter().map(ToString::to_string).collect();
}

/// Cilium selects namespaces and names through two labels that no Service really has.
fn translate_selector(selector: &Value, pool: &mut Pool, import: &mut Import) {
    let labels = strings(&selector["matchLabels"])
        .into_iter()
        .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    let (mut on_namespace, mut on_name, mut on_labels) = (Vec::new(), Vec::new(), Vec::new());
    for requirement in labels.chain(items(&selector["matchExpressions"]).iter().cloned()) {
        let key = requirement["key"].as_str().unwrap_or_default();
        let (list, key) = match key.strip_prefix("k8s:").or(key.strip_prefix("any:")).unwrap_or(key) {
            NAMESPACE => (&mut on_namespace, "kubernetes.io/metadata.name"),
            NAME => (&mut on_name, NAME),
            key => (&mut on_labels, key),
        };
        list.push(json!({"key": key, "operator": requirement["operator"], "values": items(&requirement["values"])}));
    }
    pool.set("serviceSelector", (!on_labels.is_empty()).then(|| json!({"matchExpressions": on_labels})));
    match &on_namespace[..] {
        [] => {}
        [only] if only["operator"] == "In" && !items(&only["values"]).is_empty() => {
            pool.set("namespaces", only["values"].clone())
        }
        _ => pool.set("namespaceSelector", json!({"matchExpressions": on_namespace})),
    }
    if !on_name.is_empty() {
        // Without its selector, the pool would go to whoever came first.
        pool.set("autoAssign", false);
        import.losses.push(format!(
            "pool {:?}: the selector on {NAME}; the pool now has autoAssign: false, so add a reservation or annotate the Service with vipam.io/pool",
            pool.name
        ));
    }
}
