//! The top-level `reservations` and `onRequest` of some settings.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use vipam::ServiceKey;

use crate::load::documents::{items, split, text};

pub const RESERVATIONS: &str = "reservations";
pub const ON_REQUEST: &str = "onRequest";

#[derive(Clone, Default, PartialEq)]
pub struct Lock {
    /// No entry is empty.
    pub reservations: BTreeMap<ServiceKey, BTreeSet<IpAddr>>,
    /// As text, since the user's own may be ranges.
    pub on_request: BTreeSet<String>,
}

impl Lock {
    pub fn of_settings(settings: &Value) -> Result<Self> {
        let entries = &settings[RESERVATIONS];
        ensure!(entries.is_null() || entries.is_object(), "{RESERVATIONS} must be a map");
        let mut lock = Self { on_request: list(&settings[ON_REQUEST]).collect(), ..Self::default() };
        for (name, addresses) in entries.as_object().into_iter().flatten() {
            let key = ServiceKey::parse(name).with_context(|| format!("the key {name:?} is not namespace/name"))?;
            for entry in list(addresses) {
                let network = entry.parse::<ipnet::IpNet>().ok().filter(|net| net.prefix_len() == net.max_prefix_len());
                let address = entry.parse().ok().or(network.map(|net| net.addr()));
                lock.extend(&key, [address.with_context(|| format!("{key}: {entry:?} is not one address"))?]);
            }
        }
        Ok(lock)
    }

    pub fn entry(&self, key: &ServiceKey) -> impl Iterator<Item = IpAddr> + use<'_> {
        self.reservations.get(key).into_iter().flatten().copied()
    }

    pub fn has(&self, key: &ServiceKey, address: IpAddr) -> bool {
        self.entry(key).any(|each| each == address)
    }

    pub fn has_on_request(&self, address: IpAddr) -> bool {
        self.on_request.contains(&address.to_string())
    }

    /// The Services that each address is reserved for.
    pub fn owners(&self) -> BTreeMap<IpAddr, Vec<ServiceKey>> {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for (owner, addresses) in &self.reservations {
            addresses.iter().for_each(|address| owners.entry(*address).or_default().push(owner.clone()));
        }
        owners
    }

    pub fn extend(&mut self, key: &ServiceKey, addresses: impl IntoIterator<Item = IpAddr>) {
        addresses.into_iter().for_each(|address| _ = self.reservations.entry(key.clone()).or_default().insert(address));
    }

    pub fn remove(&mut self, key: &ServiceKey, address: IpAddr) {
        let others = self.reservations.remove(key).into_iter().flatten().filter(|other| *other != address);
        self.extend(key, others);
    }

    /// What Helm makes of `settings` and this.
    pub fn over(&self, settings: &Value) -> Value {
        let reservations: BTreeMap<_, _> = self.reservations.iter().map(|(key, all)| (full_name(key), all)).collect();
        let mut own = json!({RESERVATIONS: reservations});
        if !self.on_request.is_empty() {
            own[ON_REQUEST] = json!(self.on_request);
        }
        let mut merged = settings.clone();
        json_patch::merge(&mut merged, &own);
        merged
    }
}

fn list(value: &Value) -> impl Iterator<Item = String> {
    let parts = if value.is_array() { items(value) } else { std::slice::from_ref(value) };
    let texts = parts.iter().filter(|part| !part.is_null()).map(|part| text(part).unwrap_or_else(|| part.to_string()));
    texts.flat_map(|text| split(&text).collect::<Vec<_>>())
}

/// A key's `Display` is for messages, and cuts long names short.
pub fn full_name(key: &ServiceKey) -> String {
    format!("{}/{}", key.namespace, key.name)
}
