//! `vipam status --map`

use std::net::IpAddr;

use anstyle::AnsiColor;
use vipam::{Availability, Simulator, Usage, joined};

use crate::print::{paint, safe};

const MAP_COLUMNS: usize = 32;
const MAP_CELLS: u128 = 1_024;

pub fn map(simulator: &Simulator, usage: &Usage) -> String {
    let title = format!("{} {}", safe(usage.pool), usage.family);
    if usage.size > MAP_CELLS {
        return format!("{title} is too large to draw\n");
    }
    let cell = |address: &IpAddr| match simulator.availability(*address) {
        Availability::Held | Availability::IpAddressObject => paint(AnsiColor::Cyan, '#'),
        Availability::Reserved(_) => paint(AnsiColor::Yellow, 'r'),
        Availability::Free => ".".into(),
        _ => paint(AnsiColor::BrightBlack, 'x'),
    };
    let mut lines = Vec::new();
    for addresses in simulator.addresses_by_range(usage.pool, usage.family) {
        lines.extend(
            addresses
                .collect::<Vec<_>>()
                .chunks(MAP_COLUMNS)
                .map(|row| (row[0].to_string(), joined(row.iter().map(cell), " "))),
        );
    }
    let width = lines.iter().map(|(first, _)| first.len()).max().unwrap_or(0);
    let grid: String = lines.iter().map(|(first, cells)| format!("{first:<width$}  {cells}\n")).collect();
    format!("{title}   # held   . free   r reserved   x not assigned\n{grid}")
}
