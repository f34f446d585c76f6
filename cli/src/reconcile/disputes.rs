//! Who must leave each duplicated address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::survey::{Gap, Pair, Survey};
use vipam::{Service, ServiceKey, names};

use super::task::Action;
use crate::history::History;
use crate::world::World;

/// One of the two holders of a duplicated address.
struct Contender<'a> {
    key: &'a ServiceKey,
    is_reserved: bool,
    /// This process has just caused it to be given the address.
    just_granted: bool,
    assigned: bool,
    history: History,
}

impl<'a> Contender<'a> {
    /// The best guess of who came first, the earliest least.
    fn seniority(&self) -> impl Ord + use<'a> {
        let History { created, last_asked } = self.history.clone();
        (!self.is_reserved, self.just_granted, created.clone().max(last_asked), created, self.key)
    }

    /// Whether it is known to have the better claim.
    fn beats(&self, other: &Self, are_neighbours: bool) -> bool {
        if self.is_reserved != other.is_reserved {
            return self.is_reserved;
        }
        if self.just_granted != other.just_granted {
            return other.just_granted;
        }
        // vipam assigns only what it sees to be free, so a request that claims to be older than that is in doubt. A
        // tenant can rewrite its own Service's history, which matters only against a stranger.
        let is_in_doubt = !are_neighbours && !self.assigned && other.assigned;
        self.history.precedes(&other.history) && !is_in_doubt
    }
}

