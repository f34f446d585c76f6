//! Works out what each stored Service needs. It does no I/O.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use anyhow::{Result, bail};
use serde_json::Value;
use vipam::survey::{Gap, Survey};
use vipam::{Family, Service, ServiceKey, names};

use super::Args;
use super::disputes::disputes;
use crate::Common;
use crate::documents::items;
use crate::world::World;

pub const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

pub fn has_leftover_finalizer(service: &Value) -> bool {
    items(&service["metadata"]["finalizers"]).iter().any(|finalizer| finalizer == FINALIZER)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub key: ServiceKey,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Migrate,
    Adopt,
    Assign,
    Fill(Family),
    Tidy,
    /// Leave an address that `winner` keeps.
    Yield {
        address: IpAddr,
        winner: ServiceKey,
    },
    Drain {
        address: IpAddr,
        pool: String,
    },
    RemoveFinalizer,
    Publish(Vec<IpAddr>),
    /// Something that only a person can settle.
    Report {
        problem: String,
        advice: String,
    },
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Migrate => f.write_str("migrate spec.loadBalancerIP"),
            Self::Adopt => f.write_str("adopt the status address"),
            Self::Assign => f.write_str("assign an address"),
            Self::Fill(family) => write!(f, "add an {family} address"),
            Self::Tidy => f.write_str("update labels and externalIPs"),
            Self::Yield { address, winner } => write!(f, "leave {address} to {winner}"),
            Self::Drain { address, pool } => write!(f, "leave {address} in {pool}"),
            Self::RemoveFinalizer => f.write_str("remove the finalizer"),
            Self::Publish(_) => f.write_str("publish the status"),
            Self::Report { problem, .. } => f.write_str(problem),
        }
    }
}

/// Oldest Service first. `granted` is what this process has just caused to be given, which never displaces anybody.
pub fn list(
    world: &World,
    args: &Args,
    common: &Common,
    granted: &BTreeSet<(ServiceKey, IpAddr)>,
) -> Result<Vec<Task>> {
    let survey = world.survey()?;
    let draining: Vec<_> = survey.usage().iter().filter(|usage| usage.draining).map(|usage| usage.pool).collect();
    if let Some(pool) = args.drain.as_deref().filter(|pool| !draining.contains(pool)) {
        bail!("pool {pool:?} is not draining; check its name, and set draining: true on it first");
    }
    let mut disputes = disputes(world, &survey, granted);
    let mut services: Vec<_> = survey.served().filter(|service| common.selects(service.key())).collect();
    services.sort_by_key(|service| world.age(service.key()));

    let mut tasks = Vec::new();
    for service in services {
        let mut actions = disputes.remove(service.key()).unwrap_or_default();
        let disputed = actions.iter().any(|action| matches!(action, Action::Yield { .. }));
        if !service.is_terminating() {
            actions.extend(
                args.drain.iter().filter(|_| !disputed).flat_map(|pool| drain(&survey, service, pool, &draining)),
            );
            actions.iter_mut().for_each(|action| hold_back_unmarked(action, service, args));
            // Leaving an address mends the rest as well.
            if actions.iter().all(|action| matches!(action, Action::Report { .. })) {
                let catch_up = survey.gap(service).map(catch_up);
                let publish = (args.publish_status && !disputed).then(|| publish(service)).flatten();
                actions.splice(0..0, catch_up.into_iter().chain(publish));
            }
        }
        actions.extend(
            (args.remove_finalizers && has_leftover_finalizer(&world.objects[service.key()]))
                .then_some(Action::RemoveFinalizer),
        );
        tasks.extend(actions.into_iter().map(|action| Task { key: service.key().clone(), action }));
    }
    Ok(tasks)
}

fn catch_up(gap: Gap) -> Action {
    match gap {
        Gap::Legacy => Action::Migrate,
        Gap::Adoptable => Action::Adopt,
        Gap::Pending => Action::Assign,
        Gap::MissingFamily(family) => Action::Fill(family),
        Gap::Untidy => Action::Tidy,
        Gap::ForeignStatus => Action::Report {
            problem: "has only a status address, outside every pool".into(),
            advice: format!("add it to a pool, or leave it with {}", names::REASSIGN),
        },
    }
}

/// An address that a live pool has too can stay.
fn drain(survey: &Survey, service: &Service, pool: &str, draining: &[&str]) -> Vec<Action> {
    let inside = service.addresses().filter(|address| {
        let pools = survey.pools_overlapping(*address..=*address);
        pools.contains(&pool) && pools.iter().all(|name| draining.contains(name))
    });
    inside.map(|address| Action::Drain { address, pool: pool.to_owned() }).collect()
}

fn hold_back_unmarked(action: &mut Action, service: &Service, args: &Args) {
    if let Action::Yield { address, .. } | Action::Drain { address, .. } = action
        && !service.was_assigned(*address)
        && !args.include_unmarked
    {
        let advice = "not moved, because vipam did not assign it; pass --include-unmarked".into();
        *action = Action::Report { problem: action.to_string(), advice };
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
