//! Addresses that are asked for outside any Service's manifest: in Helm values, a Gateway or a patch.

use serde_json::Value;

use super::document::{Document, items, split};
use super::helm;

/// Parts of the keys under which charts, operators and annotations take an address for a LoadBalancer.
const KEYS: [&str; 4] = ["loadbalancerip", "externalips", "lb-ipam-ips", "lbipam.cilium.io/ips"];

pub fn is_gateway(document: &Document) -> bool {
    document.is("gateway.networking.k8s.io", "Gateway")
}

/// What `document` has under such keys, as it is written.
pub fn find(document: &Document) -> Vec<String> {
    let mut found = Vec::new();
    if is_gateway(document) {
        items(&document.value["spec"]["addresses"]).iter().for_each(|address| take(&address["value"], &mut found));
    }
    search(&document.value, &mut found);
    found
}

/// A JSON patch writes `~1` for a slash, and Helm's `--set` puts a backslash before a dot.
fn has_key(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace("~1", "/").replace('\\', "");
    KEYS.iter().any(|key| text.contains(key))
}

fn search(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Object(map) => {
            // An operation of a JSON patch, or a parameter in an Argo CD Application.
            if [&value["path"], &value["name"]].into_iter().filter_map(Value::as_str).any(has_key) {
                take(&value["value"], found);
            }
            for (key, value) in map {
                if has_key(key) && !value.is_object() { take(value, found) } else { search(value, found) }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| search(item, found)),
        Value::String(text) if has_key(text) => helm::all_embedded(text).for_each(|inner| search(&inner, found)),
        _ => {}
    }
}

fn take(value: &Value, found: &mut Vec<String>) {
    found.extend([value].into_iter().chain(items(value)).filter_map(Value::as_str).flat_map(split));
}
