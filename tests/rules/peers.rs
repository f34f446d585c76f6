//! Manifests that were written for MetalLB, Cilium or Envoy Gateway.

use serde_json::Value;
use vipam::Service;
use vipam::names::*;

use crate::support::{Manifest, World, lb};

const METALLB: &str = "metallb.io/loadBalancerIPs";
const CILIUM: &str = "lbipam.cilium.io/ips";
const ADDRESS_POOL: &str = "metallb.io/address-pool";
const SHARED: &str = "metallb.io/allow-shared-ip";

fn world(keys: &str) -> World {
    World::new(&format!(
        "{{order: ascending, {keys} pools: [{{name: lan, addresses: [192.0.2.10-192.0.2.19, '2001:db8::/124'], exclude: 192.0.2.19}},
          {{name: dmz, addresses: 198.51.100.10-198.51.100.19, autoAssign: false}},
          {{name: private, addresses: 203.0.113.8/30, namespaces: [other]}}]}}"
    ))
}

/// It got its address from a release that did not read the annotation.
fn from_before(annotation: &str, value: &str) -> World {
    world("").with([lb("a/web").exported("192.0.2.15").label("implementation", "kube-vip").annotate(annotation, value)])
}

fn if_created_again(world: &World, key: &str) -> Option<String> {
    let service = Service::from_json(&world.services[key].0.to_string()).unwrap();
    world.simulator().unfollowed_request(&service)
}

#[test]
fn every_spelling_of_an_address_is_a_request() {
    for &annotation in PEER_ADDRESSES {
        let asking = |key, address| lb(key).annotate(annotation, address);
        let mut world = world("");
        world.create(asking("a/web", " 192.0.2.12, ")).gets("192.0.2.12").marked(None).field(None).quietly();
        world.create(asking("b/web", "192.0.2.12")).denied("held by a/web");
        world.create(asking("b/web", "192.0.2.19")).denied("excluded");
        world.create(asking("b/web", "203.0.113.9")).denied("not for this Service");
        for malformed in ["${LB_IP}", "192.0.2.012", "web.example.com"] {
            world.create(asking("b/web", malformed)).denied(&format!("in {annotation} is not a plain IP address"));
        }
    }
}

#[test]
fn a_changed_address_moves_its_family_alone() {
    let mut world = world("");
    let manifest = |address| lb("a/web").families("RequireDualStack").annotate(CILIUM, address);
    let six = world.create(manifest("192.0.2.12")).address().replace("192.0.2.12,", "");
    world.patch("a/web", |web| web.annotate(CILIUM, "192.0.2.13")).gets(&format!("192.0.2.13,{six}"));
    world.replace(manifest("192.0.2.14")).gets(&format!("192.0.2.14,{six}")).marked(Some(&six));
    world.patch("a/web", |web| web.spec("type: ClusterIP")).gets_nothing().annotated(CILIUM, Some("192.0.2.14"));
}

#[test]
fn a_new_annotation_takes_the_place_of_what_vipam_wrote() {
    let mut world = world("");
    let export = world.create(lb("a/web")).service.annotate(METALLB, "192.0.2.12");
    for _ in 0..2 {
        world.replace(export.clone()).gets("192.0.2.12").marked(None).field(None).quietly();
    }
    let export = world.services["a/web"].clone().annotate(METALLB, "192.0.2.13");
    for _ in 0..2 {
        world.replace(export.clone()).gets("192.0.2.13").quietly();
    }
    world.delete("a/web");
    world.create(export).gets("192.0.2.13");
    world.create(lb("a/copy").exported("192.0.2.10").annotate(METALLB, "192.0.2.14")).gets("192.0.2.14").field(None);
}

