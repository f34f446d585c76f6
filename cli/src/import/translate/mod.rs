//! Turns other allocators' objects into settings. It does no I/O.

mod cilium;
mod kube_router;
mod kube_vip;
mod metallb;
mod result;
mod services;
mod workloads;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use self::result::Import;
use crate::documents::Document;

pub fn translate(documents: &[Document], pin: bool) -> Result<Import> {
    let mut import = Import::default();
    metallb::translate(documents, &mut import);
    cilium::translate(documents, &mut import);
    kube_router::translate(documents, &mut import);
    let needs_pools = pin || !import.settings.pools.is_empty();
    let found = kube_vip::translate(documents, needs_pools, &mut import)?;
    ensure!(
        found || !import.settings.pools.is_empty(),
        "found no pools in kube-vip's ConfigMap, MetalLB's IPAddressPools, Cilium's pools or kube-router's flags"
    );

    import.change("a full pool denies the Service; set whenFull: pending to admit it without an address");
    if ["order", "search-order"].iter().any(|key| import.settings.keys.contains_key(*key)) {
        import.change("in this order, Services created at once collide and need a retry; remove it to spread them");
    } else {
        import.change("new addresses are spread over the pool, not taken lowest first, so that Services created at once do not collide");
    }
    report_skipped(documents, &mut import);
    services::report_annotations(documents, &mut import);
    if pin {
        services::pin(documents, &mut import);
    }
    Ok(import)
}

/// A misspelt kind must not make a pool vanish in silence.
fn report_skipped(documents: &[Document], import: &mut Import) {
    let read = [
        ("", "ConfigMap"),
        ("", "Service"),
        ("metallb.io", "IPAddressPool"),
        ("cilium.io", "CiliumLoadBalancerIPPool"),
    ];
    let is_read = |document: &Document| {
        document.value["spec"]["template"].is_object() || read.iter().any(|(group, kind)| document.is(group, kind))
    };
    let kinds: BTreeSet<_> = documents.iter().filter(|document| !is_read(document)).map(Document::kind).collect();
    import.losses.extend(kinds.into_iter().map(|kind| format!("objects of the kind {kind}")));
}
