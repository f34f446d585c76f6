//! kube-vip-cloud-provider's ConfigMap and environment.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use vipam::Labels;
use vipam::kube_vip::{GLOBAL, is_key, is_pool_key, pool_keys, scoped};
use vipam::names::DEFAULT_CLASS;

use super::result::{Import, Pool};
use crate::load::documents::provider::{Keys, Provider, has_pool_keys};
use crate::load::documents::{Document, is_true, split, strings};

/// Its keys are valid settings as they are, but only `pools` can exclude, reserve or mix with other sources.
pub fn translate(documents: &[Document], keys: &Keys, as_pools: bool, import: &mut Import) {
    for other in documents.iter().filter(|document| has_pool_keys(document)) {
        if !keys.config_map.is_some_and(|read| std::ptr::eq(read, other)) {
            import.lose(format!("the {}, which the provider does not read", other.title()));
        }
    }
    let mut data = keys.data.clone();
    let unknown = data.extract_if(.., |key, _| !is_key(key));
    import.losses.extend(unknown.map(|(key, _)| format!("the ConfigMap key {key:?}")));
    let without_effect =
        data.iter_mut().filter_map(|(key, value)| Some((key, as_the_provider_reads(key, value)?, value)));
    for (key, meaning, value) in without_effect {
        import.lose(format!("{key}: {value:?}, which the provider takes for {meaning}"));
        *value = meaning.into();
    }
    for key in data.keys() {
        if let Some(used) = pool_scope(key).and_then(|scope| pool_key(&data, scope)).filter(|used| used != key) {
            import.lose(format!("{key} has no effect, in kube-vip or here, because {used} comes first"));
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

/// vipam's own `settings`, with pools in the place of kube-vip's keys. They give every Service the same address.
pub fn own_keys(settings: Value) -> Result<Import> {
    let entries = settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let (keys, others): (serde_json::Map<_, _>, _) =
        entries.map(|(key, value)| (key.clone(), value.clone())).partition(|(key, _)| is_key(key));
    ensure!(!keys.is_empty(), "these settings have none of kube-vip's keys");
    let list =
        |value: &Value| value.as_array().map(|all| all.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","));
    let mut data = strings(&keys.clone().into());
    data.extend(keys.iter().filter_map(|(key, value)| Some((key.clone(), list(value)?))));

    let mut import = Import::default();
    import.settings.keys = others;
    // Services can name a pool by its key.
    let name = |key: &str, namespace: &str| match pool_scope(key) {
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

/// The namespace of a key that has addresses.
fn pool_scope(key: &str) -> Option<&str> {
    Some(scoped(key).filter(|_| is_pool_key(key))?.1)
}

fn pool_key(data: &Labels, namespace: &str) -> Option<String> {
    pool_keys(namespace).into_iter().find(|key| data.contains_key(key))
}

/// One pool for each namespace that has any key of its own, and one for all the others, so that none spills.
/// `name` takes the key with the addresses, and the namespace.
fn to_pools(data: &Labels, name: fn(&str, &str) -> String, import: &mut Import) {
    let namespaces: BTreeSet<_> =
        data.keys().filter_map(|key| Some(scoped(key)?.1)).filter(|scope| *scope != GLOBAL).collect();
    let is_set = |value: Option<&String>| value.and_then(|value| is_true(&json!(value))).filter(|set| *set);
    for scope in namespaces.iter().copied().chain([GLOBAL]) {
        let Some(key) = pool_key(data, scope) else { continue };
        let lookup = |prefix: &str| data.get(&format!("{prefix}{scope}")).or(data.get(&format!("{prefix}{GLOBAL}")));
        let mut pool = Pool::new(name(&key, scope), split(&data[&key]));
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
        import.lose(format!("{name} may come from valueFrom or envFrom, and is taken to be unset"));
    }
    import.serve(&[provider.class.as_deref().unwrap_or(DEFAULT_CLASS)], provider.class.is_none());
}
