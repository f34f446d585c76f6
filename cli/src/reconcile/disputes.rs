//! Who must leave each duplicated address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::survey::{Gap, Pair, Survey};
use vipam::{Service, ServiceKey, names};

use super::tasks::Action;
use crate::world::World;

/// The strength of a claim, the strongest least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank<'a> {
    /// What this process has just caused to be given never displaces anybody.
    just_granted: bool,
    /// A request beats an assignment.
    assigned: bool,
    created: Option<&'a str>,
    key: &'a ServiceKey,
}

pub fn disputes(
    world: &World,
    survey: &Survey,
    granted: &BTreeSet<(ServiceKey, IpAddr)>,
) -> BTreeMap<ServiceKey, Vec<Action>> {
    let is_granted = |service: &Service, address| granted.contains(&(service.key().clone(), address));
    let (mut actions, mut contests) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for pair in survey.duplicates() {
        let (address, [first, second]) = (pair.address, pair.services.map(Service::key));
        // Its status names the old address until kube-vip catches up.
        let has_just_left = |service: &Service| {
            service.addresses().all(|own| own != address) && service.addresses().any(|own| is_granted(service, own))
        };
        if pair.services.into_iter().any(has_just_left) {
            continue;
        }
        if let Some(advice) = reason_to_leave_alone(world, survey, &pair) {
            let report = Action::Report { problem: format!("holds {address} with {second}"), advice };
            actions.entry(first.clone()).or_default().push(report);
            continue;
        }
        let mut ranks = pair.services.map(|service| {
            let (created, key) = world.age(service.key());
            Rank { just_granted: is_granted(service, address), assigned: service.was_assigned(address), created, key }
        });
        ranks.sort();
        contests.push((address, ranks));
    }

    // The strongest go first, so that nobody has to leave for a Service that is itself leaving.
    contests.sort();
    let mut leaving = BTreeSet::new();
    for (address, [winner, loser]) in contests {
        if !leaving.contains(&(address, winner.key)) && leaving.insert((address, loser.key)) {
            actions.entry(loser.key.clone()).or_default().push(Action::Yield { address, winner: winner.key.clone() });
        }
    }
    actions
}

fn reason_to_leave_alone(world: &World, survey: &Survey, pair: &Pair) -> Option<String> {
    // Anything less is a claim that a tenant could make up to evict a neighbour.
    let may_win = |service: &Service| {
        let adoptable = survey.gap(service) == Some(Gap::Adoptable) && service.status().contains(&pair.address);
        let is_own = adoptable || service.addresses().any(|own| own == pair.address);
        world.settings.serves(service) && !service.is_terminating() && is_own
    };
    if !pair.services.into_iter().all(may_win) {
        Some("not acted on: one of the two is unserved, terminating, or has it in another field".into())
    } else if pair.cooperates() {
        // They shared it under earlier settings, and a change of settings must move nobody.
        Some(format!("not acted on: they share it in working order; to part them, use {}", names::REASSIGN))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Services on 192.0.2.1, oldest first, each with a namespace of its name, a port and further annotations.
    fn outcome(services: &[(&str, u16, Value)], just_granted: &str) -> Vec<String> {
        let mut world = World::new(vipam::Settings::parse(r#"{"cidr-global": "192.0.2.0/24"}"#).unwrap());
        for (age, (name, port, annotations)) in services.iter().enumerate() {
            let mut metadata = json!({"namespace": name, "name": name, "creationTimestamp": age.to_string(), "annotations": annotations});
            metadata["annotations"][names::ADDRESSES] = "192.0.2.1".into();
            world
                .store(json!({"metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": port}]}}))
                .unwrap();
        }
        let granted = (ServiceKey { namespace: just_granted.into(), name: just_granted.into() }, [192, 0, 2, 1].into());
        let actions = disputes(&world, &world.survey().unwrap(), &[granted].into());
        actions
            .iter()
            .flat_map(|(key, actions)| actions.iter().map(move |action| format!("{}: {action}", key.name)))
            .collect()
    }

    #[test]
    fn a_request_beats_an_assignment_and_then_the_older_stays() {
        let assigned = || json!({names::ASSIGNED: "192.0.2.1"});
        assert_eq!(outcome(&[("b", 80, assigned()), ("a", 22, assigned())], ""), ["a: leave 192.0.2.1 to b/b"]);
        assert_eq!(
            outcome(&[("a", 80, assigned()), ("c", 80, json!({})), ("b", 80, json!({}))], ""),
            ["a: leave 192.0.2.1 to c/c", "b: leave 192.0.2.1 to c/c"]
        );
    }

    #[test]
    fn a_service_that_was_just_moved_there_displaces_nobody() {
        assert_eq!(outcome(&[("a", 80, json!({})), ("b", 80, json!({}))], "a"), ["a: leave 192.0.2.1 to b/b"]);
    }

    #[test]
    fn services_that_were_packed_under_earlier_settings_stay() {
        let packed = json!({names::ASSIGNED: "192.0.2.1", names::LEASE: "a/kubevip-a"});
        assert_eq!(outcome(&[("a", 80, json!({})), ("b", 22, packed)], ""), ["a: holds 192.0.2.1 with b/b"]);
    }
}
