//! What the API server would say of a Service's manifest.

use k8s_openapi::api::core::v1::Service;
use serde::Deserialize;
use serde_json::Value;

use crate::load::documents::{items, text};

const TYPES: [&str; 5] = ["", "ClusterIP", "NodePort", "LoadBalancer", "ExternalName"];

/// What a Service does not have, such as a misspelt field or one that is indented wrongly.
pub fn typos(manifest: &Value) -> Vec<String> {
    let mut typos = Vec::new();
    if let Some(kind) = text(&manifest["spec"]["type"]).filter(|kind| !TYPES.contains(&kind.as_str())) {
        typos.push(format!("the unknown type {kind:?}"));
    }
    if let Ok(known) = Service::deserialize(manifest).and_then(serde_json::to_value) {
        unknown_fields("", manifest, &known, &mut typos);
    }
    typos
}

/// A name such as `no` or `123`, which is text only in quotes.
pub fn unquoted(manifest: &Value) -> Option<String> {
    ["name", "namespace"].into_iter().find_map(|field| match &manifest["metadata"][field] {
        value @ (Value::Bool(_) | Value::Number(_)) => Some(format!("an unquoted {field} that YAML reads as {value}")),
        _ => None,
    })
}

fn unknown_fields(path: &str, written: &Value, known: &Value, typos: &mut Vec<String>) {
    for (key, value) in written.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match known.get(key) {
            Some(known) => unknown_fields(&format!("{path}{key}."), value, known, typos),
            None => typos.push(format!("the unknown field {path}{key}")),
        }
    }
    for (written, known) in items(written).iter().zip(items(known)) {
        unknown_fields(path, written, known, typos);
    }
}

/// Why no API server would take a Service of this namespace and name.
pub fn refusal(manifest: &Value) -> Option<String> {
    let field = |name: &str| text(&manifest["metadata"][name]).unwrap_or_default();
    // The API server cuts a prefix short and adds five letters.
    let generated = Some(field("generateName")).filter(|prefix| !prefix.is_empty() && field("name").is_empty());
    let name = generated.map_or_else(|| field("name"), |prefix| prefix.chars().take(58).chain(['x']).collect());
    let (what, _) =
        [("name", name), ("namespace", field("namespace"))].into_iter().find(|(_, it)| !is_dns_label(it))?;
    Some(format!(
        "the API server will refuse this {what}: it must be 1 to 63 lower-case letters, digits and inner hyphens"
    ))
}

fn is_dns_label(name: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '-';
    (1..=63).contains(&name.len()) && name.chars().all(is_allowed) && name.trim_matches('-') == name
}
