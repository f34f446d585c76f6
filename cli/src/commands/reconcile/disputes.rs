//! When two Services hold one address, the later must leave, and Kubernetes does not record which that is. The first of
//! these that tells them apart decides:
//!
//! - the order in which the controller's watch showed them on the address;
//! - the times in the memory;
//! - a reservation;
//! - `managedFields`: a Service was first if the other was created after its last write to a field that bears on the address.
//!
//! Where none does, an assigned address stays before a requested one within a namespace, and then the Service that was
//! written earlier. Services of different namespaces are only reported: a tenant can rewrite its own `managedFields`,
//! so a controller never goes by them there, and the command not if a request seems older than an assignment.
//!
//! Only a served Service that is not terminating, and that has the address as its own, can win. Services that share in
//! working order are only reported, even if today's settings would not let them, unless a controller saw them meet
//! within the last ten seconds.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use vipam::{Gap, Pair, Service, ServiceKey, Simulator, names};

use super::memory::held_since;
use super::observed::{Arrival, Observed};
use super::task::Action;
use crate::load::history::History;

/// A duplicate that the watch showed this short a time ago comes from a race, and not from earlier settings.
const FRESH: Duration = Duration::from_secs(10);

/// One of the two holders of a duplicated address.
struct Contender<'a> {
    key: &'a ServiceKey,
    arrival: Option<Arrival>,
    /// Since when the memory has it on the address.
    recorded: Option<SystemTime>,
    is_reserved: bool,
    /// This process has just caused it to be given the address.
    just_granted: bool,
    assigned: bool,
    history: History,
}

impl<'a> Contender<'a> {
    /// When a reconciler saw it come to the address, the earliest least.
    fn seen(&self) -> impl Ord + use<> {
        (self.arrival.map(|arrival| arrival.turn), self.recorded.is_none(), self.recorded)
    }

    fn is_fresh(&self) -> bool {
        self.arrival.and_then(|arrival| arrival.watched).is_some_and(|time| time.elapsed() < FRESH)
    }

    /// The best guess of who came first, the earliest least.
    fn seniority(&self) -> impl Ord + use<'a> {
        let History { created, last_asked } = self.history.clone();
        (self.seen(), !self.is_reserved, self.just_granted, created.clone().max(last_asked), created, self.key)
    }

    /// Whether it is known to have the better claim.
    fn beats(&self, other: &Self, have_one_owner: bool) -> bool {
        if self.seen() != other.seen() {
            return self.seen() < other.seen();
        }
        if self.is_reserved != other.is_reserved {
            return self.is_reserved;
        }
        if self.just_granted != other.just_granted {
            return other.just_granted;
        }
        // A tenant can rewrite its own Service's history, which matters only against another tenant. So a controller, which
        // nobody reviews, never goes by that. And vipam assigns only what it sees to be free, so a request that claims
        // to be older than that is in doubt.
        let is_in_doubt = !have_one_owner && (self.arrival.is_some() || (!self.assigned && other.assigned));
        self.history.precedes(&other.history) && !is_in_doubt
    }
}

