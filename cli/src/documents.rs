//! Reads YAML and JSON as people save them.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

/// How much aliases may add to a file, in parser events. Real anchors add thousands; a bomb adds billions.
const MAX_ALIAS_EVENTS: usize = 250_000;

/// One object, and the file that it came from.
#[derive(Clone, Debug)]
pub struct Document {
    pub origin: String,
    pub value: Value,
}

impl Document {
    /// Whether it is of `kind` in the API group `group`, of any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        let api_version = self.value["apiVersion"].as_str().unwrap_or_default();
        self.value["kind"] == kind && api_version.rsplit_once('/').map_or("", |(group, _)| group) == group
    }

    /// Its API version and kind, for a message.
    pub fn kind(&self) -> String {
        let part = |name: &str| text(&self.value[name]).unwrap_or_else(|| "missing".into());
        format!("{} (apiVersion {})", part("kind"), part("apiVersion"))
    }

    pub fn name(&self) -> String {
        text(&self.value["metadata"]["name"]).unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<String> {
        text(&self.value["metadata"]["namespace"]).filter(|namespace| !namespace.is_empty())
    }
}

/// A scalar as text, whatever type YAML took it for.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The items of a list, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a map, with their values as text.
pub fn strings(value: &Value) -> vipam::Labels {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value).unwrap_or_default())).collect()
}

/// Skips empty documents and unwraps Lists.
pub fn parse(origin: &str, bytes: &[u8]) -> Result<Vec<Document>> {
    let values = decode(bytes).and_then(|text| values(&text)).with_context(|| origin.to_owned())?;
    Ok(values.into_iter().flat_map(unwrap_list).map(|value| Document { origin: origin.to_owned(), value }).collect())
}

/// UTF-8, or what a byte order mark says: PowerShell's `>` writes UTF-16.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_broken) = encoding_rs::UTF_8.decode(bytes);
    if is_broken {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        bail!("line {line} is not {}; save the file as UTF-8", encoding.name());
    }
    Ok(text)
}

fn values(text: &str) -> Result<Vec<Value>> {
    // Much faster for a large export, and the only way to read several objects in a row as `jq` prints them.
    if text.trim_start().starts_with(['{', '['])
        && let Ok(values) = serde_json::Deserializer::from_str(text).into_iter().collect()
    {
        return Ok(values);
    }
    // Without aliases, a file cannot have more events or scalar bytes than a small multiple of its size.
    let (events, bytes) = (text.len() * 3 + MAX_ALIAS_EVENTS, text.len() * 2 + (16 << 20));
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: events,
            max_nodes: events,
            max_documents: events,
            max_total_scalar_bytes: bytes,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_EVENTS },
    };
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| match error {
        // Its default wording advises a change to the parser's options.
        serde_saphyr::Error::DuplicateMappingKey { .. } => {
            anyhow!(error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
        }
        // A copy from a web page brings these along, and no editor shows them.
        _ => match text.lines().position(|line| line.contains('\u{a0}')) {
            Some(index) => anyhow!("{error}; line {} has a no-break space, which is no space in YAML", index + 1),
            None => anyhow!("{error}"),
        },
    })
}

fn unwrap_list(mut value: Value) -> Vec<Value> {
    let kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    match (kind, &mut value) {
        (_, Value::Null) => Vec::new(),
        (_, Value::Array(items)) => items.drain(..).flat_map(unwrap_list).collect(),
        (Some(kind), Value::Object(list)) if list.contains_key("items") => {
            let api_version = list.remove("apiVersion").unwrap_or_default();
            let mut items = list.remove("items").map(unwrap_list).unwrap_or_default();
            // The API server leaves the type out of a typed list's items.
            for item in items.iter_mut().filter_map(Value::as_object_mut) {
                item.entry("kind").or_insert_with(|| kind.clone().into());
                item.entry("apiVersion").or_insert_with(|| api_version.clone());
            }
            items
        }
        _ => vec![value],
    }
}

/// A Service with its namespace filled in, and with the types that YAML's guessing or stray quotes got wrong put right.
pub fn normalised(document: Document, default_namespace: &str) -> Value {
    let namespace = document.namespace().unwrap_or_else(|| default_namespace.to_owned());
    let mut service = document.value;
    if let Some(Value::Object(metadata)) = service.get_mut("metadata") {
        metadata.insert("namespace".into(), namespace.into());
    }
    for map in ["/metadata/labels", "/metadata/annotations", "/spec/selector"] {
        for value in
            service.pointer_mut(map).and_then(Value::as_object_mut).into_iter().flat_map(|map| map.values_mut())
        {
            *value = text(value).map_or_else(|| if value.is_null() { "".into() } else { value.clone() }, Value::from);
        }
    }
    let ports = items(&service["spec"]["ports"]).len();
    let in_ports =
        (0..ports).flat_map(|index| ["port", "nodePort"].map(|field| format!("/spec/ports/{index}/{field}")));
    for pointer in in_ports.chain(["/spec/healthCheckNodePort".into(), "/spec/allocateLoadBalancerNodePorts".into()]) {
        if let Some(value) = service.pointer_mut(&pointer)
            && let Some(unquoted) = value.as_str().and_then(|text| serde_json::from_str(text).ok())
        {
            *value = unquoted;
        }
    }
    service
}
