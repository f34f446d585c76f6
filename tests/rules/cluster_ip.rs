//! The ClusterIP guard.

use std::collections::BTreeSet;

use serde_json::json;
use vipam::names::SHARING_KEY;

use crate::support::{Manifest, World, lb};

const DUAL: &str = "order: ascending, pools: [{name: lan, addresses: [192.0.2.10-192.0.2.19, '2001:db8::10']}]";

/// A LoadBalancer that has no nodePort to guard it with.
fn portless(key: &str) -> Manifest {
    lb(key).spec("allocateLoadBalancerNodePorts: false")
}

fn cluster_ips(world: &World, service: Manifest) -> Vec<String> {
    world.review(&service, None).admitted().service.cluster_ips()
}

/// Leaves `service` between the allocation of its ClusterIP and its storage.
fn set_in_flight(world: &mut World, service: Manifest) {
    let admitted = world.review(&service, None).service;
    assert!(world.allocate_cluster_ips(&admitted));
}

#[test]
fn of_racers_without_a_node_port_to_set_one_gets_in() {
    let racers = || [portless("a/x"), lb("b/y").spec("ports: [{port: 443, nodePort: 30043}]"), lb("c/z")];
    assert_eq!(World::lan("").race(racers()).len(), 1);
    assert_eq!(World::lan("clusterIPGuard: false").race(racers()).len(), 3);
    assert_eq!(World::lan("raceGuard: off, clusterIPGuard: true").race(racers()).len(), 1);
}

#[test]
fn the_addresses_of_a_pool_get_different_cluster_ips_above_the_hand_picked_ones() {
    let world = World::new("pools: [{name: lan, addresses: 192.0.2.1-192.0.2.238}]")
        .with_service_cidr("metadata: {}, spec: {cidrs: [203.0.113.0/24]}");
    let derived = (1..=238).flat_map(|last| cluster_ips(&world, lb("a/x").exported(&format!("192.0.2.{last}"))));
    assert_eq!(derived.collect::<BTreeSet<_>>(), (17..=254).map(|last| format!("203.0.113.{last}")).collect());
}

#[test]
fn the_families_are_those_that_the_api_server_would_choose() {
    let families = |cidrs: &str, spec: &str| -> String {
        let world = World::new(&format!("{{{DUAL}}}"))
            .with_service_cidr(&format!("metadata: {{}}, spec: {{cidrs: [{cidrs}]}}"));
        cluster_ips(&world, lb("a/x").spec(spec))
            .iter()
            .map(|each| if each.contains(':') { '6' } else { '4' })
            .collect()
    };
    let four = "10.96.0.0/16";
    let six = "'fd00:96::/108'";
    let both = &format!("{four}, {six}");
    let reversed = &format!("{six}, {four}");
    assert_eq!(families(both, ""), "4");
    assert_eq!(families(reversed, ""), "6");
    assert_eq!(families(both, "ipFamilies: [IPv6]"), "6");
    assert_eq!(families(both, "ipFamilyPolicy: PreferDualStack"), "46");
    assert_eq!(families(both, "ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6]"), "64");
    assert_eq!(families(both, "loadBalancerIP: '2001:db8::10'"), "4");
    assert_eq!(families(four, "ipFamilyPolicy: PreferDualStack"), "4");
    assert_eq!(families(four, "ipFamilies: [IPv6]"), "");
}

#[test]
fn a_cluster_ip_that_the_user_set_stays_and_an_update_gets_none() {
    let world = World::lan("").with([lb("a/internal").spec("type: ClusterIP")]);
    for spec in ["clusterIP: 10.96.0.53", "clusterIP: None", "clusterIPs: [10.96.0.53]"] {
        let sent = lb("a/x").spec(spec);
        let field = |service: &Manifest| service.0["spec"]["clusterIP"].clone();
        let admitted = world.review(&sent, None).service;
        assert_eq!((field(&admitted), admitted.cluster_ips()), (field(&sent), sent.cluster_ips()));
    }
    assert_eq!(cluster_ips(&world, lb("a/x").spec("clusterIP: ''")).len(), 1);
    assert!(world.review(&lb("a/internal"), Some(&world.services["a/internal"])).service.cluster_ips().is_empty());
}

