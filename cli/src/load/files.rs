//! Finds and reads the files that a command is given.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;

use super::documents::{Packed, parse};
use crate::print::Console;

/// Room for `kubectl get services -A -o yaml` on a cluster of 30,000 Services.
const MAX_BYTES: usize = 128 << 20;

/// The documents in a file of settings. A key that stands twice may have lost a pool, so it is refused.
pub fn settings(path: &Path, console: &Console) -> Result<Vec<Packed>> {
    read(path, console, |repeated_key| anyhow::bail!("{repeated_key}"))
}

/// The objects in what `kubectl get` printed. No file is skipped, since its addresses would then look free.
pub fn export(path: &Path, console: &Console) -> Result<Vec<Packed>> {
    read(path, console, |repeated_key| {
        console.note("warning", &format!("{repeated_key}; the last value counts"));
        Ok(())
    })
}

/// Reads a file, the YAML and JSON files below a folder, or `-` for standard input.
fn read(path: &Path, console: &Console, on_repeated_key: impl Fn(String) -> Result<()>) -> Result<Vec<Packed>> {
    let mut paths = vec![path.to_owned()];
    if path.is_dir() {
        let entries = walk(path).standard_filters(false).hidden(true).build();
        paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<PathBuf>>>()?;
        paths.retain(|path| is_yaml_or_json(path) && path.is_file());
    }
    let mut documents = Vec::new();
    for path in paths {
        let parsed = parse(&origin(&path), &bytes(&path, console)?)?;
        parsed.repeated_key.map_or(Ok(()), |key| on_repeated_key(format!("{}: {key}", origin(&path))))?;
        documents.extend(parsed.documents);
    }
    Ok(documents)
}

/// In the order of the names, and through symbolic links.
pub fn walk(folder: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(folder);
    walk.follow_links(true).sort_by_file_name(OsStr::cmp);
    walk
}

pub fn is_yaml_or_json(path: &Path) -> bool {
    matches!(path.extension().unwrap_or_default().to_ascii_lowercase().to_str(), Some("yaml" | "yml" | "json"))
}

pub fn origin(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// `path` without links or dots, if it exists.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub fn bytes(path: &Path, console: &Console) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", origin(path));
    let stream = if path == Path::new("-") {
        console.take_input()?
    } else {
        Box::new(fs::File::open(path).with_context(unreadable)?)
    };
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(unreadable)?;
    ensure!(bytes.len() <= MAX_BYTES, "{} is larger than {} MiB", origin(path), MAX_BYTES >> 20);
    Ok(bytes)
}
