//! `--follow-settings` moves Services to their reservations. Those that are to trade places would wait for each other
//! for ever, so one steps aside first.

use std::collections::BTreeSet;
use std::net::IpAddr;

use vipam::{Service, Simulator};

use super::task::Action;
use crate::findings::disagreements;
use crate::findings::disagreements::proper_place;

type IsMovable<'a> = &'a dyn Fn(&Service, IpAddr) -> bool;

/// One for each address that `service` is to leave.
pub fn follow(service: &Service, simulator: &Simulator, is_movable: IsMovable) -> Vec<Action> {
    let mut found = disagreements::of(service, simulator);
    found.dedup_by_key(|(address, _)| *address);
    let action = |(address, why)| {
        let steps_aside = |_: &IpAddr| must_step_aside(service, address, simulator, is_movable);
        Action::Follow { address, why, not_yet: proper_place(service, address, simulator).filter(steps_aside) }
    };
    found.into_iter().map(action).collect()
}

/// In a circle of Services that each wait for the next one's address, the holders of the lowest make room.
fn must_step_aside(service: &Service, start: IpAddr, simulator: &Simulator, is_movable: IsMovable) -> bool {
    let mut passed = BTreeSet::new();
    let mut next = proper_place(service, start, simulator);
    while let Some(address) = next.filter(|address| *address > start && passed.insert(*address)) {
        let holder =
            simulator.holders(address).into_iter().find(|holder| simulator.holds_anothers_reservation(holder, address));
        let holder = holder.filter(|holder| is_movable(holder, address));
        next = holder.and_then(|holder| proper_place(holder, address, simulator));
    }
    next == Some(start)
}
