//! Finds and reads the files that a command is given.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::console::Console;
use crate::documents::{Document, parse};

/// Room for `kubectl get services -A -o yaml` on a cluster of 30,000 Services.
const MAX_BYTES: usize = 128 << 20;

/// Reads files, the YAML and JSON files below folders, and `-` for standard input.
pub fn read(paths: &[PathBuf], console: &Console) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for path in paths {
        if path.is_dir() {
            documents.extend(read(
                &manifests_in(path).with_context(|| format!("cannot read {}", path.display()))?,
                console,
            )?);
        } else if path == Path::new("-") {
            documents.extend(read_stream("standard input", console.take_input()?)?);
        } else {
            let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            documents.extend(read_stream(&path.display().to_string(), file)?);
        }
    }
    Ok(documents)
}

/// Links to folders are not followed, so there can be no loop.
fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (entry, known) = (entry?, ["yaml", "yml", "json"]);
        let is_manifest = entry
            .path()
            .extension()
            .is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)));
        if !entry.file_name().to_string_lossy().starts_with('.')
            && (entry.file_type()?.is_dir() || (is_manifest && entry.path().is_file()))
        {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn read_stream(origin: &str, stream: impl Read) -> Result<Vec<Document>> {
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {origin}"))?;
    ensure!(bytes.len() <= MAX_BYTES, "{origin} is larger than {} MiB", MAX_BYTES >> 20);
    parse(origin, &bytes)
}