#[test]
fn a_holder_that_the_list_lacks_is_found_through_its_cluster_ip() {
    let mut world = World::lan("").with([lb("a/internal").spec("type: NodePort")]);
    world.stall_list();
    world.create(portless("shop/web")).gets("192.0.2.10");
    world.create(portless("shop/pinned").ips("192.0.2.15")).admitted();
    world.create(lb("other/asks").ips("192.0.2.10").ports("22")).denied("held by shop/web");
    world.create(lb("other/asks").ips("192.0.2.15")).denied("held by shop/pinned");
    world.create(portless("other/next")).gets("192.0.2.11");
    world.patch("a/internal", |service| service.spec("type: LoadBalancer")).gets("192.0.2.12");
}

#[test]
fn a_list_that_is_far_behind_is_named() {
    let mut world = World::new("{order: ascending, pools: [{name: lan, addresses: 192.0.2.0/24}]}");
    world.stall_list();
    (0..32).for_each(|number| _ = world.create(portless(&format!("a/s{number}"))).admitted());
    world.create(portless("a/more")).denied("far behind");
}

#[test]
fn a_second_create_meets_neither_guard_of_the_first_even_on_a_stale_list() {
    let mut world = World::lan("");
    world.stall_list();
    let first = world.create(lb("a/x")).service;
    let second = world.review(&lb("a/x"), None).service;
    assert_eq!(first.addresses(), second.addresses());
    assert!(first.node_ports() != second.node_ports() && first.cluster_ips() != second.cluster_ips());
}

#[test]
fn racers_walk_together_past_a_service_that_has_moved_away() {
    let mut world = World::lan("");
    let first = world.create(portless("a/web")).service.cluster_ips();
    world.patch("a/web", |service| service.ips("192.0.2.19")).admitted();
    let stored = world.race([portless("b/x"), portless("c/y")]);
    assert_eq!((stored.len(), stored[0].addresses()), (1, Some("192.0.2.10")));
    assert_ne!(stored[0].cluster_ips(), first);
}

#[test]
fn an_address_in_flight_is_passed_over_or_refused() {
    let mut world = World::lan("onConflict: reassign, whenFull: pending");
    set_in_flight(&mut world, lb("a/flying"));
    world.review(&lb("b/assigned"), None).gets("192.0.2.11").quietly();
    world.review(&lb("b/asks").ips("192.0.2.10"), None).denied("192.0.2.10 is being given out");
    world.review(&lb("b/keyed").annotate(SHARING_KEY, "k"), None).denied("being given out");
    world.configure("{whenFull: pending, pools: [{name: lan, addresses: 192.0.2.10}]}");
    world.review(&lb("b/assigned"), None).denied("being given out");
}

#[test]
fn a_reservation_goes_ahead_of_a_stranger_in_flight_but_not_of_its_partner() {
    let mut world = World::lan("");
    set_in_flight(&mut world, lb("a/flying"));
    world.configure("pools: [{name: lan, addresses: 192.0.2.10, reservations: {b/x: 192.0.2.10, b/y: 192.0.2.10}}]");
    set_in_flight(&mut world, lb("b/x"));
    world.review(&lb("b/y"), None).denied("being given out");
    world.create(lb("b/y").ports("22")).gets("192.0.2.10");
}

#[test]
fn the_retry_of_a_dual_stack_loser_is_not_stopped_by_its_own_leak() {
    let mut world = World::new(&format!("{{{DUAL}}}"));
    let both = || portless("a/both").families("PreferDualStack");
    assert_eq!(world.race([portless("b/six").spec("ipFamilies: [IPv6]"), both()]).len(), 1);
    assert_eq!(world.unstored.len(), 1);
    world.create(both()).gets("192.0.2.10");
}

