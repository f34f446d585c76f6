//! The settings in the making, and what is to be said about them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Serialize;
use serde_json::{Map, Value};
use vipam::names::DEFAULT_CLASS;

/// The fields of an object that its importer does not read.
pub type Unknown = Map<String, Value>;

#[derive(Default)]
pub struct Import {
    pub settings: Settings,
    /// The classes that the old allocators served, and whether one served Services without a class.
    pub classes: Vec<String>,
    pub classless: bool,
    /// Whom the old allocator says it has given an address to.
    pub allocations: BTreeMap<IpAddr, vipam::ServiceKey>,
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

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Pool {
    pub name: String,
    pub addresses: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    #[serde(flatten)]
    pub keys: Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reservations: BTreeMap<String, Vec<String>>,
}

impl Pool {
    pub fn new(name: String, addresses: impl IntoIterator<Item = String>) -> Self {
        Self { name, addresses: addresses.into_iter().collect(), ..Self::default() }
    }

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

    pub fn lose(&mut self, what: impl Into<String>) {
        self.losses.push(what.into());
    }

    pub fn add_pool(&mut self, mut pool: Pool) {
        if pool.addresses.is_empty() {
            return self.losses.push(format!("pool {:?} has no addresses", pool.name));
        }
        // vipam skips .0 and .255, which many networks cannot use, unless a pool was made for just those.
        if pool.addresses.iter().all(|entry| is_one_zero_or_255(entry)) {
            pool.set("allowZeroAnd255", true);
        }
        // A repository can have one pool in several folders.
        if self.settings.pools.contains(&pool) {
            return;
        }
        if self.settings.pools.iter().any(|known| known.name == pool.name) {
            pool.name = format!("{}-{}", pool.name, self.settings.pools.len() + 1);
        }
        self.settings.pools.push(pool);
    }

    /// For allocators whose namespaces only choose a default pool.
    pub fn scopes_become_boundaries(&mut self) {
        self.change("a pool with namespaces is closed to the others now, and when it is full its Services go to the next pool that they may use");
    }

    /// For allocators with pools that only serve on request. If none is a default, all become one.
    pub fn add_pools_with_defaults(&mut self, pools: Vec<(Pool, bool)>) {
        let has_default = pools.iter().any(|(_, is_default)| *is_default);
        if !has_default {
            self.change("no pool was a default, so a Service had to name one; now all of them assign");
        }
        for (mut pool, is_default) in pools {
            pool.set("autoAssign", (has_default && !is_default).then_some(false));
            self.add_pool(pool);
        }
    }

    /// `None` if the settings have mistakes.
    pub fn parsed(&self) -> Option<vipam::Settings> {
        vipam::Settings::parse(&serde_json::to_string(&self.settings).ok()?).ok()
    }

    /// Serves Services of these classes as well.
    pub fn serve(&mut self, classes: &[&str], classless: bool) {
        for class in classes {
            if self.classes.iter().all(|known| known != class) {
                self.classes.push((*class).to_owned());
            }
        }
        self.classless |= classless;
    }

    /// For allocators that write only the status.
    pub fn leaves_status_allocator(&mut self, classes: &[&str], classless: bool) {
        self.serve(&[&[DEFAULT_CLASS], classes].concat(), classless);
        self.change(
            "addresses that end in .0 or .255 are given only on request; set allowZeroAnd255 on a pool to assign them",
        );
        // Those allocators read spec.loadBalancerIP as a request, so writing it would get in the way of going back.
        self.set("writeLoadBalancerIP", false);
        self.set("outsidePools", "reject");
        self.change("vipam writes an annotation and kube-vip writes the status; without kube-vip, run `vipam reconcile --watch --publish-status`");
        self.change("a requested address that is taken denies the Service, where it used to stay pending");
        self.change(
            "an address in no pool denies the Service too, but one in the old allocator's annotation is passed over with a warning",
        );
        self.change(
            "a Service may share an address that it asks for with a Service in its own namespace, with no sharing key",
        );
    }

    pub fn report_unknown(&mut self, owner: &str, unknown: &Unknown, irrelevant: &[&str]) {
        let unknown = unknown.keys().filter(|key| !irrelevant.contains(&key.as_str()));
        self.losses.extend(unknown.map(|key| format!("{owner}: the field {key:?}")));
    }
}

fn is_one_zero_or_255(entry: &str) -> bool {
    let entry = entry.trim().trim_end_matches("/32");
    let (first, last) = entry.split_once('-').unwrap_or((entry, entry));
    first.trim() == last.trim() && (last.ends_with(".0") || last.ends_with(".255"))
}
