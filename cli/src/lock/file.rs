//! `vipam.lock.yaml`

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use vipam::ServiceKey;

use crate::console::Console;
use crate::documents::{items, split, text};
use crate::files::{self, Content};
use crate::output::joined;

const HEADER: &str = "# Written by `vipam lock`. Give it to Helm after your own values.\n";
const RESERVATIONS: &str = "reservations";
const ON_REQUEST: &str = "onRequest";

#[derive(Clone, Default, PartialEq)]
pub struct Lock {
    /// No entry is empty.
    pub reservations: BTreeMap<ServiceKey, BTreeSet<IpAddr>>,
    /// As text, since the user's own may be ranges.
    pub on_request: BTreeSet<String>,
}

impl Lock {
    /// `None` if there is no such file. One with anything else in it is refused, since that would be overwritten.
    pub fn read(path: &Path, console: &Console) -> Result<Option<Self>> {
        ensure!(!path.is_dir(), "{} is a folder; --file names the lock itself", path.display());
        if !path.exists() {
            return Ok(None);
        }
        let files = files::read(&[path.to_owned()], Content::Settings, console)?;
        let documents: Vec<_> = files.iter().flat_map(|file| &file.documents).map(|each| each.unpack().value).collect();
        let has_only = |value: &Value, keys: &[&str]| {
            value.is_null() || value.as_object().is_some_and(|map| map.keys().all(|key| keys.contains(&key.as_str())))
        };
        let lock = match &documents[..] {
            [] => Ok(Self::default()),
            [only] if has_only(only, &["settings"]) && has_only(&only["settings"], &[RESERVATIONS, ON_REQUEST]) => {
                Self::of_settings(&only["settings"])
            }
            _ => bail!(
                "{} is no lock: it has more than settings.{RESERVATIONS} and settings.{ON_REQUEST}",
                path.display()
            ),
        };
        lock.map(Some).with_context(|| path.display().to_string())
    }

    fn of_settings(settings: &Value) -> Result<Self> {
        let entries = &settings[RESERVATIONS];
        ensure!(entries.is_null() || entries.is_object(), "{RESERVATIONS} must be a map");
        let mut lock = Self { on_request: on_request(settings), ..Self::default() };
        for (name, addresses) in entries.as_object().into_iter().flatten() {
            let key = ServiceKey::parse(name).with_context(|| format!("the key {name:?} is not namespace/name"))?;
            for entry in list(addresses) {
                let address = entry.parse().ok().with_context(|| format!("{key}: {entry:?} is not one address"))?;
                lock.reservations.entry(key.clone()).or_default().insert(address);
            }
        }
        Ok(lock)
    }

    pub fn entry(&self, key: &ServiceKey) -> impl Iterator<Item = IpAddr> + use<'_> {
        self.reservations.get(key).into_iter().flatten().copied()
    }

    pub fn extend(&mut self, key: &ServiceKey, addresses: impl IntoIterator<Item = IpAddr>) {
        addresses.into_iter().for_each(|address| _ = self.reservations.entry(key.clone()).or_default().insert(address));
    }

    pub fn remove(&mut self, key: &ServiceKey, address: IpAddr) {
        let others = self.reservations.remove(key).into_iter().flatten().filter(|other| *other != address);
        self.extend(key, others);
    }

    /// What Helm makes of `settings` and this.
    pub fn over(&self, settings: &Value) -> Value {
        let reservations: BTreeMap<_, _> = self.reservations.iter().map(|(key, all)| (name(key), all)).collect();
        let mut own = json!({RESERVATIONS: reservations});
        if !self.on_request.is_empty() {
            own[ON_REQUEST] = json!(self.on_request);
        }
        let mut merged = settings.clone();
        json_patch::merge(&mut merged, &own);
        merged
    }

    /// One line for each Service, so that a diff shows who moved.
    fn render(&self) -> String {
        let mut text = format!("{HEADER}settings:\n  {RESERVATIONS}:");
        text += if self.reservations.is_empty() { " {}\n" } else { "\n" };
        for (key, addresses) in &self.reservations {
            let addresses = joined(addresses.iter().map(|address| scalar(&address.to_string())), ", ");
            text += &format!("    {}: [{addresses}]\n", scalar(&name(key)));
        }
        if !self.on_request.is_empty() {
            let mut entries: Vec<_> = self.on_request.iter().collect();
            entries.sort_by_key(|entry| entry.split(['-', '/']).next()?.parse::<IpAddr>().ok());
            text += &format!("  {ON_REQUEST}:\n");
            text.extend(entries.into_iter().map(|entry| format!("    - {}\n", scalar(entry))));
        }
        text
    }

    /// Replaces the file in one step, so that a failure leaves the old one whole.
    pub fn write(&self, path: &Path) -> Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let permissions = path.metadata().map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let write = || {
            let mut new =
                tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&path))?;
            new.write_all(self.render().as_bytes())?;
            new.as_file().sync_all()?;
            new.persist(&path).map(drop).map_err(std::io::Error::from)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// The entries of `onRequest` in some settings.
pub fn on_request(settings: &Value) -> BTreeSet<String> {
    list(&settings[ON_REQUEST]).collect()
}

/// The top-level `reservations` of some settings, as text.
pub fn reservations(settings: &Value) -> BTreeMap<ServiceKey, BTreeSet<String>> {
    let entries =
        settings[RESERVATIONS].as_object().into_iter().flatten().filter(|(_, addresses)| !addresses.is_null());
    entries.filter_map(|(name, addresses)| Some((ServiceKey::parse(name)?, list(addresses).collect()))).collect()
}

fn list(value: &Value) -> impl Iterator<Item = String> {
    let parts = if value.is_array() { items(value) } else { std::slice::from_ref(value) };
    let texts = parts.iter().filter(|part| !part.is_null()).map(|part| text(part).unwrap_or_else(|| part.to_string()));
    texts.flat_map(|text| split(&text).collect::<Vec<_>>())
}

/// A key's `Display` is for messages, and cuts long names short.
fn name(key: &ServiceKey) -> String {
    format!("{}/{}", key.namespace, key.name)
}

/// YAML 1.1 takes some IPv6 addresses for numbers.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|each| each.is_ascii_alphanumeric() || "./-".contains(each));
    if is_plain { text.to_owned() } else { json!(text).to_string() }
}
