//! OpenELB's Eips.

use std::collections::BTreeSet;

use serde_json::json;

use super::result::{Import, Pool};
use crate::load::documents::pools::OPENELB as KIND;
use crate::load::documents::{Document, is_true, items, text};

pub fn translate(documents: &[Document], import: &mut Import) {
    let mut pools = Vec::new();
    let eips = || documents.iter().filter(|document| document.is(KIND.0, KIND.1));
    let priorities: BTreeSet<_> = eips().map(priority).collect();
    for document in eips() {
        let (spec, name) = (&document.value["spec"], document.name());
        let known = ["address", "protocol", "interface", "disable", "namespaces", "namespaceSelector", "priority"];
        import.report_unknown(&name, spec, &known);
        let mut pool = Pool { name, addresses: text(&spec["address"]).into_iter().collect(), ..Pool::default() };
        pool.set("draining", is_true(&spec["disable"]).filter(|disabled| *disabled));
        // `can_reach:ADDRESS` leaves the choice to the routing table.
        pool.set("interface", text(&spec["interface"]).filter(|name| !name.is_empty() && !name.contains(':')));

        let marked = &document.value["metadata"]["annotations"]["eip.openelb.kubesphere.io/is-default-eip"];
        let (namespaces, labels) = (items(&spec["namespaces"]), spec["namespaceSelector"].as_object());
        let is_for_all = is_true(marked) == Some(true);
        let is_scoped = !namespaces.is_empty() || labels.is_some();
        if is_scoped && !is_for_all {
            pool.set("priority", Some(priorities.range(priority(document)..).count() - 1).filter(|rank| *rank > 0));
            import.scopes_become_boundaries();
            pool.set("namespaces", Some(namespaces).filter(|names| !names.is_empty()));
            pool.set("namespaceSelector", labels.map(|labels| json!({"matchLabels": labels})));
        }
        pools.push((pool, is_for_all || is_scoped));
    }
    if !pools.is_empty() {
        import.add_pools_with_defaults(pools);
        import.leaves_status_allocator(&[], true);
        import.change("every LoadBalancer is served, not only those with OpenELB's annotation");
        import
            .change("OpenELB's finalizer makes deletions hang until `vipam reconcile --remove-finalizers` removes it");
    }
    let protocol = |eip: &Document| text(&eip.value["spec"]["protocol"]).unwrap_or_else(|| "bgp".into());
    if eips().map(protocol).collect::<BTreeSet<_>>().len() > 1 {
        import
            .losses
            .push("the Eips' protocols, by which OpenELB before 0.6 chose among them; use vipam.io/pool".into());
    }
}

/// Among the Eips of a namespace, lower comes first.
fn priority(eip: &Document) -> i64 {
    text(&eip.value["spec"]["priority"]).and_then(|text| text.trim().parse().ok()).unwrap_or(0)
}
