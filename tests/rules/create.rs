use vipam::names::*;

use crate::support::{World, lb};

#[test]
fn an_assignment_writes_four_things_and_keeps_unknown_fields() {
    let outcome = World::lan("").create(lb("shop/web").spec("novelty: [1, {deep: true}]").label(LEGACY_LABEL, "x"));
    outcome.gets("192.0.2.10").field(Some("192.0.2.10")).marked(Some("192.0.2.10")).quietly();
    assert_eq!(outcome.service.0["metadata"]["labels"], serde_json::json!({"implementation": "kube-vip"}));
    assert_eq!(outcome.service.0["spec"]["novelty"][1]["deep"], true);
}

#[test]
fn other_peoples_requests_are_untouched_even_in_an_outage() {
    let mut world = World::lan("");
    world.outage = Some("down");
    for service in [
        lb("shop/a").spec("type: NodePort").ips("nonsense!"),
        lb("shop/b").spec("loadBalancerClass: example.com/other"),
        lb("shop/c").annotate(IGNORE, "true"),
    ] {
        world.create(service).untouched().without_lookups();
    }
}

#[test]
fn classes_decide_who_is_served() {
    World::lan("").create(lb("shop/a").spec("loadBalancerClass: default")).gets("192.0.2.10");
    let mut world = World::lan("classless: false, classes: [example.com/ours]");
    world.create(lb("shop/a")).untouched();
    world.create(lb("shop/b").spec("loadBalancerClass: example.com/ours")).gets("192.0.2.10");
}

#[test]
fn every_kind_of_claim_takes_an_address() {
    let mut world = World::lan("").with([
        lb("x/annotation").ips("oops!, 192.0.2.10"),
        lb("x/field").field("192.0.2.11").terminating(),
        lb("x/status").status("192.0.2.12").spec("loadBalancerClass: example.com/other"),
        lb("x/dhcp").ips("0.0.0.0").annotate(DHCP_ADDRESS, "192.0.2.13"),
        lb("x/external").spec("type: ClusterIP, externalIPs: ['192.0.2.014', '::ffff:192.0.2.15']"),
        lb("x/cluster").spec("type: ClusterIP, clusterIPs: [192.0.2.16]"),
        lb("x/former").spec("type: ClusterIP").ips("192.0.2.17"),
    ]);
    world.create(lb("shop/web")).gets("192.0.2.17");
}

#[test]
fn scanning_exposed_services_is_blind_to_cluster_ip_ones() {
    let hidden = lb("x/external").spec("type: ClusterIP, externalIPs: [192.0.2.10]");
    World::lan("scan: exposed").with([hidden]).create(lb("shop/web")).gets("192.0.2.10");
}

#[test]
fn a_failed_lookup_denies_and_names_the_missing_permission() {
    let mut world = World::lan("whenFull: pending, onConflict: reassign");
    world.outage = Some("services is forbidden: User cannot list");
    world.create(lb("shop/web")).denied("grant get, list, watch on services");
    world.create(lb("shop/web").ips("192.0.2.10")).denied("User cannot list");
}

#[test]
fn a_full_pool_is_named_with_its_size() {
    let mut world = World::new("pools: [{name: tiny, addresses: 198.18.0.254-198.18.1.1}]");
    let mut given = [world.create(lb("shop/a")).address(), world.create(lb("shop/b")).address()];
    given.sort();
    assert_eq!(given, ["198.18.0.254", "198.18.1.1"]);
    world.create(lb("shop/c")).denied("pool \"tiny\" has 0 of 2 left");
}

#[test]
fn spread_remembers_by_name_and_random_does_not() {
    for (order, remembers) in [("spread", true), ("random", false)] {
        let mut world = World::new(&format!("{{order: {order}, pools: [{{name: big, addresses: 198.18.0.0/15}}]}}"));
        let first = world.create(lb("shop/web")).address();
        world.delete("shop/web");
        (0..20).for_each(|n| _ = world.create(lb(&format!("other/s{n}"))).admitted());
        assert_eq!(world.create(lb("shop/web")).address() == first, remembers);
    }
}

#[test]
fn spread_is_even() {
    let world = World::new("pools: [{name: lan, addresses: [192.0.2.1-192.0.2.3, 203.0.113.9]}]")
        .with([lb("x/y").ips("192.0.2.2")]);
    let mut counts = std::collections::BTreeMap::new();
    (0..900).for_each(|n| *counts.entry(world.review(&lb(&format!("shop/s{n}")), None).address()).or_insert(0) += 1);
    assert!(counts.len() == 3 && counts.values().all(|count| (250..350).contains(count)), "{counts:?}");
}

#[test]
fn a_requested_annotation_stays_as_typed() {
    let mut world = World::lan("");
    world
        .create(lb("shop/a").ips(" 192.0.2.15 , lb.example.com"))
        .gets(" 192.0.2.15 , lb.example.com")
        .field(None)
        .marked(None);
    world.create(lb("shop/b").ips("192.0.2.16").field("192.0.2.16")).marked(Some(""));
    world.create(lb("shop/c").field("192.0.2.17")).gets("192.0.2.17").marked(None);
    world.create(lb("other/d").ips("192.0.2.15")).denied("192.0.2.15 is held by shop/a");
}

