//! The files of a repository, and where the manifests in each end up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::kustomization::Kustomization;
use super::placement::{Placement, Syncs};
use crate::console::Console;
use crate::files::{self, Content, File};

/// Far more than any repository includes one file. Kustomizations that include each other have no end.
const MAX_PLACEMENTS: usize = 1_000;

pub struct Leaf {
    pub file: File,
    pub kustomization: Option<Kustomization>,
    pub is_patch: bool,
    /// It lies beside a kustomization that does not name it.
    pub is_unlisted: bool,
    /// One for each time that the file is applied.
    pub placements: BTreeSet<Placement>,
}

/// Reads `paths`, and the local files that their kustomizations refer to.
pub fn read(paths: &[PathBuf], console: &Console) -> Result<Vec<Leaf>> {
    let mut leaves = with_references(paths, console)?;
    let positions: BTreeMap<_, _> = leaves.iter().map(|leaf| real(&leaf.file.path)).zip(0..).collect();
    let find = |paths: &[PathBuf]| -> Vec<usize> {
        paths.iter().filter_map(|path| positions.get(&real(path)).copied()).collect()
    };
    let references = |leaf: &Leaf| leaf.kustomization.as_ref().map(|each| (find(&each.resources), find(&each.patches)));
    let (resources, patches): (Vec<_>, Vec<_>) = leaves.iter().map(|leaf| references(leaf).unwrap_or_default()).unzip();
    for index in patches.into_iter().flatten() {
        leaves[index].is_patch = leaves[index].file.was_found;
    }

    let syncs = Syncs::among(leaves.iter().flat_map(|leaf| &leaf.file.documents));
    let included: BTreeSet<_> = resources.iter().flatten().collect();
    let built: BTreeSet<_> =
        leaves.iter().flat_map(|leaf| &leaf.kustomization).map(|each| real(&each.folder)).collect();
    for (index, Leaf { file, is_unlisted, .. }) in leaves.iter_mut().enumerate() {
        let is_beside_one = real(&file.path).parent().is_some_and(|folder| built.contains(folder));
        *is_unlisted = file.was_found && is_beside_one && !included.contains(&index);
    }

    // A kustomization can be both included and synced. Whatever no root leads to is part of a circle, and comes last.
    let is_synced = |leaf: &Leaf| leaf.kustomization.as_ref().is_some_and(|each| syncs.has(&real(&each.folder)));
    let (roots, others): (Vec<_>, Vec<_>) =
        (0..leaves.len()).partition(|index| !included.contains(index) || is_synced(&leaves[*index]));
    for (position, start) in roots.iter().chain(&others).copied().enumerate() {
        if position >= roots.len() && !leaves[start].placements.is_empty() {
            continue;
        }
        let mut pending: Vec<_> =
            syncs.placements(&real(&leaves[start].file.path)).into_iter().map(|each| (start, each)).collect();
        while let Some((index, outer)) = pending.pop() {
            let Leaf { file, kustomization, placements, .. } = &mut leaves[index];
            if placements.insert(outer.clone())
                && let Some(kustomization) = kustomization
            {
                let placement = outer.around(&kustomization.placement);
                pending.extend(resources[index].iter().map(|resource| (*resource, placement.clone())));
            }
            ensure!(placements.len() <= MAX_PLACEMENTS, "{} is included without end", file.path.display());
        }
    }
    Ok(leaves)
}

fn with_references(paths: &[PathBuf], console: &Console) -> Result<Vec<Leaf>> {
    let mut unseen = files::read(paths, Content::Repository, console)?;
    let mut asked_for: BTreeSet<_> = paths.iter().map(|path| real(path)).collect();
    let mut leaves = Vec::new();
    while !unseen.is_empty() {
        let mut wanted = Vec::new();
        for file in unseen {
            let kustomization = Kustomization::of(&file);
            for path in kustomization.iter().flat_map(|each| each.resources.iter().chain(&each.patches)) {
                if !real(path).ancestors().any(|around| asked_for.contains(around)) {
                    asked_for.insert(real(path));
                    wanted.push(path.clone());
                }
            }
            leaves.push(Leaf { file, kustomization, is_patch: false, is_unlisted: false, placements: BTreeSet::new() });
        }
        unseen = files::read(&wanted, Content::Repository, console)?;
        unseen.iter_mut().for_each(|file| file.was_found = true);
    }
    Ok(leaves)
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
