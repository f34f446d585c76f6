//! Works out what each stored Service needs. It does no I/O.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::{Result, bail};
use vipam::simulator::{Gap, Simulator};
use vipam::{Service, names};

use super::args::Repairs;
use super::disputes::disputes;
use super::follow::follow;
use super::observed::Observed;
use super::task::{Action, Task, leftover_finalizer};
use crate::common::Common;
use crate::{handovers, load};

/// Oldest Service first.
pub fn list(simulator: &Simulator, repairs: &Repairs, common: &Common, observed: &Observed) -> Result<Vec<Task>> {
    load::require_pools(simulator)?;
    let draining: Vec<_> = simulator.usage().iter().filter(|usage| usage.draining).map(|usage| usage.pool).collect();
    if let Some(pool) = repairs.drain.as_deref().filter(|pool| !draining.contains(pool)) {
        bail!("pool {pool:?} is not draining; check its name, and set draining: true on it first");
    }
    let mut disputes = disputes(simulator, observed);
    for pair in handovers::overdue(simulator) {
        let (problem, advice) = handovers::describe(&pair);
        disputes.entry(pair.services[0].key().clone()).or_default().push(Action::Report {
            problem,
            advice,
            address: None,
        });
    }
    let mut services: Vec<_> = simulator.served().filter(|service| common.selects(service.key())).collect();
    services.sort_by_key(|service| (simulator.created(service.key()), service.key()));

    let is_movable = |service: &Service, address| reason_to_stay(service, address, simulator, repairs).is_none();
    let mut tasks = Vec::new();
    for service in services {
        let mut actions = disputes.remove(service.key()).unwrap_or_default();
        let disputed = actions.iter().any(|action| matches!(action, Action::Yield { .. }));
        if !service.is_terminating() {
            if !disputed && let Some(pool) = &repairs.drain {
                actions.extend(drain(simulator, service, pool, &draining));
            }
            if repairs.follow_settings && actions.is_empty() {
                actions.extend(follow(service, simulator, &is_movable));
            }
            actions.iter_mut().for_each(|action| hold_back(action, service, simulator, repairs));
            // Leaving an address mends the rest as well.
            if actions.iter().all(|action| matches!(action, Action::Report { .. })) {
                let publish = if repairs.publish_status && !disputed { publish(service) } else { None };
                let gap =
                    simulator.gap(service).filter(|gap| observed.arrivals.is_none() || !is_anothers(*gap, service));
                actions.splice(0..0, gap.map(|gap| catch_up(gap, service)).into_iter().chain(publish));
            }
        }
        if repairs.remove_finalizers && leftover_finalizer(&simulator.object(service.key())).is_some() {
            actions.push(Action::RemoveFinalizer);
        }
        tasks.extend(actions.into_iter().map(|action| Task { key: service.key().clone(), action }));
    }
    Ok(tasks)
}

/// Whether another allocator has served it. That one may still run, so a controller leaves the Service to it.
fn is_anothers(gap: Gap, service: &Service) -> bool {
    matches!(gap, Gap::Legacy | Gap::Adoptable | Gap::ForeignStatus) && !service.status().is_empty()
}

fn catch_up(gap: Gap, service: &Service) -> Action {
    match gap {
        Gap::Legacy => Action::Migrate,
        Gap::Adoptable => Action::Adopt,
        Gap::Pending => Action::Assign,
        Gap::MissingFamily(family) => Action::Fill(family),
        Gap::Untidy if service.has_lease_with_local_traffic() => Action::RemoveLease,
        Gap::Untidy => Action::Tidy,
        Gap::ForeignStatus => Action::Report {
            problem: "has only a status address, outside every pool".into(),
            advice: format!("add it to a pool, or leave it with {}", names::REASSIGN),
            address: None,
        },
    }
}

/// An address that a live pool has too can stay.
fn drain(simulator: &Simulator, service: &Service, pool: &str, draining: &[&str]) -> Vec<Action> {
    let inside = service.addresses().filter(|address| {
        let pools = simulator.pools_overlapping(*address..=*address);
        pools.contains(&pool) && pools.iter().all(|name| draining.contains(name))
    });
    inside.map(|address| Action::Drain { address, pool: pool.to_owned() }).collect()
}

/// Turns a move into a report where the address is not vipam's to move.
fn hold_back(action: &mut Action, service: &Service, simulator: &Simulator, repairs: &Repairs) {
    let (Action::Yield { address, .. } | Action::Drain { address, .. } | Action::Follow { address, .. }) = *action
    else {
        return;
    };
    if let Some(advice) = reason_to_stay(service, address, simulator, repairs) {
        *action = Action::Report { problem: action.to_string(), advice: advice.into(), address: Some(address) };
    }
}

fn reason_to_stay(
    service: &Service,
    address: IpAddr,
    simulator: &Simulator,
    repairs: &Repairs,
) -> Option<&'static str> {
    if simulator.is_pinned(service, address) {
        Some("not moved, because its manifest names it; change it there")
    } else if !service.was_assigned(address) && !repairs.include_unmarked {
        Some("not moved, because vipam did not assign it; pass --include-unmarked")
    } else {
        None
    }
}

fn publish(service: &Service) -> Option<Action> {
    let mut wanted: Vec<_> = service.addresses().collect();
    // What kube-vip got from DHCP or DNS is in the status alone, and must stay there.
    if service.has_dynamic_address() || wanted.is_empty() {
        wanted.extend(service.status().iter().filter(|address| service.addresses().all(|own| own != **address)));
    }
    (BTreeSet::from_iter(&wanted) != BTreeSet::from_iter(service.status())).then_some(Action::Publish(wanted))
}
