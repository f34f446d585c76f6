use std::collections::BTreeSet;

use crate::support::{World, lb};

const BOTH: &str =
    "{order: ascending, pools: [{name: four, addresses: 192.0.2.10}, {name: six, addresses: '2001:db8::1'}]}";

#[test]
fn the_annotation_follows_ip_families() {
    let manifest = lb("a/web").families("RequireDualStack").spec("ipFamilies: [IPv6, IPv4]");
    World::new(BOTH).create(manifest.clone()).gets("2001:db8::1,192.0.2.10").field(Some("2001:db8::1"));
    World::new(BOTH).create(manifest.field("192.0.2.10")).gets("2001:db8::1,192.0.2.10").marked(Some("2001:db8::1"));
}

#[test]
fn the_primary_family_comes_from_the_first_source_that_knows() {
    let api = lb("default/kubernetes").spec("type: ClusterIP, clusterIPs: ['fd00::1']");
    World::new(BOTH).create(lb("a/web")).gets("192.0.2.10");
    let with_cidrs = |cidrs| World::new(BOTH).with_service_cidr(&format!("metadata: {{}}, spec: {{cidrs: [{cidrs}]}}"));
    with_cidrs("'fd00::/108'").create(lb("a/web")).gets("2001:db8::1");
    with_cidrs("").with([api.clone()]).create(lb("a/web")).gets("2001:db8::1");
    World::new(BOTH).with([api.clone()]).create(lb("a/web").spec("clusterIP: 10.96.0.9")).gets("192.0.2.10");
    World::lan("clusterIPFamilies: [ipv4]").with([api]).create(lb("a/web")).gets("192.0.2.10");
    World::new("{clusterIPGuard: false, pools: [{name: six, addresses: '2001:db8::1'}]}")
        .create(lb("a/web"))
        .gets("2001:db8::1");
}

#[test]
fn require_gets_both_or_names_the_missing_one() {
    World::lan("").create(lb("a/web").families("RequireDualStack")).denied("no pool offers IPv6");
    World::new(BOTH)
        .create(lb("a/web").families("RequireDualStack").ips("2001:db8::1"))
        .denied("needs an IPv4 address");
}

#[test]
fn prefer_warns_only_when_a_family_ran_out() {
    let manifest = || lb("a/web").families("PreferDualStack");
    World::lan("").create(manifest()).gets("192.0.2.10").quietly();
    World::new(BOTH)
        .with([lb("x/y").ips("2001:db8::1")])
        .create(manifest())
        .gets("192.0.2.10")
        .warns("no IPv6 address is free");
}

#[test]
fn going_dual_stack_and_back_keeps_the_first() {
    let mut world = World::new(BOTH);
    world.create(lb("a/web"));
    world.patch("a/web", |s| s.families("PreferDualStack")).gets("192.0.2.10,2001:db8::1");
    world.replace(lb("a/web")).gets("192.0.2.10,2001:db8::1").without_lookups();
    world.patch("a/web", |s| s.families("SingleStack")).gets("192.0.2.10").marked(Some("192.0.2.10"));
}

#[test]
fn a_missing_family_that_is_live_in_the_status_is_kept() {
    let stored = lb("a/web").field("192.0.2.10").families("PreferDualStack").status("2001:db8::5");
    let mut world = World::new("pools: [{name: lan, addresses: [192.0.2.10, '2001:db8::/64']}]").with([stored]);
    world.patch("a/web", |s| s.annotate(vipam::names::REASSIGN, "none")).gets("192.0.2.10,2001:db8::5").marked(None);
}

#[test]
fn the_users_annotation_is_never_completed_or_trimmed() {
    let mut world = World::new(BOTH);
    world.create(lb("a/web").ips("192.0.2.10"));
    world.patch("a/web", |s| s.families("PreferDualStack")).gets("192.0.2.10");
    world.patch("a/web", |s| s.families("RequireDualStack")).denied("needs an IPv6 address");
    world.patch("a/web", |s| s.ips("192.0.2.10,2001:db8::1").families("RequireDualStack")).admitted();
    world.patch("a/web", |s| s.families("SingleStack")).gets("192.0.2.10,2001:db8::1");
}

#[test]
fn racers_with_different_ipv4_addresses_get_different_ipv6_ones() {
    for six in ["2001:db8::1-2001:db8::14", "2001:db8::/120", "2001:db8::/64"] {
        // Holders of one family each leave holes that the pairing must work around.
        let holders = (1..=5).flat_map(|n| {
            [
                lb(&format!("x/four{n}")).ips(&format!("192.0.2.{n}")),
                lb(&format!("x/six{n}")).ips(&format!("2001:db8::{:x}", n + 10)),
            ]
        });
        let mut world =
            World::new(&format!("pools: [{{name: lan, addresses: [192.0.2.1-192.0.2.20, '{six}']}}, {{name: other, addresses: 198.51.100.0/24, namespaces: [b]}}]")).with(holders);
        let stored = world.race((0..200).map(|n| lb(&format!("a/s{n}")).families("RequireDualStack")));
        let addresses: BTreeSet<_> = stored.iter().flat_map(|each| each.addresses().unwrap().split(',')).collect();
        assert_eq!((stored.len(), addresses.len()), (15, 30), "{six}");
    }
}
