//! Builds a kustomization with the real `kubectl kustomize`, which runs no plugin unless it is told to.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use crate::load::documents::{Packed, items, parse};

const CAUSE_BYTES: usize = 300;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn is_kustomization(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

/// The kustomization of `folder`, if it has one.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The files that a kustomization in `folder` names under any key, and the folders that have a kustomization.
pub fn references(kustomization: &Value, folder: &Path) -> BTreeSet<PathBuf> {
    fn strings<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        found.extend(value.as_str());
        value.as_object().into_iter().flat_map(Map::values).chain(items(value)).for_each(|inner| strings(inner, found));
    }
    let mut found = Vec::new();
    // A plain value such as the namespace may happen to be the name of a folder.
    let values = kustomization.as_object().into_iter().flat_map(Map::values);
    values.filter(|value| !value.is_string()).for_each(|value| strings(value, &mut found));
    // A generator takes `key=file` too.
    let paths = found.into_iter().filter_map(|text| text.rsplit('=').next()).map(Path::new);
    let paths = paths.filter(|path| path.is_relative()).map(|path| without_dots(&folder.join(path)));
    paths.filter(|path| path != folder && (path.is_file() || file_in(path).is_some())).collect()
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut clean, part| {
        if part == Component::ParentDir {
            _ = clean.pop()
        } else {
            clean.push(part)
        }
        clean
    })
}

/// What Flux and Argo CD make of a kustomization: a list gets longer, and any other key is replaced.
pub fn with_additions(mut kustomization: Map<String, Value>, additions: &Map<String, Value>) -> Value {
    for (key, addition) in additions {
        match (kustomization.entry(key).or_insert(Value::Null), addition) {
            (Value::Array(list), Value::Array(more)) => list.extend(more.iter().cloned()),
            (value, _) => json_patch::merge(value, addition),
        }
    }
    kustomization.into()
}

/// Builds `folder`, with `edited` in the place of its own kustomization if that is given.
pub fn build(folder: &Path, edited: Option<&Value>, origin: &str) -> Result<Vec<Packed>> {
    let Some(edited) = edited else { return kubectl(folder, origin) };
    // The repository must stay as it is, so links to what the kustomization names are laid out alike elsewhere.
    let scratch = tempfile::tempdir()?;
    let mirror = |path: &Path| scratch.path().join(path.strip_prefix("/").unwrap_or(path));
    fs::create_dir_all(mirror(folder))?;
    fs::write(mirror(folder).join(FILE_NAMES[0]), edited.to_string())?;
    // A folder comes before its files, which then exist already.
    for path in references(edited, folder) {
        let link = mirror(&path);
        if !link.exists() {
            link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(&path, &link))?;
        }
    }
    kubectl(&mirror(folder), origin)
        .map_err(|error| anyhow::anyhow!(format!("{error:#}").replace(&*scratch.path().to_string_lossy(), "")))
}

fn kubectl(folder: &Path, origin: &str) -> Result<Vec<Packed>> {
    let output = Command::new("kubectl")
        // Flux builds with this too.
        .args(["kustomize", "--load-restrictor=LoadRestrictionsNone"])
        .arg(folder)
        // A kuberc could turn plugins on.
        .env("KUBERC", "off")
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null())
        .output()
        .context("cannot run kubectl")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    // kustomize wraps the cause in a line for each level, and ends with the cause itself.
    let last = errors.lines().rfind(|line| line.contains(char::is_alphabetic)).unwrap_or_default();
    let last = last.trim().trim_start_matches(['`', ':', ' ']);
    ensure!(output.status.success(), "{}", &last[last.ceil_char_boundary(last.len().saturating_sub(CAUSE_BYTES))..]);
    Ok(parse(origin, &output.stdout)?.documents)
}