#[test]
fn what_is_neither_address_nor_hostname_is_denied() {
    for bad in
        ["192.0.2.256", "192.0.2.010", "192.0.2.1/32", "192.0.2.1-192.0.2.2", "::ffff:c000:201", "a b", "fe80::1%eth0"]
    {
        World::lan("").create(lb("shop/web").ips(bad)).denied(bad);
    }
    World::lan("").create(lb("shop/web").field("auto")).denied("not a plain IP address");
    World::lan("").create(lb("shop/web").ips("192.0.2.11").field("192.0.2.12")).denied("is not among");
}

#[test]
fn outside_pools_has_three_answers() {
    let stray = || lb("shop/web").ips("203.0.113.1");
    World::lan("outsidePools: allow").create(stray()).quietly();
    World::lan("").create(stray()).warns("203.0.113.1 is in no pool");
    for request in ["203.0.113.1", "lb.example.com", "0.0.0.0"] {
        World::lan("outsidePools: reject").create(lb("shop/web").ips(request)).denied(request);
    }
}

#[test]
fn dhcp_never_runs_out_or_clashes() {
    let mut world = World::new("{outsidePools: reject, pools: [{name: dhcp, addresses: [0.0.0.0/32, '::']}]}");
    world.create(lb("shop/a").families("RequireDualStack")).gets("0.0.0.0,::");
    let second = world.create(lb("other/b").ips("0.0.0.0"));
    assert!(second.quietly().service.node_ports().is_empty());
}

#[test]
fn a_backup_keeps_its_address_and_a_copy_gets_its_own() {
    let mut world = World::lan("");
    world.create(lb("shop/web").exported("192.0.2.15")).gets("192.0.2.15").quietly();
    let copy = || lb("shop/copy").exported("192.0.2.15").ports("443");
    world
        .create(copy())
        .gets("192.0.2.10")
        .field(Some("192.0.2.10"))
        .warns("\"192.0.2.10\" in place of \"192.0.2.15\"");
    world.replace(copy()).gets("192.0.2.10").field(Some("192.0.2.10")).marked(Some("192.0.2.10"));
}

#[test]
fn a_refused_request_can_be_replaced_and_then_settles() {
    let mut world = World::lan("onConflict: reassign").with([lb("x/holder").ips("192.0.2.10")]);
    for (name, wanted, got) in [("shop/a", "192.0.2.10", "192.0.2.11"), ("shop/b", "not valid", "192.0.2.12")] {
        world.create(lb(name).ips(wanted)).gets(got).warns(wanted);
        world.replace(lb(name).ips(wanted)).gets(got).marked(Some(got));
    }
}

#[test]
fn the_audit_denies_duplicates_only() {
    let world = World::lan("outsidePools: reject").with([
        lb("a/one").ips("192.0.2.10"),
        lb("b/two").field("192.0.2.10"),
        lb("a/stray").ips("203.0.113.1"),
        lb("a/k3s").status("203.0.113.9"),
        lb("b/k3s").status("203.0.113.9"),
    ]);
    world.audit("a/one").denied("b/two");
    world.audit("a/stray").admitted();
    world.audit("a/k3s").admitted();
}

#[test]
fn a_borrowed_uid_is_no_audit() {
    let world = World::lan("outsidePools: reject").with([lb("a/one").ips("192.0.2.10")]);
    world.review(&world.services["a/one"].clone().ips("203.0.113.1"), None).denied("in no pool");
}

#[test]
fn a_refused_request_applied_again_keeps_both_families() {
    let mut world = World::new(
        "{onConflict: reassign, order: random, pools: [{name: lan, addresses: [192.0.2.0/24, '2001:db8::/64']}]}",
    )
    .with([lb("x/holder").ips("192.0.2.10")]);
    let manifest = || lb("shop/web").ips("192.0.2.10").families("PreferDualStack");
    let held = world.create(manifest()).address();
    world.configure("{onConflict: reassign, pools: [{name: lan, addresses: 192.0.2.0/24}]}");
    world.replace(manifest()).gets(&held);
}

#[test]
fn a_name_that_exists_is_left_to_the_api_server_and_gains_nothing() {
    let mut world = World::lan("").with([lb("a/web").ips("192.0.2.10"), lb("b/victim").ips("192.0.2.11")]);
    for pool in ["draining: true", "exclude: 192.0.2.10-192.0.2.19"] {
        world.configure(&format!("pools: [{{name: lan, addresses: 192.0.2.10-192.0.2.19, {pool}}}]"));
        world.review(&lb("a/web"), None).gets_nothing().warns("a Service of this name exists");
        world.review(&lb("a/web").ips("192.0.2.10"), None).gets("192.0.2.10");
        let sly =
            world.review(&lb("a/web").ips("192.0.2.11").field("192.0.2.11").spec("externalIPs: [192.0.2.11]"), None);
        assert!(sly.gets_nothing().field(None).service.0["spec"]["externalIPs"].is_null());
    }
    world.review(&lb("a/web").annotate(vipam::names::POOL, "gone"), None).gets_nothing();
    world.stall_list();
    world.delete("a/web");
    world.review(&lb("a/web").ips("192.0.2.10"), None).denied("excluded");
}
