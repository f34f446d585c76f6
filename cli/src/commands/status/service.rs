//! The addresses of one Service.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use vipam::{Simulator, joined};

use super::address::{AddressRow, address_row, sentence};
use crate::common::Common;
use crate::findings::steps::{find_service, origin};
use crate::print::safe;

#[derive(Serialize)]
struct Report<'a> {
    service: String,
    served: bool,
    /// Those of its addresses that vipam chose.
    assigned: Vec<String>,
    addresses: Vec<AddressRow<'a>>,
    /// Why it has each.
    reasons: Vec<String>,
}

/// `name` is `namespace/name`, or a name that only one Service has.
pub fn show(name: &str, simulator: &Simulator, common: &Common) -> Result<()> {
    let service = find_service(name, simulator, common)?;
    let own: BTreeSet<_> = service.addresses().chain(service.status().iter().copied()).collect();
    let report = Report {
        service: service.key().to_string(),
        served: simulator.settings().serves(service),
        assigned: own.iter().filter(|address| service.was_assigned(**address)).map(ToString::to_string).collect(),
        reasons: service.addresses().map(|address| origin(simulator, service, address)).collect(),
        addresses: own.iter().map(|address| address_row(simulator, *address)).collect(),
    };
    common.print(&report, |report| {
        let summary = match () {
            _ if !report.served => "is not served by vipam".to_owned(),
            _ if own.is_empty() && service.has_dynamic_address() => "leaves its address to DHCP or DNS".to_owned(),
            _ if own.is_empty() => "has no address; `vipam explain` says why".to_owned(),
            _ if report.reasons.is_empty() => "has an address in its status alone".to_owned(),
            _ => format!("has {}", joined(&report.reasons, ", and ")),
        };
        safe(&format!("{} {summary}", report.service))
            + "\n"
            + &report.addresses.iter().map(sentence).collect::<String>()
    })
}
