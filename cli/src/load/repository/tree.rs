//! The files of a repository, each read as text and, where it is YAML or JSON, as documents.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::pins::Pin;
use super::syncs::Sync;
use super::{kustomize, mentions, pins};
use crate::load::documents::{Packed, parse};
use crate::load::files;
use crate::load::files::real;
use crate::print::Console;

pub struct File {
    /// Without links.
    pub path: PathBuf,
    /// As the user knows it.
    pub origin: String,
    pub found: Found,
    pub documents: Vec<Packed>,
    /// The file is named like YAML or JSON and is neither, as a template is.
    pub is_unreadable: bool,
    pub mentions: Vec<(IpAddr, usize)>,
    /// Those in its text, if it is unreadable.
    pub pins: Vec<(IpAddr, Pin)>,
    pub syncs: Vec<Sync>,
    /// If it is a kustomization, the files that it names, and the kustomizations of the folders that it names.
    pub references: Vec<PathBuf>,
}

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    OnCommandLine,
    InFolder,
    /// Its name, or that of a folder around it, starts with a dot.
    Hidden,
    /// Outside the given folders, because a kustomization or a sync leads there.
    ByReference,
}

impl File {
    pub fn is_kustomization(&self) -> bool {
        kustomize::is_kustomization(&self.path)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

pub struct Tree<'a> {
    /// In the order of the command line.
    pub files: Vec<File>,
    positions: BTreeMap<PathBuf, usize>,
    console: &'a Console,
}

impl<'a> Tree<'a> {
    pub fn read(paths: &[PathBuf], console: &'a Console) -> Result<Self> {
        let mut tree = Self { files: Vec::new(), positions: BTreeMap::new(), console };
        for path in paths {
            if path.is_dir() { tree.add_folder(path, Found::InFolder)? } else { tree.add(path, Found::OnCommandLine)? }
        }
        tree.add_references(0)?;
        Ok(tree)
    }

    /// Reads a folder that a sync names, unless it has been read.
    pub fn follow(&mut self, folder: &Path) -> Result<()> {
        let before = self.files.len();
        self.add_folder(folder, Found::ByReference)?;
        self.add_references(before)
    }

    pub fn get(&self, path: &Path) -> Option<&File> {
        Some(&self.files[*self.positions.get(path)?])
    }

    /// The files in `folder` and below.
    pub fn below(&self, folder: &Path) -> impl Iterator<Item = &File> {
        let after = self.positions.range(folder.to_owned()..);
        after.take_while(move |(path, _)| path.starts_with(folder)).map(|(_, position)| &self.files[*position])
    }

    /// `paths`, and every file that their references lead to.
    pub fn closure(&self, mut paths: Vec<PathBuf>) -> Vec<&File> {
        let (mut seen, mut files) = (BTreeSet::new(), Vec::new());
        while let Some(path) = paths.pop() {
            if let Some(file) = self.get(&path).filter(|file| seen.insert(&file.path)) {
                paths.extend(file.references.iter().cloned());
                files.push(file);
            }
        }
        files
    }

    fn add_folder(&mut self, folder: &Path, found: Found) -> Result<()> {
        // Outside a checkout, a `.gitignore` further up is somebody else's.
        let is_checkout = checkout_of(&real(folder)).is_some();
        let mut walk = files::walk(folder);
        walk.hidden(false).ignore(false).require_git(is_checkout).parents(is_checkout);
        let entries = walk.filter_entry(|entry| entry.file_name() != ".git").build();
        let mut paths = Vec::new();
        for entry in entries {
            match entry {
                Ok(entry) => paths.push(entry.into_path()),
                Err(error) => self.console.note("warning", &format!("skipped {error}")),
            }
        }
        for path in paths.into_iter().chain(tracked_though_ignored(folder)).filter(|path| path.is_file()) {
            let is_hidden = path.strip_prefix(folder)?.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            self.add(&path, if is_hidden { Found::Hidden } else { found })?;
        }
        Ok(())
    }

    fn add_references(&mut self, mut position: usize) -> Result<()> {
        while let Some(file) = self.files.get(position) {
            file.references.clone().iter().try_for_each(|path| self.add(path, Found::ByReference))?;
            position += 1;
        }
        Ok(())
    }

    fn add(&mut self, given: &Path, found: Found) -> Result<()> {
        let (path, origin) = (real(given), files::origin(given));
        if let Some(&position) = self.positions.get(&path) {
            let known = &mut self.files[position].found;
            if found == Found::OnCommandLine || (found, *known) == (Found::InFolder, Found::Hidden) {
                *known = found;
            }
            return Ok(());
        }
        let is_kustomization = kustomize::is_kustomization(&path);
        let is_named_as_yaml = files::is_yaml_or_json(given) || is_kustomization;
        let must_be_read = found == Found::OnCommandLine && (is_named_as_yaml || given.extension().is_none());
        let bytes = match files::bytes(given, self.console) {
            Err(error) if found != Found::OnCommandLine => {
                self.console.note("warning", &format!("{error:#}"));
                return Ok(());
            }
            bytes => bytes?,
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let parsed = (is_named_as_yaml || found == Found::OnCommandLine).then(|| parse(&origin, &bytes));
        let (documents, is_unreadable) = match parsed {
            Some(Ok(parsed)) => {
                if let Some(key) = parsed.repeated_key.filter(|_| found != Found::Hidden) {
                    self.console.note("warning", &format!("{origin}: {key}; the last value counts"));
                }
                (parsed.documents, false)
            }
            Some(Err(error)) if must_be_read || (found != Found::Hidden && is_load_balancer(&text)) => {
                return Err(error);
            }
            _ => (Vec::new(), is_named_as_yaml),
        };
        let folder = path.parent().unwrap_or(&path);
        let kustomization = documents.first().filter(|_| is_kustomization && found != Found::Hidden);
        let named = kustomization.into_iter().flat_map(|each| kustomize::references(&each.unpack().value, folder));
        self.positions.insert(path.clone(), self.files.len());
        self.files.push(File {
            references: named.map(|path| real(&kustomize::file_in(&path).unwrap_or(path))).collect(),
            mentions: mentions::find(&text, &documents),
            pins: if is_unreadable { pins::in_template(&text, &origin) } else { Vec::new() },
            syncs: documents.iter().flat_map(Sync::all_in).collect(),
            path,
            origin,
            found,
            documents,
            is_unreadable,
        });
        Ok(())
    }
}

pub fn checkout_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// Git does not ignore a file that was added by force. Only its index shows those.
fn tracked_though_ignored(folder: &Path) -> Vec<PathBuf> {
    let arguments = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
    let listed = Command::new("git").args(arguments).current_dir(folder).output().map(|output| output.stdout);
    String::from_utf8_lossy(&listed.unwrap_or_default()).split_terminator('\0').map(|name| folder.join(name)).collect()
}

/// One with a typo must not pass for somebody's template.
fn is_load_balancer(text: &str) -> bool {
    let is_template = text.contains("{{") || text.contains("{%");
    text.lines().any(|line| line.trim_end() == "kind: Service") && text.contains("LoadBalancer") && !is_template
}
