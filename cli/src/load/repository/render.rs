//! Turns a repository into the objects that a cluster would get from it.
//!
//! Rendering a root can bring out syncs, and rendering those further ones, so it goes level by level.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::kustomize;
use super::roots::{Locator, Root, is_in_chart};
use super::syncs::{Sync, Tool};
use super::tree::{File, Found, Tree};
use super::variables::ConfigMaps;
use crate::load::documents::Packed;
use crate::print::progress;

/// Far more levels of syncs than any repository has. A sync that patches itself could go on without end.
const MAX_LEVELS: usize = 16;

pub struct Object {
    pub packed: Packed,
    /// For a manifest that names none.
    pub namespace: Option<String>,
    /// Whether it is known to be applied, and under this name.
    pub is_certain: bool,
}

#[derive(Default)]
pub struct Rendered<'a> {
    pub objects: Vec<Object>,
    /// The files that went into them.
    pub used: BTreeSet<&'a Path>,
    /// The folders that did not build, by the cause.
    pub failures: BTreeMap<String, Vec<String>>,
}

/// One manifest to take as it is, or one kustomization to build.
struct Job<'a> {
    files: Vec<&'a File>,
    build: Option<Build>,
    sync: Sync,
    is_certain: bool,
}

struct Build {
    folder: PathBuf,
    origin: String,
    edited: Option<Value>,
}

pub fn render<'a>(tree: &'a Tree, locator: &Locator, roots: Vec<Root<'a>>) -> Rendered<'a> {
    let mut jobs: Vec<_> =
        roots.into_iter().map(|root| Job::of_file(tree, root.file, &Sync::default(), root.is_certain)).collect();
    let (mut rendered, mut config_maps, mut seen) = (Rendered::default(), ConfigMaps::new(), HashSet::new());
    let mut built = Vec::new();
    for _ in 0..MAX_LEVELS {
        // kubectl takes a tenth of a second to start, and a repository can have hundreds of kustomizations.
        let bar = progress("Rendering", Some(jobs.len()));
        let results: Vec<_> = jobs.par_iter().map(Job::run).inspect(|_| bar.inc(1)).collect();
        for packed in results.iter().flatten().flatten().filter(|each| each.mentions(r#""kind":"ConfigMap""#)) {
            let document = packed.unpack();
            config_maps.insert(document.title(), document.data());
        }
        for (job, result) in std::mem::take(&mut jobs).into_iter().zip(results) {
            rendered.used.extend(job.files.iter().map(|file| file.path.as_path()));
            let is_certain = job.is_certain && result.is_ok();
            // Its files still show which pools and pins there are.
            let documents = result.unwrap_or_else(|error| {
                let origin = job.build.iter().map(|build| build.origin.clone());
                rendered.failures.entry(format!("{error:#}")).or_default().extend(origin);
                job.manifests()
            });
            let syncs =
                documents.iter().flat_map(|packed| Sync::all_in(&job.sync.post_build.fill(packed, &config_maps)));
            for sync in syncs.filter(|sync| seen.insert((sync.clone(), is_certain))) {
                let folder = locator.folder_of(&sync);
                jobs.extend(folder.into_iter().flat_map(|folder| Job::of_sync(tree, &folder, &sync, is_certain)));
            }
            built.push((documents, job.sync, is_certain));
        }
    }
    // A sync can wait for a ConfigMap that one of a later level brings.
    for (documents, Sync { namespace, post_build, .. }, is_certain) in built {
        let filled = documents.iter().map(|packed| post_build.fill(packed, &config_maps));
        rendered.objects.extend(filled.map(|packed| Object { packed, namespace: namespace.clone(), is_certain }));
    }
    rendered
}

impl<'a> Job<'a> {
    fn of_file(tree: &'a Tree, file: &'a File, sync: &Sync, is_certain: bool) -> Self {
        if !file.is_kustomization() {
            return Self { files: vec![file], build: None, sync: sync.clone(), is_certain };
        }
        let own = file.documents.first().and_then(|packed| packed.unpack().value.as_object().cloned());
        let edited =
            own.filter(|_| !sync.additions.is_empty()).map(|own| kustomize::with_additions(own, &sync.additions));
        let origin = Path::new(&file.origin).parent().filter(|folder| *folder != Path::new(""));
        let origin = origin.unwrap_or(Path::new(".")).display().to_string();
        Self::of_build(tree, Build { folder: file.folder().to_owned(), origin, edited }, sync, is_certain)
    }

    fn of_build(tree: &'a Tree, build: Build, sync: &Sync, is_certain: bool) -> Self {
        let added = build.edited.iter().flat_map(|edited| kustomize::references(edited, &build.folder));
        let paths = added.chain([build.folder.clone()]).map(|path| kustomize::file_in(&path).unwrap_or(path));
        Self { files: tree.closure(paths.collect()), build: Some(build), sync: sync.clone(), is_certain }
    }

    fn of_sync(tree: &'a Tree, folder: &Path, sync: &Sync, is_certain: bool) -> Vec<Self> {
        let own = kustomize::file_in(folder).and_then(|path| tree.get(&path));
        let inner = |file: &'a File| file.path.strip_prefix(folder).unwrap_or(&file.path);
        let manifests = || {
            let has_objects = |file: &&File| file.documents.iter().any(|each| each.mentions(r#""apiVersion":"#));
            tree.below(folder)
                .filter(|file| file.found != Found::Hidden && !is_in_chart(tree, file))
                .filter(has_objects)
        };
        let files: Vec<_> = match (&sync.tool, own) {
            // What lies below it is among the roots.
            (Tool::Unknown, _) => Vec::new(),
            (_, Some(own)) => vec![own],
            (Tool::Argo(directory), None) => {
                let takes = directory.filter();
                manifests().filter(|file| !file.is_kustomization() && takes(inner(file))).collect()
            }
            (Tool::Flux, None) => {
                let outermost = |file: &File| {
                    let folders = file.folder().ancestors().take_while(|around| *around != folder);
                    folders.filter_map(kustomize::file_in).last()
                };
                let kustomizations = tree.below(folder).filter(|file| file.is_kustomization());
                let own = kustomizations.filter(|file| outermost(file).as_ref() == Some(&file.path));
                own.chain(manifests().filter(|file| outermost(file).is_none())).collect()
            }
        };
        if sync.tool != Tool::Flux || own.is_some() || sync.additions.is_empty() || files.is_empty() {
            return files.into_iter().map(|file| Self::of_file(tree, file, sync, is_certain)).collect();
        }
        let resource =
            |file: &&'a File| inner(file).parent().filter(|_| file.is_kustomization()).unwrap_or(inner(file));
        let generated = [(
            "resources".to_owned(),
            json!(files.iter().map(|file| resource(file).to_string_lossy()).collect::<Vec<_>>()),
        )];
        let edited = Some(kustomize::with_additions(generated.into_iter().collect(), &sync.additions));
        let build = Build { folder: folder.to_owned(), origin: sync.path.display().to_string(), edited };
        vec![Self::of_build(tree, build, sync, is_certain)]
    }

    fn run(&self) -> Result<Vec<Packed>> {
        match &self.build {
            Some(Build { folder, origin, edited }) => kustomize::build(folder, edited.as_ref(), origin),
            None => Ok(self.manifests()),
        }
    }

    fn manifests(&self) -> Vec<Packed> {
        self.files.iter().filter(|file| !file.is_kustomization()).flat_map(|file| file.documents.clone()).collect()
    }
}