#[test]
fn the_users_own_annotation_wins() {
    let mut world = world("");
    let both = lb("a/web").ips("192.0.2.11").annotate(METALLB, "192.0.2.12").annotate(ADDRESS_POOL, "dmz");
    world.create(both).gets("192.0.2.11").warns("kube-vip.io/loadbalancerIPs comes first");
    world.patch("a/web", |web| web.annotate(METALLB, "192.0.2.13")).gets("192.0.2.11").warns("192.0.2.13");
    world.patch("a/web", |web| web.annotate(ADDRESS_POOL, "private")).gets("192.0.2.11");
    world.create(lb("a/same").ips("192.0.2.14").annotate(METALLB, "192.0.2.14")).quietly();
    world.create(lb("a/pool").annotate(POOL, "lan").annotate(ADDRESS_POOL, "dmz")).gets("192.0.2.10");
    world.create(lb("a/tcp").sharing("one").annotate(SHARED, "two")).gets("192.0.2.12");
    world.create(lb("a/ssh").ports("22").annotate(SHARED, "two")).gets("192.0.2.13");
}

#[test]
fn the_users_field_must_agree() {
    let mut world = world("");
    let manifest = |field, addresses| lb("a/web").field(field).annotate(CILIUM, addresses);
    world.create(manifest("192.0.2.11", "192.0.2.12")).denied("not among the addresses in lbipam.cilium.io/ips");
    world.create(manifest("192.0.2.11", "2001:db8::5").families("RequireDualStack")).gets("192.0.2.11,2001:db8::5");
    world.patch("a/web", |web| web.annotate(CILIUM, "192.0.2.12,2001:db8::5")).denied("make them agree");
    world.patch("a/web", |web| web.annotate(CILIUM, "192.0.2.12").field("192.0.2.12")).gets("192.0.2.12,2001:db8::5");
}

#[test]
fn what_was_there_all_along_or_is_respelt_or_removed_moves_nothing() {
    for (new, old, value) in [
        (METALLB, "io.cilium/lb-ipam-ips", "192.0.2.12"),
        (METALLB, CILIUM, "not an address"),
        (ADDRESS_POOL, "metallb.universe.tf/address-pool", "dmz"),
        (ADDRESS_POOL, "metallb.universe.tf/address-pool", "private"),
    ] {
        let mut world = from_before(old, value);
        world.patch("a/web", |web| web.ports("80 443")).gets("192.0.2.15").quietly();
        world.replace(lb("a/web").annotate(old, value)).gets("192.0.2.15").quietly();
        world.replace(lb("a/web").annotate(new, format!(" {value} "))).gets("192.0.2.15").quietly();
        world.patch("a/web", |web| web.families("RequireDualStack")).quietly();
        assert!(world.patch("a/web", |web| web.annotate(new, Value::Null)).address().starts_with("192.0.2.15,"));
    }
}

#[test]
fn removing_the_first_of_two_annotations_brings_the_second_into_force() {
    let mut world = world("");
    let both = lb("a/web").annotate(METALLB, "192.0.2.11").annotate(CILIUM, "192.0.2.12");
    world.create(both).gets("192.0.2.11").warns("metallb.io/loadBalancerIPs comes first");
    world.patch("a/web", |web| web.annotate(METALLB, Value::Null)).gets("192.0.2.12");
}

#[test]
fn a_leftover_is_passed_over() {
    let mut world = world("outsidePools: reject,");
    let old_network = |key| lb(key).annotate(METALLB, "198.18.0.9");
    world.create(old_network("a/one")).gets("192.0.2.10").warns("\"198.18.0.9\" in metallb.io/loadBalancerIPs");
    world.create(old_network("a/two").annotate(CILIUM, "192.0.2.15")).gets("192.0.2.15");
    world.patch("a/two", |two| two.annotate(CILIUM, "198.18.0.10")).gets("192.0.2.15").warns("in no pool");
    world.patch("a/one", |one| one.annotate(ADDRESS_POOL, "gone")).gets("192.0.2.10").warns("no such pool");
}

