//! The first policy with Kubewarden's default rights, and so without the recheck.

use std::net::Ipv4Addr;

use crate::support::{Manifest, World, lb};

const FORBIDDEN: &str = "ApiError: servicecidrs.networking.k8s.io \"kubernetes\" is forbidden";

fn internal(key: &str, cluster_ip: &str) -> Manifest {
    lb(key).spec(&format!("type: ClusterIP, clusterIPs: ['{cluster_ip}']"))
}

/// In a fixed order, all racers want one address.
fn alone(keys: &str) -> World {
    let mut world = World::lan(keys).with([internal("default/kubernetes", "10.96.0.1")]);
    world.service_cidr_error = Some(FORBIDDEN);
    world
}

fn shapes(namespace: &str, port: u16) -> [Manifest; 6] {
    let plain = lb(&format!("{namespace}/x")).ports(&port.to_string());
    let without_node_ports = plain.clone().spec("allocateLoadBalancerNodePorts: false");
    [
        plain.clone().spec(&format!("ports: [{{port: {port}, nodePort: {}}}]", 30_000 + port)),
        plain.clone().sharing(namespace),
        plain.clone().field("192.0.2.10"),
        without_node_ports.clone().sharing(namespace),
        without_node_ports,
        plain,
    ]
}

#[test]
fn of_any_two_strangers_on_tcp_one_gets_in() {
    for one in shapes("a", 22) {
        for other in shapes("b", 80) {
            assert_eq!(alone("").race([one.clone(), other.clone()]).len(), 1, "{one:?} {other:?}");
        }
    }
}

#[test]
fn a_first_holder_on_udp_keeps_out_the_plain_and_others_on_udp() {
    let udp = |key, port| lb(key).sharing(key).ports(port);
    assert_eq!(alone("").race([udp("a/x", "53/UDP"), udp("b/y", "123/UDP"), lb("c/z")]).len(), 1);
}

#[test]
fn a_tcp_and_udp_pair_both_get_in_and_further_partners_when_they_are_sent_again() {
    for more in ["", "allocateLoadBalancerNodePorts: false"] {
        let partner = |name, port| lb(name).sharing("dns").ports(port).spec(more);
        let mut world = alone("");
        assert_eq!(world.race([partner("a/tcp", "53"), partner("a/udp", "53/UDP"), partner("a/web", "80")]).len(), 2);
        let later = world.race([partner("a/web", "80"), partner("a/tls", "853")]);
        assert_eq!(later.iter().map(Manifest::addresses).collect::<Vec<_>>(), [Some("192.0.2.10"); 2]);
    }
}

#[test]
fn the_cluster_ip_lies_in_the_range_that_the_listed_ones_prove() {
    for (first, listed, range) in [
        ("10.96.0.1", "10.96.0.10", "10.96.0.17 10.96.0.254"),
        ("10.96.0.1", "10.96.0.40", "10.96.0.17 10.96.0.62"),
        ("10.96.0.1", "10.96.1.40", "10.96.0.33 10.96.1.254"),
        ("10.96.0.1", "10.109.7.7", "10.96.1.1 10.96.15.254"),
        ("10.96.0.1", "10.200.7.7", "10.96.0.17 10.96.0.254"),
        ("10.96.0.65", "10.96.0.200", "10.96.0.81 10.96.0.126"),
    ] {
        let mut world = World::new("pools: [{name: lan, addresses: 192.0.2.0/24}]")
            .with([internal("default/kubernetes", first), internal("a/other", listed)]);
        world.service_cidr_error = Some("Cannot find resource networking.k8s.io/v1/ServiceCIDR");
        let (low, high) = range.split_once(' ').unwrap();
        let range = low.parse::<Ipv4Addr>().unwrap()..=high.parse().unwrap();
        for number in 0..20 {
            let service = world.create(lb(&format!("a/s{number}x"))).quietly().service.clone();
            assert!(range.contains(&service.cluster_ips()[0].parse::<Ipv4Addr>().unwrap()), "{listed}: {service:?}");
        }
    }
}

#[test]
fn a_cluster_ip_that_the_list_shows_is_passed_over_and_with_an_exposed_scan_none_is_set() {
    let first = alone("").review(&lb("a/x"), None).service.cluster_ips();
    let mut world = alone("").with([lb("n/moved").ips("192.0.2.19").spec(&format!("clusterIPs: {first:?}"))]);
    assert_eq!(world.race([lb("a/x"), lb("b/y").spec("allocateLoadBalancerNodePorts: false")]).len(), 1);
    assert_eq!(alone("scan: exposed").review(&lb("a/x"), None).warns("Helm chart").service.cluster_ips(), [""; 0]);
}

#[test]
fn the_reply_says_what_only_the_recheck_could_prevent() {
    let mut world = alone("reservations: {a/locked: 192.0.2.15}");
    for service in [lb("a/plain"), lb("a/locked").sharing("other")] {
        world.dry_run(&service).quietly();
        world.create(service).quietly();
    }
    let two = lb("a/two").ips("192.0.2.17,192.0.2.18");
    for service in [lb("a/first").sharing("k"), lb("a/bare").spec("allocateLoadBalancerNodePorts: false"), two] {
        world.dry_run(&service).warns("could get this address too");
        world.create(service).warns("install vipam's Helm chart");
    }
    world.create(lb("a/second").sharing("k").ports("81")).quietly();
    world.configure("pools: [{name: lan, addresses: 192.0.2.0/24, quota: {max: 20}}]");
    world.create(lb("a/counted")).warns("over its quota");
}

#[test]
fn a_passing_failure_changes_no_number() {
    let mut world = alone("");
    world.service_cidr_error = Some("connection reset");
    let udp = lb("a/x").sharing("k").ports("53/UDP");
    let service = world.review(&udp, None).service;
    assert_eq!(service.node_ports(), World::lan("").review(&udp, None).service.node_ports());
    assert_eq!(service.cluster_ips(), [""; 0]);
}
