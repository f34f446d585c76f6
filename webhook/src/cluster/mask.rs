//! Copying a large list is most of a decision's time, so objects are cut down to what this module reads. That is why
//! the webhook is no host for other policies.

use std::collections::BTreeMap;

use serde_json::Value;
use vipam::names;

/// Kubewarden's field masks: dotted paths that pass through lists. An empty mask keeps everything.
#[derive(Debug, Default)]
pub struct Mask(BTreeMap<String, Mask>);

impl Mask {
    pub fn new<S: AsRef<str>>(paths: impl IntoIterator<Item = S>) -> Self {
        let mut root = Self::default();
        for path in paths {
            path.as_ref().split('.').fold(&mut root, |mask, field| mask.0.entry(field.to_owned()).or_default());
        }
        if !root.0.is_empty() {
            root.0.insert("metadata".to_owned(), Self::default());
        }
        root
    }

    pub fn apply(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::Object(fields) => {
                fields.retain(|name, field| self.0.get(name).inspect(|mask| mask.apply(field)).is_some())
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            _ => {}
        }
    }
}

/// Drops what masks cannot, but the module never reads in a listed object. This is most of a cluster's bytes.
pub fn slim(object: &mut Value) {
    let keep = |value: Option<&mut Value>, wanted: &dyn Fn(&str) -> bool| {
        if let Some(Value::Object(fields)) = value {
            fields.retain(|name, _| wanted(name));
        }
    };
    let kind = object["spec"]["type"].as_str().unwrap_or_default().to_owned();
    // A Service of another type can share an address through its externalIPs.
    if kind == "LoadBalancer" || object["spec"]["externalIPs"].is_array() {
        let read = ["namespace", "name", "uid", "deletionTimestamp", "labels", "annotations"];
        keep(object.get_mut("metadata"), &|name| read.contains(&name));
        keep(object.pointer_mut("/metadata/annotations"), &names::bears_on_addresses);
    } else {
        keep(Some(object), &|name| name != "status");
        keep(object.get_mut("metadata"), &|name| name == "namespace" || name == "name");
        keep(object.get_mut("spec"), &|name| name != "selector" && (name != "ports" || kind == "NodePort"));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mask_passes_through_lists_and_spares_metadata() {
        let mut object =
            json!({"kind": "K", "metadata": {"name": "a"}, "spec": {"x": 1, "ports": [{"port": 1, "name": "n"}]}});
        Mask::new(["spec.ports.port", "status"]).apply(&mut object);
        assert_eq!(object, json!({"metadata": {"name": "a"}, "spec": {"ports": [{"port": 1}]}}));
    }
}
