//! Picks the Services out of a repository, and says where others may hide.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use vipam::names;

use crate::console::Console;
use crate::documents::{Document, Packed, helm, items, some_of};
use crate::files::{self, File, Strays};
use crate::world::World;

/// Returns the Services. Whatever else matters goes into `world`.
pub fn read(paths: &[PathBuf], world: &mut World, console: &Console) -> Result<Vec<Packed>> {
    let files = files::read(paths, Strays::Skip, console)?;
    let kustomizations: Vec<_> = files.iter().filter_map(Kustomization::of).collect();
    let patches: BTreeSet<_> = kustomizations.iter().flat_map(|each| &each.patches).collect();

    let (mut services, mut gaps) = (Vec::new(), Gaps::default());
    for File { path, was_found, documents } in files {
        if was_found && path.canonicalize().is_ok_and(|path| patches.contains(&path)) {
            continue;
        }
        for packed in documents {
            let document = packed.unpack();
            if was_found && is_template(&document) {
                gaps.strays.insert(document.origin);
            } else if document.is("", "Service") {
                services.push(packed);
            } else if was_found && !document.has_kind() {
                gaps.look_into(&document);
                gaps.strays.extend(Some(document.origin).filter(|_| !Kustomization::is_named_so(&path)));
            } else {
                gaps.look_into(&document);
                world.add_from_file(document, console)?;
            }
        }
    }
    world.finish_adding()?;
    gaps.unbuilt = kustomizations.into_iter().filter(|each| each.edits).map(|each| each.folder).collect();
    gaps.report(console);
    Ok(services)
}

/// `{{ .Values.name }}` is valid YAML: a map.
fn is_template(document: &Document) -> bool {
    let Document { value, .. } = document;
    let parts = [&value["metadata"]["name"], &value["metadata"]["namespace"], &value["spec"]["type"]];
    parts.into_iter().any(|part| part.is_object() || part.as_str().is_some_and(|text| text.contains("{{")))
}

struct Kustomization {
    folder: PathBuf,
    /// The files that hold its patches. Those look like manifests, and are none.
    patches: Vec<PathBuf>,
    /// Whether building it may change a Service.
    edits: bool,
}

impl Kustomization {
    fn is_named_so(path: &Path) -> bool {
        path.file_stem().is_some_and(|stem| stem == "kustomization")
    }

    fn of(file: &File) -> Option<Self> {
        const HARMLESS: [&str; 8] = [
            "apiVersion",
            "kind",
            "metadata",
            "resources",
            "images",
            "configMapGenerator",
            "secretGenerator",
            "generatorOptions",
        ];
        if !Self::is_named_so(&file.path) {
            return None;
        }
        let (value, folder) = (file.documents.first()?.unpack().value, file.path.parent()?);
        let lists = ["patches", "patchesStrategicMerge", "patchesJson6902"].map(|key| items(&value[key]));
        let named = lists.into_iter().flatten().filter_map(|patch| patch["path"].as_str().or(patch.as_str()));
        Some(Self {
            patches: named.filter_map(|name| folder.join(name).canonicalize().ok()).collect(),
            edits: value.as_object()?.keys().any(|key| !HARMLESS.contains(&key.as_str())),
            folder: if folder == Path::new("") { ".".into() } else { folder.to_owned() },
        })
    }
}

/// What the plan leaves out.
#[derive(Default)]
struct Gaps {
    strays: BTreeSet<String>,
    unbuilt: Vec<PathBuf>,
    /// The Helm values that speak of a LoadBalancer.
    with_load_balancers: Vec<String>,
    other_releases: Vec<String>,
}

impl Gaps {
    fn look_into(&mut self, document: &Document) {
        if helm::values(document).iter().any(speaks_of_load_balancer) {
            self.with_load_balancers.push(document.title());
        } else if helm::is_release(document) {
            self.other_releases.push(document.title());
        }
    }

    fn report(self, console: &Console) {
        const RENDER: &str = "plan those with `helm template ... | vipam plan -`";
        let warn = |text: String| console.note("warning", &text);
        if !self.strays.is_empty() {
            warn(format!("skipped what is no manifest in {}", some_of(&self.strays)));
        }
        if let Some(first) = self.unbuilt.first() {
            warn(format!(
                "the patches and namespaces of the kustomization in {} are not applied; plan each with `kubectl kustomize {} | vipam plan -`",
                some_of(self.unbuilt.iter().map(|folder| folder.display())),
                first.display()
            ));
        }
        for title in self.with_load_balancers {
            warn(format!("the Helm values of {title} speak of a LoadBalancer, so Services may hide there; {RENDER}"));
        }
        if !self.other_releases.is_empty() {
            warn(format!(
                "a chart may make LoadBalancers by default, as in {}; {RENDER}",
                some_of(self.other_releases)
            ));
        }
    }
}

fn speaks_of_load_balancer(values: &Value) -> bool {
    let asks = |key: &str| {
        key == "loadBalancerIP" || key == names::ADDRESSES || names::peer_annotations().any(|name| name == key)
    };
    match values {
        Value::String(text) => text == "LoadBalancer",
        Value::Array(items) => items.iter().any(speaks_of_load_balancer),
        Value::Object(map) => map.iter().any(|(key, value)| {
            (asks(key) && value.as_str().is_some_and(|text| !text.is_empty())) || speaks_of_load_balancer(value)
        }),
        _ => false,
    }
}
