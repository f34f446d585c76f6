//! The addresses of one Service.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::Serialize;
use vipam::{Service, Simulator, joined, listed};

use super::address::{AddressRow, address_row, sentence};
use crate::common::Common;
use crate::print::safe;

#[derive(Serialize)]
struct Report<'a> {
    service: String,
    served: bool,
    /// Those of its addresses that vipam chose.
    assigned: Vec<String>,
    addresses: Vec<AddressRow<'a>>,
}

/// `name` is `namespace/name`, or a name that only one Service has.
pub fn show(name: &str, simulator: &Simulator, common: &Common) -> Result<()> {
    let service = find(name, simulator, common)?;
    let own: BTreeSet<_> = service.addresses().chain(service.status().iter().copied()).collect();
    let report = Report {
        service: service.key().to_string(),
        served: simulator.settings().serves(service),
        assigned: own.iter().filter(|address| service.was_assigned(**address)).map(ToString::to_string).collect(),
        addresses: own.iter().map(|address| address_row(simulator, *address)).collect(),
    };
    common.print(&report, |report| {
        let summary = match &report.assigned[..] {
            _ if !report.served => "is not served by vipam".to_owned(),
            _ if own.is_empty() && service.has_dynamic_address() => "leaves its address to DHCP or DNS".to_owned(),
            _ if own.is_empty() => "has no address; `vipam doctor` says why".to_owned(),
            [] => "asked for its address, or had it before".to_owned(),
            assigned => format!("was assigned {}", joined(assigned, " and ")),
        };
        safe(&format!("{} {summary}", report.service))
            + "\n"
            + &report.addresses.iter().map(sentence).collect::<String>()
    })
}

fn find<'a>(name: &str, simulator: &'a Simulator, common: &Common) -> Result<&'a Service> {
    let is_meant = |service: &&Service| match name.split_once('/') {
        Some((namespace, name)) => service.key().namespace == namespace && service.key().name == name,
        None => service.key().name == name && common.selects(service.key()),
    };
    match simulator.services().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("{name:?} is neither an address nor the name of a Service"),
        ref all => bail!("{name:?} may be {}; add the namespace", listed(all.iter().map(|service| service.key()))),
    }
}