/// The one that stays and the one that leaves. `None` if they have different owners and nobody can tell who was first.
fn settle([one, other]: [Contender<'_>; 2], have_one_owner: bool) -> Option<[Contender<'_>; 2]> {
    let one_stays = if one.beats(&other, have_one_owner) {
        true
    } else if other.beats(&one, have_one_owner) {
        false
    } else if !have_one_owner {
        return None;
    } else if one.assigned != other.assigned {
        one.assigned
    } else {
        one.seniority() < other.seniority()
    };
    Some(if one_stays { [one, other] } else { [other, one] })
}

pub fn disputes(simulator: &Simulator, observed: &Observed) -> BTreeMap<ServiceKey, Vec<Action>> {
    let memory = LazyCell::new(|| simulator.memory());
    let is_granted = |service: &Service, address| observed.granted.contains(&(service.key().clone(), address));
    let (mut actions, mut contests) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for pair in simulator.duplicates() {
        let address = pair.address;
        // Its status names the old address until kube-vip catches up.
        let has_just_left = |service: &Service| {
            service.addresses().all(|own| own != address) && service.addresses().any(|own| is_granted(service, own))
        };
        if pair.services.into_iter().any(has_just_left) {
            continue;
        }
        let contenders = pair.services.map(|service| Contender {
            key: service.key(),
            arrival: observed.arrivals.as_ref().and_then(|arrivals| arrivals.of(service.key(), address)),
            recorded: held_since(&memory, simulator, service.key(), address),
            is_reserved: simulator.owners(address).contains(service.key()),
            just_granted: is_granted(service, address),
            assigned: service.was_assigned(address),
            history: History::of(&simulator.object(service.key())),
        });
        // A report goes to the later one, if that is known.
        let [one, other] = &contenders;
        let [first, second] = if one.seen() < other.seen() { [other.key, one.key] } else { [one.key, other.key] };
        let reason = reason_to_leave_alone(simulator, &pair, one.is_fresh() || other.is_fresh());
        let advice = match (reason, settle(contenders, pair.have_one_owner())) {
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

fn reason_to_leave_alone(simulator: &Simulator, pair: &Pair, is_fresh: bool) -> Option<String> {
    // Anything less is a claim that a tenant could make up to evict another.
    let may_win = |service: &Service| {
        let adoptable = simulator.gap(service) == Some(Gap::Adoptable) && service.status().contains(&pair.address);
        let is_own = adoptable || service.addresses().any(|own| own == pair.address);
        simulator.settings().serves(service) && !service.is_terminating() && is_own
    };
    if !pair.services.into_iter().all(may_win) {
        Some("not acted on: one of the two is unserved, terminating, or has it in another field".into())
    } else if pair.cooperates() && !is_fresh {
        // The two shared the address under earlier settings, and a change of settings must move nobody.
        Some(format!("not acted on: they share it in working order; to part them, use {}", names::REASSIGN))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use kube::api::DynamicObject;
    use kube::runtime::watcher::Event;
    use serde_json::{Value, json};

    use super::*;
    use crate::commands::reconcile::observed::Arrivals;

    /// A Service on 192.0.2.1 that was created at the second `created`, and last asked for an address at `asked`.
    fn holder(key: &str, created: u8, asked: u8, patch: Value) -> Value {
        let (namespace, name) = key.split_once('/').unwrap();
        let at = |second: u8| format!("2026-01-01T00:00:0{second}Z");
        let metadata = json!({"namespace": namespace, "name": name, "creationTimestamp": at(created),
            "managedFields": [{"time": at(asked)}], "annotations": {names::ADDRESSES: "192.0.2.1"}});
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

    fn outcome<const N: usize>(services: [Value; N]) -> Vec<String> {
        outcome_with(services, None, "")
    }

    /// The address is reserved for `reserved/x`, and this process has just moved `moved/x` to it.
    fn outcome_with<const N: usize>(services: [Value; N], arrivals: Option<Arrivals>, memory: &str) -> Vec<String> {
        let pool = json!({"name": "lan", "addresses": "192.0.2.0/24", "reservations": {"reserved/x": "192.0.2.1"}});
        let settings = json!({"pools": [pool], "memory": {"namespace": "vipam", "name": "memory"}});
        let mut simulator = Simulator::new(vipam::Settings::parse(&settings.to_string()).unwrap());
        simulator.set_config_map("vipam", "memory", [("holders".into(), memory.into())].into());
        services.into_iter().for_each(|service| simulator.store(&service).unwrap());
        let granted = (ServiceKey { namespace: "moved".into(), name: "x".into() }, [192, 0, 2, 1].into());
        let actions = disputes(&simulator, &Observed { granted: [granted].into(), arrivals });
        actions.iter().flat_map(|(key, actions)| actions.iter().map(move |action| format!("{key}: {action}"))).collect()
    }

    /// A controller has seen each of `services` in such an `event`, in this order.
    fn watched(event: fn(DynamicObject) -> Event<DynamicObject>, services: [Value; 2], memory: &str) -> Vec<String> {
        let mut arrivals = Arrivals::default();
        services.iter().for_each(|each| _ = arrivals.note(&event(serde_json::from_value(each.clone()).unwrap())));
        outcome_with(services, Some(arrivals), memory)
    }

    #[test]
    fn what_the_watch_showed_beats_every_other_claim() {
        for later in [assigned("a/x", 1, 1), requested("a/x", 1, 1), assigned("reserved/x", 1, 1)] {
            let expected =
                format!("{}/x: leave 192.0.2.1 to moved/x", later["metadata"]["namespace"].as_str().unwrap());
            assert_eq!(watched(Event::Apply, [assigned("moved/x", 5, 5), later], ""), [expected]);
        }
    }

    #[test]
    fn a_new_controller_goes_by_the_memory_and_never_by_another_tenants_history() {
        let pair = || [assigned("a/x", 1, 1), assigned("b/x", 5, 5)];
        assert_eq!(watched(Event::InitApply, pair(), ""), ["a/x: holds 192.0.2.1 with b/x"]);
        let memory = "192.0.2.1 b/x 2026-01-01T00:00:05Z -";
        assert_eq!(watched(Event::InitApply, pair(), memory), ["a/x: leave 192.0.2.1 to b/x"]);
        let of_a_namesake = "192.0.2.1 b/x 2026-01-01T00:00:04Z -";
        assert_eq!(watched(Event::InitApply, pair(), of_a_namesake), ["a/x: holds 192.0.2.1 with b/x"]);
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
    fn different_owners_are_only_reported_where_the_order_is_unknown() {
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
        let pair = || [local("a/x", 1, 53), local("a/y", 2, 853)];
        assert_eq!(outcome(pair()), ["a/x: holds 192.0.2.1 with a/y"]);
        assert_eq!(watched(Event::Apply, pair(), ""), ["a/y: leave 192.0.2.1 to a/x"], "these two have just raced");
    }
}
