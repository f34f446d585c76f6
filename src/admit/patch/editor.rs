//! Edits the Service as JSON, so that fields which this release does not know survive.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::admit::common::Slot;
use crate::model::Denial;
use crate::model::address::{Item, lenient};

pub(crate) struct Editor {
    object: Value,
    changed: bool,
}

impl Editor {
    pub fn new(object: &RawValue) -> Result<Self, Denial> {
        let object = serde_json::from_str(object.get()).map_err(|error| Denial::unreadable("the Service", error))?;
        Ok(Self { object, changed: false })
    }

    /// The edited object, unless it is as it came.
    pub fn finish(self) -> Option<Value> {
        if self.changed { Some(self.object) } else { None }
    }

    pub fn annotate(&mut self, key: &str, value: Option<&str>) {
        self.set(&["metadata", "annotations"], key, value.map(Value::from));
    }

    pub fn label(&mut self, key: &str, value: Option<&str>) {
        self.set(&["metadata", "labels"], key, value.map(Value::from));
    }

    pub fn set_load_balancer_ip(&mut self, item: Option<&Item>) {
        self.set(&["spec"], "loadBalancerIP", item.map(|item| item.to_string().into()));
    }

    /// Keeps the entries that pass `keep` as they are spelt, and appends those of `add` that are missing.
    pub fn edit_external_ips(&mut self, keep: impl Fn(IpAddr) -> bool, add: impl IntoIterator<Item = IpAddr>) {
        let address = |entry: &Value| entry.as_str().and_then(lenient);
        let before = self.get(&["spec"], "externalIPs").and_then(Value::as_array).cloned().unwrap_or_default();
        let mut entries: Vec<_> = before.iter().filter(|entry| address(entry).is_none_or(&keep)).cloned().collect();
        let mut present: BTreeSet<_> = entries.iter().filter_map(address).collect();
        entries.extend(add.into_iter().filter(|new| present.insert(*new)).map(|new| new.to_string().into()));
        if entries != before {
            self.set(&["spec"], "externalIPs", (!entries.is_empty()).then_some(entries.into()));
        }
    }

    pub fn set_node_port(&mut self, slot: Slot, number: Option<i32>) {
        match slot {
            Slot::HealthCheck => self.set(&["spec"], "healthCheckNodePort", number.map(Value::from)),
            Slot::Port(index) => {
                if let Some(Value::Object(port)) = self.object.pointer_mut(&format!("/spec/ports/{index}")) {
                    match number {
                        Some(number) => port.insert("nodePort".into(), number.into()),
                        None => port.remove("nodePort"),
                    };
                    self.changed = true;
                }
            }
        }
    }

    /// The API server wants both fields, and no empty list.
    pub fn set_cluster_ips(&mut self, addresses: &[IpAddr]) {
        let all: Value = addresses.iter().map(IpAddr::to_string).collect();
        self.set(&["spec"], "clusterIP", all.get(0).cloned());
        self.set(&["spec"], "clusterIPs", (!addresses.is_empty()).then_some(all));
    }

    fn get(&self, parents: &[&str], key: &str) -> Option<&Value> {
        parents.iter().try_fold(&self.object, |value, parent| value.get(parent))?.get(key)
    }

    /// `None` removes the key.
    fn set(&mut self, parents: &[&str], key: &str, value: Option<Value>) {
        if self.get(parents, key) == value.as_ref() {
            return;
        }
        let parent = parents
            .iter()
            .fold(as_map(&mut self.object), |map, parent| as_map(map.entry(*parent).or_insert(Value::Null)));
        match value {
            Some(value) => parent.insert(key.to_owned(), value),
            None => parent.remove(key),
        };
        self.changed = true;
    }
}

/// Makes a map of a value that is absent or null.
fn as_map(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        _ => {
            *value = Map::new().into();
            as_map(value)
        }
    }
}