/// The one that stays and the one that leaves. `None` if they are strangers and nobody can tell who was first.
fn settle([one, other]: [Contender<'_>; 2], are_neighbours: bool) -> Option<[Contender<'_>; 2]> {
    let one_stays = if one.beats(&other, are_neighbours) {
        true
    } else if other.beats(&one, are_neighbours) {
        false
    } else if !are_neighbours {
        return None;
    } else if one.assigned != other.assigned {
        one.assigned
    } else {
        one.seniority() < other.seniority()
    };
    Some(if one_stays { [one, other] } else { [other, one] })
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
        let contenders = pair.services.map(|service| Contender {
            key: service.key(),
            is_reserved: survey.is_reserved_for(address, service.key()),
            just_granted: is_granted(service, address),
            assigned: service.was_assigned(address),
            history: History::of(&world.object(service.key())),
        });
        let advice = match (reason_to_leave_alone(world, survey, &pair), settle(contenders, pair.are_neighbours())) {
            (None, Some(outcome)) => {
                contests.push((address, outcome));
                continue;
            }
            (Some(advice), _) => advice,
            (None, None) => format!(
                "not acted on: nothing shows who had it first; reserve it for one, or move one with {}",
                names::REASSIGN
            ),
        };
        let report =
            Action::Report { problem: format!("holds {address} with {second}"), advice, address: Some(address) };
        actions.entry(first.clone()).or_default().push(report);
    }

    // The strongest go first, so that nobody has to leave for a Service that is itself leaving.
    contests.sort_by_key(|(_, outcome)| outcome.each_ref().map(Contender::seniority));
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

    /// A Service on 192.0.2.1 that was created at the second `created`, and last asked for an address at `asked`.
    fn holder(key: &str, created: u8, asked: u8, patch: Value) -> Value {
        let (namespace, name) = key.split_once('/').unwrap();
        let metadata = json!({"namespace": namespace, "name": name, "creationTimestamp": created.to_string(),
            "managedFields": [{"time": asked.to_string()}], "annotations": {names::ADDRESSES: "192.0.2.1"}});
        let mut service = json!({"metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
        json_patch::merge(&mut service, &patch);
        service
    }

    fn requested(key: &str, created: u8, asked: u8) -> Value {
        holder(key, created, asked, json!({}))
    }

    fn assigned(key: &str, created: u8, asked: u8) -> Value {
        holder(key, created, asked, json!({"metadata": {"annotations": {names::ASSIGNED: "192.0.2.1"}}}))
    }

    /// The address is reserved for `reserved/x`, and this process has just moved `moved/x` to it.
    fn outcome<const N: usize>(services: [Value; N]) -> Vec<String> {
        let pool = json!({"name": "lan", "addresses": "192.0.2.0/24", "reservations": {"reserved/x": "192.0.2.1"}});
        let mut world = World::new(vipam::Settings::parse(&json!({"pools": [pool]}).to_string()).unwrap());
        services.into_iter().for_each(|service| world.store(&service).unwrap());
        let granted = (ServiceKey { namespace: "moved".into(), name: "x".into() }, [192, 0, 2, 1].into());
        let actions = disputes(&world, &world.survey().unwrap(), &[granted].into());
        actions.iter().flat_map(|(key, actions)| actions.iter().map(move |action| format!("{key}: {action}"))).collect()
    }

    #[test]
    fn the_first_holder_stays_whoever_asked() {
        assert_eq!(outcome([assigned("b/x", 1, 1), requested("a/x", 2, 2)]), ["a/x: leave 192.0.2.1 to b/x"]);
        assert_eq!(
            outcome([requested("c/x", 1, 1), requested("b/x", 2, 2), requested("a/x", 3, 3)]),
            ["a/x: leave 192.0.2.1 to c/x", "b/x: leave 192.0.2.1 to c/x"]
        );
    }

    #[test]
    fn a_reservation_beats_the_first_holder() {
        assert_eq!(
            outcome([assigned("a/x", 1, 1), requested("reserved/x", 2, 2)]),
            ["a/x: leave 192.0.2.1 to reserved/x"]
        );
    }

    #[test]
    fn strangers_are_only_reported_where_the_order_is_unknown() {
        let without_history = holder("a/x", 1, 1, json!({"metadata": {"managedFields": null}}));
        for services in [
            [requested("a/x", 1, 3), requested("b/x", 2, 2)],
            [assigned("a/x", 1, 1), assigned("b/x", 1, 1)],
            [requested("a/x", 1, 1), assigned("b/x", 2, 2)],
            [without_history, requested("b/x", 2, 2)],
        ] {
            assert_eq!(outcome(services), ["a/x: holds 192.0.2.1 with b/x"]);
        }
    }

    #[test]
    fn in_one_namespace_an_old_service_that_asked_late_leaves() {
        assert_eq!(outcome([requested("a/old", 1, 3), assigned("a/new", 2, 4)]), ["a/old: leave 192.0.2.1 to a/new"]);
        assert_eq!(outcome([requested("a/old", 1, 3), requested("a/new", 2, 2)]), ["a/old: leave 192.0.2.1 to a/new"]);
    }

    #[test]
    fn a_service_that_was_just_moved_there_displaces_nobody() {
        assert_eq!(outcome([assigned("moved/x", 1, 1), assigned("b/x", 2, 2)]), ["moved/x: leave 192.0.2.1 to b/x"]);
    }

    #[test]
    fn services_that_shared_under_earlier_settings_stay() {
        let ssh = json!([{"port": 22}]);
        let packed = json!({"metadata": {"annotations": {names::LEASE: "a/kubevip-x"}}, "spec": {"ports": ssh}});
        assert_eq!(outcome([requested("a/x", 1, 1), holder("b/x", 2, 2, packed)]), ["a/x: holds 192.0.2.1 with b/x"]);

        let local = |key, age, port| {
            let spec = json!({"externalTrafficPolicy": "Local", "selector": {"app": "dns"}, "ports": [{"port": port}]});
            holder(key, age, age, json!({"metadata": {"annotations": {names::ASSIGNED: "192.0.2.1"}}, "spec": spec}))
        };
        assert_eq!(outcome([local("a/x", 1, 53), local("a/y", 2, 853)]), ["a/x: holds 192.0.2.1 with a/y"]);
    }
}
