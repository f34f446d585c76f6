//! The moves of `--follow-settings`.

use std::collections::BTreeSet;
use std::net::IpAddr;

use vipam::Service;
use vipam::survey::Survey;

use super::task::Action;
use crate::disagreements::{self, proper_place};
use crate::world::World;

type IsMovable<'a> = &'a dyn Fn(&Service, IpAddr) -> bool;

/// One for each address that `service` is to leave.
pub fn follow(service: &Service, world: &World, survey: &Survey, is_movable: IsMovable) -> Vec<Action> {
    let mut found = disagreements::of(service, world, survey);
    found.dedup_by_key(|(address, _)| *address);
    let action = |(address, why)| {
        let steps_aside = |_: &IpAddr| must_step_aside(service, address, world, survey, is_movable);
        Action::Follow { address, why, not_yet: proper_place(service, address, world, survey).filter(steps_aside) }
    };
    found.into_iter().map(action).collect()
}

/// In a circle of Services that each wait for the next one's address, the holders of the lowest make room.
fn must_step_aside(service: &Service, start: IpAddr, world: &World, survey: &Survey, is_movable: IsMovable) -> bool {
    let mut passed = BTreeSet::new();
    let mut next = proper_place(service, start, world, survey);
    while let Some(address) = next.filter(|address| *address > start && passed.insert(*address)) {
        let holder = survey.holders(address).into_iter().find(|holder| survey.trespasses(holder, address));
        let holder = holder.filter(|holder| is_movable(holder, address));
        next = holder.and_then(|holder| proper_place(holder, address, world, survey));
    }
    next == Some(start)
}
