//! kube-vip-cloud-provider's ConfigMap and environment.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use vipam::Labels;

use super::result::{Import, Pool};
use crate::load::documents::kube_vip::DEFAULT_CLASS;
use crate::load::documents::provider::{Keys, POOL_PREFIXES, Provider, has_pool_keys};
use crate::load::documents::{Document, is_true, split, strings};

const OTHER_PREFIXES: [&str; 2] = ["allow-share-", "interface-"];
const GLOBAL: &str = "global";

/// Its keys are valid settings as they are, but only `pools` can exclude, reserve or mix with other sources.
pub fn translate(documents: &[Document], keys: &Keys, as_pools: bool, import: &mut Import) {
    for other in documents.iter().filter(|document| has_pool_keys(document)) {
        if !keys.config_map.is_some_and(|read| std::ptr::eq(read, other)) {
            import.losses.push(format!("the {}, which the provider does not read", other.title()));
        }
    }
    let mut data = keys.data.clone();
    let unknown = data.extract_if(.., |key, _| !is_kube_vips(key));
    import.losses.extend(unknown.map(|(key, _)| format!("the ConfigMap key {key:?}")));
    let without_effect =
        data.iter_mut().filter_map(|(key, value)| Some((key, as_the_provider_reads(key, value)?, value)));
    for (key, meaning, value) in without_effect {
        import.losses.push(format!("{key}: {value:?}, which the provider takes for {meaning}"));
        *value = meaning.into();
    }
    for key in data.keys() {
        if let Some(used) =
            scope(key, &POOL_PREFIXES).and_then(|scope| pool_key(&data, scope)).filter(|used| used != key)
        {
            import.losses.push(format!("{key} has no effect, in kube-vip or here, because {used} comes first"));
        }
    }

    if as_pools {
        to_pools(&data, |_, scope| scope.to_owned(), import);
    } else {
        data.iter().for_each(|(key, value)| import.set(key, value.as_str()));
    }
    translate_environment(documents, import);
    import.change(
        "a requested address that another Service holds, or that lies in another namespace's pool, denies the Service",
    );
}

pub fn is_kube_vips(key: &str) -> bool {
    scope(key, &[POOL_PREFIXES, OTHER_PREFIXES].concat()).is_some()
        || ["search-order", "skip-end-ips-in-cidr"].contains(&key)
}

/// vipam's own `settings`, with pools in the place of kube-vip's keys. They give every Service the same address.
pub fn own_keys(settings: Value) -> Result<Import> {
    let entries = settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let (keys, others): (serde_json::Map<_, _>, _) =
        entries.map(|(key, value)| (key.clone(), value.clone())).partition(|(key, _)| is_kube_vips(key));
    ensure!(!keys.is_empty(), "these settings have none of kube-vip's keys");
    let list =
        |value: &Value| value.as_array().map(|all| all.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","));
    let mut data = strings(&keys.clone().into());
    data.extend(keys.iter().filter_map(|(key, value)| Some((key.clone(), list(value)?))));

    let mut import = Import::default();
    import.settings.keys = others;
    // Services can name a pool by its key.
    let name = |key: &str, namespace: &str| match scope(key, &POOL_PREFIXES) {
        Some(own) if own == namespace => key.to_owned(),
        _ => format!("{key}-{namespace}"),
    };
    to_pools(&data, name, &mut import);
    import.settings.pools.iter_mut().for_each(|pool| _ = pool.keys.remove("allowZeroAnd255"));
    Ok(import)
}

/// What a value means to the provider, where vipam, which minds no letter case, would read the opposite.
fn as_the_provider_reads(key: &str, value: &str) -> Option<&'static str> {
    let is_on = is_true(&json!(value)) == Some(true);
    match key {
        "search-order" if value != "desc" && value.trim().eq_ignore_ascii_case("desc") => Some("asc"),
        "skip-end-ips-in-cidr" if is_on && value != "true" => Some("false"),
        _ if key.starts_with("allow-share-") && is_on && !["1", "t", "T", "true", "True", "TRUE"].contains(&value) => {
            Some("false")
        }
        _ => None,
    }
}

fn scope<'a>(key: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| key.strip_prefix(prefix))
}

fn pool_key(data: &Labels, namespace: &str) -> Option<String> {
    let keys = POOL_PREFIXES.into_iter().flat_map(|prefix| [namespace, GLOBAL].map(|scope| format!("{prefix}{scope}")));
    keys.into_iter().find(|key| data.contains_key(key))
}

/// One pool for each namespace that has any key of its own, and one for all the others, so that none spills.
/// `name` takes the key with the addresses, and the namespace.
fn to_pools(data: &Labels, name: fn(&str, &str) -> String, import: &mut Import) {
    let prefixes = [POOL_PREFIXES, OTHER_PREFIXES].concat();
    let namespaces: BTreeSet<_> =
        data.keys().filter_map(|key| scope(key, &prefixes)).filter(|scope| *scope != GLOBAL).collect();
    let is_set = |value: Option<&String>| value.and_then(|value| is_true(&json!(value))).filter(|set| *set);
    for scope in namespaces.iter().copied().chain([GLOBAL]) {
        let Some(key) = pool_key(data, scope) else { continue };
        let lookup = |prefix: &str| data.get(&format!("{prefix}{scope}")).or(data.get(&format!("{prefix}{GLOBAL}")));
        let mut pool = Pool { name: name(&key, scope), addresses: split(&data[&key]).collect(), ..Pool::default() };
        pool.set("skipEnds", is_set(data.get("skip-end-ips-in-cidr")));
        pool.set("sharing", is_set(lookup("allow-share-")).map(|_| "ports"));
        pool.set("interface", lookup("interface-").filter(|name| !name.is_empty()).cloned());
        if scope != GLOBAL {
            pool.set("namespaces", [scope]);
        } else if !namespaces.is_empty() {
            let others = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": namespaces});
            pool.set("namespaceSelector", json!({"matchExpressions": [others]}));
        }
        if pool.addresses.is_empty() {
            import.change(&format!("{key} is empty, so no pool is for the Services that it is for"));
        } else {
            import.add_pool(pool);
        }
    }
    if let Some(order) = data.get("search-order").filter(|_| !import.settings.keys.contains_key("order")) {
        import.set("order", if order.trim().eq_ignore_ascii_case("desc") { "descending" } else { "ascending" });
    }
}

fn translate_environment(documents: &[Document], import: &mut Import) {
    let provider = Provider::find(documents).unwrap_or_else(|| {
        import.change("no kube-vip-cloud-provider workload was read, so its KUBEVIP_*LOADBALANCERCLASS* variables are taken to be unset");
        Provider::default()
    });
    for name in provider.hidden {
        import.losses.push(format!("{name} may come from valueFrom or envFrom, and is taken to be unset"));
    }
    import.serve(&[provider.class.as_deref().unwrap_or(DEFAULT_CLASS)], provider.class.is_none());
}
