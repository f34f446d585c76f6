//! What Flux and Argo CD are told to apply, and what they add to it.

use std::path::{Component, Path, PathBuf};

use globset::Glob;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::variables::PostBuild;
use crate::load::documents::{Document, Packed, helm, items};

const FLUX: &str = "kustomize.toolkit.fluxcd.io";

/// One folder that a tool applies. The default is a plain `kubectl apply`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sync {
    /// Names the repository that `path` is in, which need not be this one.
    pub source: String,
    /// From the root of that repository.
    pub path: PathBuf,
    pub tool: Tool,
    /// The keys that the tool writes into the kustomization before it builds that.
    pub additions: Map<String, Value>,
    /// For manifests that name none.
    pub namespace: Option<String>,
    pub post_build: PostBuild,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tool {
    /// It makes a kustomization for a folder that has none.
    #[default]
    Flux,
    Argo(Directory),
    /// An ApplicationSet or a plugin applies something below `path`, under names that only it knows.
    Unknown,
}

/// Which files Argo CD takes from a folder without a kustomization.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Directory {
    recurse: bool,
    include: Option<String>,
    exclude: Option<String>,
}

impl Directory {
    pub fn filter(&self) -> impl Fn(&Path) -> bool {
        let compile = |pattern: &Option<String>| Some(Glob::new(pattern.as_deref()?).ok()?.compile_matcher());
        let (include, exclude) = (compile(&self.include), compile(&self.exclude));
        move |file| {
            (self.recurse || file.components().count() == 1)
                && include.as_ref().is_none_or(|glob| glob.is_match(file))
                && exclude.as_ref().is_none_or(|glob| !glob.is_match(file))
        }
    }
}

impl Sync {
    pub fn all_in(packed: &Packed) -> Vec<Self> {
        if !packed.mentions(FLUX) && !packed.mentions(helm::ARGO) {
            return Vec::new();
        }
        let document = packed.unpack();
        let spec = &document.value["spec"];
        if document.is(FLUX, "Kustomization") {
            vec![Self::of_flux(&document)]
        } else if document.is(helm::ARGO, "Application") {
            helm::argo_sources(spec).filter_map(|source| Self::of_argo(source, spec)).collect()
        } else if document.is(helm::ARGO, "ApplicationSet") {
            Self::of_application_set(spec)
        } else {
            Vec::new()
        }
    }

    fn of_flux(document: &Document) -> Self {
        let spec = &document.value["spec"];
        let (common, source) = (&spec["commonMetadata"], &spec["sourceRef"]);
        Self {
            source: format!("{}/{}", source["kind"], source["name"]),
            path: folder(spec["path"].as_str().unwrap_or_default()),
            additions: additions(spec, &spec["targetNamespace"], &common["labels"], &common["annotations"]),
            post_build: PostBuild::of(document),
            ..Self::default()
        }
    }

    fn of_argo(source: &Value, spec: &Value) -> Option<Self> {
        let (options, directory) = (&source["kustomize"], Directory::deserialize(&source["directory"]));
        Some(Self {
            source: source["repoURL"].to_string(),
            path: folder(source["path"].as_str()?),
            tool: if source["plugin"].is_null() { Tool::Argo(directory.unwrap_or_default()) } else { Tool::Unknown },
            additions: additions(
                options,
                &options["namespace"],
                &options["commonLabels"],
                &options["commonAnnotations"],
            ),
            namespace: spec["destination"]["namespace"].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
            ..Self::default()
        })
    }

    /// Each path in its template or its generators, up to the first wildcard or placeholder.
    fn of_application_set(spec: &Value) -> Vec<Self> {
        let sources = helm::argo_sources(&spec["template"]["spec"]);
        let Some(source) = sources.into_iter().find(|source| source["path"].is_string()) else { return Vec::new() };
        let mut paths = Vec::new();
        paths_in(spec, &mut paths);
        if paths.iter().any(|path| path != Path::new("")) {
            paths.retain(|path| path != Path::new(""));
        }
        let sync = |path| Self { source: source["repoURL"].to_string(), path, tool: Tool::Unknown, ..Self::default() };
        paths.into_iter().map(sync).collect()
    }
}

fn paths_in(value: &Value, paths: &mut Vec<PathBuf>) {
    paths.extend(value["path"].as_str().map(folder));
    value.as_object().into_iter().flat_map(Map::values).chain(items(value)).for_each(|inner| paths_in(inner, paths));
}

/// The part of `path` that is fixed and stays inside the repository.
fn folder(path: &str) -> PathBuf {
    let parts = Path::new(path).components().filter(|part| matches!(part, Component::Normal(_)));
    parts.take_while(|part| !part.as_os_str().to_string_lossy().contains(['*', '{'])).collect()
}

fn additions(options: &Value, namespace: &Value, labels: &Value, annotations: &Value) -> Map<String, Value> {
    let same = ["namePrefix", "nameSuffix", "patches", "components"].map(|key| (key, options[key].clone()));
    let labels = labels.as_object().map(|pairs| json!([{"pairs": pairs}])).unwrap_or_default();
    let others = [("namespace", namespace.clone()), ("labels", labels), ("commonAnnotations", annotations.clone())];
    let given = same.into_iter().chain(others).filter(|(_, value)| !value.is_null() && *value != "");
    given.map(|(key, value)| (key.to_owned(), value)).collect()
}
