use serde_json::Value;
use vipam::names::*;

use crate::support::{World, lb};

#[test]
fn a_replace_gets_back_what_it_dropped() {
    let mut world = World::new("pools: [{name: lan, addresses: 192.0.2.10, interface: eth1}]");
    let created = world.create(lb("shop/web").sharing("k")).service;
    world.configure("{outsidePools: reject, configMap: {namespace: gone, name: gone}}");
    let replaced = world.replace(lb("shop/web").sharing("k"));
    replaced.without_lookups().field(Some("192.0.2.10"));
    assert_eq!(replaced.service.0["metadata"], created.0["metadata"]);
    assert!(replaced.service.node_ports().is_empty());
}

#[test]
fn unrelated_updates_pass_in_an_outage_whatever_is_stored() {
    let mut world =
        World::lan("").with([lb("a/x").ips("192.0.2.10"), lb("b/y").ips("192.0.2.10"), lb("c/z").ips("junk!")]);
    world.outage = Some("down");
    for key in ["a/x", "b/y", "c/z"] {
        world.patch(key, |s| s.annotate("kube-vip.io/vipHost", "node")).without_lookups();
        world.patch(key, |s| s.spec("selector: {colour: green}")).untouched().without_lookups();
    }
}

#[test]
fn only_a_new_conflict_is_denied() {
    let mut world = World::lan("").with([lb("a/x").ips("192.0.2.10").ports("80 22"), lb("b/y").ips("192.0.2.10")]);
    world.patch("b/y", |s| s.ports("80 443")).gets("192.0.2.10");
    world.patch("b/y", |s| s.ports("80 22")).denied("22/TCP");
    world.patch("b/y", |s| s.spec("externalTrafficPolicy: Local")).denied("Local");
}

#[test]
fn a_legacy_service_is_migrated_unchecked() {
    let mut world =
        World::lan("outsidePools: reject").with([lb("a/old").field("203.0.113.5"), lb("a/odd").field("x y")]);
    world.replace(lb("a/old")).gets("203.0.113.5").field(Some("203.0.113.5")).marked(None).without_lookups();
    world.patch("a/odd", |s| s).gets_nothing();
}

#[test]
fn status_addresses_are_adopted_only_inside_a_pool() {
    let mut world = World::lan("").with([lb("a/metallb").status("192.0.2.15"), lb("a/k3s").status("203.0.113.1")]);
    world.replace(lb("a/metallb")).gets("192.0.2.15").marked(None).without_lookups();
    world.patch("a/k3s", |s| s).untouched().warns("203.0.113.1");
    world.patch("a/k3s", |s| s.annotate(REASSIGN, "203.0.113.1")).gets("192.0.2.10");
}

#[test]
fn a_status_in_the_request_is_not_trusted() {
    let mut world = World::lan("").with([lb("a/victim").ips("192.0.2.15"), lb("b/pending")]);
    world.patch("b/pending", |s| s.status("192.0.2.15").ips("192.0.2.15")).denied("a/victim");
    world.patch("b/pending", |s| s.status("192.0.2.15")).gets("192.0.2.10");
}

#[test]
fn a_pending_service_is_never_denied_for_staying_so() {
    let mut world = World::lan("").with([lb("a/pending")]);
    world.outage = Some("down");
    world.patch("a/pending", |s| s).gets_nothing().warns("down");
    world.patch("a/pending", |s| s.exported("192.0.2.15")).gets_nothing().field(None).marked(None);
    world.outage = None;
    world.patch("a/pending", |s| s).gets("192.0.2.10");
}

#[test]
fn an_edited_annotation_wins_and_becomes_the_users() {
    let mut world = World::lan("");
    world.create(lb("a/web"));
    world.patch("a/web", |s| s.ips("192.0.2.15")).gets("192.0.2.15").field(None).marked(None);
    world.patch("a/web", |s| s.field("192.0.2.16")).denied("is not among");
    world.patch("a/web", |s| s.field("192.0.2.15")).marked(Some(""));
    world.patch("a/web", |s| s.ips("192.0.2.17").field("192.0.2.18")).denied("is not among");
}

#[test]
fn an_edited_field_replaces_the_address_of_its_family() {
    let mut world = World::new("{order: ascending, pools: [{name: lan, addresses: [192.0.2.0/28, '2001:db8::1']}]}");
    world.create(lb("a/web").families("RequireDualStack")).gets("192.0.2.1,2001:db8::1");
    world.patch("a/web", |s| s.field("192.0.2.7")).gets("192.0.2.7,2001:db8::1").marked(Some("2001:db8::1"));
    world.patch("a/web", |s| s.spec("loadBalancerIP: null")).gets("192.0.2.7,2001:db8::1").field(None);
}

#[test]
fn an_empty_marker_keeps_an_assigned_address_for_good() {
    let mut world = World::lan("");
    world.create(lb("a/web"));
    world.patch("a/web", |s| s.annotate(ASSIGNED, "")).gets("192.0.2.10").marked(Some(""));
    world.replace(lb("a/web")).marked(Some(""));
    world.patch("a/web", |s| s.spec("type: ClusterIP")).gets("192.0.2.10");
}

#[test]
fn reassign_moves_once() {
    let mut world = World::lan("");
    world.create(lb("a/web").field("192.0.2.10"));
    for _ in 0..2 {
        let manifest = lb("a/web").field("192.0.2.10").annotate(REASSIGN, "192.0.2.10");
        world.replace(manifest).gets("192.0.2.11").field(Some("192.0.2.11")).annotated(REASSIGN, None);
    }
}

