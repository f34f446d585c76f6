//! Services that share an address leave it together, or not at all.
//!
//! The policy picks each new address, and a patch can only say which ones to avoid. So a move is played in the simulator
//! first, and a pick that would part the Services is added to those.

use std::net::IpAddr;

use vipam::{Service, ServiceKey, Simulator, listed};

use super::predict::{Prediction, gained, has, predict};
use super::scope::Scope;
use super::task::{Action, Task};
use crate::load::documents::parse_service;

/// How many picks are turned down for one Service. Only a pool that packs by port offers more than one that could do.
const MAX_TRIES: usize = 32;

/// What carries `task` out: itself, the moves of its Service and the sharers, or a report of why they must stay.
pub fn steps(simulator: &Simulator, scope: &Scope, task: &Task) -> Vec<Task> {
    let (Some(address), Some(service)) = (task.action.leaves(), simulator.service(&task.key)) else {
        return vec![task.clone()];
    };
    // The Service has gone along with a sharer since the task was listed.
    if !has(service, address) {
        return Vec::new();
    }
    let sharers = sharers(simulator, service, address, &task.action);
    if sharers.is_empty() {
        return vec![task.clone()];
    }
    let obstacle = sharers.iter().find_map(|sharer| {
        let reason = if !scope.common.selects(sharer.key()) {
            "it is in another namespace; leave out -n"
        } else if simulator.owners(address).contains(sharer.key()) && !simulator.is_draining(address) {
            "the address is reserved for it"
        } else {
            scope.reason_to_stay(simulator, sharer, address, matches!(task.action, Action::Yield { .. }))?
        };
        Some(format!("not moved, since it shares the address with {}, which stays because {reason}", sharer.key()))
    });
    let keys: Vec<_> = sharers.iter().map(|sharer| sharer.key()).collect();
    match obstacle.map_or_else(|| plan(simulator, task, address, &keys), Err) {
        Ok(steps) => steps,
        Err(advice) => vec![task.reported(advice)],
    }
}

/// The others that hold `address` lawfully beside `service`. One that may stay beside the winner of a dispute does.
fn sharers<'a>(simulator: &'a Simulator, service: &Service, address: IpAddr, action: &Action) -> Vec<&'a Service> {
    let winner = if let Action::Yield { winner, .. } = action { simulator.service(winner) } else { None };
    let mut sharers = simulator.holders(address);
    sharers.retain(|other| {
        other.key() != service.key()
            && simulator.settings().serves(other)
            && !other.is_terminating()
            && other.addresses().any(|own| own == address)
            && !simulator.are_rivals(address, [service, other])
            && winner.is_none_or(|winner| simulator.are_rivals(address, [other, winner]))
    });
    sharers
}

fn plan(simulator: &Simulator, task: &Task, address: IpAddr, sharers: &[&ServiceKey]) -> Result<Vec<Task>, String> {
    let mut first = task.clone();
    for _ in 0..MAX_TRIES {
        let mut trial = simulator.clone();
        let target = match pick(&trial, &first) {
            Ok((target, moved)) if trial.store(&moved).is_ok() => target,
            Err(cause) if first.avoid.is_empty() => return Err(cause),
            _ => break,
        };
        let along = |key: &&ServiceKey| {
            let action = Action::Accompany { address, with: task.key.clone() };
            let avoid = first.avoid.iter().copied().chain(task.action.not_yet()).collect();
            steer(&mut trial, Task { key: (*key).clone(), action, avoid }, target)
        };
        match sharers.iter().map(along).collect::<Option<Vec<_>>>() {
            Some(others) => return Ok([vec![first], others].concat()),
            None => first.avoid.push(target),
        }
    }
    Err(format!(
        "not moved, since it shares the address with {} and they would be parted; give them one sharing key, or \
         reserve a new address for all of them",
        listed(sharers)
    ))
}

/// The form of `task` that gets its Service to `target`, if there is one. It is stored then.
fn steer(trial: &mut Simulator, mut task: Task, target: IpAddr) -> Option<Task> {
    for _ in 0..MAX_TRIES {
        match pick(trial, &task).ok()? {
            (address, moved) if address == target => return trial.store(&moved).ok().map(|()| task),
            // Once it is offered an empty address, it has been offered every one that it could join.
            (address, _) if trial.holders(address).is_empty() => return None,
            (address, _) => task.avoid.push(address),
        }
    }
    None
}

/// The address that the Service would move to, and the Service there.
fn pick(simulator: &Simulator, task: &Task) -> Result<(IpAddr, serde_json::Value), String> {
    let moved = match predict(simulator, task) {
        Prediction::Changes(moved) => moved,
        Prediction::Fails(cause) => return Err(cause),
        Prediction::Needless => return Err("the policy would leave it as it is".into()),
    };
    let new =
        simulator.service(&task.key).zip(parse_service(&moved).ok()).map(|(before, after)| gained(before, &after));
    let same_family = |new: &IpAddr| task.action.leaves().is_some_and(|old| old.is_ipv4() == new.is_ipv4());
    let address = new.into_iter().flatten().find(same_family).ok_or("it would get no fixed address")?;
    Ok((address, moved))
}
