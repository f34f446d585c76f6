//! What one tenant cannot do to another.

use serde_json::json;
use vipam::names::*;

use crate::support::{World, lb};

#[test]
fn a_write_to_the_status_is_checked_like_any_update() {
    let mut world = World::lan("").with([lb("shop/web").ips("192.0.2.13")]);
    world.create(lb("u/mine"));
    let asking = |address: &str, spec: &str| {
        world.review_status("u/mine", |service| service.ips(address).annotate(ASSIGNED, "").spec(spec))
    };
    // The API server discards the spec, so none can excuse the write.
    for spec in ["", "type: ClusterIP", "loadBalancerClass: example.com/other"] {
        asking("192.0.2.13", spec).denied("held by shop/web");
    }
    asking("192.0.2.14", "").gets("192.0.2.14");
    world.review_status("u/mine", |service| service.annotate(ADDRESSES, None::<&str>)).gets("192.0.2.10");
}

#[test]
fn a_service_does_not_become_served_through_its_status() {
    let sly = lb("u/sly").annotate(IGNORE, "true").field("192.0.2.10");
    let world = World::lan("onConflict: reassign").with([lb("shop/web").ips("192.0.2.10"), sly]);
    world.review_status("u/sly", |service| service.annotate(IGNORE, None::<&str>)).denied("services/status");
}

#[test]
fn a_plain_write_to_the_status_is_left_alone_even_on_a_service_that_has_yet_to_catch_up() {
    let world = World::lan("").with([lb("a/pending"), lb("a/internal").spec("type: ClusterIP")]);
    world.review_status("a/pending", |service| service.status("192.0.2.10")).untouched().without_lookups();
    world.review_status("a/internal", |service| service.spec("type: LoadBalancer")).untouched().without_lookups();
}

#[test]
fn a_reservation_beats_only_a_dhcp_note_that_kube_vip_would_not_use() {
    let beside = |other| {
        let settings = "pools: [{name: lan, addresses: 192.0.2.10-192.0.2.19, reservations: {edge/in: 192.0.2.10}}]";
        World::new(settings).with([other]).create(lb("edge/in"))
    };
    let noting = |addresses: &str, note: &str| lb("t/a").ips(addresses).annotate(DHCP_ADDRESS, note);
    for unused in [
        noting("192.0.2.11", "192.0.2.10"),
        noting("::", "192.0.2.10"),
        noting("0.0.0.0", "192.0.2.10,192.0.2.12"),
        noting("0.0.0.0", "192.0.2.12,192.0.2.13,192.0.2.10"),
        noting("0.0.0.0", "192.0.2.10").annotate(IGNORE, "true"),
    ] {
        beside(unused).gets("192.0.2.10").quietly();
    }
    for held in [
        noting("0.0.0.0", "192.0.2.10"),
        noting("192.0.2.10", "192.0.2.10"),
        noting("192.0.2.11", "192.0.2.10").status("192.0.2.10"),
    ] {
        beside(held).denied("held by t/a");
    }
}

#[test]
fn a_crowded_service_keeps_every_claim_that_matters() {
    let crowd =
        |last: &str| (0..300).map(|number| format!("2001:db8::{number:x}")).chain([last.into()]).collect::<Vec<_>>();
    let mut world = World::lan("").with([
        lb("t/external").spec("type: ClusterIP").merge(json!({"spec": {"externalIPs": crowd("192.0.2.10")}})),
        lb("t/ignored").annotate(IGNORE, "true").ips(&crowd("192.0.2.11").join(",")),
        lb("t/escaped").annotate(DHCP_ADDRESS, crowd("192.0.2.12").join(",\n")),
        lb("t/outside").ips(&crowd("203.0.113.1").join(",")),
    ]);
    world.create(lb("shop/web")).gets("192.0.2.13");
    world.create(lb("shop/asks").ips("203.0.113.1")).denied("held by t/outside");
    world.audit("t/outside").denied("held by t/escaped");
}
