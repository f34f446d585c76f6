//! What vipam wrote is vipam's to change, and what the user wrote stays.

use serde_json::{Value, json};
use vipam::names::*;

use crate::support::{Manifest, World, lb};

const WRITTEN: &str = "vipam.io/written";
const TWO_POOLS: &str = "{order: ascending, pools: [
    {name: prod, addresses: 192.0.2.10-192.0.2.19, namespaces: [prod], interface: eth1},
    {name: rest, addresses: 198.51.100.10-198.51.100.19, interface: eth0}]}";

fn traffic(policy: &'static str) -> impl Fn(Manifest) -> Manifest {
    move |service| service.spec(&format!("externalTrafficPolicy: {policy}"))
}

fn to_cluster_ip(service: Manifest) -> Manifest {
    service.spec("type: ClusterIP")
}

/// `dns/tcp` and `dns/udp` on 192.0.2.10, with one selector.
fn sharers(policy: &'static str) -> World {
    let mut world = World::lan("");
    for (name, port) in [("dns/tcp", "53"), ("dns/udp", "53/UDP")] {
        world.create(traffic(policy)(lb(name).ports(port).field("192.0.2.10").spec("selector: {app: dns}"))).quietly();
    }
    world
}

#[test]
fn the_lease_goes_with_local_traffic_and_comes_back_with_cluster() {
    let mut world = sharers("Cluster");
    world.patch("dns/tcp", traffic("Local")).quietly();
    world.patch("dns/udp", traffic("Local")).annotated(LEASE, None).quietly();
    world.patch("dns/udp", traffic("Cluster")).annotated(LEASE, Some("kubevip-tcp"));
    world.patch("dns/tcp", traffic("Cluster")).annotated(LEASE, None).quietly();
}

#[test]
fn sharers_that_come_back_to_cluster_at_once_agree_on_a_lease() {
    let world = sharers("Local");
    for (name, lease) in [("dns/tcp", None), ("dns/udp", Some("kubevip-tcp"))] {
        let stored = &world.services[name];
        world.review(&traffic("Cluster")(stored.clone()), Some(stored)).annotated(LEASE, lease);
    }
}

#[test]
fn an_export_with_a_keys_lease_can_go_local_again_and_again() {
    let mut world = World::lan("");
    let export = traffic("Local")(world.create(lb("a/web").sharing("k")).service);
    (0..2).for_each(|_| _ = world.replace(export.clone()).annotated(LEASE, None));
}

#[test]
fn a_local_and_a_cluster_sharer_under_two_leases_are_told_to_choose_one_policy() {
    sharers("Cluster").patch("dns/udp", traffic("Local")).warns("give both the same policy");
}

