//! PureLB's ServiceGroups.

use std::collections::BTreeSet;

use anyhow::Result;
use ipnet::IpNet;
use serde::Deserialize;
use serde_json::json;

use super::result::{Import, Pool, Unknown};
use crate::load::documents::pools::PURELB as KIND;
use crate::load::documents::workloads::containers;
use crate::load::documents::{Document, Scalar, helm, is_true, items, text};

/// Each API version, with the class of the releases that have it.
const CLASSES: [(&str, &str); 2] = [("purelb.io/v1", "purelb.io/purelb"), ("purelb.io/v2", "purelb.io/purelbv2")];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    local: Ranges,
    remote: Ranges,
    namespaces: Vec<String>,
    enforce_namespaces: Scalar<bool>,
    namespace_default: Scalar<bool>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// The first releases had one range right here, and later ones have one or several for each family.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ranges {
    pool: Option<String>,
    v4pool: Option<Box<Ranges>>,
    v6pool: Option<Box<Ranges>>,
    v4pools: Vec<Ranges>,
    v6pools: Vec<Ranges>,
    multi_pool: Scalar<bool>,
    balance_pools: Scalar<bool>,
}

type Group<'a> = (&'a Document, Spec);

pub fn translate(documents: &[Document], import: &mut Import) -> Result<()> {
    let charted: Vec<_> = documents.iter().flat_map(in_values).collect();
    let mut groups: Vec<Group> = Document::specs(&charted, KIND)?;
    groups.extend(Document::specs(documents, KIND)?);
    let mut seen = BTreeSet::new();
    groups.retain(|(group, _)| seen.insert((group.name(), group.at("/spec").to_string())));
    if groups.is_empty() {
        return Ok(());
    }
    let pools = groups.iter().map(|group| translate_group(group, &groups, import)).collect();
    import.add_pools_with_defaults(pools);

    // The chart's values do not say which release they are for.
    let has =
        |version: &str| groups.iter().any(|(it, _)| [version, "purelb.io/"].iter().any(|v| it.at("/apiVersion") == v));
    let classes: Vec<_> = CLASSES.into_iter().filter(|(version, _)| has(version)).map(|(_, class)| class).collect();
    import.leaves_status_allocator(&classes, default_announcer(documents).is_none_or(|name| name == "PureLB"));
    Ok(())
}

/// What its chart makes of `serviceGroup` and `extraObjects`.
fn in_values(document: &Document) -> Vec<Document> {
    let mut objects = Vec::new();
    for values in helm::values(document) {
        let group = &values["serviceGroup"];
        if is_true(&group["create"]) == Some(true) {
            let metadata = json!({"name": text(&group["name"]).unwrap_or_else(|| "default".into())});
            objects
                .push(json!({"apiVersion": "purelb.io/", "kind": KIND.1, "metadata": metadata, "spec": group["spec"]}));
        }
        objects.extend(items(&values["extraObjects"]).iter().filter_map(helm::embedded));
    }
    objects.into_iter().map(|value| Document { origin: document.origin.clone(), value }).collect()
}

fn default_announcer(documents: &[Document]) -> Option<String> {
    let running = containers(documents).find_map(|container| container.variable("DEFAULT_ANNOUNCER"));
    running.or_else(|| documents.iter().flat_map(helm::values).find_map(|values| text(&values["defaultAnnouncer"])))
}

/// Also returns whether it serves Services that name no group.
fn translate_group((group, spec): &Group, groups: &[Group], import: &mut Import) -> (Pool, bool) {
    let parts = [&spec.local, &spec.remote];
    let mut pool = Pool::new(group.name(), parts.into_iter().flat_map(ranges));
    import.report_unknown(&pool.name, &spec.unknown, &[]);
    for (key, is_set) in
        parts.iter().flat_map(|it| [("multiPool", it.multi_pool.0), ("balancePools", it.balance_pools.0)])
    {
        import.losses.extend(is_set.then(|| format!("{}: the field {key:?}", pool.name)));
    }

    let own = &spec.namespaces;
    if own.is_empty() {
        let fenced = groups.iter().filter(|(_, other)| other.enforce_namespaces.0);
        let fenced: BTreeSet<_> = fenced.flat_map(|(_, other)| &other.namespaces).collect();
        let others = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": fenced});
        pool.set("namespaceSelector", (!fenced.is_empty()).then(|| json!({"matchExpressions": [others]})));
        let is_default = pool.name == "default";
        return (pool, is_default);
    }
    import.scopes_become_boundaries();
    let chosen = own.iter().filter(|namespace| default_of(namespace, groups) == Some(group.name())).count();
    if (1..own.len()).contains(&chosen) {
        import.lose(format!("pool {:?} was the default of only some of its namespaces", pool.name));
    }
    pool.set("namespaces", own.clone());
    let is_default = chosen > 0 || pool.name == "default";
    (pool, is_default)
}

/// A namespace's only group, or among several the only one that is marked.
fn default_of(namespace: &String, groups: &[Group]) -> Option<String> {
    let mut own: Vec<_> = groups.iter().filter(|(_, spec)| spec.namespaces.contains(namespace)).collect();
    if own.len() > 1 {
        own.retain(|(_, spec)| spec.namespace_default.0);
    }
    if let [(only, _)] = own[..] { Some(only.name()) } else { None }
}

fn ranges(part: &Ranges) -> impl Iterator<Item = String> {
    let single = [part].into_iter().chain(part.v4pool.as_deref()).chain(part.v6pool.as_deref());
    single.chain(&part.v4pools).chain(&part.v6pools).filter_map(|range| range.pool.clone()).map(from_its_address)
}

/// In PureLB, a CIDR with host bits starts at the address that is written.
fn from_its_address(entry: String) -> String {
    match entry.trim().parse::<IpNet>() {
        Ok(cidr) if cidr.addr() != cidr.network() => format!("{}-{}", cidr.addr(), cidr.broadcast()),
        _ => entry,
    }
}
