//! MetalLB's IPAddressPools and AddressPools, and its ConfigMap from before 0.13, whose format Cilium's old BGP mode has too.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::result::{Import, Pool};
use crate::load::documents::pools::{METALLB as KIND, OLD_METALLB as OLD_KIND};
use crate::load::documents::workloads::{Container, containers};
use crate::load::documents::{Document, helm, is_true, items, split, text};

/// The resource from which MetalLB's operator installs it.
pub const OPERATOR: (&str, &str) = ("metallb.io", "MetalLB");

/// A pool becomes one copy for each pair of its selectors.
const MAX_COPIES: usize = 64;

pub fn translate(documents: &[Document], import: &mut Import) {
    let (mut pools, own_namespace) = (Vec::new(), own_namespace(documents));
    for pool in documents.iter().filter(|each| each.is(KIND.0, KIND.1) || each.is(OLD_KIND.0, OLD_KIND.1)) {
        match pool.namespace().zip(own_namespace.as_ref()).filter(|(its, own)| its != *own) {
            Some((_, own)) => {
                import.losses.push(format!("{}, since MetalLB reads only the namespace {own}", pool.title()))
            }
            None => pools.push((pool.name(), pool.value["spec"].clone())),
        }
    }
    let is_current = !pools.is_empty();
    for document in documents {
        let legacy = legacy_pools(document);
        if is_current && !legacy.is_empty() {
            import
                .losses
                .push(format!("the pools in {}, which MetalLB does not read beside IPAddressPools", document.title()));
        } else {
            pools.extend(legacy.iter().map(|pool| modernised(pool, import)));
        }
    }
    if pools.is_empty() {
        return;
    }
    let priorities: BTreeSet<_> = pools.iter().filter_map(|(_, spec)| priority(spec)).collect();
    pools.into_iter().for_each(|(name, spec)| translate_pool(name, &spec, &priorities, import));

    let flags = containers(documents).filter(|each| each.runs("metallb")).flat_map(|each| each.flag("lb-class"));
    let in_values = documents.iter().filter(|each| each.value.to_string().contains("metallb") || !each.has_kind());
    let in_values = in_values.flat_map(helm::values).filter_map(|values| text(&values["loadBalancerClass"]));
    let operators = documents.iter().filter(|each| each.is(OPERATOR.0, OPERATOR.1));
    let in_operator = operators.filter_map(|each| text(&each.value["spec"]["loadBalancerClass"]));
    match flags.chain(in_operator).chain(in_values).find(|class| !class.is_empty()) {
        Some(class) => import.leaves_status_allocator(&[&class], false),
        None => import.leaves_status_allocator(&[], true),
    }
    import
        .change("L2Advertisements, BGPAdvertisements and peers are about announcing, which is kube-vip's to configure");
}

fn own_namespace(documents: &[Document]) -> Option<String> {
    let is_controller = |each: &Container| each.runs("metallb/controller") || each.runs("metallb-controller");
    let controller = containers(documents).find(is_controller)?;
    let named = controller.flag("namespace").pop().or_else(|| controller.variable("METALLB_NAMESPACE"));
    named.or_else(|| controller.workload.namespace())
}

/// The `address-pools` of a ConfigMap, of a file that is to become one, or of the chart's `configInline`.
pub fn legacy_pools(document: &Document) -> Vec<Value> {
    let mut configs = helm::values(document);
    configs.extend(configs.clone().iter().filter_map(|values| helm::embedded(&values["configInline"])));
    if document.is("", "ConfigMap") {
        configs.extend(["config", "config.yaml"].iter().filter_map(|key| helm::embedded(&document.value["data"][key])));
    }
    configs.iter().flat_map(|config| items(&config["address-pools"])).cloned().collect()
}

/// The name and the spec of the IPAddressPool that means the same.
fn modernised(pool: &Value, import: &mut Import) -> (String, Value) {
    let name = text(&pool["name"]).unwrap_or_else(|| "default".into());
    let known = ["name", "protocol", "addresses", "cidr", "auto-assign", "avoid-buggy-ips", "bgp-advertisements"];
    import.report_unknown(&name, pool, &known);
    let addresses = if pool["addresses"].is_null() { &pool["cidr"] } else { &pool["addresses"] };
    (name, json!({"addresses": addresses, "autoAssign": pool["auto-assign"]}))
}

/// In MetalLB, lower comes first and 0 means none.
fn priority(spec: &Value) -> Option<u64> {
    text(&spec["serviceAllocation"]["priority"])?.trim().parse().ok().filter(|priority| *priority > 0)
}

fn translate_pool(name: String, spec: &Value, priorities: &BTreeSet<u64>, import: &mut Import) {
    let allocation = &spec["serviceAllocation"];
    let known = ["addresses", "autoAssign", "avoidBuggyIPs", "serviceAllocation", "protocol", "bgpAdvertisements"];
    import.report_unknown(&name, spec, &known);
    import.report_unknown(&name, allocation, &["priority", "namespaces", "namespaceSelectors", "serviceSelectors"]);

    let entries = items(&spec["addresses"]).iter().chain([&spec["addresses"]]).filter_map(text);
    let addresses = entries.flat_map(|entry| split(&entry).collect::<Vec<_>>()).collect();
    let mut pool = Pool { name, addresses, ..Pool::default() };
    pool.set("autoAssign", is_true(&spec["autoAssign"]).filter(|assigns| !assigns));
    // Any pool with a serviceAllocation comes before those without.
    let rank = priority(spec).map_or(0, |own| priorities.range(own..).count());
    pool.set("priority", allocation.is_object().then_some(rank + 1));
    pool.set("namespaces", Some(items(&allocation["namespaces"])).filter(|names| !names.is_empty()));

    // MetalLB's selector lists mean "any of", which takes one pool for each. Overlapping pools are safe.
    let any_of = |key: &str| Some(items(&allocation[key])).filter(|list| !list.is_empty()).unwrap_or(&[Value::Null]);
    let (namespaces, services) = (any_of("namespaceSelectors"), any_of("serviceSelectors"));
    let copies = namespaces.len() * services.len();
    if copies > MAX_COPIES {
        import
            .losses
            .push(format!("pool {:?}: all but the first {MAX_COPIES} of its {copies} pairs of selectors", pool.name));
    }
    if copies > 1 {
        import.change(&format!(
            "pool {:?} is now one pool for each of its selectors; MetalLB's annotation finds the one that matches",
            pool.name
        ));
    }
    for (namespace, service) in namespaces
        .iter()
        .flat_map(|namespace| services.iter().map(move |service| (namespace, service)))
        .take(MAX_COPIES)
    {
        let mut copy = pool.clone();
        copy.set("namespaceSelector", namespace.clone());
        copy.set("serviceSelector", service.clone());
        import.add_pool(copy);
    }
}
