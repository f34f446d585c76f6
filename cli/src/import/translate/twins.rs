//! One pool in several files, as in a repository with more than one cluster.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::result::Import;
use super::sources::Sources;
use crate::documents::Document;

/// Importing both would assign another network's addresses.
pub fn refuse<'a>(pools: impl Iterator<Item = &'a Document>) -> Result<()> {
    let mut seen = BTreeMap::new();
    for pool in pools {
        let first = *seen.entry(pool.title()).or_insert(pool);
        ensure!(
            first.value["spec"] == pool.value["spec"] || pool.name().is_empty(),
            "{} differs between {} and {}, and one cluster cannot have both; import each cluster on its own",
            pool.title(),
            first.origin,
            pool.origin
        );
    }
    Ok(())
}

pub fn report_patches(sources: &Sources, has_pools: impl Fn(&Document) -> bool, import: &mut Import) {
    for patch in sources.patches.iter().filter(|patch| has_pools(patch)) {
        let is_target = |other: &&Document| other.value["kind"] == patch.value["kind"] && other.name() == patch.name();
        let target = sources.documents.iter().find(is_target).map(|target| format!(" of {}", target.origin));
        import.losses.push(format!("the patch in {} to {}{}", patch.origin, patch.title(), target.unwrap_or_default()));
    }
}
