//! What Flux and Argo CD are told to apply, and what they add to it.

use std::path::{Component, Path, PathBuf};

use globset::Glob;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use vipam::Labels;

use super::variables::PostBuild;
use crate::load::documents::{Document, Packed, helm, items, read};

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
    /// Flux makes a kustomization for a folder that has none.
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

/// The spec of a Flux Kustomization, and `kustomize` in the source of an Argo CD Application. The aliases are Flux's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    #[serde(alias = "targetNamespace")]
    namespace: String,
    common_metadata: ObjectMeta,
    common_labels: Option<Labels>,
    common_annotations: Option<Labels>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ArgoSource {
    kustomize: Options,
    directory: Directory,
    plugin: Option<Value>,
}

impl Sync {
    pub fn all_in(packed: &Packed) -> Vec<Self> {
        if !packed.mentions(FLUX) && !packed.mentions(helm::ARGO) {
            return Vec::new();
        }
        let document = packed.unpack();
        let spec = document.at("/spec");
        let in_git = |spec| helm::argo_sources(spec).filter(|source| source["path"].is_string());
        if document.is(FLUX, "Kustomization") {
            vec![Self::of_flux(&document)]
        } else if document.is(helm::ARGO, "Application") {
            in_git(spec).map(|source| Self::of_argo(source, &document)).collect()
        } else if document.is(helm::ARGO, "ApplicationSet") {
            let source = in_git(document.at("/spec/template/spec")).next();
            source.map(|source| Self::of_application_set(spec, source)).unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    fn unknown(source: String, path: &Value) -> Self {
        Self { source, path: folder(path.as_str().unwrap_or_default()), tool: Tool::Unknown, ..Self::default() }
    }

    fn of_flux(document: &Document) -> Self {
        let source = format!("{}/{}", document.at("/spec/sourceRef/kind"), document.at("/spec/sourceRef/name"));
        let unknown = Self::unknown(source, document.at("/spec/path"));
        let Ok(options) = document.spec() else { return unknown };
        Self { tool: Tool::Flux, additions: additions(options), post_build: PostBuild::of(document), ..unknown }
    }

    fn of_argo(source: &Value, application: &Document) -> Self {
        let unknown = Self::unknown(source["repoURL"].to_string(), &source["path"]);
        let Ok(ArgoSource { kustomize, directory, plugin: None }) = read(source) else { return unknown };
        let namespace = application.at("/spec/destination/namespace").as_str().filter(|name| !name.is_empty());
        let namespace = namespace.map(str::to_owned);
        Self { tool: Tool::Argo(directory), additions: additions(kustomize), namespace, ..unknown }
    }

    /// Each path in its template or its generators, up to the first wildcard or placeholder.
    fn of_application_set(spec: &Value, source: &Value) -> Vec<Self> {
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

fn additions(mut options: Options) -> Map<String, Value> {
    let same = ["namePrefix", "nameSuffix", "patches", "components"];
    let same = same.map(|key| (key, options.others.remove(key).unwrap_or_default()));
    let labels = options.common_labels.or(options.common_metadata.labels).map(|pairs| json!([{"pairs": pairs}]));
    let annotations = json!(options.common_annotations.or(options.common_metadata.annotations));
    let others =
        [("namespace", options.namespace.into()), ("labels", labels.into()), ("commonAnnotations", annotations)];
    let given = same.into_iter().chain(others).filter(|(_, value)| !value.is_null() && *value != "");
    given.map(|(key, value)| (key.to_owned(), value)).collect()
}
