//! `vipam.io/replaces` lets two Services hold one address for a moment. If the old one stays, that is a duplicate.

use std::time::{Duration, SystemTime};

use vipam::{Pair, Simulator, names};

/// A sync deletes the old Service within seconds, unless something holds the sync up.
const LONGEST: Duration = Duration::from_secs(600);

/// The new Service comes first in each pair.
pub fn overdue<'a>(simulator: &'a Simulator) -> Vec<Pair<'a>> {
    let limit = humantime::format_rfc3339_seconds(SystemTime::now() - LONGEST).to_string();
    let mut pairs = simulator.handovers();
    pairs.retain(|pair| pair.services.iter().all(|service| simulator.created(service.key()) < Some(&limit)));
    pairs
}

/// What is wrong with the new Service, and the remedy.
pub fn describe(pair: &Pair) -> (String, String) {
    let (address, old) = (pair.address, pair.services[1].key());
    let remedy = format!("delete {old}, or if that is to stay, annotate it with {}={address}", names::REASSIGN);
    (format!("still holds {address} with {old}, which it replaces"), remedy)
}