#[test]
fn a_pool_is_named_as_by_our_annotation() {
    let mut world = world("");
    world.create(lb("a/web").annotate(ADDRESS_POOL, "dmz")).gets("198.51.100.10");
    world.patch("a/web", |web| web.annotate(REASSIGN, "198.51.100.10")).gets("198.51.100.11");
    world.patch("a/web", |web| web.annotate(ADDRESS_POOL, "lan")).gets("192.0.2.10");
    world.create(lb("a/x").annotate(ADDRESS_POOL, "private")).denied("metallb.io/address-pool cannot be followed");
    world.create(lb("a/x").annotate(ADDRESS_POOL, "dmz").annotate(METALLB, "192.0.2.12")).denied("not in the pool");
}

#[test]
fn a_pools_name_finds_the_copy_that_is_for_the_service() {
    let copy = |name, tier| {
        format!(
            "{{name: {name}, addresses: 192.0.2.1, autoAssign: false, serviceSelector: {{matchLabels: {{tier: {tier}}}}}}}"
        )
    };
    let mut world = World::new(&format!("pools: [{}, {}]", copy("edge", "web"), copy("edge-2", "dns")));
    world.create(lb("a/x").annotate(ADDRESS_POOL, "edge")).denied("\"edge\" is not for this Service");
    world.create(lb("a/x").annotate(ADDRESS_POOL, "edge").label("tier", "dns")).gets("192.0.2.1");
}

#[test]
fn a_key_crosses_namespaces_only_with_the_consent_of_both() {
    let mut world = world("");
    world.create(lb("a/tcp").annotate(SHARED, "dns")).gets("192.0.2.10");
    world.create(lb("a/udp").ports("80/UDP").sharing("dns")).gets("192.0.2.10");
    world.create(lb("b/ssh").ports("22").annotate(SHARED, "dns")).gets("192.0.2.11");

    let cilium = |key, with| {
        lb(key)
            .annotate("io.cilium/lb-ipam-sharing-key", "k")
            .annotate("lbipam.cilium.io/sharing-cross-namespace", with)
    };
    world.create(cilium("c/web", "d")).gets("192.0.2.12");
    world.create(cilium("d/ssh", "*").ports("22")).gets("192.0.2.12");
    world.create(cilium("e/ftp", "*").ports("21").annotate(CILIUM, "192.0.2.12")).denied("held by c/web");
}

#[test]
fn a_service_of_another_allocator_keeps_its_status_address_and_a_pending_one_gets_its_request() {
    let asking = |key, address| lb(key).annotate(METALLB, address);
    let mut world = world("").with([
        asking("a/live", "192.0.2.12").status("192.0.2.15"),
        asking("a/pending", "192.0.2.13"),
        asking("a/late", "192.0.2.15"),
        asking("a/moving", "192.0.2.16").status("192.0.2.16"),
    ]);
    world.patch("a/live", Manifest::from).gets("192.0.2.15");
    world.patch("a/pending", Manifest::from).gets("192.0.2.13");
    world.patch("a/late", Manifest::from).gets_nothing().warns("held by a/live");
    world.patch("a/moving", |moving| moving.annotate(METALLB, "192.0.2.17")).gets("192.0.2.17");
    world.patch("a/live", |live| live.annotate(METALLB, "192.0.2.18")).gets("192.0.2.18");
}

#[test]
fn sharers_of_another_allocator_come_under_one_lease() {
    let sharer = |key, ports| lb(key).ports(ports).annotate(SHARED, "dns").status("192.0.2.15");
    let mut world = world("").with([sharer("a/tcp", "53"), sharer("a/udp", "53/UDP").field("192.0.2.15")]);
    world.patch("a/tcp", Manifest::from).annotated(LEASE, Some("kubevip-udp"));
    world.patch("a/udp", Manifest::from).annotated(LEASE, None).quietly();
}

