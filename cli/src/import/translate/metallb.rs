//! MetalLB's IPAddressPools.

use std::collections::BTreeSet;

use serde_json::Value;

use super::result::{Import, Pool};
use super::workloads::{containers, flag, is_true};
use crate::documents::{Document, items, text};

/// A pool becomes one copy for each pair of its selectors.
const MAX_COPIES: usize = 64;

pub fn translate(documents: &[Document], import: &mut Import) {
    let pools: Vec<_> = documents.iter().filter(|document| document.is("metallb.io", "IPAddressPool")).collect();

    if pools.is_empty() {
        return;
    }
    let priorities: BTreeSet<_> = pools.iter().filter_map(|pool| priority(&pool.value["spec"])).collect();
    pools.iter().for_each(|pool| translate_pool(pool, &priorities, import));

    import.leaves_status_allocator();
    import
        .change("L2Advertisements, BGPAdvertisements and peers are about announcing, which is kube-vip's to configure");
    if let Some(class) = containers(documents, "metallb")
        .flat_map(|container| flag(container, "lb-class"))
        .find(|class| !class.is_empty())
    {
        import.add_classes(&[&class]);
        import.set("classless", false);
    }
}

/// In MetalLB, lower comes first and 0 means none.
fn priority(spec: &Value) -> Option<u64> {
    text(&spec["serviceAllocation"]["priority"])?.trim().parse().ok().filter(|priority| *priority > 0)
}

fn translate_pool(document: &Document, priorities: &BTreeSet<u64>, import: &mut Import) {
    let (spec, name) = (&document.value["spec"], document.name());
    let allocation = &spec["serviceAllocation"];
    import.report_unknown(&name, spec, &["addresses", "autoAssign", "avoidBuggyIPs", "serviceAllocation"]);
    import.report_unknown(&name, allocation, &["priority", "namespaces", "namespaceSelectors", "serviceSelectors"]);

    let mut pool =
        Pool { name, addresses: items(&spec["addresses"]).iter().filter_map(text).collect(), ..Pool::default() };
    pool.set("autoAssign", is_true(&spec["autoAssign"]).filter(|assigns| !assigns));
    pool.set("allowZeroAnd255", (is_true(&spec["avoidBuggyIPs"]) != Some(true)).then_some(true));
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
            "pool {:?} is now one pool for each of its selectors; vipam.io/pool must name the one that matches",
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
