//! What `vipam lock` prints.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::Serialize;
use vipam::{Simulator, joined, listed};

use crate::load::repository::Repository;
use crate::print::{safe, table};
use crate::resolver::Lock;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub file: String,
    pub up_to_date: bool,
    pub written: bool,
    /// Whether the cluster has exactly this lock. Only `--check --cluster` looks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed: Option<bool>,
    services: Vec<Row>,
    on_request: BTreeSet<String>,
    on_request_before: BTreeSet<String>,
    found: Vec<Found>,
}

/// An address of a pool that stands in the repository.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Found {
    address: IpAddr,
    /// Empty if it is on request.
    reserved_for: Vec<String>,
    /// Each as `file:line`.
    places: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    service: String,
    addresses: Vec<IpAddr>,
    before: Vec<IpAddr>,
}

impl Report {
    pub fn new(file: &str, old: Option<&Lock>, new: &Lock, repository: &Repository, running: &Simulator) -> Self {
        let up_to_date = old == Some(new);
        let old = old.cloned().unwrap_or_default();
        let keys: BTreeSet<_> = old.reservations.keys().chain(new.reservations.keys()).collect();
        let row = |key| Row {
            addresses: new.entry(key).collect(),
            before: old.entry(key).collect(),
            service: key.to_string(),
        };
        let services = keys.into_iter().map(row).collect();
        let owners = new.owners();
        let found = |(&address, places): (&IpAddr, &Vec<String>)| {
            let owners = owners.get(&address).map_or(running.owners(address), Vec::as_slice);
            let found = Found {
                address,
                reserved_for: owners.iter().map(ToString::to_string).collect(),
                places: places.clone(),
            };
            (running.is_pooled(address) && !running.is_excluded(address)).then_some(found)
        };
        Self {
            file: file.to_owned(),
            installed: None,
            found: repository.mentions.iter().filter_map(found).collect(),
            up_to_date,
            written: false,
            services,
            on_request: new.on_request.clone(),
            on_request_before: old.on_request,
        }
    }

    pub fn on_request_and_why(&self) -> impl Iterator<Item = String> {
        let on_request = self.found.iter().filter(|found| found.reserved_for.is_empty());
        on_request.map(|found| format!("{} is on request, since it stands in {}", found.address, listed(&found.places)))
    }

    /// What was found, and what changes.
    pub fn render(&self) -> String {
        let changed = self.services.iter().filter(|row| row.addresses != row.before);
        let mut rows: Vec<_> =
            changed.map(|row| [row.service.clone(), joined(&row.addresses, ","), joined(&row.before, ",")]).collect();
        if self.on_request != self.on_request_before {
            rows.push(["(on request)".into(), joined(&self.on_request, ","), joined(&self.on_request_before, ",")]);
        }
        let changes = if rows.is_empty() { String::new() } else { table(["SERVICE", "ADDRESSES", "BEFORE"], rows) };
        let cells = |found: &Found| {
            let kept = if found.reserved_for.is_empty() { "(on request)".into() } else { found.reserved_for.join(",") };
            [found.address.to_string(), kept, listed(&found.places)]
        };
        let found = table(["FOUND", "KEPT FOR", "IN"], self.found.iter().map(cells)) + "\n";
        let found = if self.found.is_empty() { "" } else { &found };
        let verdict = match (self.up_to_date, self.written) {
            (true, _) if self.installed == Some(false) => "is not what the cluster has; upgrade the release with it",
            (true, _) => "is up to date",
            (_, true) => "is written",
            _ => "is out of date; run `vipam lock` without --check",
        };
        format!("{found}{changes}{} {verdict}\n", safe(&self.file))
    }
}