#[test]
fn a_lease_inherited_from_the_user_is_still_vipams() {
    let mut world = World::lan("");
    world.create(lb("a/web").annotate(LEASE, "edge").spec("selector: {app: a}"));
    world.create(lb("a/ssh").ips("192.0.2.10").ports("22").spec("selector: {app: a}")).annotated(LEASE, Some("edge"));
    world
        .patch("a/ssh", traffic("Local"))
        .annotated(LEASE, None)
        .annotated(WRITTEN, Some(r#"{"notes":{"removedLeaseName":"edge"}}"#));
}

#[test]
fn the_users_lease_and_local_traffic_are_never_brought_together() {
    let both = |name| traffic("Local")(lb(name).annotate(LEASE, "edge"));
    let mut world = World::lan("").with([both("a/old").ips("192.0.2.19")]);
    world.create(both("a/web")).denied("needs externalTrafficPolicy Cluster");
    world.create(lb("a/web").annotate(LEASE, "edge"));
    world.patch("a/web", traffic("Local")).denied(LEASE);
    world.replace(traffic("Local")(lb("a/web"))).annotated(LEASE, None);
    world.patch("a/web", |service| service.annotate(LEASE, "kubevip-edge")).denied(LEASE);

    world.patch("a/old", |service| service.ports("80 443")).annotated(LEASE, Some("edge")).warns(LEASE);
    world.audit("a/old").admitted();
}

#[test]
fn vipams_lease_beside_local_traffic_is_lost_in_a_restore_an_update_or_a_deletion() {
    let stored =
        |name| lb(name).exported("192.0.2.15").label("implementation", "kube-vip").annotate(LEASE, "kubevip-web");
    let broken = |name| traffic("Local")(stored(name));
    World::lan("").create(broken("a/x")).gets("192.0.2.15").annotated(LEASE, None);
    World::lan("").with([broken("a/x")]).patch("a/x", |service| service).annotated(LEASE, None).without_lookups();
    World::lan("").with([stored("a/x").terminating()]).patch("a/x", traffic("Local")).annotated(LEASE, None);
}

#[test]
fn the_users_lease_stays_whatever_it_looks_like() {
    let mut world = World::lan("");
    world.create(lb("a/web").ips("192.0.2.10").annotate(LEASE, "kubevip-ingress")).annotated(WRITTEN, Some("{}"));
    world.patch("a/web", |service| service.ips("192.0.2.11")).annotated(LEASE, Some("kubevip-ingress"));
    world.patch("a/web", to_cluster_ip).annotated(LEASE, Some("kubevip-ingress")).annotated(WRITTEN, None);
}

#[test]
fn a_manifest_without_the_record_is_no_export() {
    let mut world = World::new(TWO_POOLS);
    let manifest = lb("prod/web").ips("192.0.2.10").label("implementation", "kube-vip");
    world.create(manifest.clone());
    world.replace(manifest.annotate(LEASE, "kubevip-dns")).annotated(LEASE, Some("kubevip-dns"));
}

#[test]
fn an_annotation_that_disagrees_with_the_field_is_no_copy_of_it() {
    let mut world = World::lan("").with([lb("a/old").ips("192.0.2.15").field("192.0.2.10")]);
    world.patch("a/old", to_cluster_ip).gets("192.0.2.15");
}

#[test]
fn an_edit_of_what_vipam_wrote_makes_it_the_users() {
    let mut world = World::new(TWO_POOLS);
    world.create(lb("prod/web"));
    world.patch("prod/web", |service| service.annotate(INTERFACE, "eth0")).untouched();
    world.patch("prod/web", |service| service.annotate(POOL, "rest")).gets("198.51.100.10");
    world.patch("prod/web", to_cluster_ip).annotated(INTERFACE, Some("eth0"));
}

#[test]
fn what_vipam_wrote_stays_its_own_when_the_settings_change() {
    let mut world =
        World::new("{writeExternalIPs: true, pools: [{name: lan, addresses: 192.0.2.10, interface: eth1}]}");
    world.create(lb("a/web"));
    world.configure("pools: [{name: new, addresses: 198.51.100.1}]");
    world.patch("a/web", |service| service.ports("81")).annotated(INTERFACE, Some("eth1"));
    let moved = world.patch("a/web", |service| service.annotate(REASSIGN, "192.0.2.10"));
    assert_eq!(moved.annotated(INTERFACE, None).service.0["spec"]["externalIPs"], Value::Null);
}

#[test]
fn the_users_entry_and_field_stay_though_they_equal_what_vipam_would_write() {
    let mut world = World::lan("writeExternalIPs: true, writeLoadBalancerIP: false");
    world
        .create(
            lb("a/web")
                .exported("192.0.2.10")
                .annotate("vipam.io/written", r#"{"loadbalancerIPs":["192.0.2.10"]}"#)
                .spec("loadBalancerIP: null, externalIPs: [192.0.2.10]"),
        )
        .gets("192.0.2.10");
    world.patch("a/web", |service| service.field("192.0.2.10")).marked(None);
    let left = world.patch("a/web", to_cluster_ip);
    assert_eq!(left.gets_nothing().field(Some("192.0.2.10")).service.0["spec"]["externalIPs"], json!(["192.0.2.10"]));
}

#[test]
fn a_copied_or_adopted_address_can_be_pinned_elsewhere_and_goes_with_the_type() {
    let mut world = World::lan("").with([lb("a/adopted").status("192.0.2.15")]);
    world.create(lb("a/unpinned").field("192.0.2.10"));
    world.patch("a/unpinned", |service| service.spec("loadBalancerIP: null")).gets("192.0.2.10");
    world.patch("a/adopted", |service| service).gets("192.0.2.15");
    for (name, address) in [("a/unpinned", "192.0.2.12"), ("a/adopted", "192.0.2.16")] {
        world.review(&to_cluster_ip(world.services[name].clone()), Some(&world.services[name])).gets_nothing();
        world.patch(name, |service| service.field(address)).gets(address);
    }
}

#[test]
fn the_users_item_stays_beside_an_assigned_one() {
    let mut world = World::new("{order: ascending, pools: [{name: lan, addresses: [192.0.2.0/28, '2001:db8::/120']}]}");
    world.create(lb("a/web").families("PreferDualStack").ips("192.0.2.5,2001:db8::5"));
    world.patch("a/web", |service| service.annotate(REASSIGN, "2001:db8::5")).gets("192.0.2.5,2001:db8::");
    world.patch("a/web", to_cluster_ip).gets("192.0.2.5").field(None);
}

#[test]
fn a_copy_gets_the_interface_of_its_own_pool() {
    let mut world = World::new(TWO_POOLS);
    let recorded = world.create(lb("prod/db")).service.merge(json!({"metadata": {"namespace": "copy"}, "spec": null}));
    let inferred = recorded.clone().annotate(WRITTEN, Value::Null);
    for copy in [recorded, inferred] {
        let copy = copy.spec("type: LoadBalancer").ports("80");
        world.review(&copy, None).gets("198.51.100.10").annotated(INTERFACE, Some("eth0"));
    }
}

#[test]
fn writing_the_record_oneself_grants_nothing() {
    let mut world = World::lan("").with([lb("b/victim").ips("192.0.2.15")]);
    let forged = json!({"loadbalancerIPs": ["192.0.2.15"], "externalIPs": ["192.0.2.15"]}).to_string();
    world.create(lb("a/web").ips("192.0.2.15").annotate(WRITTEN, forged.as_str())).denied("b/victim");
    world.create(lb("a/web").annotate(LEASE, "mine"));
    for record in [r#"{"loadbalancerIPs": ["192.0.2.10"], "leaseName": "mine"}"#, "junk", &forged] {
        world.patch("a/web", |service| service.annotate(WRITTEN, record)).annotated(WRITTEN, None);
    }
    let entry = json!({"loadbalancerIPs": ["192.0.2.10"], "externalIPs": ["192.0.2.15"]}).to_string();
    let sly = world.patch("a/web", |service| service.annotate(WRITTEN, entry).spec("externalIPs: [192.0.2.15]"));
    assert_eq!(sly.admitted().service.0["spec"]["externalIPs"], Value::Null);
}

#[test]
fn a_record_that_an_older_release_left_behind_is_not_believed() {
    let outdated = json!({"loadbalancerIPs": ["192.0.2.10"], "loadBalancerIP": "192.0.2.10"}).to_string();
    let mut world = World::lan("").with([lb("a/web").exported("192.0.2.11").annotate(WRITTEN, outdated)]);
    world.patch("a/web", to_cluster_ip).gets_nothing().field(None);
}

#[test]
fn local_sharers_change_their_selector_one_after_the_other() {
    let mut world = sharers("Local");
    let relabel = |service: Manifest| service.spec("selector: {release: two}");
    world.patch("dns/tcp", relabel).warns("dns/udp shares 192.0.2.10 but selects other pods");
    world.audit("dns/tcp").admitted();
    world.patch("dns/udp", |service| service.ports("53")).denied("53/TCP");
    world.patch("dns/udp", relabel).quietly();
}

#[test]
fn across_namespaces_local_sharers_keep_one_selector() {
    let mut world = World::lan("");
    for (name, port) in [("a/x", "80"), ("b/y", "22")] {
        let service = lb(name).ports(port).sharing("k").annotate(SHARE_WITH, "*").spec("selector: {app: one}");
        world.create(traffic("Local")(service)).gets("192.0.2.10");
    }
    world.patch("b/y", |service| service.spec("selector: {app: two}")).denied("Local");
}

#[test]
fn sharers_are_restored_in_either_order() {
    let assigned = lb("a/web").exported("192.0.2.15");
    let asker = lb("a/ssh").ips("192.0.2.15").ports("22");
    for order in [[&assigned, &asker], [&asker, &assigned]] {
        let mut world = World::lan("");
        order.into_iter().for_each(|service| _ = world.create(service.clone()).gets("192.0.2.15").quietly());
    }
    World::lan("").with([assigned]).create(lb("a/copy").exported("192.0.2.15").ports("22")).gets("192.0.2.10");
}

#[test]
fn a_load_balancer_may_ask_to_stand_beside_its_owners_external_ip() {
    let partner = lb("dns/udp").ports("53/UDP").spec("type: ClusterIP, externalIPs: [192.0.2.10]");
    let mut world =
        World::new("{order: ascending, pools: [{name: lan, addresses: 192.0.2.10-192.0.2.11, sharing: ports}]}")
            .with([partner]);
    world.review(&lb("dns/assigned"), None).gets("192.0.2.11");
    world.review(&lb("other/asks").ips("192.0.2.10"), None).denied("does not serve");
    world.review(&lb("dns/clash").ips("192.0.2.10").ports("53/UDP").annotate(REPLACES, "udp"), None).denied("53/UDP");
    world.create(lb("dns/tcp").ips("192.0.2.10").ports("53")).annotated(LEASE, None).quietly();
    world.audit("dns/tcp").admitted();
}

#[test]
fn one_service_replaces_two() {
    let mut world = sharers("Cluster");
    let both = || lb("dns/both").ports("53 53/UDP");
    world.create(both().field("192.0.2.10")).denied(REPLACES);
    world.create(both().annotate(REPLACES, "tcp")).denied("dns/udp");
    world.create(both().annotate(REPLACES, "tcp, udp")).gets("192.0.2.10");
}

#[test]
fn a_value_that_is_no_address_is_named() {
    let mut world = World::lan("");
    world.create(lb("a/web"));
    world
        .patch("a/web", |service| service.annotate(REASSIGN, "192.0.2.10/32"))
        .gets("192.0.2.10")
        .warns("192.0.2.10/32");
    world.patch("a/web", |service| service.annotate(REASSIGN, "none")).quietly();
    world
        .patch("a/web", |service| service.annotate(ASSIGNED, "192.0.2.10, oops"))
        .warns("\"oops\" in vipam.io/assigned");
}

#[test]
fn a_dhcp_pool_grants_only_its_own_family() {
    let mut world = World::new("{outsidePools: reject, pools: [{name: dhcp, addresses: 0.0.0.0}]}");
    world.create(lb("a/six").ips("::")).denied("in no pool");
    world.create(lb("a/four").ips("0.0.0.0")).admitted();
}
