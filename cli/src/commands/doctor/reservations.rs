//! A change of the settings moves no Service, so reservations and exclusions can come to disagree with what is stored.

use std::collections::BTreeMap;

use vipam::{Service, Simulator, names};

use super::report::Report;
use crate::common::Common;
use crate::findings::disagreements::Disagreement;
use crate::findings::{advice, disagreements};

pub fn examine(simulator: &Simulator, common: &Common, report: &mut Report) {
    let is_selected = |service: &&Service| common.selects(service.key()) && !service.is_terminating();
    let mut services: Vec<_> = simulator.served().filter(is_selected).collect();
    services.sort_by_key(|service| service.key());
    for service in &services {
        disagreements(service, simulator, report);
    }
    for (address, owner) in simulator.reservations().filter(|(_, owner)| common.selects(owner)) {
        if !simulator.service(owner).is_some_and(|service| simulator.settings().serves(service)) {
            report.add(
                "unused-reservation",
                format!("{address} is reserved for {owner}, which is no LoadBalancer that vipam serves"),
                "create the Service, correct the name, or remove the entry, as `vipam lock --prune` does",
            );
        }
    }

    let pins = services.iter().flat_map(|service| service.addresses().map(move |address| (address, service)));
    let exposed =
        pins.filter(|(address, service)| !service.was_assigned(*address) && simulator.is_assignable(*address));
    let exposed: BTreeMap<_, _> = exposed.map(|(address, service)| (address, service.key())).collect();
    if !exposed.is_empty() {
        report.note("lock", advice::exposed_pins(&exposed));
    }
    let mut placed_by_order: Vec<_> =
        simulator.placed_by_order().into_iter().filter(is_selected).map(Service::key).collect();
    placed_by_order.sort();
    if !placed_by_order.is_empty() {
        report.note("lock", advice::placed_by_order(placed_by_order));
    }
}

fn disagreements(service: &Service, simulator: &Simulator, report: &mut Report) {
    for (address, why) in disagreements::of(service, simulator) {
        let check = match why {
            Disagreement::Excluded => "excluded",
            Disagreement::ReservedFor(_) => "reserved",
            Disagreement::BelongsAt(_) => "off-reservation",
        };
        let to_move = if simulator.is_pinned(service, address) {
            "change its manifest".to_owned()
        } else if service.was_assigned(address) {
            "run `vipam reconcile --follow-settings`".to_owned()
        } else {
            format!("annotate it with {}={address}", names::REASSIGN)
        };
        let problem = format!("{} holds {address}, which {why}", service.key());
        report.add(check, problem, format!("correct the settings, or to move it, {to_move}"));
    }
}
