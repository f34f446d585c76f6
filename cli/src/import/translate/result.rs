//! The settings in the making, and what is to be said about them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::documents::items;

pub const KUBE_VIP_CLASS: &str = "kube-vip.io/kube-vip-class";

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
    pub keys: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<Pool>,
}

#[derive(Clone, Default, Serialize)]
pub struct Pool {
    pub name: String,
    pub addresses: Vec<String>,
    #[serde(flatten)]
    pub keys: Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reservations: BTreeMap<String, Vec<String>>,
}

impl Pool {
    /// Null leaves the key out.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.keys.extend(Some(value.into()).filter(|value| !value.is_null()).map(|value| (key.to_owned(), value)));
    }
}

impl Import {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.settings.keys.insert(key.to_owned(), value.into());
    }

    pub fn change(&mut self, text: &str) {
        if !self.changes.iter().any(|known| known == text) {
            self.changes.push(text.to_owned());
        }
    }

    pub fn add_pool(&mut self, mut pool: Pool) {
        if pool.addresses.is_empty() {
            return self.losses.push(format!("pool {:?} has no addresses", pool.name));
        }
        if self.settings.pools.iter().any(|known| known.name == pool.name) {
            pool.name = format!("{}-{}", pool.name, self.settings.pools.len() + 1);
        }
        self.settings.pools.push(pool);
    }

    /// Serves Services of these classes as well.
    pub fn add_classes(&mut self, classes: &[&str]) {
        let known = self.settings.keys.entry("classes").or_insert_with(|| json!([KUBE_VIP_CLASS]));
        let new = classes.iter().map(|class| json!(class)).filter(|class| !items(known).contains(class));
        *known = items(known).iter().cloned().chain(new).collect();
    }

    /// For allocators that write only the status.
    pub fn leaves_status_allocator(&mut self) {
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

    pub fn report_unknown(&mut self, owner: &str, object: &Value, known: &[&str]) {
        let unknown = object.as_object().into_iter().flat_map(Map::keys).filter(|key| !known.contains(&key.as_str()));
        self.losses.extend(unknown.map(|key| format!("{owner}: the field {key:?}")));
    }
}
