//! The stored Services.

use std::collections::BTreeSet;

use serde_json::Value;
use vipam::survey::{Gap, Survey};
use vipam::{Service, Verdict, names};

use super::Report;
use crate::Common;
use crate::reconcile::has_leftover_finalizer;
use crate::world::World;

pub fn examine(world: &World, survey: &Survey, common: &Common, report: &mut Report) {
    let selected = |pair: &vipam::survey::Pair| pair.services.iter().any(|service| common.selects(service.key()));
    let mut duplicated = BTreeSet::new();
    for pair in survey.duplicates().into_iter().filter(selected) {
        let [first, second] = pair.services.map(Service::key);
        duplicated.extend([first, second]);
        let remedy = format!("run `vipam reconcile`, or annotate one with {}={}", names::REASSIGN, pair.address);
        report.add("duplicate", format!("{first} and {second} both hold {}", pair.address), remedy);
    }
    for pair in survey.split_leases().into_iter().filter(selected) {
        let [first, second] = pair.services.map(Service::key);
        let problem =
            format!("{first} and {second} share {} under different leases, so two nodes may announce it", pair.address);
        report.add(
            "lease",
            problem,
            format!("if kube-vip elects a node for each Service, give both one {}", names::LEASE),
        );
    }

    let mut services: Vec<_> = survey.served().filter(|service| common.selects(service.key())).collect();
    services.sort_by_key(|service| service.key());
    for service in services {
        let (key, object) = (service.key(), &world.objects[service.key()]);
        if has_leftover_finalizer(object) {
            let problem = format!("{key} has kube-vip-cloud-provider's finalizer, so deleting it hangs");
            report.add("finalizer", problem, "run `vipam reconcile --remove-finalizers`");
        }
        if service.is_terminating() {
            continue;
        }
        gap(survey, service, report);
        for address in service.addresses().filter(|address| survey.pools_overlapping(*address..=*address).is_empty()) {
            let remedy = format!("add the address to a pool, or leave it with {}={address}", names::REASSIGN);
            report.add("outside-pools", format!("{key} holds {address}, which is in no pool"), remedy);
        }
        if let Some(denial) = denial_if_created_again(world, object)
            .filter(|_| !duplicated.contains(key) && service.addresses().next().is_some())
        {
            report.add(
                "recreate",
                format!("{key} would be denied if it were created again: {denial}"),
                "change its manifest or the pools before you need to restore it",
            );
        }
    }
}

fn gap(survey: &Survey, service: &Service, report: &mut Report) {
    const RECONCILE: &str = "run `vipam reconcile`";
    let (check, problem, remedy) = match survey.gap(service) {
        None => return,
        Some(Gap::Pending) => ("no-address", "has no address".into(), RECONCILE.into()),
        Some(Gap::ForeignStatus) => {
            let remedy = format!("add it to a pool and {RECONCILE}, or leave it with {}", names::REASSIGN);
            ("no-address", "has only a status address, outside every pool".into(), remedy)
        }
        Some(Gap::MissingFamily(family)) => ("no-address", format!("has no {family} address"), RECONCILE.into()),
        Some(Gap::Legacy | Gap::Adoptable | Gap::Untidy) => {
            ("unmigrated", "is as another allocator left it".into(), RECONCILE.into())
        }
    };
    report.add(check, format!("{} {problem}", service.key()), remedy);
}

fn denial_if_created_again(world: &World, stored: &Value) -> Option<String> {
    let mut manifest = stored.clone();
    manifest["metadata"].as_object_mut()?.remove("uid");
    match world.review("doctor", &manifest, None) {
        Verdict::Deny(denial) => Some(denial),
        Verdict::Admit(_) => None,
    }
}
