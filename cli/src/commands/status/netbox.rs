//! The addresses in the form of NetBox's bulk import.

use std::net::IpAddr;

use anyhow::Result;
use ipnet::IpNet;
use vipam::{ServiceKey, Simulator, joined};

use crate::common::Common;
use crate::print::safe;

/// NetBox's limit.
const DESCRIPTION_CHARACTERS: usize = 200;

pub fn csv(simulator: &Simulator, common: &Common) -> Result<String> {
    let mut addresses = simulator.held();
    addresses.extend(simulator.reservations().map(|(address, _)| address));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["address", "status", "description"])?;
    for address in addresses {
        let (status, services) = users(address, simulator);
        if services.iter().any(|service| common.selects(service)) {
            // With a word in front, no name can pass for a formula in a spreadsheet.
            let description = safe(&format!("Service {}", joined(services, ", ")));
            let description: String = description.chars().take(DESCRIPTION_CHARACTERS).collect();
            writer.write_record([&IpNet::from(address).to_string(), status, &description])?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn users(address: IpAddr, simulator: &Simulator) -> (&'static str, Vec<&ServiceKey>) {
    match &simulator.holders(address)[..] {
        [] => ("reserved", simulator.owners(address).iter().collect()),
        holders => ("active", holders.iter().map(|holder| holder.key()).collect()),
    }
}
