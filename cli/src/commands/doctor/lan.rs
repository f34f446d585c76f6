//! `vipam doctor --lan`. A pool that overlaps a router's DHCP range, or another cluster's, looks fine from inside.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::kube_vip::is_pool_key;
use vipam::{Simulator, joined};

use super::report::Report;
use crate::findings::steps::{self, State, Step};
use crate::load::documents::kube_vip::KubeVip;
use crate::load::lan::{self, MAX_ADDRESSES};

pub fn examine(simulator: &Simulator, announcers: &[KubeVip], report: &mut Report) {
    let answers = lan::ask(&addresses(simulator, report));
    let mut foreign = BTreeMap::<_, Vec<_>>::new();
    for (&address, macs) in &answers.devices {
        match simulator.holders(address).first() {
            Some(holder) if simulator.settings().serves(holder) || macs.len() > 1 => {
                if let Step { state: State::Broken, text, remedy, .. } =
                    steps::devices(address, macs, holder, announcers)
                {
                    report.add("lan", format!("{}: {text}", holder.key()), remedy.unwrap_or_default());
                }
            }
            None if !macs.is_empty() => {
                foreign.entry(simulator.pools_overlapping(address..=address)[0]).or_default().push((address, macs));
            }
            _ => {}
        }
    }
    for (pool, found) in foreign {
        let devices = found.iter().map(|(address, macs)| format!("{address} ({})", joined(*macs, ", ")));
        let list = joined(found.iter().map(|(address, _)| format!("\"{address}\"")), ", ");
        let remedy = match is_pool_key(pool) {
            true => format!("kube-vip's keys cannot exclude, so add to the settings: onRequest: [{list}]"),
            false => format!("add to that pool: exclude: [{list}]"),
        };
        report.add(
            "lan",
            format!("pool {pool:?} would give out what a device already has: {}", joined(devices, ", ")),
            remedy,
        );
    }
    // To see nothing at all is not to find nothing.
    let is_blind = answers.devices.is_empty();
    for what in answers.unseen {
        report.add_if(
            is_blind,
            "lan",
            format!("could not see {what}"),
            "run this as root on a machine on that network",
        );
    }
}

/// The held and reserved addresses first, and then all others of each pool for which there is room.
fn addresses(simulator: &Simulator, report: &mut Report) -> Vec<IpAddr> {
    let reserved = simulator.reservations().map(|(address, _)| address);
    let mut all: Vec<_> = simulator.held().into_iter().chain(reserved).filter(|it| simulator.is_pooled(*it)).collect();
    for usage in simulator.usage().iter().filter(|usage| usage.size > 0) {
        let in_pool = simulator.addresses_by_range(usage.pool, usage.family).flatten().take(MAX_ADDRESSES);
        let whole: Vec<_> = in_pool.filter(|address| !simulator.is_excluded(*address)).collect();
        let nearby: BTreeSet<_> = lan::nearby(all.iter().chain(&whole).copied()).into_iter().collect();
        if usage.size > MAX_ADDRESSES as u128 || nearby.len() > MAX_ADDRESSES {
            let (pool, family) = (usage.pool, usage.family);
            report.note(
                "lan",
                format!("pool {pool:?} is large, so only its held and reserved {family} addresses are asked about"),
            );
        } else {
            all.extend(whole);
        }
    }
    let mut seen = BTreeSet::new();
    all.retain(|address| seen.insert(*address));
    all
}
