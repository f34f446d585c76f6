//! Finds the settings in whatever holds them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use vipam::survey::Survey;
use vipam::{Settings, Snapshot};

use crate::console::Console;
use crate::documents::provider::{self, Provider};
use crate::documents::{self, Document, Packed, items, strings};
use crate::files::{self, Content};
use crate::output::joined;

/// The key under which the chart's ConfigMap holds the settings.
const CHART_KEY: &str = "settings.yaml";

const CHART_SCHEMA: &str = include_str!("../../deploy/helm/vipam/values.schema.json");

pub fn read(paths: &[PathBuf], console: &Console) -> Result<Settings> {
    parse(&origin(paths), &read_unchecked(paths, console)?)
}

pub fn origin(paths: &[PathBuf]) -> String {
    joined(paths.iter().map(|path| path.display()), " and ")
}

pub fn parse(origin: &str, settings: &Value) -> Result<Settings> {
    Settings::parse(&settings.to_string())
        .map_err(|mistakes| anyhow!("the settings in {origin} are invalid: {mistakes}"))
}

/// What is legal but probably not meant.
pub fn surprises(settings: &Settings) -> Vec<String> {
    if settings.config_map().is_some() {
        return Vec::new();
    }
    Survey::new(settings, &Snapshot::default()).map_or_else(|cause| vec![cause], |survey| survey.surprises())
}

/// Merges them as Helm does: maps key by key, a later list in place of an earlier one, and null to take a key out.
pub fn read_unchecked(paths: &[PathBuf], console: &Console) -> Result<Value> {
    let mut merged = Value::Null;
    for path in paths {
        match read_one(path, console)? {
            first if merged.is_null() => merged = first,
            Value::Null => {}
            later => json_patch::merge(&mut merged, &later),
        }
    }
    settings_of(merged).with_context(|| format!("cannot use {}", origin(paths)))
}

/// As the chart reads `settings` and `addresses`.
fn settings_of(values: Value) -> Result<Value> {
    let (mut settings, addresses) = (values["settings"].clone(), &values["addresses"]);
    if ![Value::Null, json!(""), json!([])].contains(addresses) {
        ensure!(items(&settings["pools"]).is_empty(), "both addresses and settings.pools are set; keep one");
        ensure!(settings.is_object() || settings.is_null(), "settings must be a map");
        settings["pools"] = json!([{"name": "default", "addresses": addresses}]);
    }
    Ok(settings)
}

/// Returns them in the shape of the chart's values.
fn read_one(path: &Path, console: &Console) -> Result<Value> {
    let files = files::read(&[path.to_owned()], Content::Settings, console)?;
    let documents: Vec<_> = files.iter().flat_map(|file| &file.documents).map(Packed::unpack).collect();
    let ours: Vec<_> = documents.iter().filter(|document| is_ours(document)).collect();
    if ours.iter().all(|document| !document.has_kind() && !looks_like_settings(&document.value))
        && let Some(settings) = of_provider(&documents)?
    {
        return Ok(json!({"settings": settings}));
    }
    let mut found = match (&documents[..], &ours[..]) {
        ([], _) => vec![Value::Null],
        ([only], _) => vec![as_values(only)?],
        (_, ours) => ours.iter().map(|document| as_values(document)).collect::<Result<_>>()?,
    };
    // The chart can print the same settings twice, for the policy and for the reconciler.
    found.dedup();
    match <[Value; 1]>::try_from(found) {
        Ok([settings]) => Ok(settings),
        Err(found) => {
            bail!("{} has {} sets of vipam settings among its documents; it needs one", path.display(), found.len())
        }
    }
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

pub fn looks_like_settings(value: &Value) -> bool {
    ["settings", "pools", "configMap", "addresses"].iter().any(|key| !value[key].is_null())
}

/// Whether a document among others is the one with the settings.
pub fn is_ours(document: &Document) -> bool {
    let value = &document.value;
    let labelled = value["metadata"]["labels"]["app.kubernetes.io/name"] == "vipam";
    if document.is("policies.kubewarden.io", "ClusterAdmissionPolicy") {
        is_our_policy(document) && !is_recheck(document)
    } else if document.is("", "ConfigMap") {
        labelled && value["data"][CHART_KEY].is_string()
    } else {
        value["kind"].is_null()
    }
}

/// Whether a ClusterAdmissionPolicy is one of vipam's, whatever it and its module are called. It may be invalid.
fn is_our_policy(policy: &Document) -> bool {
    let (labels, spec) = (&policy.value["metadata"]["labels"], &policy.value["spec"]);
    let resources: Vec<_> = items(&spec["rules"]).iter().flat_map(|rule| items(&rule["resources"])).collect();
    let is_for = |resource: &str| resources.iter().any(|each| *each == resource);
    let keys: Vec<_> = spec["settings"].as_object().into_iter().flat_map(|settings| settings.keys()).collect();
    let names_pools =
        |key: &&String| ["pools", "configMap", "cidr-", "range-"].iter().any(|start| key.starts_with(start));
    let has_pools = keys.iter().any(names_pools) && (is_for("services") || resources.is_empty());
    // `kwctl scaffold manifest` gives no settings, and the rules from the module's metadata.
    let is_scaffold = keys.is_empty() && spec["mutating"] == true && is_for("services/status");
    labels["app.kubernetes.io/name"] == "vipam" || has_pools || is_scaffold
}

/// Whether a ClusterAdmissionPolicy is vipam's second one.
pub fn is_recheck(policy: &Document) -> bool {
    is_our_policy(policy)
        && Settings::parse_lazily(&policy.value["spec"]["settings"].to_string())
            .is_ok_and(|settings| settings.recheck_account().is_some())
}

pub fn extract(document: &Document) -> Result<Value> {
    let value = &document.value;
    let origin = &document.origin;
    Ok(match value["kind"].as_str() {
        Some("ClusterAdmissionPolicy") => value["spec"]["settings"].clone(),
        Some("ConfigMap") => match value["data"][CHART_KEY].as_str() {
            Some(text) => {
                let parsed = documents::parse(origin, text.as_bytes())?.documents.pop();
                parsed.with_context(|| format!("{origin} is empty"))?.unpack().value
            }
            None => json!(strings(&value["data"])),
        },
        Some(kind) => bail!("{origin} holds a {kind}, not settings; `vipam import` reads other allocators' objects"),
        None => value.clone(),
    })
}

fn as_values(document: &Document) -> Result<Value> {
    let value = &document.value;
    if !document.has_kind() && (value["settings"].is_object() || has_only_keys_of_the_chart(value)) {
        let ours = ["settings", "addresses"].into_iter().filter_map(|key| Some((key, value.get(key)?.clone())));
        return Ok(ours.collect());
    }
    Ok(json!({"settings": extract(document)?}))
}

fn has_only_keys_of_the_chart(values: &Value) -> bool {
    let chart = serde_json::from_str::<Value>(CHART_SCHEMA).unwrap_or_default();
    values.as_object().is_some_and(|values| values.keys().all(|key| chart["properties"].get(key).is_some()))
}
