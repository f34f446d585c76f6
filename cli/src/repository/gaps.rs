//! What the reader cannot resolve.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::kustomization::Kustomization;
use super::placement::Syncs;
use crate::console::Console;
use crate::documents::{Document, helm, items, pins, some_of};

#[derive(Default)]
pub struct Gaps {
    pub templates: BTreeSet<String>,
    /// What has a variable where it matters.
    pub unsubstituted: BTreeSet<String>,
    pub unlisted: BTreeSet<String>,
    unbuilt: Vec<PathBuf>,
    unresolved: BTreeSet<String>,
    patching_syncs: Vec<String>,
    gateways: Vec<String>,
    /// The Helm values that speak of a LoadBalancer.
    with_load_balancers: Vec<String>,
    other_releases: Vec<String>,
}

impl Gaps {
    pub fn look_at(&mut self, kustomization: Kustomization) {
        self.unresolved.extend(kustomization.unresolved);
        self.unbuilt.extend(kustomization.edits.then_some(kustomization.folder));
    }

    pub fn look_into(&mut self, document: &Document, has_pins: bool) {
        let values = helm::values(document);
        let list = if values.iter().any(|values| has_pins || has_load_balancer_type(values)) {
            &mut self.with_load_balancers
        } else if helm::is_release(document) {
            &mut self.other_releases
        } else if pins::is_gateway(document) {
            &mut self.gateways
        } else if document.value["kind"] == "Kustomization" && !items(&document.value["spec"]["patches"]).is_empty()
            || Syncs::places_the_root(document)
        {
            &mut self.patching_syncs
        } else {
            return;
        };
        list.push(document.title());
    }

    /// `command` is the one that reads.
    pub fn report(self, command: &str, console: &Console) {
        let render = format!("pass those with `helm template ... | vipam {command} -`");
        let warn = |text: String| console.note("warning", &text);
        if !self.templates.is_empty() {
            warn(format!("skipped the templates in {}", some_of(&self.templates)));
        }
        if !self.unlisted.is_empty() {
            warn(format!(
                "skipped the Services in {}, which their kustomization does not list",
                some_of(&self.unlisted)
            ));
        }
        if !self.unsubstituted.is_empty() {
            warn(format!("skipped for a variable that is yet to be filled in: {}", some_of(&self.unsubstituted)));
        }
        if !self.unresolved.is_empty() {
            warn(format!("these resources of kustomizations are remote or missing: {}", some_of(&self.unresolved)));
        }
        if let Some(first) = self.unbuilt.first() {
            warn(format!(
                "the patches and labels of the kustomization in {} are not applied; pass each with `kubectl kustomize {} | vipam {command} -`",
                some_of(self.unbuilt.iter().map(|folder| folder.display())),
                first.display()
            ));
        }
        if !self.patching_syncs.is_empty() {
            warn(format!(
                "the patches, or the namespace for the root, in {} are not applied",
                some_of(self.patching_syncs)
            ));
        }
        if !self.gateways.is_empty() {
            warn(format!("a controller makes a LoadBalancer, which no file has, for {}", some_of(self.gateways)));
        }
        for title in self.with_load_balancers {
            warn(format!("the Helm values of {title} speak of a LoadBalancer, so Services may hide there; {render}"));
        }
        if !self.other_releases.is_empty() {
            warn(format!(
                "a chart may make LoadBalancers by default, as in {}; {render}",
                some_of(self.other_releases)
            ));
        }
    }
}

fn has_load_balancer_type(values: &Value) -> bool {
    match values {
        Value::String(text) => text == "LoadBalancer",
        Value::Array(items) => items.iter().any(has_load_balancer_type),
        Value::Object(map) => map.values().any(has_load_balancer_type),
        _ => false,
    }
}
