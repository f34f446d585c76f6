//! People edit `vipam.lock.yaml` and review its diff, so rewriting it must keep their comments and move no line.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use vipam::{joined, listed};

use crate::load::files;
use crate::print::Console;
use crate::resolver::{Lock, ON_REQUEST, RESERVATIONS, full_name};

const HEADER: &str = "# Written by `vipam lock`. Give it to Helm after your own values.";
/// The chart's value by which it notices an upgrade without the lock.
const MARK: &str = "lock";
const SETTINGS: &str = "settings";

/// Other runs wait while this is open, so that none writes over the entries of another.
pub struct LockFile {
    path: PathBuf,
    /// `None` if there is no such file.
    pub lock: Option<Lock>,
    /// By the key or the `onRequest` item that they go with. Those at the end of the file go with "".
    comments: BTreeMap<String, Comments>,
    _folder: fs::File,
}

#[derive(Default)]
struct Comments {
    above: Vec<String>,
    beside: String,
}

impl LockFile {
    pub fn open(given: &Path, console: &Console) -> Result<Self> {
        ensure!(!given.is_dir(), "{} is a folder; --file names the lock itself", given.display());
        let path = given.canonicalize().or_else(|_| std::path::absolute(given))?;
        // The file is replaced when it is written, so it is its folder that is held.
        let hold = || fs::File::open(path.parent().unwrap_or(&path)).and_then(|folder| folder.lock().map(|()| folder));
        let _folder = hold().with_context(|| format!("cannot open the folder of {}", given.display()))?;
        if !path.exists() {
            let comments = [(MARK.to_owned(), Comments { above: vec![HEADER.into()], ..Comments::default() })].into();
            return Ok(Self { path, lock: None, comments, _folder });
        }
        let documents: Vec<_> = files::settings(given, console)?.iter().map(|each| each.unpack().value).collect();
        let has_only = |value: &Value, keys: [&str; 2]| {
            value.is_null() || value.as_object().is_some_and(|map| map.keys().all(|key| keys.contains(&key.as_str())))
        };
        let lock = match &documents[..] {
            [] => Lock::default(),
            [only] if has_only(only, [MARK, SETTINGS]) && has_only(&only[SETTINGS], [RESERVATIONS, ON_REQUEST]) => {
                Lock::of_settings(&only[SETTINGS]).with_context(|| given.display().to_string())?
            }
            // Anything else would be written over.
            _ => bail!(
                "{} is no lock: it has more than settings.{RESERVATIONS} and settings.{ON_REQUEST}",
                given.display()
            ),
        };
        let comments = comments_in(&encoding_rs::UTF_8.decode(&files::bytes(given, console)?).0);
        Ok(Self { path, lock: Some(lock), comments, _folder })
    }

    /// Replaces the file in one step, so that a failure leaves the old one whole.
    pub fn write(mut self, lock: &Lock, console: &Console) -> Result<()> {
        let (text, path) = (self.render(lock), &self.path);
        let write = || {
            let mut builder = tempfile::Builder::new();
            let mut new =
                builder.permissions(Permissions::from_mode(0o666)).tempfile_in(path.parent().unwrap_or(path))?;
            // The umask is for a new file only.
            path.metadata().map_or(Ok(()), |old| new.as_file().set_permissions(old.permissions()))?;
            new.write_all(text.as_bytes())?;
            new.as_file().sync_all()?;
            new.persist(path).map(drop).map_err(std::io::Error::from)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        if !self.comments.is_empty() {
            console.note("warning", &format!("the comments on {} went with their lines", listed(self.comments.keys())));
        }
        Ok(())
    }

    /// One line for each Service, so that a diff shows who moved. It takes the comments that it has used.
    fn render(&mut self, lock: &Lock) -> String {
        let empty = if lock.reservations.is_empty() { " {}" } else { "" };
        let mut lines = vec![
            (MARK.to_owned(), "", format!("{MARK}: true")),
            (SETTINGS.to_owned(), "", format!("{SETTINGS}:")),
            (RESERVATIONS.to_owned(), "  ", format!("{RESERVATIONS}:{empty}")),
        ];
        for (key, addresses) in &lock.reservations {
            let addresses = joined(addresses.iter().map(|address| scalar(&address.to_string())), ", ");
            lines.push((full_name(key), "    ", format!("{}: [{addresses}]", scalar(&full_name(key)))));
        }
        let mut entries: Vec<_> = lock.on_request.iter().collect();
        entries.sort_by_key(|entry| entry.split(['-', '/']).next()?.parse::<IpAddr>().ok());
        lines.extend((!entries.is_empty()).then(|| (ON_REQUEST.to_owned(), "  ", format!("{ON_REQUEST}:"))));
        lines.extend(entries.into_iter().map(|entry| (entry.clone(), "    ", format!("- {}", scalar(entry)))));

        let mut text = String::new();
        for (anchor, indent, line) in lines {
            let Comments { above, beside } = self.comments.remove(&anchor).unwrap_or_default();
            text.extend(above.into_iter().chain([line + &beside]).map(|line| format!("{indent}{line}\n")));
        }
        text.extend(self.comments.remove("").into_iter().flat_map(|last| last.above).map(|line| line + "\n"));
        text
    }
}

/// No name or address has a `#` in it, so each one starts a comment.
fn comments_in(text: &str) -> BTreeMap<String, Comments> {
    let (mut found, mut above, mut key) = (BTreeMap::<String, Comments>::new(), Vec::new(), None);
    for line in text.lines() {
        let (content, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        let (content, comment) = (content.trim(), comment.trim_end());
        let unquoted = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
        if content.is_empty() || content == "---" {
            above.extend((!comment.is_empty()).then(|| comment.to_owned()));
            continue;
        }
        // Comments at the top of the file stay there.
        if key.is_none() && !above.is_empty() {
            found.entry(MARK.into()).or_default().above.append(&mut above);
        }
        let item = content.strip_prefix("- ");
        if let (None, Some((name, _))) = (item, format!("{content} ").split_once(": ")) {
            key = Some(unquoted(name));
        }
        let anchor = item.filter(|_| key.as_deref() == Some(ON_REQUEST)).map(unquoted).or(key.clone());
        if !above.is_empty() || !comment.is_empty() {
            let comments = found.entry(anchor.unwrap_or_else(|| MARK.into())).or_default();
            comments.above.append(&mut above);
            comments.beside += &if comment.is_empty() { String::new() } else { format!(" {comment}") };
        }
    }
    if !above.is_empty() {
        found.entry(if key.is_none() { MARK } else { "" }.into()).or_default().above.append(&mut above);
    }
    found
}

/// YAML 1.1 takes some IPv6 addresses for numbers.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|each| each.is_ascii_alphanumeric() || "./-".contains(each));
    if is_plain { text.to_owned() } else { json!(text).to_string() }
}