#[test]
fn one_setting_turns_them_all_off() {
    let mut world = world("peerAnnotations: false,");
    let asking = lb("a/web").annotate(METALLB, "192.0.2.15").annotate(ADDRESS_POOL, "dmz").annotate(SHARED, "k");
    world.create(asking.annotate("metallb.io/loadbalancerIP", "x")).gets("192.0.2.10").quietly();
    world.patch("a/web", |web| web.annotate(METALLB, "192.0.2.16").annotate(SHARED, "l")).untouched().without_lookups();
    world.create(lb("a/ssh").ports("22").sharing("l")).gets("192.0.2.11");
    assert_eq!(if_created_again(&world, "a/web"), None);
}

#[test]
fn an_address_in_external_ips_alone_is_the_services_address() {
    let mut world = world("");
    let gateway = |key, addresses| lb(key).spec(&format!("externalIPs: [{addresses}]"));
    world.create(gateway("a/gw", "198.18.0.1, 198.51.100.15")).gets("198.51.100.15").marked(None).quietly();
    world.patch("a/gw", |gw| gw.spec("externalIPs: [192.0.2.16]")).gets("192.0.2.16").quietly();
    world.replace(lb("a/gw")).gets("192.0.2.16");
    world.replace(gateway("a/gw", "198.51.100.15")).gets("198.51.100.15");
    world.create(gateway("b/gw", "198.51.100.15")).denied("held by a/gw");
    world.create(gateway("b/outside", "198.18.0.1")).gets("192.0.2.10");
    world.create(gateway("b/asks", "192.0.2.17").field("192.0.2.18")).gets("192.0.2.18");
    world.create(gateway("b/pool", "192.0.2.14").annotate(POOL, "dmz")).gets("198.51.100.10");
}

#[test]
fn a_simulator_tells_what_would_differ_for_a_service_that_is_created_again() {
    let effect = |annotation, value| if_created_again(&from_before(annotation, value), "a/web");
    assert_eq!(effect(CILIUM, "192.0.2.12").unwrap(), "would get 192.0.2.12 (requested) if it were created again");
    assert!(effect(CILIUM, "192.0.2.19").unwrap().contains("would be denied"));
    assert!(effect(ADDRESS_POOL, "dmz").unwrap().contains("from the pool \"dmz\""));
    for (annotation, value) in [(CILIUM, "192.0.2.15"), (CILIUM, "198.18.0.1"), (ADDRESS_POOL, "lan"), (SHARED, "k")] {
        assert_eq!(effect(annotation, value), None, "{annotation}: {value}");
    }
    let world = from_before(SHARED, "k").with([
        lb("a/ssh").ports("22").exported("192.0.2.16").annotate(SHARED, "k"),
        lb("a/gw").exported("192.0.2.17").spec("externalIPs: [192.0.2.18]"),
    ]);
    assert!(if_created_again(&world, "a/ssh").unwrap().contains("192.0.2.15 (shares its key with a/web)"));
    assert!(if_created_again(&world, "a/gw").unwrap().contains("192.0.2.18"));
}

#[test]
fn a_near_miss_is_warned_of_once() {
    for (typed, intended) in [
        ("kube-vip.io/loadBalancerIPs", ADDRESSES),
        ("kubevip.io/loadbalancer-ip", ADDRESSES),
        ("vipam.io/loadbalancerIPs", ADDRESSES),
        ("vipam.io/sharingKey", SHARING_KEY),
        ("vipam/pool", POOL),
        ("kube-vip.io/pool", POOL),
        ("metallb.io/loadbalancerIP", METALLB),
    ] {
        let mut world = world("");
        let advice = format!("{typed} is not read; did you mean {intended}?");
        world.create(lb("a/web").annotate(typed, "192.0.2.15")).gets("192.0.2.10").warns(&advice);
        world.patch("a/web", |web| web.ports("80 443")).quietly();
        world.create(lb("a/ssh")).admitted();
        world.patch("a/ssh", |ssh| ssh.annotate(typed, "192.0.2.16")).untouched().without_lookups().warns(&advice);
    }
}

