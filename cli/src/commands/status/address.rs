//! Who holds one address, or why it cannot be had.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use serde::Serialize;
use vipam::{Availability, Service, Simulator, Usage, joined};

use crate::print::{safe, table};

const SHOWN_POOLS: usize = 3;

#[derive(Serialize)]
pub struct AddressRow<'a> {
    address: IpAddr,
    state: &'static str,
    reason: String,
    pools: Rc<[&'a str]>,
    holders: Vec<Holder>,
    /// Whether two of them hold it against the sharing rules.
    duplicate: bool,
}

#[derive(Serialize)]
struct Holder {
    service: String,
    ports: Vec<String>,
}

pub fn address_row<'a>(simulator: &'a Simulator, address: IpAddr) -> AddressRow<'a> {
    row_in(simulator, address, simulator.pools_overlapping(address..=address).into())
}

/// For `addresses` in ascending order. Two have the same pools unless a range starts or ends between them.
pub fn address_rows<'a>(
    simulator: &'a Simulator,
    usage: &[Usage],
    addresses: impl Iterator<Item = IpAddr>,
) -> Vec<AddressRow<'a>> {
    let ranges = usage.iter().flat_map(|usage| simulator.ranges(usage.pool));
    let edges: BTreeSet<_> = ranges.flat_map(|range| [*range.start(), *range.end()]).collect();
    let mut rows: Vec<AddressRow> = Vec::new();
    for address in addresses {
        rows.push(match rows.last().filter(|last| edges.range(last.address..=address).next().is_none()) {
            Some(last) => row_in(simulator, address, Rc::clone(&last.pools)),
            None => address_row(simulator, address),
        });
    }
    rows
}

fn row_in<'a>(simulator: &Simulator, address: IpAddr, pools: Rc<[&'a str]>) -> AddressRow<'a> {
    let holder = |service: &Service| Holder {
        service: service.key().to_string(),
        ports: service.ports().iter().map(ToString::to_string).collect(),
    };
    let holders: Vec<_> = simulator.holders(address).into_iter().map(holder).collect();
    let (state, reason) = match simulator.availability(address) {
        Availability::Held => {
            let holders = holders.iter().map(|holder| format!("{} on {}", holder.service, joined(&holder.ports, ",")));
            ("held", format!("is held by {}", joined(holders, " and ")))
        }
        Availability::IpAddressObject => ("held", "is held by an IPAddress object".into()),
        Availability::Excluded => ("excluded", "is excluded".into()),
        Availability::Reserved(owners) => ("reserved", format!("is reserved for {}", joined(owners, " and "))),
        Availability::Draining => ("draining", "is not given out, because its pool is draining".into()),
        Availability::OnRequest => (
            "onRequest",
            "is free, but given on request only: it ends in .0 or .255, is a skipped end, or is in onRequest".into(),
        ),
        Availability::Free => ("free", "is free".into()),
        Availability::Outside => ("outside", "is in no pool".into()),
    };
    AddressRow { address, duplicate: simulator.is_contested(address), state, reason, pools, holders }
}

/// Who holds `address`, or why it cannot be had.
pub fn describe_address(simulator: &Simulator, address: IpAddr) -> String {
    sentence(&address_row(simulator, address)).trim_end().to_owned()
}

pub fn sentence(row: &AddressRow) -> String {
    let pools =
        if row.pools.is_empty() { String::new() } else { format!(" (pool {})", joined(row.pools.iter(), ", ")) };
    safe(&format!("{}{pools} {}", row.address, row.reason)) + "\n"
}

pub fn addresses_table(addresses: &[AddressRow]) -> Option<String> {
    let rows = addresses.iter().flat_map(|row| {
        row.holders.iter().map(|holder| {
            [
                format!("{}{}", row.address, if row.duplicate { " (duplicate)" } else { "" }),
                first_few(&row.pools),
                holder.service.clone(),
                joined(&holder.ports, ","),
            ]
        })
    });
    (!addresses.is_empty()).then(|| table(["ADDRESS", "POOL", "SERVICE", "PORTS"], rows))
}

/// Hundreds of tenants' pools may lie over one range.
fn first_few(pools: &[&str]) -> String {
    match pools.split_at_checked(SHOWN_POOLS) {
        Some((first, rest)) if rest.len() > 1 => format!("{} and {} more", joined(first, ","), rest.len()),
        _ => joined(pools, ","),
    }
}
