//! Stored Services can predate the policy or slip past it. This finds those that need mending.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;
use vipam::{Gap, Pair, Service, ServiceKey, Simulator, names};

use super::report::Report;
use crate::commands::reconcile::{Forecast, Repairs, Scope, leftover_finalizer};
use crate::common::Common;
use crate::findings::handovers;

const RECONCILE: &str = "run `vipam reconcile`";

/// A remedy sends the user to `reconcile` only for what a forecast of that shows to be mended.
pub fn examine(simulator: &Simulator, common: &Common, report: &mut Report) -> Result<()> {
    let forecast = Forecast::new(simulator, &Scope::new(&Repairs::default(), common))?;
    let afterwards = &forecast.simulator;
    let duplicated = duplicates(simulator, &forecast, common, report)?;
    for pair in selected(handovers::overdue(simulator), common) {
        let (problem, remedy) = handovers::describe(&pair);
        report.add("handover", format!("{} {problem}", pair.services[0].key()), remedy);
    }

    let mut services: Vec<_> = simulator.served().filter(|service| common.selects(service.key())).collect();
    services.sort_by_key(|service| service.key());
    for service in services {
        let key = service.key();
        let object = &simulator.object(service.key());
        if let Some(allocator) = leftover_finalizer(object) {
            let problem = format!("{key} has {allocator}'s finalizer, so deleting it hangs");
            report.add("finalizer", problem, "run `vipam reconcile --remove-finalizers`");
        }
        if service.is_terminating() {
            continue;
        }
        let reconciled = forecast.simulator.service(key).unwrap_or(service);
        if service.has_lease_with_local_traffic() {
            let problem = format!("{key} has a lease name beside Local traffic, which kube-vip refuses or exits on");
            let by_hand = format!("remove {} from it", names::LEASE);
            report.add("lease", problem, if reconciled.has_lease_with_local_traffic() { &by_hand } else { RECONCILE });
        }
        if let Some(gap) = simulator.gap(service) {
            let remedy = match (afterwards.gap(reconciled), forecast.failure_to_catch_up(key)) {
                (None, _) => RECONCILE.to_owned(),
                (_, Some(cause)) => cause.to_owned(),
                (_, None) => format!("add it to a pool, or leave it with {}", names::REASSIGN),
            };
            let (check, problem) = describe(gap);
            report.add(check, format!("{key} {problem}"), remedy);
        }
        for address in service.addresses().filter(|address| !simulator.is_pooled(*address)) {
            report.note("outside-pools", format!("{key} holds {address}, which is in no pool"));
        }
        for warning in simulator.near_misses(service) {
            report.note("annotation", format!("{key}: {warning}"));
        }
        if !duplicated.contains(key)
            && service.addresses().chain(service.status().iter().copied()).next().is_some()
            && let Some(effect) =
                denial_if_restored(simulator, service, object).or_else(|| simulator.unfollowed_request(service))
        {
            report.add(
                "recreate",
                format!("{key} {effect}"),
                "change its manifest or the pools before you need to restore it",
            );
        }
    }
    Ok(())
}

fn selected<'a>(pairs: Vec<Pair<'a>>, common: &Common) -> Vec<Pair<'a>> {
    pairs.into_iter().filter(|pair| pair.services.iter().any(|service| common.selects(service.key()))).collect()
}

/// Returns the Services concerned.
fn duplicates<'a>(
    simulator: &'a Simulator,
    forecast: &Forecast,
    common: &Common,
    report: &mut Report,
) -> Result<BTreeSet<&'a ServiceKey>> {
    let pairs = selected(simulator.duplicates(), common);
    let mut concerned = BTreeSet::new();
    if pairs.is_empty() {
        return Ok(concerned);
    }
    let with_unmarked =
        Forecast::new(simulator, &Scope::new(&Repairs { include_unmarked: true, ..Repairs::default() }, common))?;
    for pair in pairs {
        let (address, keys @ [first, second]) = (pair.address, pair.services.map(Service::key));
        let is_mended_by = |forecast: &Forecast| keys.iter().any(|key| forecast.yields(key, address));
        let by_hand = format!("annotate one with {}={address}", names::REASSIGN);
        let remedy = if is_mended_by(forecast) {
            format!("{RECONCILE}, or {by_hand}")
        } else if is_mended_by(&with_unmarked) {
            format!("run `vipam reconcile --include-unmarked`, or {by_hand}")
        } else {
            keys.iter().find_map(|key| with_unmarked.failure_to_yield(key, address)).map_or(by_hand, str::to_owned)
        };
        report.add("duplicate", format!("{first} and {second} both hold {address}"), remedy);
        concerned.extend(keys);
    }
    Ok(concerned)
}

/// Lease names count only where kube-vip elects a node for each Service.
pub fn sharers(
    simulator: &Simulator,
    has_own_election: impl Fn(&Service) -> bool,
    common: &Common,
    report: &mut Report,
) {
    let share =
        |pair: &Pair| format!("{} and {} share {}", pair.services[0].key(), pair.services[1].key(), pair.address);
    for pair in selected(simulator.split_leases(), common) {
        let problem = format!("{} under different leases, so two nodes may announce it", share(&pair));
        let what = if pair.has_local_traffic() { "externalTrafficPolicy" } else { names::LEASE };
        report.add_if(
            pair.services.into_iter().all(&has_own_election),
            "lease",
            problem,
            format!("if kube-vip elects a node for each Service, give both one {what}"),
        );
    }
    for pair in selected(simulator.split_selectors(), common) {
        let problem = format!("{} with Local traffic but select other pods, so one may get no traffic", share(&pair));
        report.add("selector", problem, "give both one selector, or externalTrafficPolicy Cluster");
    }
}

fn describe(gap: Gap) -> (&'static str, String) {
    match gap {
        Gap::Pending => ("no-address", "has no address".into()),
        Gap::ForeignStatus => ("no-address", "has only a status address, outside every pool".into()),
        Gap::MissingFamily(family) => ("no-address", format!("has no {family} address")),
        Gap::Legacy | Gap::Adoptable => ("unmigrated", "is as another allocator left it".into()),
        Gap::Untidy => ("unmigrated", "is not as the policy would write it".into()),
    }
}

fn denial_if_restored(simulator: &Simulator, service: &Service, stored: &Value) -> Option<String> {
    service.addresses().next()?;
    let mut manifest = stored.clone();
    // With its own uid it would pass as an audit, and with none as a create of a name that exists.
    manifest["metadata"]["uid"] = "restored".into();
    let refusal = simulator.review(&manifest, None).err()?;
    Some(format!("would be denied if it were created again: {}", refusal.message))
}