#[test]
fn a_live_address_is_never_traded_for_none() {
    let mut world = World::new("{whenFull: pending, pools: [{name: lan, addresses: 192.0.2.10}]}");
    world.create(lb("a/web"));
    world.patch("a/web", |s| s.annotate(REASSIGN, "192.0.2.10")).denied("no IPv4 address is free");
}

#[test]
fn leaving_removes_what_vipam_wrote_and_nothing_else() {
    let mut world =
        World::new("{writeExternalIPs: true, pools: [{name: lan, addresses: 192.0.2.10-192.0.2.11, interface: eth1}]}");
    let manifest = lb("a/web").sharing("k").spec("externalIPs: [203.0.113.1]");
    world.create(manifest.clone());
    let left = world.patch("a/web", |s| s.spec("type: ClusterIP"));
    left.without_lookups().field(None);
    assert_eq!(left.service.0["metadata"]["annotations"], manifest.0["metadata"]["annotations"]);
    assert_eq!(left.service.0["spec"]["externalIPs"], manifest.0["spec"]["externalIPs"]);
    assert_eq!(left.service.0["metadata"]["labels"]["implementation"], Value::Null);

    world.create(lb("a/legacy").field("192.0.2.11"));
    world.patch("a/legacy", |s| s.spec("type: NodePort")).gets_nothing().field(Some("192.0.2.11"));
}

#[test]
fn becoming_served_is_checked_as_a_create() {
    let mut world = World::lan("").with([
        lb("a/victim").ips("192.0.2.10"),
        lb("b/typed").ips("192.0.2.10").spec("type: ClusterIP"),
        lb("b/ignored").ips("192.0.2.10").annotate(IGNORE, "true"),
    ]);
    world.patch("b/typed", |s| s.spec("type: LoadBalancer")).denied("a/victim");
    world.patch("b/ignored", |s| s.annotate(IGNORE, Value::Null)).denied("a/victim");
}

#[test]
fn a_terminating_service_is_never_denied_and_gains_nothing() {
    let mut world = World::lan("").with([
        lb("b/going").ips("192.0.2.11").terminating(),
        lb("b/sly").ips("192.0.2.10").spec("type: ClusterIP").terminating(),
    ]);
    let grab = world.patch("b/going", |s| s.ips("192.0.2.10").spec("externalIPs: [192.0.2.10]"));
    assert_eq!(grab.gets("192.0.2.11").without_lookups().service.0["spec"]["externalIPs"], Value::Null);
    world.patch("b/sly", |s| s.spec("type: LoadBalancer")).gets_nothing();
}

#[test]
fn kube_vips_dhcp_note_confers_no_right() {
    let mut world = World::lan("").with([lb("a/victim").ips("192.0.2.10"), lb("b/sly").ips("192.0.2.11")]);
    world.patch("b/sly", |s| s.annotate(DHCP_ADDRESS, "192.0.2.10")).admitted();
    world.patch("b/sly", |s| s.ips("192.0.2.10")).denied("a/victim");
}

#[test]
fn a_withheld_status_address_is_neither_adopted_nor_granted() {
    let mut world =
        World::new("{outsidePools: reject, pools: [{name: lan, addresses: 192.0.2.0/24, exclude: 192.0.2.2}]}")
            .with([lb("a/node").status("192.0.2.2"), lb("a/outside").status("203.0.113.1")]);
    world.patch("a/node", |s| s).untouched().warns("192.0.2.2");
    world.patch("a/node", |s| s.ips("192.0.2.2")).denied("excluded");
    world.patch("a/outside", |s| s.ips("203.0.113.1")).denied("in no pool");
}

#[test]
fn an_exported_manifest_does_not_move_a_service_that_has_only_a_status() {
    let mut world = World::lan("").with([lb("a/web").status("192.0.2.10")]);
    world.replace(lb("a/web").exported("192.0.2.15")).gets("192.0.2.10").field(None).marked(None);
}

#[test]
fn a_refused_request_of_the_other_family_moves_nothing() {
    let mut world =
        World::lan("onConflict: reassign").with([lb("x/y").ips("2001:db8::1"), lb("a/web").exported("192.0.2.15")]);
    world.patch("a/web", |s| s.ips("2001:db8::1")).gets("192.0.2.15");
}

#[test]
fn a_strangers_dhcp_note_does_not_freeze_a_holders_ports() {
    let sly = lb("b/sly").ips("0.0.0.0").ports("443").annotate(DHCP_ADDRESS, "192.0.2.10");
    World::lan("").with([lb("a/web").ips("192.0.2.10"), sly]).patch("a/web", |s| s.ports("80 443")).admitted();
}

#[test]
fn a_stored_reassign_that_cannot_be_met_denies_nothing() {
    let stuck = lb("a/web").exported("192.0.2.1").annotate(REASSIGN, "192.0.2.1");
    let mut world = World::new("cidr-global: 192.0.2.1/32").with([stuck]);
    world.patch("a/web", |s| s.annotate("kube-vip.io/vipHost", "node")).gets("192.0.2.1").warns("not carried out");
}

#[test]
fn leaving_the_type_warns_only_if_the_address_was_announced() {
    let mut world =
        World::lan("").with([lb("a/live").ips("192.0.2.10").status("192.0.2.10"), lb("a/new").ips("192.0.2.11")]);
    world.patch("a/live", |s| s.spec("type: ClusterIP")).warns("goes on announcing 192.0.2.10");
    world.patch("a/new", |s| s.spec("type: ClusterIP")).quietly();
}
