//! One address, with its past holders.

use std::net::IpAddr;

use anyhow::Result;
use humantime::format_rfc3339_seconds;
use serde::Serialize;
use vipam::{MemoryEntry, Simulator};

use super::address::{AddressRow, address_row, sentence};
use crate::common::Common;
use crate::print::table;

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    now: AddressRow<'a>,
    /// The latest first.
    history: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    service: String,
    since: String,
    until: Option<String>,
}

pub fn show(address: IpAddr, simulator: &Simulator, common: &Common) -> Result<()> {
    let time = |time| format_rfc3339_seconds(time).to_string();
    let row = |entry: &MemoryEntry| Row {
        service: entry.holder.to_string(),
        since: time(entry.since),
        until: entry.until.map(time),
    };
    let history = simulator.memory().entries().iter().rev().filter(|entry| entry.address == address).map(row).collect();
    common.print(&Report { now: address_row(simulator, address), history }, |report| {
        let cells = |row: &Row| [row.service.clone(), row.since.clone(), row.until.clone().unwrap_or_default()];
        match &report.history[..] {
            [] => sentence(&report.now),
            rows => {
                format!("{}\n{}", sentence(&report.now), table(["HOLDER", "SINCE", "UNTIL"], rows.iter().map(cells)))
            }
        }
    })
}
