//! Finds and reads the files that a command is given.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::console::Console;
use crate::documents::{Packed, parse};

/// Room for `kubectl get services -A -o yaml` on a cluster of 30,000 Services.
const MAX_BYTES: usize = 128 << 20;

/// How many skipped files are named, each with its cause.
const SHOWN_STRAYS: usize = 10;

/// What the files are meant to be, which decides how strictly they are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// A key that stands twice may have lost a pool.
    Settings,
    /// A file that is skipped would make its addresses look free.
    Export,
    /// It has templates beside its manifests.
    Repository,
}

pub struct File {
    pub path: PathBuf,
    /// It was found in a folder, and not named.
    pub was_found: bool,
    pub documents: Vec<Packed>,
}

/// Reads files, the YAML and JSON files below folders, and `-` for standard input.
pub fn read(paths: &[PathBuf], content: Content, console: &Console) -> Result<Vec<File>> {
    let (mut files, mut skipped) = (Vec::new(), 0);
    for named in paths {
        let was_found = named.is_dir();
        for path in if was_found { manifests_below(named)? } else { vec![named.clone()] } {
            let (origin, bytes) = (origin(&path), bytes(&path, console)?);
            match parse(&origin, &bytes) {
                Ok(parsed) => {
                    if let Some(key) = parsed.repeated_key {
                        ensure!(content != Content::Settings, "{origin}: {key}");
                        console.note("warning", &format!("{origin}: {key}; the last value counts"));
                    }
                    files.push(File { path, was_found, documents: parsed.documents });
                }
                Err(error) if was_found && content != Content::Export && !must_be_understood(&path, &bytes) => {
                    skipped += 1;
                    if skipped <= SHOWN_STRAYS {
                        console.note(
                            "warning",
                            &format!("skipped {origin}, which is no manifest: {}", error.root_cause()),
                        );
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }
    if skipped > SHOWN_STRAYS {
        console.note("warning", &format!("skipped {} more files that are no manifests", skipped - SHOWN_STRAYS));
    }
    Ok(files)
}

pub fn origin(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// A LoadBalancer or a kustomization with a typo must not pass for somebody's template.
fn must_be_understood(path: &Path, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let is_template = text.contains("{{") || text.contains("{%");
    let is_load_balancer = text.lines().any(|line| line.trim_end() == "kind: Service") && text.contains("LoadBalancer");
    (is_load_balancer || path.file_stem().is_some_and(|stem| stem == "kustomization")) && !is_template
}

/// Links to folders are not followed, so there can be no loop.
fn manifests_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = || format!("cannot read {}", folder.display());
    let mut entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>).with_context(unreadable)?;
    entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    entries.sort_by_key(fs::DirEntry::path);

    let mut paths = Vec::new();
    for entry in entries {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if entry.file_type().with_context(unreadable)?.is_dir() {
            paths.extend(manifests_below(&path)?);
        } else if matches!(extension.to_str(), Some("yaml" | "yml" | "json")) && path.is_file() {
            paths.push(path);
        }
    }
    Ok(paths)
}

fn bytes(path: &Path, console: &Console) -> Result<Vec<u8>> {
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
