//! OpenELB's Eips.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use vipam::Labels;

use super::result::{Import, Pool, Unknown};
use crate::load::documents::pools::OPENELB as KIND;
use crate::load::documents::{Document, Scalar};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    address: Option<String>,
    protocol: Option<String>,
    interface: String,
    disable: Scalar<bool>,
    namespaces: Vec<String>,
    namespace_selector: Option<Labels>,
    /// Among the Eips of a namespace, lower comes first.
    priority: Scalar<i64>,
    #[serde(flatten)]
    unknown: Unknown,
}

pub fn translate(documents: &[Document], import: &mut Import) -> Result<()> {
    let (eips, mut pools) = (Document::specs::<Spec>(documents, KIND)?, Vec::new());
    let priorities: BTreeSet<_> = eips.iter().map(|(_, spec)| spec.priority.0).collect();
    let protocols: BTreeSet<_> = eips.iter().map(|(_, spec)| spec.protocol.clone().unwrap_or("bgp".into())).collect();
    for (eip, spec) in eips {
        let mut pool = Pool::new(eip.name(), spec.address);
        import.report_unknown(&pool.name, &spec.unknown, &[]);
        pool.set("draining", spec.disable.0.then_some(true));
        // `can_reach:ADDRESS` leaves the choice to the routing table.
        pool.set("interface", Some(spec.interface).filter(|name| !name.is_empty() && !name.contains(':')));

        let is_for_all = eip.is_marked("eip.openelb.kubesphere.io/is-default-eip");
        let is_scoped = !spec.namespaces.is_empty() || spec.namespace_selector.is_some();
        if is_scoped && !is_for_all {
            pool.set("priority", Some(priorities.range(spec.priority.0..).count() - 1).filter(|rank| *rank > 0));
            import.scopes_become_boundaries();
            pool.set("namespaces", Some(spec.namespaces).filter(|names| !names.is_empty()));
            pool.set("namespaceSelector", spec.namespace_selector.map(|labels| json!({"matchLabels": labels})));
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
    if protocols.len() > 1 {
        import.lose("the Eips' protocols, by which OpenELB before 0.6 chose among them; use vipam.io/pool");
    }
    Ok(())
}
