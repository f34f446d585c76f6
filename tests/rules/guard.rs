use serde_json::json;
use vipam::names::POOL;

use crate::support::{Manifest, World, lb, yaml};

fn added(world: &World, service: Manifest) -> Vec<i64> {
    let mut ports = world.review(&service, world.services.get(&service.key())).admitted().service.node_ports();
    ports.retain(|port| !service.node_ports().contains(port));
    ports
}

#[test]
fn of_racers_for_one_address_one_gets_in() {
    let racers = || [lb("a/x"), lb("b/y").ports("443"), lb("c/z").ports("53/UDP 53")];
    assert_eq!(World::lan("").race(racers()).len(), 1);
    assert_eq!(World::lan("raceGuard: false").race(racers()).len(), 3);
}

#[test]
fn racers_walk_past_a_taken_number_together() {
    let first = added(&World::lan(""), lb("a/x"))[0];
    let mut world =
        World::lan("").with([lb("n/p").spec(&format!("type: NodePort, ports: [{{port: 1, nodePort: {first}}}]"))]);
    let stored = world.race([lb("a/x"), lb("b/y")]);
    assert_eq!(stored.len(), 1);
    assert_ne!(stored[0].node_ports(), [first]);
}

#[test]
fn racers_who_disagree_about_a_node_port_do_not_walk_past_each_other() {
    let settings = "pools: [{name: lan, addresses: 192.0.2.0/24}]";
    let late = World::new(settings).review(&lb("a/x"), None).service;
    let in_the_way =
        lb("n/p").spec(&format!("type: NodePort, ports: [{{port: 1, nodePort: {}}}]", late.node_ports()[0]));
    let early = World::new(settings).with([in_the_way]).review(&lb("a/x"), None).service;
    assert_ne!(early.addresses(), late.addresses());
}

#[test]
fn different_addresses_of_a_pool_never_meet() {
    let racers = (1..=254).map(|n| lb(&format!("a/s{n}")).exported(&format!("192.0.2.{n}")));
    let world = World::new("pools: [{name: lan, addresses: 192.0.2.0/24}]");
    let numbers: std::collections::BTreeSet<_> = racers.flat_map(|racer| added(&world, racer)).collect();
    assert_eq!(numbers.len(), 254);
    assert!(numbers.iter().all(|number| (30_086..=32_767).contains(number)));
}

#[test]
fn sharers_meet_only_on_a_common_port() {
    let asks = |name, ports| lb(name).ips("192.0.2.10").ports(ports);
    assert_eq!(World::lan("").race([asks("a/x", "53"), asks("a/y", "53/UDP")]).len(), 2);
    assert_eq!(World::lan("").race([asks("a/x", "22 53"), asks("a/y", "80 53")]).len(), 1);
    let mut exclusive = World::new("pools: [{name: lan, addresses: 192.0.2.10, sharing: none}]");
    assert_eq!(exclusive.race([asks("a/x", "22"), asks("b/y", "80"), lb("c/z")]).len(), 1);
}

#[test]
fn only_an_unset_node_port_is_used() {
    let (world, pinned) = (World::lan(""), || lb("a/x").spec("ports: [{port: 80, nodePort: 30080}]"));
    assert_eq!(added(&world, pinned()), [0; 0]);
    let local = world.review(&pinned().spec("externalTrafficPolicy: Local"), None);
    assert!(local.service.0["spec"]["healthCheckNodePort"].is_number());

    let forgoes = || lb("a/x").spec("allocateLoadBalancerNodePorts: false");
    assert_eq!(added(&world, forgoes()), [0; 0]);
    assert_eq!(added(&World::lan("raceGuard: always"), forgoes()).len(), 1);
}

#[test]
fn an_update_is_guarded_only_where_the_stored_service_has_no_node_port() {
    let world = World::lan("").with([lb("a/pending"), lb("a/internal").spec("type: ClusterIP")]);
    assert_eq!(added(&world, lb("a/pending")), [0; 0]);
    assert_eq!(added(&world, lb("a/internal")).len(), 1);
}

#[test]
fn a_second_create_of_one_name_is_left_to_fail_as_already_exists() {
    let mut world = World::lan("");
    let first = world.create(lb("a/x")).service;
    assert_ne!(world.review(&lb("a/x"), None).gets("192.0.2.10").service.node_ports(), first.node_ports());
}

#[test]
fn a_range_that_the_cluster_contradicts_is_not_used() {
    let mut world = World::lan("").with([lb("n/p").spec("type: NodePort, ports: [{port: 1, nodePort: 8080}]")]);
    assert!(world.create(lb("a/x")).warns("nodePortRange").service.node_ports().is_empty());
}

#[test]
fn a_full_band_is_reported() {
    let world = World::lan("nodePortRange: 30000-30016")
        .with([lb("n/p").spec("type: NodePort, ports: [{port: 1, nodePort: 30016}]")]);
    world.review(&lb("a/x"), None).warns("every nodePort");
}

/// Each of `keys` is in the pool `old`, with `manager` as its one entry of `managedFields`.
fn about_to_move(keys: &[&str], manager: &str) -> World {
    let mut world = World::new(
        "{order: ascending, pools: [{name: old, addresses: 198.51.100.0/28}, {name: new, addresses: 192.0.2.0/28}]}",
    );
    for key in keys {
        world.create(lb(key).merge(json!({"metadata": {"managedFields": yaml(manager)}}))).admitted();
    }
    world
}

fn moved(world: &World, key: &str) -> Manifest {
    let stored = &world.services[key];
    world.review(&stored.clone().annotate(POOL, "new"), Some(stored)).gets("192.0.2.1").service.clone()
}

#[test]
fn of_moves_to_one_address_one_gets_in_by_patch_or_replace() {
    let mut world = about_to_move(&["a/x", "b/y", "c/z"], "[{manager: helm, fieldsV1: {'f:spec': {'f:type': {}}}}]");
    let replaced = world.review(&lb("c/z").annotate(POOL, "new"), world.services.get("c/z")).service;
    let created = world.review(&lb("d/w").annotate(POOL, "new"), None).service;
    let racers = [moved(&world, "a/x"), moved(&world, "b/y"), replaced, created];
    assert_eq!(racers.map(|racer| world.finish(racer)), [true, false, false, false]);
}

#[test]
fn a_move_keeps_a_node_port_that_may_be_the_users() {
    let owned =
        r#"[{manager: x, fieldsV1: {'f:spec': {'f:ports': {'k:{"port":80,"protocol":"TCP"}': {'f:nodePort': {}}}}}}]"#;
    for manager in [owned, "null"] {
        let world = about_to_move(&["a/x"], manager);
        assert_eq!(moved(&world, "a/x").node_ports(), world.services["a/x"].node_ports(), "{manager}");
    }
    let mut world = about_to_move(&["a/x"], "[{manager: x}]");
    world.patch("a/x", |service| service.spec("ports: [{name: '80', port: 80, nodePort: 31000}]"));
    assert_eq!(moved(&world, "a/x").node_ports(), [31_000]);
}

#[test]
fn an_update_that_keeps_the_address_keeps_the_node_port() {
    let mut world = about_to_move(&["a/x"], "[{manager: x}]");
    let before = world.services["a/x"].node_ports();
    assert_eq!(world.patch("a/x", |service| service.annotate(POOL, "old")).service.node_ports(), before);
    world.configure("{raceGuard: off, pools: [{name: new, addresses: 192.0.2.1}]}");
    assert_eq!(moved(&world, "a/x").node_ports(), before);
}
