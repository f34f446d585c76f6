//! Numbered names, which Helm creates at once.

use std::collections::BTreeSet;

use vipam::names::POOL;

use crate::support::{Manifest, World, lb};

fn brokers(release: usize, numbers: impl IntoIterator<Item = u8>) -> Vec<Manifest> {
    numbers.into_iter().map(|number| lb(&format!("bus/r{release}-kafka-{number}-external"))).collect()
}

/// A pool of `size` addresses, of which the last ten are free.
fn ten_free(size: u8) -> World {
    let world = World::new(&format!("pools: [{{name: lan, addresses: 192.0.2.1-192.0.2.{size}}}]"));
    world.with((1..=size - 10).map(|last| {
        lb(&format!("old/s{last}")).ips(&format!("192.0.2.{last}")).spec("allocateLoadBalancerNodePorts: false")
    }))
}

#[test]
fn all_get_in_at_once() {
    for release in 0..50 {
        assert_eq!(ten_free(16).race(brokers(release, 0..6)).len(), 6);
        assert_eq!(ten_free(10).race(brokers(release, 1..=10)).len(), 10);
    }
}

#[test]
fn a_pick_is_the_same_whichever_siblings_are_stored_even_in_a_nearly_full_pool() {
    for (release, size) in (0..6).zip([16, 254].into_iter().cycle()) {
        let mut world = ten_free(size);
        let mut services = brokers(release, 0..6);
        services.rotate_left(release);
        let blind: Vec<_> = services.iter().map(|service| world.review(service, None).address()).collect();
        let in_turn: Vec<_> = services.into_iter().map(|service| world.create(service).address()).collect();
        assert_eq!(blind, in_turn);
    }
}

#[test]
fn absent_siblings_never_make_a_pool_look_full() {
    let world =
        World::new("pools: [{name: first, addresses: 192.0.2.1-192.0.2.3}, {name: next, addresses: 198.51.100.1}]");
    let picks: Vec<_> = brokers(0, 0..8).iter().map(|service| world.review(service, None).address()).collect();
    assert_eq!(picks[..5], picks[3..]);
    assert_eq!(BTreeSet::from_iter(picks), ["192.0.2.1", "192.0.2.2", "192.0.2.3"].map(String::from).into());
}

#[test]
fn a_sibling_with_a_reservation_is_left_no_pick() {
    let settings = "pools: [{name: lan, addresses: 192.0.2.1-192.0.2.3, reservations: {a/node0: 192.0.2.1}}]";
    let mut world = World::new(settings);
    let blind = world.review(&lb("a/node1"), None).address();
    world.create(lb("a/node0")).gets("192.0.2.1");
    world.create(lb("a/node1")).gets(&blind);
}

#[test]
fn other_orders_and_keys_know_no_siblings() {
    World::lan("").create(lb("a/node3")).gets("192.0.2.10");
    let world = ten_free(10);
    assert_eq!(
        world.review(&lb("a/node3").sharing("k"), None).address(),
        world.review(&lb("a/other").sharing("k"), None).address()
    );
}

#[test]
fn services_that_turn_into_load_balancers_together_pick_apart_whichever_are_stored_first() {
    let names = ["web", "api", "admin", "mail", "dns", "ssh"];
    for (round, kind) in (0..40).zip(["NodePort", "ClusterIP"].into_iter().cycle()) {
        let keys = names.map(|name| format!("n{round}/{name}"));
        let mut world = World::new("{raceGuard: off, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.8}]}")
            .with(keys.iter().map(|key| lb(key).spec(&format!("type: {kind}"))));
        let turn = |world: &World, key: &String| {
            let stored = &world.services[key];
            world.review(&stored.clone().spec("type: LoadBalancer"), Some(stored)).address()
        };
        let picks = keys.each_ref().map(|key| turn(&world, key));
        assert_eq!(std::collections::BTreeSet::from_iter(&picks).len(), names.len(), "{picks:?}");
        world.patch(&keys[round % 6], |service| service.spec("type: LoadBalancer"));
        assert_eq!(keys.each_ref().map(|key| turn(&world, key)), picks);
    }
}

#[test]
fn updates_in_several_namespaces_pick_apart_whichever_are_stored_first() {
    let settings = "{raceGuard: off, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.8},
        {name: old, addresses: 198.51.100.0/24, autoAssign: false}]}";
    for round in 0..40 {
        let keys = ["a/web", "b/web", "b/api", "c/mail", "c/dns", "d/ssh"].map(|key| format!("n{round}{key}"));
        let mut world = World::new(settings);
        for key in &keys {
            world.create(if round % 2 == 0 { lb(key).spec("type: NodePort") } else { lb(key).annotate(POOL, "old") });
        }
        let edit = |service: Manifest| service.spec("type: LoadBalancer").annotate(POOL, "lan");
        let pick = |world: &World, key: &String| {
            world.review(&edit(world.services[key].clone()), Some(&world.services[key])).address()
        };
        let picks = keys.each_ref().map(|key| pick(&world, key));
        assert_eq!(BTreeSet::from_iter(&picks).len(), keys.len(), "{picks:?}");
        world.patch(&keys[round / 2 % 6], edit);
        assert_eq!(keys.each_ref().map(|key| pick(&world, key)), picks);
    }
}
