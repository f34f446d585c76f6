//! Reads YAML and JSON as people save them.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

/// Room for `kubectl get services -A -o yaml` on a cluster of 30,000 Services.
const MAX_BYTES: usize = 128 << 20;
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

/// Reads files, the YAML and JSON files below folders, and `-` for standard input.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for path in paths {
        if path.is_dir() {
            documents.extend(read(&manifests_in(path).with_context(|| format!("cannot read {}", path.display()))?)?);
        } else if path == Path::new("-") {
            static READ: AtomicBool = AtomicBool::new(false);
            ensure!(!READ.swap(true, Ordering::Relaxed), "standard input can be read only once");
            documents.extend(read_stream("standard input", std::io::stdin())?);
        } else {
            let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            documents.extend(read_stream(&path.display().to_string(), file)?);
        }
    }
    Ok(documents)
}

/// Links to folders are not followed, so there can be no loop.
fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (entry, known) = (entry?, ["yaml", "yml", "json"]);
        let is_manifest = entry
            .path()
            .extension()
            .is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)));
        if !entry.file_name().to_string_lossy().starts_with('.')
            && (entry.file_type()?.is_dir() || (is_manifest && entry.path().is_file()))
        {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn read_stream(origin: &str, stream: impl Read) -> Result<Vec<Document>> {
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {origin}"))?;
    ensure!(bytes.len() <= MAX_BYTES, "{origin} is larger than {} MiB", MAX_BYTES >> 20);
    parse(origin, &bytes)
}

/// Skips empty documents and unwraps Lists.
pub fn parse(origin: &str, bytes: &[u8]) -> Result<Vec<Document>> {
    let values = decode(bytes).and_then(|text| values(&text)).with_context(|| origin.to_owned())?;
    Ok(values.into_iter().flat_map(unwrap_list).map(|value| Document { origin: origin.to_owned(), value }).collect())
}

/// PowerShell's `>` writes UTF-16.
fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>())
            .ok()
            .filter(|_| odd.is_empty())
            .context("broken UTF-16")
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => std::str::from_utf8(rest).map(str::to_owned).map_err(|error| {
            let line = rest[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            anyhow!("line {line} is not UTF-8; save the file as UTF-8")
        }),
    }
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
        _ => anyhow!("{error}"),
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
