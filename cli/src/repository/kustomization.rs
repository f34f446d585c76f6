//! One `kustomization.yaml`.

use std::path::{Path, PathBuf};

use super::placement::Placement;
use crate::documents::items;
use crate::files::File;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const RESOURCES: [&str; 3] = ["resources", "bases", "components"];
const PATCHES: [&str; 3] = ["patches", "patchesStrategicMerge", "patchesJson6902"];

/// The further keys that are followed, or that cannot change a Service.
const UNDERSTOOD: [&str; 13] = [
    "apiVersion",
    "kind",
    "metadata",
    "namespace",
    "namePrefix",
    "nameSuffix",
    "images",
    "replicas",
    "sortOptions",
    "configurations",
    "configMapGenerator",
    "secretGenerator",
    "generatorOptions",
];

pub struct Kustomization {
    pub folder: PathBuf,
    pub placement: Placement,
    /// Manifests and other kustomizations.
    pub resources: Vec<PathBuf>,
    /// The resources that are remote or missing.
    pub unresolved: Vec<String>,
    /// The files that hold its patches. Those look like manifests, and are none.
    pub patches: Vec<PathBuf>,
    /// Whether building it may change more of a Service than its namespace and name.
    pub edits: bool,
}

impl Kustomization {
    pub fn of(file: &File) -> Option<Self> {
        FILE_NAMES.iter().find(|name| file.path.ends_with(name))?;
        let value = file.documents.first()?.unpack().value;
        let folder = file.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let entries = |keys: [&str; 3]| {
            let entries = keys.map(|key| items(&value[key])).into_iter().flatten();
            entries.filter_map(|entry| entry["path"].as_str().or(entry.as_str()))
        };
        let resolve = |entry: &str| {
            let path = folder.join(entry);
            FILE_NAMES.map(|name| path.join(name)).into_iter().chain([path]).find(|path| path.is_file())
        };
        let is_understood = |key: &str| UNDERSTOOD.contains(&key) || RESOURCES.contains(&key);
        // A component acts on the resources of whoever includes it.
        let places_others = value["kind"] == "Component" && Placement::of(&value, "namespace") != Placement::default();
        Some(Self {
            folder: folder.to_owned(),
            placement: Placement::of(&value, "namespace"),
            resources: entries(RESOURCES).filter_map(resolve).collect(),
            unresolved: entries(RESOURCES).filter(|entry| resolve(entry).is_none()).map(str::to_owned).collect(),
            patches: entries(PATCHES).filter_map(resolve).collect(),
            edits: places_others || !value.as_object()?.keys().all(|key| is_understood(key)),
        })
    }
}
