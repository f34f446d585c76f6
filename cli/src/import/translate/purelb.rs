//! PureLB's ServiceGroups.

use serde_json::Value;

use super::result::{Import, Pool};
use crate::documents::{Document, items, text};

pub const KIND: (&str, &str) = ("purelb.io", "ServiceGroup");

pub fn translate(documents: &[Document], import: &mut Import) {
    let mut pools = Vec::new();
    for document in documents.iter().filter(|document| document.is(KIND.0, KIND.1)) {
        let (spec, name) = (&document.value["spec"], document.name());
        import.report_unknown(&name, spec, &["local", "remote", "namespaces", "enforceNamespaces"]);
        let addresses = [&spec["local"], &spec["remote"]].into_iter().flat_map(ranges).collect();
        let namespaces = items(&spec["namespaces"]);
        let is_default = name == "default" || !namespaces.is_empty();
        let mut pool = Pool { name, addresses, ..Pool::default() };
        pool.set("namespaces", Some(namespaces).filter(|names| !names.is_empty()));
        pools.push((pool, is_default));
    }
    if !pools.is_empty() {
        import.add_pools_with_defaults(pools);
        import.leaves_status_allocator(&["purelb.io/purelb"], true);
    }
}

/// The first releases had one range right in the group.
fn ranges(group: &Value) -> Vec<String> {
    let single = [group, &group["v4pool"], &group["v6pool"]].into_iter();
    let all = single.chain(items(&group["v4pools"])).chain(items(&group["v6pools"]));
    all.filter_map(|range| text(&range["pool"])).collect()
}
