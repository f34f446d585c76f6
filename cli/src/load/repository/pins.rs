//! The addresses that charts and controllers will ask for.
//!
//! An address in a DNS record or a firewall rule only refers to a Service, and may well be locked for it. A pin must be
//! free for its own Service, so the two are told apart here. A pin that is overlooked is still kept, as any mention is.

use std::net::IpAddr;

use serde_json::Value;
use vipam::names;

use super::mentions;
use crate::load::documents::{Document, helm, items, text};

#[derive(Clone, Default)]
pub struct Pin {
    /// What has it, for a message.
    pub title: String,
    /// The name of that object, which its Services usually have in a label.
    pub name: String,
    pub namespace: Option<String>,
    /// The pin is in a Helm release, whose Services are in `namespace` as a rule. A controller puts its own where it likes.
    pub is_release: bool,
    /// The object has an annotation by which Services share across namespaces.
    pub invites_other_namespaces: bool,
    /// The object has further pins of that family, so nobody can tell which Service has which.
    pub is_one_of_several: bool,
}

/// Unless the object `is_certain`, it may yet get another namespace.
pub fn find(document: &Document, is_certain: bool) -> Vec<(IpAddr, Pin)> {
    let mut found = Vec::new();
    if document.is_gateway() {
        items(&document.value["spec"]["addresses"]).iter().for_each(|address| take(&address["value"], &mut found));
    }
    search(&document.value, &mut found);
    if found.is_empty() {
        return Vec::new();
    }
    if document.is("", "Service") {
        found.sort();
        found.dedup();
    }
    let (spec, json) = (&document.value["spec"], document.value.to_string());
    let target = text(&spec["targetNamespace"]).or_else(|| text(&spec["destination"]["namespace"]));
    // A ConfigMap with values, and an Application, need not be in the namespace of their Services.
    let own = document.namespace().filter(|_| !document.is("", "ConfigMap") && !document.is(helm::ARGO, "Application"));
    let pin = Pin {
        title: format!("{} in {}", document.title(), document.origin),
        name: document.name(),
        namespace: target.or(own).filter(|namespace| is_certain && !namespace.contains("${")),
        is_release: helm::is_release(document),
        invites_other_namespaces: [names::SHARE_WITH]
            .iter()
            .chain(names::PEER_SHARE_WITH)
            .any(|key| json.contains(key)),
        is_one_of_several: false,
    };
    let title = if document.has_kind() { pin.title.clone() } else { document.origin.clone() };
    let ipv4 = found.iter().filter(|address| address.is_ipv4()).count();
    let is_one_of_several = |address: &IpAddr| if address.is_ipv4() { ipv4 } else { found.len() - ipv4 } > 1;
    let pin = |address| Pin { title: title.clone(), is_one_of_several: is_one_of_several(address), ..pin.clone() };
    found.iter().map(|address| (*address, pin(address))).collect()
}

/// For a file that is no YAML until it is rendered.
pub fn in_template(text: &str, origin: &str) -> Vec<(IpAddr, Pin)> {
    let pin = Pin { title: origin.to_owned(), is_one_of_several: true, ..Pin::default() };
    let lines = text.lines().filter_map(|line| line.split('#').next()).filter(|line| is_request_key(line));
    lines.flat_map(mentions::in_line).map(|address| (address, pin.clone())).collect()
}

/// Whether `text` has the name of a field or annotation by which a Service asks. Helm's `--set` escapes its dots.
fn is_request_key(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace('\\', "");
    let mut keys = ["loadBalancerIP", "externalIPs"].iter().chain(names::PEER_ADDRESSES);
    keys.any(|key| text.contains(&key.to_ascii_lowercase()))
}

/// A pin stands under such a key, or under any key beside the value `LoadBalancer`.
fn search(value: &Value, found: &mut Vec<IpAddr>) {
    match value {
        Value::Object(map) => {
            // A parameter in an Argo CD Application.
            if value["name"].as_str().is_some_and(is_request_key) {
                take(&value["value"], found);
            }
            let describes_one = map.values().any(|value| value == "LoadBalancer");
            // What a sync patches in is in the rendered objects.
            for (key, value) in map.iter().filter(|(key, _)| !matches!(key.as_str(), "patches" | "postBuild")) {
                if describes_one || is_request_key(key) {
                    take(value, found);
                }
                search(value, found);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| search(item, found)),
        Value::String(text) if is_request_key(text) => helm::all_embedded(text).for_each(|inner| search(&inner, found)),
        _ => {}
    }
}

fn take(value: &Value, found: &mut Vec<IpAddr>) {
    let texts = [value].into_iter().chain(items(value)).filter_map(Value::as_str);
    let parts = texts.flat_map(|text| text.split([',', '[', ']', '"']));
    found.extend(parts.filter_map(|part| part.trim().parse::<IpAddr>().ok()));
}
