//! Works out what each stored Service needs. It does no I/O.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use anyhow::{Result, bail};
use vipam::{Gap, Service, Simulator, names};

use super::disputes::disputes;
use super::follow::follow;
use super::observed::Observed;
use super::scope::Scope;
use super::task::{Action, Task, has_providers_fields, leftover_finalizer};
use crate::findings::handovers;
use crate::load;

/// Oldest Service first.
pub fn list(simulator: &Simulator, scope: &Scope, observed: &Observed) -> Result<Vec<Task>> {
    load::require_pools(simulator)?;
    let Scope { repairs, common, .. } = scope;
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

    let is_movable = |service: &Service, address| scope.reason_to_stay(simulator, service, address, false).is_none();
    let mut tasks = Vec::new();
    for service in services {
        let task = |action| Task { key: service.key().clone(), action, avoid: Vec::new() };
        let mut actions = disputes.remove(service.key()).unwrap_or_default();
        let disputed = actions.iter().any(|action| matches!(action, Action::Yield { .. }));
        if !service.is_terminating() {
            if !disputed && let Some(pool) = &repairs.drain {
                actions.extend(drain(simulator, service, pool, &draining));
            }
            if repairs.follow_settings && actions.is_empty() {
                actions.extend(follow(service, simulator, &is_movable));
            }
            actions =
                actions.into_iter().map(|action| held_back(task(action), service, simulator, scope).action).collect();
            // Leaving an address mends the rest as well.
            if actions.iter().all(|action| matches!(action, Action::Report { .. })) {
                let publish = if repairs.publish_status && !disputed { publish(service) } else { None };
                let gap =
                    simulator.gap(service).filter(|gap| observed.arrivals.is_none() || !is_anothers(*gap, service));
                actions.splice(0..0, gap.map(|gap| catch_up(gap, service)).into_iter().chain(publish));
            }
        }
        let object = LazyCell::new(|| simulator.object(service.key()));
        // A controller leaves them, since the provider may still run. Anything else that the Service needs comes first.
        if observed.arrivals.is_none()
            && actions.is_empty()
            && !service.is_terminating()
            && has_providers_fields(&object)
        {
            actions.push(Action::ReleaseFields);
        }
        if repairs.remove_finalizers && leftover_finalizer(&object).is_some() {
            actions.push(Action::RemoveFinalizer);
        }
        tasks.extend(actions.into_iter().map(task));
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
fn held_back(task: Task, service: &Service, simulator: &Simulator, scope: &Scope) -> Task {
    let is_duplicate = matches!(task.action, Action::Yield { .. });
    match task.action.leaves().and_then(|address| scope.reason_to_stay(simulator, service, address, is_duplicate)) {
        Some(reason) => task.reported(format!("not moved, because {reason}")),
        None => task,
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
