//! What `vipam lock` prints.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::Serialize;

use super::file::Lock;
use crate::output::{joined, safe, table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub file: String,
    pub up_to_date: bool,
    pub written: bool,
    services: Vec<Row>,
    on_request: BTreeSet<String>,
    on_request_before: BTreeSet<String>,
}

#[derive(Serialize)]
struct Row {
    service: String,
    addresses: Vec<IpAddr>,
    before: Vec<IpAddr>,
}

impl Report {
    pub fn new(file: String, old: Option<&Lock>, new: &Lock) -> Self {
        let up_to_date = old == Some(new);
        let old = old.cloned().unwrap_or_default();
        let keys: BTreeSet<_> = old.reservations.keys().chain(new.reservations.keys()).collect();
        let row = |key| Row {
            addresses: new.entry(key).collect(),
            before: old.entry(key).collect(),
            service: key.to_string(),
        };
        let services = keys.into_iter().map(row).collect();
        Self {
            file,
            up_to_date,
            written: false,
            services,
            on_request: new.on_request.clone(),
            on_request_before: old.on_request,
        }
    }

    /// Only what changes.
    pub fn render(&self) -> String {
        let changed = self.services.iter().filter(|row| row.addresses != row.before);
        let mut rows: Vec<_> =
            changed.map(|row| [row.service.clone(), joined(&row.addresses, ","), joined(&row.before, ",")]).collect();
        if self.on_request != self.on_request_before {
            rows.push(["(on request)".into(), joined(&self.on_request, ","), joined(&self.on_request_before, ",")]);
        }
        let changes = if rows.is_empty() { String::new() } else { table(["SERVICE", "ADDRESSES", "BEFORE"], rows) };
        let verdict = match (self.up_to_date, self.written) {
            (true, _) => "is up to date",
            (_, true) => "is written",
            _ => "is out of date; run `vipam lock` without --check",
        };
        format!("{changes}{} {verdict}\n", safe(&self.file))
    }
}
