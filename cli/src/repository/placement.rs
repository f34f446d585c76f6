//! What the tools that deliver a manifest do to its namespace and name.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::documents::{Document, Packed, helm, text};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Placement {
    /// It replaces the manifest's own.
    namespace: Option<String>,
    /// For a manifest that names none.
    fallback: Option<String>,
    prefix: String,
    suffix: String,
}

impl Placement {
    /// From `namePrefix`, `nameSuffix` and the namespace under that key.
    pub fn of(options: &Value, namespace_key: &str) -> Self {
        Self {
            namespace: given(&options[namespace_key]),
            fallback: None,
            prefix: given(&options["namePrefix"]).unwrap_or_default(),
            suffix: given(&options["nameSuffix"]).unwrap_or_default(),
        }
    }

    /// `inner` first, and then this.
    pub fn around(&self, inner: &Self) -> Self {
        Self {
            namespace: self.namespace.clone().or_else(|| inner.namespace.clone()),
            fallback: self.fallback.clone(),
            prefix: format!("{}{}", self.prefix, inner.prefix),
            suffix: format!("{}{}", inner.suffix, self.suffix),
        }
    }

    pub fn namespace_of(&self, manifest: &Document) -> Option<String> {
        self.namespace.clone().or_else(|| manifest.namespace()).or_else(|| self.fallback.clone())
    }

    /// `document` as placed, if it is of the two other kinds that a decision looks at and this bears on it.
    pub fn of_surroundings(&self, document: &Document) -> Option<Value> {
        let (field, value) = match (document.is("", "Namespace"), document.is("", "ConfigMap")) {
            (true, _) => ("name", self.namespace.clone()?),
            (_, true) => ("namespace", self.namespace_of(document)?),
            _ => return None,
        };
        let mut placed = document.value.clone();
        placed.get_mut("metadata")?.as_object_mut()?.insert(field.into(), value.into());
        Some(placed)
    }

    pub fn name_of(&self, manifest: &Document) -> String {
        format!("{}{}{}", self.prefix, manifest.name(), self.suffix)
    }
}

fn given(value: &Value) -> Option<String> {
    text(value).filter(|text| !text.is_empty())
}

/// The folders that Flux and Argo CD are told to apply. Each path starts at the repository's root, which is not known.
pub struct Syncs(Vec<(PathBuf, Placement)>);

impl Syncs {
    const FLUX: &str = "kustomize.toolkit.fluxcd.io";
    const ARGO: &str = "argoproj.io";

    pub fn among<'a>(documents: impl Iterator<Item = &'a Packed>) -> Self {
        let mut syncs = Vec::new();
        let mut add = |path: &Value, placement| syncs.extend(folder(path).map(|path| (path, placement)));
        for document in
            documents.filter(|each| each.mentions(Self::FLUX) || each.mentions(Self::ARGO)).map(Packed::unpack)
        {
            let spec = &document.value["spec"];
            if document.is(Self::FLUX, "Kustomization") {
                add(&spec["path"], Placement::of(spec, "targetNamespace"));
            } else if document.is(Self::ARGO, "Application") {
                for source in helm::argo_sources(&document) {
                    let fallback = given(&spec["destination"]["namespace"]);
                    add(&source["path"], Placement { fallback, ..Placement::of(&source["kustomize"], "namespace") });
                }
            }
        }
        Self(syncs)
    }

    pub fn has(&self, folder: &Path) -> bool {
        self.0.iter().any(|(path, _)| folder.ends_with(path))
    }

    /// Whether `document` gives a namespace to the repository's root, which no folder can be told to be.
    pub fn places_the_root(document: &Document) -> bool {
        let spec = &document.value["spec"];
        document.is(Self::FLUX, "Kustomization")
            && given(&spec["targetNamespace"]).is_some()
            && folder(&spec["path"]).is_none()
    }

    /// One for each sync of the innermost folder around `file` that has any, or else one that changes nothing.
    pub fn placements(&self, file: &Path) -> Vec<Placement> {
        for folder in file.ancestors() {
            let matching = || self.0.iter().filter(|(path, _)| folder.ends_with(path));
            if let Some(longest) = matching().map(|(path, _)| path).max_by_key(|path| path.components().count()) {
                return matching()
                    .filter(|(path, _)| path == longest)
                    .map(|(_, placement)| placement.clone())
                    .collect();
            }
        }
        vec![Placement::default()]
    }
}

/// `None` for the root.
fn folder(path: &Value) -> Option<PathBuf> {
    let parts = Path::new(path.as_str()?).components().filter(|part| matches!(part, Component::Normal(_)));
    Some(parts.collect()).filter(|path: &PathBuf| path != Path::new(""))
}