#[test]
fn the_annotations_of_neighbours_are_no_near_misses() {
    let kube_vip = "hwaddr vipHost egress egress-ipv6 active-endpoint loadbalancerHostname serviceVLAN ddns ignore-service-security";
    let others = ["metallb.io/ip-allocated-from-pool", "purelb.io/allocated-by", "example.com/pool", "pool", ""];
    let keys = kube_vip.split(' ').map(|name| format!("kube-vip.io/{name}")).chain(others.map(String::from));
    world("").create(keys.fold(lb("a/web"), |web, key| web.annotate(&key, "x"))).quietly();
}

#[test]
fn an_address_of_a_family_that_the_service_lacks_is_warned_of() {
    let mut world = world("");
    world.create(lb("a/typed").ips("192.0.2.10,2001:db8::1")).warns("2001:db8::1 is an IPv6 address");
    world.create(lb("a/six").spec("ipFamilies: [IPv6]").field("192.0.2.11")).warns("192.0.2.11 is an IPv4 address");
    world.create(lb("a/dhcp").ips("0.0.0.0,::")).quietly();
    world.create(lb("a/dual").families("PreferDualStack").ips("192.0.2.12,2001:db8::2")).quietly();
    world.patch("a/dual", |dual| dual.families("SingleStack")).warns("IPv6");

    world.create(lb("a/peer").annotate(CILIUM, "192.0.2.13,2001:db8::3")).warns("IPv6");
    world.patch("a/peer", |peer| peer.annotate(CILIUM, "192.0.2.13")).gets("192.0.2.13").quietly();
}

#[test]
fn a_peers_key_permits_sharing_and_does_not_demand_it() {
    let mut world = world("");
    let keyed = |key, port| lb(key).ports(port).annotate(SHARED, "true");
    world.create(keyed("a/web", "443").annotate(ADDRESS_POOL, "dmz")).gets("198.51.100.10");
    world.create(keyed("a/database", "5432")).gets("192.0.2.10").quietly();
    world.create(keyed("a/replica", "5432")).gets("192.0.2.11").quietly();
    world.create(keyed("a/cache", "6379")).gets("192.0.2.10");
    world.create(keyed("a/mail", "25").annotate(ADDRESS_POOL, "dmz")).gets("198.51.100.10");
    world.create(keyed("a/restored", "22").exported("192.0.2.17")).gets("192.0.2.17").quietly();
}

#[test]
fn an_annotation_among_the_labels_is_warned_of_once() {
    for name in [POOL, SHARING_KEY, ADDRESSES, IGNORE, SHARED, CILIUM] {
        let advice = format!("the label {name} is not read");
        let mut world = world("");
        world.create(lb("a/web").label(name, "x")).warns(&advice);
        world.patch("a/web", |web| web.ports("80 443")).quietly();
        world.create(lb("a/ssh"));
        world.patch("a/ssh", |ssh| ssh.label(name, "x")).untouched().without_lookups().warns(&advice);
    }
}

#[test]
fn a_pool_comes_into_force_only_if_it_was_overruled() {
    let in_dmz = || lb("a/web").annotate(ADDRESS_POOL, "dmz");
    let mut world = world("");
    world.create(in_dmz().annotate(ADDRESSES, "192.0.2.15")).gets("192.0.2.15");
    world.replace(in_dmz().annotate(ADDRESSES, "192.0.2.15")).gets("192.0.2.15");
    world.replace(in_dmz()).gets("198.51.100.10");
    from_before(ADDRESS_POOL, "dmz").replace(in_dmz()).gets("192.0.2.15");
}

#[test]
fn openelbs_annotation_for_a_pool_is_no_misspelling() {
    world("").create(lb("a/web").annotate("eip.openelb.kubesphere.io/v1alpha2", "lan")).quietly();
}
