//! Reads the flags and values of other allocators' workloads.

use serde_json::Value;

use crate::documents::{Document, items, text};

pub fn is_true(value: &Value) -> Option<bool> {
    match text(value)?.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" | "yes" => Some(true),
        "false" | "f" | "0" | "no" => Some(false),
        _ => None,
    }
}

/// The containers of Deployments, StatefulSets and DaemonSets whose image or name has `program` in it.
pub fn containers<'a>(documents: &'a [Document], program: &'a str) -> impl Iterator<Item = &'a Value> {
    let all = documents.iter().flat_map(|document| items(&document.value["spec"]["template"]["spec"]["containers"]));
    all.filter(move |container| {
        ["image", "name"].iter().any(|field| container[field].as_str().is_some_and(|text| text.contains(program)))
    })
}

/// The values of `--name=value` and `--name value`. A flag without a value gives "true".
pub fn flag(container: &Value, name: &str) -> Vec<String> {
    let arguments = [&container["command"], &container["args"]].into_iter().flat_map(items).filter_map(Value::as_str);
    let words: Vec<_> = arguments.flat_map(str::split_whitespace).collect();
    let value = |(index, word): (usize, &&str)| match word.strip_prefix("--")?.strip_prefix(name)? {
        "" => Some(words.get(index + 1).copied().filter(|next| !next.starts_with('-')).unwrap_or("true").to_owned()),
        rest => Some(rest.strip_prefix('=')?.trim_matches(['"', '\'']).to_owned()),
    };
    words.iter().enumerate().filter_map(value).collect()
}

pub fn split(list: &str) -> impl Iterator<Item = String> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned)
}