#[test]
fn where_the_guard_cannot_act_it_warns_only_if_nothing_else_does() {
    for (cidr, cause) in [
        ("metadata: {deletionTimestamp: now}, spec: {cidrs: [10.96.0.0/16]}", "terminating"),
        ("metadata: {}, spec: {cidrs: [10.96.0.0/31]}", "is taken"),
    ] {
        let mut world = World::lan("").with_service_cidr(cidr);
        assert!(world.create(portless("a/x")).warns(cause).warns("clusterIPGuard").service.cluster_ips().is_empty());
        world.create(lb("a/y")).quietly();
        World::lan("clusterIPGuard: false").with_service_cidr(cidr).create(portless("a/x")).quietly();
    }
}

#[test]
fn a_dry_run_and_a_service_cidr_that_is_not_ready_get_no_cluster_ip() {
    let foreseen = World::lan("").dry_run(&portless("a/x"));
    assert!(foreseen.gets("192.0.2.10").quietly().service.cluster_ips().is_empty());
    for (ready, count) in [("'True'", 1), ("'False'", 0)] {
        let cidr = format!(
            "metadata: {{}}, spec: {{cidrs: [10.96.0.0/16]}}, status: {{conditions: [{{type: Ready, status: {ready}}}]}}"
        );
        assert_eq!(cluster_ips(&World::lan("").with_service_cidr(&cidr), lb("a/x")).len(), count);
    }
}

/// Exports and deletes the Service of `manifest`, and lets one like it take its address.
fn export_whose_address_is_taken(world: &mut World, manifest: Manifest) -> Manifest {
    let export = world.create(manifest.clone()).service;
    world.delete(&manifest.key());
    world.create(manifest.merge(json!({"metadata": {"namespace": "next"}}))).gets(export.addresses().unwrap());
    export
}

#[test]
fn an_export_loses_the_guards_of_the_address_that_it_loses() {
    let local = lb("a/x").spec("externalTrafficPolicy: Local, allocateLoadBalancerNodePorts: false");
    for manifest in [lb("a/x"), lb("a/x").sharing("k").ports("80 443"), lb("a/x").families("RequireDualStack"), local] {
        let mut world = World::new(
            "{order: ascending, pools: [{name: lan, addresses: [192.0.2.10-192.0.2.19, '2001:db8::/124']}]}",
        );
        let export = export_whose_address_is_taken(&mut world, manifest.clone());
        let foreseen = world.dry_run(&export).service;
        let fresh = world.review(&manifest, None).service;
        let restored = world.create(export).warns("in place of").service.clone();
        assert_eq!((restored.cluster_ips(), restored.node_ports()), (fresh.cluster_ips(), fresh.node_ports()));
        assert!(foreseen.cluster_ips().is_empty() && foreseen.0["spec"]["clusterIP"].is_null());
    }
}

#[test]
fn an_export_keeps_the_values_that_the_user_chose() {
    let mut world = World::lan("");
    let export = export_whose_address_is_taken(&mut world, lb("a/x"));
    let by_hand =
        export.clone().spec("clusterIP: 10.96.0.53, clusterIPs: [10.96.0.53], ports: [{port: 80, nodePort: 31000}]");
    let applied = lb("a/x").merge(json!({"spec": export.0["spec"]})).spec("loadBalancerIP: null");
    let copied = export.annotate("kubectl.kubernetes.io/last-applied-configuration", applied.0.to_string());
    for sent in [by_hand, copied] {
        let restored = world.review(&sent, None).gets("192.0.2.11").service.clone();
        assert_eq!((restored.cluster_ips(), restored.node_ports()), (sent.cluster_ips(), sent.node_ports()));
    }
}
