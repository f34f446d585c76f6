//! Where applying a repository starts: at what nothing else includes.
//!
//! Without Flux or Argo CD, that is each such kustomization and each loose manifest. With them, it is only what brings the
//! first syncs into a cluster, and a folder that no sync leads to is not applied.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::kustomize;
use super::syncs::{Sync, Tool};
use super::tree::{File, Found, Tree, checkout_of};
use crate::load::files::real;

/// Turns the path of a sync into a folder of this repository.
#[derive(Default)]
pub struct Locator {
    top: PathBuf,
    /// The sources under which the syncs know this repository.
    own_sources: BTreeSet<String>,
}

impl Locator {
    /// The top of the repository is the folder below which the most syncs find their paths. It also reads the folders
    /// that they name outside `given`.
    pub fn new(tree: &mut Tree, given: &[PathBuf]) -> Result<Self> {
        let given: Vec<_> = given.iter().map(|path| real(path)).collect();
        let with_syncs = || tree.files.iter().filter(|file| file.found != Found::Hidden && !file.syncs.is_empty());
        let Some(first) = with_syncs().next() else { return Ok(Self::default()) };
        let (checkout, here) = (checkout_of(&first.path), real(Path::new(".")));
        let is_in_reach = |folder: &&Path| {
            given.iter().map(PathBuf::as_path).chain(checkout).chain([&*here]).any(|limit| folder.starts_with(limit))
        };
        let syncs: Vec<_> = with_syncs().flat_map(|file| &file.syncs).collect();
        let inner = || syncs.iter().filter(|sync| sync.path != Path::new(""));
        let rank = |folder: &&Path| {
            let found = inner().filter(|sync| folder.join(&sync.path).is_dir()).count();
            (found, Some(*folder) == checkout, given.iter().any(|path| path == folder))
        };
        let top = first.folder().ancestors().filter(is_in_reach).max_by_key(rank).unwrap_or(first.folder()).to_owned();
        let mut own: Vec<_> = inner().filter(|sync| top.join(&sync.path).is_dir()).collect();
        // Every repository has a top, so a sync of that shows nothing.
        if own.is_empty() {
            own.extend(syncs.iter().filter(|sync| !sync.source.contains("OCIRepository")));
        }
        let locator = Self { own_sources: own.into_iter().map(|sync| sync.source.clone()).collect(), top };

        let (mut position, mut read) = (0, BTreeSet::from_iter(given));
        while let Some(file) = tree.files.get(position) {
            for folder in locator.targets(file).map(|(_, folder)| folder).collect::<Vec<_>>() {
                if !folder.ancestors().any(|around| read.contains(around)) {
                    tree.follow(&folder)?;
                    read.insert(folder);
                }
            }
            position += 1;
        }
        Ok(locator)
    }

    pub fn folder_of(&self, sync: &Sync) -> Option<PathBuf> {
        let is_own = sync.path != Path::new("") || self.own_sources.contains(&sync.source);
        Some(real(&self.top.join(&sync.path))).filter(|folder| is_own && folder.is_dir() && self.top.is_absolute())
    }

    fn targets<'a>(&'a self, file: &'a File) -> impl Iterator<Item = (&'a Sync, PathBuf)> {
        let syncs = file.syncs.iter().filter(|_| file.found != Found::Hidden);
        syncs.filter_map(|sync| Some((sync, self.folder_of(sync)?)))
    }
}

pub struct Root<'a> {
    pub file: &'a File,
    /// Whether it is applied as it is, and under no other name.
    pub is_certain: bool,
}

pub fn find<'a>(tree: &'a Tree, locator: &Locator, given: &[PathBuf]) -> Vec<Root<'a>> {
    let included: BTreeSet<_> = tree.files.iter().flat_map(|file| &file.references).collect();
    let (mut synced, mut uncertain) = (BTreeSet::new(), BTreeSet::new());
    for (sync, folder) in tree.files.iter().flat_map(|file| locator.targets(file)) {
        if sync.tool == Tool::Unknown {
            uncertain.insert(folder)
        } else {
            synced.insert(folder)
        };
    }
    let mut without_syncs: BTreeSet<_> = given.iter().map(|path| real(path)).collect();
    without_syncs
        .retain(|path| synced.iter().chain(&uncertain).all(|it| !it.starts_with(path) && !path.starts_with(it)));
    let beside_syncs: BTreeSet<_> = tree.files.iter().filter(|file| !file.syncs.is_empty()).map(File::folder).collect();

    let root = |file: &'a File| {
        let is_below = |folders: &BTreeSet<PathBuf>| file.path.ancestors().any(|around| folders.contains(around));
        let is_on_its_own = if file.is_kustomization() {
            !file.documents.iter().any(|document| document.mentions(r#""kind":"Component""#))
        } else {
            !file.syncs.is_empty() || kustomize::file_in(file.folder()).is_none()
        };
        let leads_to_syncs = || match file.is_kustomization() {
            true => tree.closure(vec![file.path.clone()]).iter().any(|each| !each.syncs.is_empty()),
            false => beside_syncs.contains(file.folder()),
        };
        // Somebody applies such a sync by hand once, and from then on it applies itself.
        let applies_itself = || {
            let mut targets = locator.targets(file).filter(|(sync, _)| sync.tool != Tool::Unknown);
            targets.any(|(_, folder)| file.path.starts_with(folder))
        };
        // An ApplicationSet often lies in a synced folder, and is for the folders below that.
        let is_synced = || {
            let nearest = file.path.ancestors().find(|around| synced.contains(*around) || uncertain.contains(*around));
            nearest.is_some_and(|folder| {
                synced.contains(folder) && (folder == file.folder() || !uncertain.contains(folder))
            })
        };
        let is_certain = match file.found {
            Found::OnCommandLine => true,
            Found::Hidden => return None,
            _ if is_in_chart(tree, file) => false,
            _ if applies_itself() => true,
            _ if included.contains(&file.path) || !is_on_its_own || is_synced() => return None,
            _ if is_below(&uncertain) => false,
            Found::InFolder if is_below(&without_syncs) || (synced.is_empty() && uncertain.is_empty()) => true,
            Found::InFolder if leads_to_syncs() => true,
            _ => return None,
        };
        Some(Root { file, is_certain })
    };
    tree.files.iter().filter(|file| !file.documents.is_empty() || file.is_kustomization()).filter_map(root).collect()
}

pub fn is_in_chart(tree: &Tree, file: &File) -> bool {
    let mut templates = file.path.ancestors().filter(|folder| folder.ends_with("templates"));
    templates.any(|folder| tree.get(&folder.with_file_name("Chart.yaml")).is_some())
}
