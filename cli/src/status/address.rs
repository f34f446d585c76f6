//! Who holds one address, or why it cannot be had.

use std::net::IpAddr;

use serde::Serialize;
use vipam::Service;
use vipam::survey::{Standing, Survey};

use crate::output::{joined, safe, table};

#[derive(Serialize)]
pub struct AddressRow {
    address: IpAddr,
    state: &'static str,
    reason: String,
    pools: Vec<String>,
    holders: Vec<Holder>,
    /// Whether two of them hold it against the sharing rules.
    duplicate: bool,
}

#[derive(Serialize)]
struct Holder {
    service: String,
    ports: Vec<String>,
}

pub fn address_row(survey: &Survey, address: IpAddr) -> AddressRow {
    let holder = |service: &Service| Holder {
        service: service.key().to_string(),
        ports: service.ports().iter().map(ToString::to_string).collect(),
    };
    let holders: Vec<_> = survey.holders(address).into_iter().map(holder).collect();
    let (state, reason) = match survey.standing(address) {
        Standing::Held => {
            let holders = holders.iter().map(|holder| format!("{} on {}", holder.service, joined(&holder.ports, ",")));
            ("held", format!("is held by {}", joined(holders, " and ")))
        }
        Standing::IpAddressObject => ("held", "is held by an IPAddress object".into()),
        Standing::Excluded => ("excluded", "is excluded".into()),
        Standing::Reserved(owners) => ("reserved", format!("is reserved for {}", joined(owners, " and "))),
        Standing::Draining => ("draining", "is not given out, because its pool is draining".into()),
        Standing::OnRequest => {
            ("onRequest", "is free, but given on request only: it ends in .0 or .255, or is a skipped end".into())
        }
        Standing::Free => ("free", "is free".into()),
        Standing::Outside => ("outside", "is in no pool".into()),
    };
    let duplicate =
        holders.len() > 1 && survey.holders(address).iter().any(|holder| survey.rival(holder, &[address]).is_some());
    AddressRow {
        address,
        duplicate,
        state,
        reason,
        pools: survey.pools_overlapping(address..=address).into_iter().map(str::to_owned).collect(),
        holders,
    }
}

pub fn sentence(row: &AddressRow) -> String {
    let pools = if row.pools.is_empty() { String::new() } else { format!(" (pool {})", joined(&row.pools, ", ")) };
    safe(&format!("{}{pools} {}", row.address, row.reason)) + "\n"
}

pub fn addresses_table(addresses: &[AddressRow]) -> Option<String> {
    let rows = addresses.iter().flat_map(|row| {
        row.holders.iter().map(|holder| {
            [
                format!("{}{}", row.address, if row.duplicate { " (duplicate)" } else { "" }),
                joined(&row.pools, ","),
                holder.service.clone(),
                joined(&holder.ports, ","),
            ]
        })
    });
    (!addresses.is_empty()).then(|| table(["ADDRESS", "POOL", "SERVICE", "PORTS"], rows))
}
