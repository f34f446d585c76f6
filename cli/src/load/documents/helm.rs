//! Helm values, in a file of their own or inside the object that installs a chart.

use serde_json::Value;

use super::document::{Document, items};
use super::parse::parse;

pub const ARGO: &str = "argoproj.io";

/// Whether it has Flux, k3s or Argo CD install a chart.
pub fn is_release(document: &Document) -> bool {
    let installs_chart = |source: &&Value| source["chart"].is_string() || source["helm"].is_object();
    document.is("helm.toolkit.fluxcd.io", "HelmRelease")
        || document.is("helm.cattle.io", "HelmChart")
        || document.is("helm.cattle.io", "HelmChartConfig")
        || (document.is(ARGO, "Application")
            && argo_sources(&document.value["spec"]).any(|source| installs_chart(&source)))
}

/// The sets of values that `document` is or has.
pub fn values(document: &Document) -> Vec<Value> {
    if !document.has_kind() {
        return vec![document.value.clone()];
    }
    if !is_release(document) {
        return Vec::new();
    }
    let spec = &document.value["spec"];
    let in_argo = argo_sources(spec).flat_map(|source| [&source["helm"]["values"], &source["helm"]["valuesObject"]]);
    [&spec["values"], &spec["valuesContent"]].into_iter().chain(in_argo).filter_map(embedded).collect()
}

/// A map, or the first map that some YAML text holds.
pub fn embedded(value: &Value) -> Option<Value> {
    let value = value.as_str().map_or_else(|| Some(value.clone()), |text| all_embedded(text).next())?;
    Some(value).filter(Value::is_object)
}

/// The maps that some YAML text holds.
pub fn all_embedded(text: &str) -> impl Iterator<Item = Value> + use<> {
    let documents = parse("", text.as_bytes()).into_iter().flat_map(|parsed| parsed.documents);
    documents.map(|packed| packed.unpack().value).filter(Value::is_object)
}

/// `spec` is that of an Application.
pub fn argo_sources(spec: &Value) -> impl Iterator<Item = &Value> {
    [&spec["source"]].into_iter().chain(items(&spec["sources"]))
}
