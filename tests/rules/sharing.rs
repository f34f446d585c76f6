use vipam::names::*;

use crate::support::{World, lb};

#[test]
fn a_key_joins_its_address_or_is_denied() {
    let mut world = World::lan("");
    world.create(lb("a/tcp").ports("53").sharing("dns")).annotated(LEASE, Some("vipam-192-0-2-10"));
    world
        .create(lb("a/udp").ports("53/UDP").sharing("dns"))
        .gets("192.0.2.10")
        .annotated(LEASE, Some("vipam-192-0-2-10"))
        .quietly();
    world.create(lb("a/third").ports("53").sharing("dns")).denied("also uses port 53/TCP");
    world.create(lb("b/stranger").ports("22").sharing("dns")).gets("192.0.2.11");
    world.patch("a/udp", |s| s.sharing("other")).denied("a/tcp");
    world.audit("a/tcp").admitted();
}

#[test]
fn the_holders_of_an_address_outside_the_pools_count_too() {
    let mut world = World::lan("").with([
        lb("a/first").ips("203.0.113.1").sharing("k"),
        lb("a/old").ips("203.0.113.2").ports("22"),
        lb("b/stranger").ips("203.0.113.2"),
        lb("a/alone").ips("203.0.113.3"),
    ]);
    world.create(lb("a/second").sharing("k")).denied("also uses port 80/TCP");
    world.create(lb("a/new").annotate(REPLACES, "old")).denied("b/stranger");
    world.create(lb("a/heir").annotate(REPLACES, "alone")).gets("203.0.113.3").annotated(LEASE, None);
}

#[test]
fn simultaneous_partners_agree_on_address_and_lease() {
    let mut world = World::new("{order: random, pools: [{name: lan, addresses: [198.18.0.0/16, '2001:db8::/64']}]}");
    let stored = world.race(
        ["53", "53/UDP"].map(|port| lb(&format!("a/{port}")).ports(port).sharing("dns").families("RequireDualStack")),
    );
    assert_eq!(stored.len(), 2);
    assert_eq!(stored[0].0["metadata"]["annotations"], stored[1].0["metadata"]["annotations"]);
}

#[test]
fn asking_shares_within_a_namespace_and_inherits_the_default_lease() {
    let mut world = World::lan("");
    world.create(lb("a/web"));
    world.create(lb("a/ssh").ips("192.0.2.10").ports("22")).annotated(LEASE, Some("kubevip-web")).quietly();
    world.create(lb("a/own").ips("192.0.2.10").ports("25").annotate(LEASE, "mine")).warns("two nodes may announce");
    world.create(lb("b/ftp").ips("192.0.2.10").ports("21")).denied(SHARE_WITH);
    world.audit("a/web").admitted();
}

#[test]
fn across_namespaces_both_must_consent() {
    let mut world = World::lan("").with([lb("a/web").ips("192.0.2.15").sharing("edge").annotate(SHARE_WITH, "c, b")]);
    world.create(lb("c/mute").ports("21").sharing("edge")).gets("192.0.2.10");
    world.create(lb("d/uninvited").ports("22").sharing("edge").annotate(SHARE_WITH, "*")).gets("192.0.2.11");
    let guest = world.create(lb("b/mail").ports("25").sharing("edge").annotate(SHARE_WITH, "a"));
    guest.gets("192.0.2.15").annotated(LEASE, Some("a/kubevip-web"));
}

#[test]
fn local_traffic_needs_equal_selectors() {
    let local = |name, port, app| {
        lb(name).ports(port).sharing("k").spec(&format!("externalTrafficPolicy: Local, selector: {{app: {app}}}"))
    };
    let mut world = World::lan("");
    world.create(local("a/x", "80", "one")).annotated(LEASE, None);
    world.create(local("a/y", "81", "two")).denied("Local");
    world.create(local("a/y", "81", "one")).gets("192.0.2.10").annotated(LEASE, None).quietly();
}

#[test]
fn packing_fills_an_address_before_taking_another() {
    let mut world =
        World::new("{order: ascending, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.9, sharing: ports}]}")
            .with([lb("x/foreign").status("192.0.2.1").ports("1").spec("loadBalancerClass: example.com/other")]);
    for (name, port, address) in
        [("a/s", "80", "192.0.2.2"), ("b/s", "80/UDP", "192.0.2.2"), ("c/s", "80", "192.0.2.3")]
    {
        world.create(lb(name).ports(port)).gets(address);
    }
}

#[test]
fn one_reservation_for_several_is_consent() {
    let mut world =
        World::new("pools: [{name: lan, addresses: 192.0.2.0/24, reservations: {a/x: 192.0.2.7, b/y: 192.0.2.7}}]");
    world.create(lb("a/x")).gets("192.0.2.7");
    world.create(lb("b/y")).denied("80/TCP");
    world.create(lb("b/y").ports("22")).gets("192.0.2.7");
}

#[test]
fn a_renamed_service_takes_over_without_naming_the_address() {
    let mut world = World::new("pools: [{name: lan, addresses: 192.0.2.0/24, sharing: none, quota: {max: 1}}]");
    let address = world.create(lb("a/old")).address();
    world.create(lb("b/new").ips(&address).annotate(REPLACES, "old")).denied("a/old");
    world.create(lb("a/new").annotate(REPLACES, "old")).gets(&address);
    world.audit("a/old").admitted();
}

#[test]
fn kubevirt_tenants_in_one_namespace_are_strangers() {
    let tenant = |name: &str| lb(&format!("infra/{name}")).label("cluster.x-k8s.io/cluster-name", name).sharing("k");
    let mut world = World::lan("");
    world.create(tenant("red"));
    world.create(tenant("blue").ports("22").ips("192.0.2.10")).denied("infra/red");
    world.create(tenant("blue").ports("22").annotate(REPLACES, "red")).gets("192.0.2.11");
}

#[test]
fn a_sharer_cannot_turn_into_a_stranger() {
    let mut world = World::lan("");
    world.create(lb("a/web"));
    world.create(lb("a/ssh").ips("192.0.2.10").ports("22"));
    world.patch("a/ssh", |s| s.label("cluster.x-k8s.io/cluster-name", "blue")).denied("a/web");
}

#[test]
fn a_key_added_later_moves_nothing_until_asked() {
    let mut world = World::lan("");
    world.create(lb("a/x").sharing("k"));
    world.create(lb("a/y").ports("22"));
    world.patch("a/y", |s| s.sharing("k")).gets("192.0.2.11").warns("set vipam.io/reassign to 192.0.2.11");
    world.patch("a/y", |s| s.annotate(REASSIGN, "192.0.2.11")).gets("192.0.2.10");
}

#[test]
fn partners_leave_an_address_one_after_the_other_and_meet_again() {
    let mut world = World::lan("");
    for verb in ["create", "move"] {
        for (name, port) in [("a/x", "80"), ("a/y", "22")] {
            if verb == "create" {
                world.create(lb(name).ports(port).sharing("k"));
            } else {
                let moved = world.patch(name, |s| s.annotate(REASSIGN, "192.0.2.10"));
                moved.gets("192.0.2.11").annotated(LEASE, Some("vipam-192-0-2-11")).quietly();
            }
        }
    }
}

#[test]
fn a_key_finds_a_partner_that_is_yet_to_be_adopted() {
    let mut world = World::lan("").with([lb("a/x").sharing("k").status("192.0.2.15")]);
    world.create(lb("a/y").ports("22").sharing("k")).gets("192.0.2.15");
}
