//! Turns other allocators' objects into settings. It does no I/O.

mod cilium;
mod kube_router;
mod kube_vip;
mod metallb;
mod services;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::documents::{Document, items, text};

const KUBE_VIP_CLASS: &str = "kube-vip.io/kube-vip-class";

#[derive(Default)]
pub struct Import {
    pub settings: Settings,
    /// What will behave differently.
    pub changes: Vec<String>,
    /// What the settings cannot express.
    pub losses: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Settings {
    #[serde(flatten)]
    keys: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pools: Vec<Pool>,
}

#[derive(Clone, Default, Serialize)]
struct Pool {
    name: String,
    addresses: Vec<String>,
    #[serde(flatten)]
    keys: Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    reservations: BTreeMap<String, Vec<String>>,
}

impl Pool {
    /// Null leaves the key out.
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.keys.extend(Some(value.into()).filter(|value| !value.is_null()).map(|value| (key.to_owned(), value)));
    }
}

impl Import {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.settings.keys.insert(key.to_owned(), value.into());
    }

    fn change(&mut self, text: &str) {
        if !self.changes.iter().any(|known| known == text) {
            self.changes.push(text.to_owned());
        }
    }

    fn add_pool(&mut self, mut pool: Pool) {
        if pool.addresses.is_empty() {
            return self.losses.push(format!("pool {:?} has no addresses", pool.name));
        }
        if self.settings.pools.iter().any(|known| known.name == pool.name) {
            pool.name = format!("{}-{}", pool.name, self.settings.pools.len() + 1);
        }
        self.settings.pools.push(pool);
    }

    /// Serves Services of these classes as well.
    fn add_classes(&mut self, classes: &[&str]) {
        let known = self.settings.keys.entry("classes").or_insert_with(|| json!([KUBE_VIP_CLASS]));
        let new = classes.iter().map(|class| json!(class)).filter(|class| !items(known).contains(class));
        *known = items(known).iter().cloned().chain(new).collect();
    }

    /// For allocators that write only the status.
    fn leaves_status_allocator(&mut self) {
        // They read spec.loadBalancerIP as a request, so writing it would get in the way of going back.
        self.set("writeLoadBalancerIP", false);
        self.set("outsidePools", "reject");
        self.change("vipam writes an annotation and kube-vip writes the status; without kube-vip, run `vipam reconcile --watch --publish-status`");
        self.change(
            "a requested address that is taken or in no pool denies the Service, where it used to stay pending",
        );
        self.change(
            "a Service may share an address that it asks for with a Service in its own namespace, with no sharing key",
        );
    }

    fn report_unknown(&mut self, owner: &str, object: &Value, known: &[&str]) {
        let unknown = object.as_object().into_iter().flat_map(Map::keys).filter(|key| !known.contains(&key.as_str()));
        self.losses.extend(unknown.map(|key| format!("{owner}: the field {key:?}")));
    }
}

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

fn is_true(value: &Value) -> Option<bool> {
    match text(value)?.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" | "yes" => Some(true),
        "false" | "f" | "0" | "no" => Some(false),
        _ => None,
    }
}

/// The containers of Deployments, StatefulSets and DaemonSets whose image or name has `program` in it.
fn containers<'a>(documents: &'a [Document], program: &'a str) -> impl Iterator<Item = &'a Value> {
    let all = documents.iter().flat_map(|document| items(&document.value["spec"]["template"]["spec"]["containers"]));
    all.filter(move |container| {
        ["image", "name"].iter().any(|field| container[field].as_str().is_some_and(|text| text.contains(program)))
    })
}

/// The values of `--name=value` and `--name value`. A flag without a value gives "true".
fn flag(container: &Value, name: &str) -> Vec<String> {
    let arguments = [&container["command"], &container["args"]].into_iter().flat_map(items).filter_map(Value::as_str);
    let words: Vec<_> = arguments.flat_map(str::split_whitespace).collect();
    let value = |(index, word): (usize, &&str)| match word.strip_prefix("--")?.strip_prefix(name)? {
        "" => Some(words.get(index + 1).copied().filter(|next| !next.starts_with('-')).unwrap_or("true").to_owned()),
        rest => Some(rest.strip_prefix('=')?.trim_matches(['"', '\'']).to_owned()),
    };
    words.iter().enumerate().filter_map(value).collect()
}

fn split(list: &str) -> impl Iterator<Item = String> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned)
}
