//! PureLB's ServiceGroups.

use std::collections::BTreeSet;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::result::{Import, Pool};
use crate::load::documents::pools::PURELB as KIND;
use crate::load::documents::workloads::containers;
use crate::load::documents::{Document, helm, is_true, items, text};

/// Each API version, with the class of the releases that have it.
const CLASSES: [(&str, &str); 2] = [("purelb.io/v1", "purelb.io/purelb"), ("purelb.io/v2", "purelb.io/purelbv2")];

pub fn translate(documents: &[Document], import: &mut Import) {
    let charted = documents.iter().flat_map(in_values);
    let mut groups: Vec<_> = charted.chain(documents.iter().cloned()).filter(|each| each.is(KIND.0, KIND.1)).collect();
    let mut seen = BTreeSet::new();
    groups.retain(|group| seen.insert((group.name(), group.value["spec"].to_string())));
    if groups.is_empty() {
        return;
    }
    let pools = groups.iter().map(|group| translate_group(group, &groups, import)).collect();
    import.add_pools_with_defaults(pools);

    // The chart's values do not say which release they are for.
    let has = |version: &str| groups.iter().any(|group| [version, "purelb.io/"].contains(&api_version(group)));
    let classes: Vec<_> = CLASSES.into_iter().filter(|(version, _)| has(version)).map(|(_, class)| class).collect();
    import.leaves_status_allocator(&classes, default_announcer(documents).is_none_or(|name| name == "PureLB"));
}

fn api_version(group: &Document) -> &str {
    group.value["apiVersion"].as_str().unwrap_or_default()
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
fn translate_group(group: &Document, groups: &[Document], import: &mut Import) -> (Pool, bool) {
    let (spec, name) = (&group.value["spec"], group.name());
    import.report_unknown(&name, spec, &["local", "remote", "namespaces", "enforceNamespaces", "namespaceDefault"]);
    let parts = [&spec["local"], &spec["remote"]];
    for key in ["multiPool", "balancePools"] {
        if parts.iter().any(|part| is_true(&part[key]) == Some(true)) {
            import.losses.push(format!("{name}: the field {key:?}"));
        }
    }
    let mut pool = Pool { name, addresses: parts.into_iter().flat_map(ranges).collect(), ..Pool::default() };

    let own = namespaces(group);
    if own.is_empty() {
        let fenced: BTreeSet<_> =
            groups.iter().filter(|each| has(each, "enforceNamespaces")).flat_map(namespaces).collect();
        let others = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": fenced});
        pool.set("namespaceSelector", (!fenced.is_empty()).then(|| json!({"matchExpressions": [others]})));
        let is_default = pool.name == "default";
        return (pool, is_default);
    }
    import.scopes_become_boundaries();
    let chosen = own.iter().filter(|namespace| default_of(namespace, groups) == Some(group.name())).count();
    if (1..own.len()).contains(&chosen) {
        import.losses.push(format!("pool {:?} was the default of only some of its namespaces", pool.name));
    }
    pool.set("namespaces", own);
    let is_default = chosen > 0 || pool.name == "default";
    (pool, is_default)
}

/// A namespace's only group, or among several the only one that is marked.
fn default_of(namespace: &String, groups: &[Document]) -> Option<String> {
    let mut own: Vec<_> = groups.iter().filter(|group| namespaces(group).contains(namespace)).collect();
    if own.len() > 1 {
        own.retain(|group| has(group, "namespaceDefault"));
    }
    if let [only] = own[..] { Some(only.name()) } else { None }
}

fn namespaces(group: &Document) -> Vec<String> {
    items(&group.value["spec"]["namespaces"]).iter().filter_map(text).collect()
}

fn has(group: &Document, switch: &str) -> bool {
    is_true(&group.value["spec"][switch]) == Some(true)
}

/// The first releases had one range right in the group.
fn ranges(group: &Value) -> Vec<String> {
    let single = [group, &group["v4pool"], &group["v6pool"]].into_iter();
    let all = single.chain(items(&group["v4pools"])).chain(items(&group["v6pools"]));
    all.filter_map(|range| text(&range["pool"])).map(from_its_address).collect()
}

/// In PureLB, a CIDR with host bits starts at the address that is written.
fn from_its_address(entry: String) -> String {
    match entry.trim().parse::<IpNet>() {
        Ok(cidr) if cidr.addr() != cidr.network() => format!("{}-{}", cidr.addr(), cidr.broadcast()),
        _ => entry,
    }
}
