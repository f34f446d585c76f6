//! CiliumLoadBalancerIPPools.

use std::collections::BTreeSet;

use anyhow::Result;
use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Deserialize;
use serde_json::json;
use vipam::Labels;

use super::result::{Import, Pool, Unknown};
use crate::load::documents::pools::CILIUM as KIND;
use crate::load::documents::{Conditions, Document, Scalar, helm, read, text};

pub const CONFIG_MAP: &str = "cilium-config";

const NAMESPACE: &str = "io.kubernetes.service.namespace";
const NAME: &str = "io.kubernetes.service.name";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    blocks: Vec<Labels>,
    /// The first releases' name for `blocks`.
    cidrs: Option<Vec<Labels>>,
    service_selector: LabelSelector,
    disabled: Scalar<bool>,
    #[serde(rename = "allowFirstLastIPs")]
    allows_ends: Option<Scalar<bool>>,
    #[serde(flatten)]
    unknown: Unknown,
}

pub fn translate(documents: &[Document], import: &mut Import) -> Result<()> {
    let pools = Document::specs(documents, KIND)?;
    if pools.is_empty() {
        return Ok(());
    }
    pools.into_iter().for_each(|(document, spec)| translate_pool(document, spec, import));
    let other_default = default_allocator(documents).filter(|allocator| allocator != "lbipam");
    if let Some(allocator) = &other_default {
        import.change(&format!(
            "Cilium's default-lb-service-ipam is {allocator:?}, so its pools were not for Services without a class"
        ));
    }
    import.leaves_status_allocator(&["io.cilium/bgp-control-plane", "io.cilium/l2-announcer"], other_default.is_none());
    Ok(())
}

/// What serves a Service without a class, by Cilium's ConfigMap or its chart's values.
fn default_allocator(documents: &[Document]) -> Option<String> {
    let in_config_map = documents.iter().find_map(|document| text(document.at("/data/default-lb-service-ipam")));
    let in_values = || documents.iter().flat_map(helm::values).find_map(|values| text(&values["defaultLBServiceIPAM"]));
    in_config_map.or_else(in_values).map(|allocator| allocator.trim().to_owned())
}

fn translate_pool(document: &Document, spec: Spec, import: &mut Import) {
    let mut pool = Pool::new(document.name(), None);
    import.report_unknown(&pool.name, &spec.unknown, &[]);
    for block in spec.blocks.iter().chain(spec.cidrs.iter().flatten()) {
        match ["cidr", "start", "stop"].map(|key| block.get(key).filter(|text| !text.is_empty()).cloned()) {
            [Some(cidr), None, None] => pool.addresses.push(cidr),
            [Some(cidr), ..] => {
                import.lose(format!(
                    "pool {:?}: start and stop beside the cidr {cidr}; Cilium gives out the whole CIDR, and so does this",
                    pool.name
                ));
                pool.addresses.push(cidr);
            }
            [_, Some(start), Some(stop)] => pool.addresses.push(format!("{start}-{stop}")),
            [_, Some(single), None] => pool.addresses.push(single),
            _ => import.lose(format!("pool {:?}: the block {}", pool.name, json!(block))),
        }
    }
    let status: Conditions = read(document.at("/status")).unwrap_or_default();
    let is_in_conflict = status.find("cilium.io/PoolConflict", true).is_some();
    if is_in_conflict {
        import.change(&format!("pool {:?} is draining, since Cilium has disabled it for an overlap", pool.name));
    }
    pool.set("draining", (is_in_conflict || spec.disabled.0).then_some(true));
    let has_cidr = pool.addresses.iter().any(|entry| entry.contains('/'));
    if has_cidr && spec.allows_ends.is_none() && spec.cidrs.is_none() {
        import.change(
            "without allowFirstLastIPs, a CIDR's ends are assigned, as from Cilium 1.16; for 1.15, set skipEnds",
        );
    }
    // The releases that had only `cidrs` always kept the ends back.
    if !spec.allows_ends.map_or(spec.cidrs.is_none(), |allows| allows.0) {
        keep_back_ends(&mut pool);
    }
    translate_selector(spec.service_selector, &mut pool, import);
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
fn translate_selector(selector: LabelSelector, pool: &mut Pool, import: &mut Import) {
    let is_in = |(key, value)| LabelSelectorRequirement { key, operator: "In".into(), values: Some(vec![value]) };
    let labels = selector.match_labels.into_iter().flatten().map(is_in);
    let (mut on_namespace, mut on_name, mut on_labels) = (Vec::new(), Vec::new(), Vec::new());
    for LabelSelectorRequirement { key, operator, values } in
        labels.chain(selector.match_expressions.unwrap_or_default())
    {
        let (list, key) = match key.strip_prefix("k8s:").or(key.strip_prefix("any:")).unwrap_or(&key) {
            NAMESPACE => (&mut on_namespace, "kubernetes.io/metadata.name"),
            NAME => (&mut on_name, NAME),
            key => (&mut on_labels, key),
        };
        list.push(LabelSelectorRequirement { key: key.into(), operator, values: values.or(Some(Vec::new())) });
    }
    pool.set("serviceSelector", (!on_labels.is_empty()).then(|| json!({"matchExpressions": on_labels})));
    match &on_namespace[..] {
        [] => {}
        [only] if only.operator == "In" && only.values != Some(Vec::new()) => {
            pool.set("namespaces", only.values.clone())
        }
        _ => pool.set("namespaceSelector", json!({"matchExpressions": on_namespace})),
    }
    if !on_name.is_empty() {
        // Without its selector, the pool would go to whoever came first.
        pool.set("autoAssign", false);
        import.lose(format!(
            "pool {:?}: the selector on {NAME}; the pool now has autoAssign: false, so add a reservation or annotate the Service with vipam.io/pool",
            pool.name
        ));
    }
}
