//! Settings stand in Helm values, in a ClusterAdmissionPolicy, in a ConfigMap or on their own. This finds them in each.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use vipam::{Settings, Simulator, joined};

use super::documents::kubewarden::Policy;
use super::documents::provider::Provider;
use super::documents::{Document, Packed, items, provider};
use super::{documents, files};
use crate::print::Console;

/// The key under which the chart's ConfigMap holds the settings.
const CHART_KEY: &str = "settings.yaml";

const CHART_SCHEMA: &str = include_str!("../../../deploy/helm/vipam/values.schema.json");

/// Settings as they are written, and what the chart's other values say about them.
pub struct Values {
    pub origin: String,
    pub settings: Value,
    /// Whether the chart keeps a memory. `None` if that is left to its default.
    pub remember: Option<bool>,
    /// What Helm would refuse outside the settings.
    pub mistakes: Vec<String>,
}

impl Values {
    /// Merges them as Helm does: maps key by key, a later list in place of an earlier one, and null to take a key out.
    pub fn read(paths: &[PathBuf], console: &Console) -> Result<Self> {
        let origin = joined(paths.iter().map(|path| path.display()), " and ");
        let mut values = json!({});
        for path in paths {
            json_patch::merge(&mut values, &read_one(path, console)?);
        }
        let (mut settings, addresses) = (values["settings"].clone(), &values["addresses"]);
        if ![Value::Null, json!(""), json!([])].contains(addresses) {
            let has_pools = !items(&settings["pools"]).is_empty();
            ensure!(!has_pools, "cannot use {origin}: both addresses and settings.pools are set; keep one");
            ensure!(settings.is_object() || settings.is_null(), "cannot use {origin}: settings must be a map");
            settings["pools"] = json!([{"name": "default", "addresses": addresses}]);
        }
        let has_no_writer = values["reconciler"]["enabled"] == false || values["reconciler"]["readOnly"] == true;
        let remember = values["remember"].as_bool().or(has_no_writer.then_some(false));
        Ok(Self { origin, settings, remember, mistakes: chart_mistakes(&values) })
    }

    /// Those that a ClusterAdmissionPolicy or a ConfigMap has, to which the chart has added what it adds.
    pub fn installed(document: &Document) -> Result<Self> {
        let (origin, settings) = (document.origin.clone(), extract(document)?);
        Ok(Self { origin, settings, remember: Some(false), mistakes: Vec::new() })
    }

    pub fn parse(&self) -> Result<Settings> {
        ensure!(self.mistakes.is_empty(), "cannot use {}: {}", self.origin, self.mistakes.join("; "));
        parse(&self.origin, &self.settings)
    }

    pub fn lacks_the_charts_memory(&self) -> bool {
        self.remember != Some(false) && self.settings.is_object() && self.settings["memory"].is_null()
    }
}

pub fn parse(origin: &str, settings: &Value) -> Result<Settings> {
    Settings::parse(&settings.to_string())
        .map_err(|mistakes| anyhow!("the settings in {origin} are invalid: {mistakes}"))
}

/// What is legal but probably not meant.
pub fn settings_warnings(settings: &Settings) -> Vec<String> {
    if settings.config_map().is_some() { Vec::new() } else { Simulator::new(settings.clone()).settings_warnings() }
}

/// The engine words the mistakes in the settings better, so the chart's schema is asked only about the rest.
fn chart_mistakes(values: &Value) -> Vec<String> {
    let mut schema = chart_schema();
    (schema["properties"]["settings"], schema["properties"]["addresses"]) = (true.into(), true.into());
    let validator = jsonschema::validator_for(&schema).expect("the chart's own schema is valid");
    let describe = |error: jsonschema::ValidationError| match error.instance_path().as_str() {
        "" => format!("{error}; vipam's own keys go under settings"),
        path => format!("{}: {error}", path[1..].replace('/', ".")),
    };
    validator.iter_errors(values).map(describe).collect()
}

fn chart_schema() -> Value {
    serde_json::from_str(CHART_SCHEMA).unwrap_or_default()
}

/// Returns them in the shape of the chart's values.
fn read_one(path: &Path, console: &Console) -> Result<Value> {
    let documents: Vec<_> = files::settings(path, console)?.iter().map(Packed::unpack).collect();
    let ours: Vec<_> = documents.iter().filter(|document| is_ours(document)).collect();
    if ours.iter().all(|document| !document.has_kind() && !looks_like_settings(&document.value))
        && let Some(settings) = of_provider(&documents)?
    {
        return Ok(json!({"settings": settings}));
    }
    if !documents.iter().any(Document::has_kind) {
        return Ok(as_values(documents.into_iter().fold(json!({}), |merged, later| overlaid(merged, later.value))));
    }
    let mut found = match &documents[..] {
        [only] => vec![extract(only)?],
        _ => ours.into_iter().map(extract).collect::<Result<_>>()?,
    };
    // The chart can print the same settings twice, for the policy and for the reconciler.
    found.dedup();
    match <[Value; 1]>::try_from(found) {
        Ok([settings]) => Ok(as_values(settings)),
        Err(found) => {
            bail!("{} has {} sets of vipam settings among its documents; it needs one", path.display(), found.len())
        }
    }
}

/// Merges the documents of one file. A null stays, to take a key out of an earlier file.
fn overlaid(earlier: Value, later: Value) -> Value {
    let (Value::Object(mut merged), Value::Object(map)) = (earlier, &later) else { return later };
    for (key, value) in map {
        let earlier = merged.remove(key).unwrap_or_default();
        merged.insert(key.clone(), overlaid(earlier, value.clone()));
    }
    merged.into()
}

/// With any key of the chart's, they are its values. Otherwise they are plain settings.
fn as_values(value: Value) -> Value {
    let chart = chart_schema();
    let is_charts = |key: &String| chart["properties"].get(key).is_some();
    if value.as_object().is_some_and(|map| map.keys().any(is_charts)) { value } else { json!({"settings": value}) }
}

/// kube-vip-cloud-provider's keys and class, as `vipam import` finds them.
fn of_provider(documents: &[Document]) -> Result<Option<Value>> {
    let Some(keys) = provider::keys(documents)? else { return Ok(None) };
    let mut settings = json!(keys.data);
    if let Some(class) = Provider::find(documents).and_then(|provider| provider.class) {
        (settings["classes"], settings["classless"]) = (json!([class]), false.into());
    }
    Ok(Some(settings))
}

fn looks_like_settings(value: &Value) -> bool {
    ["settings", "pools", "configMap", "addresses"].iter().any(|key| !value[key].is_null())
}

/// Whether a document among others is the one with the settings.
pub fn is_ours(document: &Document) -> bool {
    match Policy::of(document) {
        Some(policy) => policy.recheck_account().is_none(),
        None if document.is("", "ConfigMap") => document.is_vipams() && document.data().contains_key(CHART_KEY),
        None => document.at("/kind").is_null(),
    }
}

pub fn extract(document: &Document) -> Result<Value> {
    let value = &document.value;
    let origin = &document.origin;
    Ok(match value["kind"].as_str() {
        Some("ClusterAdmissionPolicy") => document.at("/spec/settings").clone(),
        Some("ConfigMap") => match document.data().get(CHART_KEY) {
            Some(text) => {
                let parsed = documents::parse(origin, text.as_bytes())?.documents.pop();
                parsed.with_context(|| format!("{origin} is empty"))?.unpack().value
            }
            None => json!(document.data()),
        },
        Some(kind) => bail!("{origin} holds a {kind}, not settings; `vipam import` reads other allocators' objects"),
        None => value.clone(),
    })
}
