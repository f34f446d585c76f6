//! Turns other allocators' objects into settings. It does no I/O.

mod calico;
mod cilium;
mod classes;
mod harvester;
mod kube_router;
mod kube_vip;
mod metallb;
mod openelb;
pub mod protect;
mod purelb;
mod result;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use vipam::listed;

pub use self::kube_vip::own_keys;
pub use self::result::{Import, Pool};
use crate::load::documents::pools::{KINDS as POOL_KINDS, is_pool};
use crate::load::documents::{Document, helm, provider};

/// The usual names of MetalLB's and Cilium's ConfigMaps.
pub const CONFIG_MAPS: [&str; 5] = ["config", "metallb", "metallb-config", "bgp-config", cilium::CONFIG_MAP];

/// Unless `as_pools` is set, kube-vip's keys stay as they are where they are enough.
pub fn translate(documents: &[Document], as_pools: bool) -> Result<Import> {
    refuse_twins(documents)?;
    let mut import = pools(documents, as_pools)?;
    // kube-vip's keys cannot exclude anything.
    if import.settings.pools.is_empty() && protect::is_needed(documents, &import) {
        import = pools(documents, true)?;
    }
    classes::settle(documents, &mut import);
    report_unread(documents, &mut import);

    import.change("a full pool denies the Service; set whenFull: pending to admit it without an address");
    if ["order", "search-order"].iter().any(|key| import.settings.keys.contains_key(*key)) {
        import.change("in this order, Services created at once collide and need a retry; remove it to spread them");
    } else {
        import.change("new addresses are spread over the pool, not taken lowest first, so that Services created at once do not collide");
    }
    Ok(import)
}

/// A repository with several clusters has one pool in several forms. Importing both would assign another network's addresses.
fn refuse_twins(documents: &[Document]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for pool in documents.iter().filter(|document| is_pool(&document.value)) {
        let first = *seen.entry(pool.title()).or_insert(pool);
        ensure!(
            first.at("/spec") == pool.at("/spec") || pool.name().is_empty(),
            "{} differs between {} and {}, and one cluster cannot have both; import each cluster on its own",
            pool.title(),
            first.origin,
            pool.origin
        );
    }
    Ok(())
}

fn pools(documents: &[Document], as_pools: bool) -> Result<Import> {
    let mut import = Import::default();
    for translate in [
        metallb::translate,
        cilium::translate,
        calico::translate,
        purelb::translate,
        openelb::translate,
        harvester::translate,
    ] {
        translate(documents, &mut import)?;
    }
    let mut keys = provider::keys(documents)?;
    if let Some(unused) = keys.take_if(|keys| keys.config_map.is_some_and(|it| it.is_marked(harvester::CONVERTED))) {
        let titles = unused.config_map.map(Document::title);
        import.losses.extend(titles.map(|title| format!("the {title}, which Harvester has turned into IPPools")));
    }
    kube_router::translate(documents, keys.is_some(), &mut import);
    if let Some(keys) = &keys {
        kube_vip::translate(documents, keys, as_pools || !import.settings.pools.is_empty(), &mut import);
    }
    if keys.is_none() && import.settings.pools.is_empty() {
        report_unread(documents, &mut import);
    }
    ensure!(
        keys.is_some() || !import.settings.pools.is_empty(),
        "found no pools of kube-vip-cloud-provider, MetalLB, Cilium, Calico, kube-router, PureLB, OpenELB or Harvester{}",
        import.losses.iter().map(|loss| format!("; not carried over: {loss}")).collect::<String>()
    );
    Ok(import)
}

pub fn reads_config_map(document: &Document) -> bool {
    provider::has_pool_keys(document)
        || !metallb::legacy_pools(document).is_empty()
        || document.name() == cilium::CONFIG_MAP
}

/// A misspelt kind or key must not make a pool vanish in silence.
fn report_unread(documents: &[Document], import: &mut Import) {
    let is_read = |document: &&Document| {
        let mut kinds = POOL_KINDS.into_iter().chain([("", "ConfigMap"), ("", "Node"), metallb::OPERATOR]);
        let is_values = !document.has_kind() && document.value["apiVersion"].is_null();
        is_values
            || helm::is_release(document)
            || document.is_gateway()
            || document.is_workload()
            || kinds.any(|(group, kind)| document.is(group, kind))
    };
    let kinds: BTreeSet<_> = documents.iter().filter(|document| !is_read(document)).map(Document::kind).collect();
    let (like_pools, mut others): (Vec<_>, Vec<_>) =
        kinds.into_iter().partition(|kind| kind.to_lowercase().contains("pool"));
    // Only the first few are named.
    others.sort_by_key(|kind| !POOL_KINDS.iter().any(|(group, _)| kind.contains(group)));
    import.losses.extend(like_pools.into_iter().map(|kind| format!("objects of the kind {kind}")));
    if !others.is_empty() {
        import.lose(format!("objects of the kind {}", listed(others)));
    }

    let config_maps = documents.iter().filter(|document| document.is("", "ConfigMap") && !reads_config_map(document));
    let names: BTreeSet<_> = config_maps.map(|document| format!("{:?}", document.name())).collect();
    if !names.is_empty() {
        import.lose(format!("the ConfigMap {}, in which no pool was found", listed(names)));
    }
}
