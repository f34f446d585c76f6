//! OpenELB's Eips.

use serde_json::json;

use super::result::{Import, Pool};
use crate::documents::{Document, is_true, items, text};

pub const KIND: (&str, &str) = ("network.kubesphere.io", "Eip");

pub fn translate(documents: &[Document], import: &mut Import) {
    let mut pools = Vec::new();
    for document in documents.iter().filter(|document| document.is(KIND.0, KIND.1)) {
        let (spec, name) = (&document.value["spec"], document.name());
        let known = ["address", "protocol", "interface", "disable", "namespaces", "namespaceSelector"];
        import.report_unknown(&name, spec, &known);
        let mut pool = Pool { name, addresses: text(&spec["address"]).into_iter().collect(), ..Pool::default() };
        pool.set("draining", is_true(&spec["disable"]).filter(|disabled| *disabled));
        // `can_reach:ADDRESS` leaves the choice to the routing table.
        pool.set("interface", text(&spec["interface"]).filter(|name| !name.is_empty() && !name.contains(':')));

        let marked = &document.value["metadata"]["annotations"]["eip.openelb.kubesphere.io/is-default-eip"];
        let (namespaces, labels) = (items(&spec["namespaces"]), spec["namespaceSelector"].as_object());
        let is_for_all = is_true(marked) == Some(true);
        if !is_for_all {
            pool.set("namespaces", Some(namespaces).filter(|names| !names.is_empty()));
            pool.set("namespaceSelector", labels.map(|labels| json!({"matchLabels": labels})));
        }
        pools.push((pool, is_for_all || !namespaces.is_empty() || labels.is_some()));
    }
    if !pools.is_empty() {
        import.add_pools_with_defaults(pools);
        import.leaves_status_allocator(&[], true);
        import.change("every LoadBalancer is served, not only those with OpenELB's annotation");
    }
}
