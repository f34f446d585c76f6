//! Finds the settings in whatever holds them.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use vipam::Settings;

use crate::console::Console;
use crate::documents::{self, Document};
use crate::files;

/// The key under which the chart's ConfigMap holds the settings.
const CHART_KEY: &str = "settings.yaml";

pub fn read(path: &Path, console: &Console) -> Result<Settings> {
    parse(&path.display().to_string(), &read_unchecked(path, console)?)
}

pub fn parse(origin: &str, settings: &Value) -> Result<Settings> {
    Settings::parse(&settings.to_string())
        .map_err(|mistakes| anyhow!("the settings in {origin} are invalid: {mistakes}"))
}

pub fn read_unchecked(path: &Path, console: &Console) -> Result<Value> {
    let documents = files::read(&[path.to_owned()], console)?;
    let ours: Vec<_> = documents.iter().filter(|document| is_ours(document)).collect();
    let mut found = match (&documents[..], &ours[..]) {
        ([], _) => vec![Value::Null],
        ([only], _) => vec![extract(only)?],
        (_, ours) => ours.iter().map(|document| extract(document)).collect::<Result<_>>()?,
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

/// Whether a document among others is the one with the settings.
pub fn is_ours(document: &Document) -> bool {
    let value = &document.value;
    let labelled = value["metadata"]["labels"]["app.kubernetes.io/name"] == "vipam";
    if document.is("policies.kubewarden.io", "ClusterAdmissionPolicy") {
        labelled
            || document.name().contains("vipam")
            || value["spec"]["module"].as_str().is_some_and(|module| module.contains("vipam"))
    } else if document.is("", "ConfigMap") {
        (labelled && value["data"][CHART_KEY].is_string()) || document.name() == "kubevip"
    } else {
        value["kind"].is_null()
    }
}

pub fn extract(document: &Document) -> Result<Value> {
    let (value, origin) = (&document.value, &document.origin);
    Ok(match value["kind"].as_str() {
        Some("ClusterAdmissionPolicy") => value["spec"]["settings"].clone(),
        Some("ConfigMap") => match value["data"][CHART_KEY].as_str() {
            Some(text) => {
                documents::parse(origin, text.as_bytes())?.pop().with_context(|| format!("{origin} is empty"))?.value
            }
            None => value["data"].clone(),
        },
        Some(kind) => bail!("{origin} holds a {kind}, not settings; `vipam import` reads other allocators' objects"),
        // Helm values.
        None if value["settings"].is_object() => value["settings"].clone(),
        None => value.clone(),
    })
}
