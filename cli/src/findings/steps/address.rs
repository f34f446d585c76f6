//! The second and third step: which address has the Service, and does anybody else hold it?

use std::net::IpAddr;

use vipam::{Gap, Reason, Service, Simulator, joined, listed, names};

use super::step::{Step, Subject};
use crate::load::traffic::DryRun;

const ADDRESS: &str = "address";
const HOLDERS: &str = "holders";

/// The step, unless the Service has an address. With one it cannot be broken.
pub fn lack(subject: &Subject) -> Option<Step> {
    match subject.service {
        service if !service.live_addresses().is_empty() => None,
        service if service.has_dynamic_address() => Some(Step::ok(ADDRESS, "DHCP or DNS decides it")),
        _ if subject.is_served() => Some(without_address(subject)),
        _ => Some(Step::skipped(ADDRESS, "vipam gives it none")),
    }
}

/// The step of a Service that has an address. It takes several runs of the engine.
pub fn account(subject: &Subject) -> Step {
    let Subject { service, simulator, sight, .. } = subject;
    let addresses = service.live_addresses();
    match &sight.lacks_settings {
        Some(cause) => {
            let how =
                |it: &IpAddr| format!("{it} was {}", if service.was_assigned(*it) { "assigned" } else { "requested" });
            Step::ok(
                ADDRESS,
                format!("{}; its pool is not known: {cause}", joined(addresses.iter().map(how), ", and ")),
            )
        }
        None if !subject.is_served() || service.addresses().next().is_none() => {
            Step::ok(ADDRESS, format!("{}, which vipam did not give it", listed(addresses)))
        }
        None => {
            let tell = |it: IpAddr| format!("{}; {}", origin(simulator, service, it), lasting(simulator, service, it));
            Step::ok(ADDRESS, joined(service.addresses().map(tell), "\n"))
        }
    }
}

/// From which pool `service` has `address`, and why.
pub fn origin(simulator: &Simulator, service: &Service, address: IpAddr) -> String {
    let pool = simulator.pools_overlapping(address..=address).first().map(|pool| format!("pool {pool:?}"));
    let why = match simulator.reason_for(service, address) {
        Reason::Requested => "requested, or given before vipam came".to_owned(),
        Reason::Remembered => "remembered from an earlier Service of this name".to_owned(),
        Reason::Free => match &simulator.pools_passed_over(service, address)[..] {
            [] => "assigned".to_owned(),
            earlier => format!("spilled, since {}", listed(earlier)),
        },
        reason => reason.to_string(),
    };
    format!("{address} from {} ({why})", pool.as_deref().unwrap_or("no pool"))
}

/// Whether it comes back after a deletion, and after a rebuild of the cluster.
fn lasting(simulator: &Simulator, service: &Service, address: IpAddr) -> &'static str {
    match simulator.reason_to_return(service, address) {
        Some(Reason::Reserved) => "it comes back after a deletion and after a rebuild",
        Some(Reason::Requested)
            if simulator.owners(address).contains(service.key()) || !simulator.is_assignable(address) =>
        {
            "it comes back after a deletion and after a rebuild"
        }
        Some(Reason::Requested) => "it comes back after a deletion or a rebuild, unless another Service is first",
        Some(Reason::Free) => {
            "it comes back after a deletion if it is still free, but after a rebuild only with a lock"
        }
        Some(_) => "it comes back after a deletion, but after a rebuild only with a lock",
        None => "it does not come back after a deletion or a rebuild, unless you lock it",
    }
}

fn without_address(subject: &Subject) -> Step {
    let Subject { service, simulator, sight, traffic, .. } = subject;
    let by_engine = || {
        let object = simulator.object(service.key());
        let admission = simulator.review(&object, Some(&object));
        admission.map_or_else(|refusal| refusal.message, |admission| admission.warnings.join("; "))
    };
    let none = |why: &str| format!("it has none: {}", why.rsplit_once("tries again: ").map_or(why, |(_, cause)| cause));
    let reconcile = "run `vipam reconcile`, or make any change to the Service";
    match traffic.dry_runs.get(service.key()) {
        Some(DryRun::Gets(addresses)) => {
            Step::broken(ADDRESS, none(&format!("an update would give it {addresses}")), reconcile)
        }
        Some(DryRun::Stays(why)) => Step::broken(ADDRESS, none(why), "mend that, and the reconciler gives it one"),
        Some(DryRun::Failed(why)) if !why.contains("is forbidden") || sight.lacks_settings.is_some() => {
            Step::broken(ADDRESS, none(&format!("a dry run failed: {why}")), "have `vipam doctor` check the policy")
        }
        _ if simulator.gap(service) != Some(Gap::Pending) => {
            Step::broken(ADDRESS, none("what it names is no address"), "correct or remove spec.loadBalancerIP")
        }
        _ => match by_engine() {
            why if why.is_empty() => Step::broken(ADDRESS, none("the policy has not decided on it yet"), reconcile),
            why => Step::broken(ADDRESS, none(&why), "mend that, and the reconciler gives it one"),
        },
    }
}

pub fn holders(subject: &Subject) -> Step {
    let Subject { service, simulator, sight, .. } = subject;
    let mut sharers = Vec::new();
    for address in service.live_addresses() {
        // k3s gives every LoadBalancer the nodes' addresses.
        let is_exclusive = service.addresses().any(|own| own == address) || simulator.is_pooled(address);
        for other in simulator.holders(address).into_iter().filter(|it| is_exclusive && it.key() != service.key()) {
            // Without the settings, a pool or a reservation may be what lets two Services share.
            let is_sure = sight.lacks_settings.is_none() || !service.ports().is_disjoint(&other.ports());
            let pair = if subject.is_served() { [*service, other] } else { [other, *service] };
            if is_sure && simulator.are_rivals(address, pair) {
                let remedy = format!(
                    "name another address in the manifest of one, or annotate it with {}={address}",
                    names::REASSIGN
                );
                return Step::broken(HOLDERS, format!("{} holds {address} too", other.key()), remedy);
            }
            sharers.push(other.key());
        }
    }
    sharers.dedup();
    match (&sharers[..], &sight.lacks_other_namespaces) {
        _ if service.live_addresses().is_empty() => Step::skipped(HOLDERS, "it has no address"),
        (_, Some(cause)) => {
            Step::skipped(HOLDERS, format!("no duplicate is in its namespace; for the others: {cause}"))
        }
        ([], None) => Step::ok(HOLDERS, "no other Service holds it"),
        (_, None) => Step::ok(HOLDERS, format!("it shares with {}", listed(sharers))),
    }
}
