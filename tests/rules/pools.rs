use vipam::names::*;

use crate::support::{World, lb};

#[test]
fn pools_are_tried_by_priority_then_scope_then_list_order() {
    let mut world = World::new(
        "pools: [{name: last, addresses: 192.0.2.4, priority: -1}, {name: open, addresses: 192.0.2.3},
                 {name: scoped, addresses: 192.0.2.2, namespaces: [a]}, {name: first, addresses: 192.0.2.1, priority: 1}]",
    );
    (1..=4).for_each(|n| _ = world.create(lb(&format!("a/s{n}"))).gets(&format!("192.0.2.{n}")));
}

#[test]
fn selectors_have_four_operators() {
    for (expression, with_label, without) in [
        ("In, values: [x]", true, false),
        ("NotIn, values: [x]", false, true),
        ("Exists", true, false),
        ("DoesNotExist", false, true),
    ] {
        let selector = format!("{{matchExpressions: [{{key: tier, operator: {expression}}}]}}");
        let world = World::new(&format!("pools: [{{name: lan, addresses: 192.0.2.1, serviceSelector: {selector}}}]"));
        let admitted = |service| world.review(&service, None).denial.is_none();
        assert_eq!(
            (admitted(lb("a/s").label("tier", "x")), admitted(lb("a/s"))),
            (with_label, without),
            "{expression}"
        );
    }
}

#[test]
fn a_namespace_is_looked_up_only_when_its_name_does_not_decide() {
    let mut world = World::new(
        "{clusterIPGuard: false, clusterIPFamilies: [IPv4],
          pools: [{name: dmz, addresses: 192.0.2.0/28, namespaces: [named], namespaceSelector: {matchLabels: {zone: dmz}}}]}",
    );
    world.snapshot.set_namespace("labelled", [("zone".into(), "dmz".into())].into());
    assert_eq!(world.create(lb("named/s")).admitted().lookups, 1);
    assert_eq!(world.create(lb("labelled/s")).admitted().lookups, 2);
    world.create(lb("other/s").ips("192.0.2.9")).denied("pool \"dmz\" is not for this Service");
}

#[test]
fn naming_a_pool_moves_an_assigned_address_and_its_interface() {
    let mut world = World::new(
        "pools: [{name: lan, addresses: 192.0.2.1-192.0.2.2, interface: eth0},
                 {name: public, addresses: 203.0.113.1, autoAssign: false, interface: eth1}]",
    );
    world.create(lb("a/asked").ips("192.0.2.2").annotate(INTERFACE, "bond0")).annotated(INTERFACE, Some("bond0"));
    world.create(lb("a/web")).gets("192.0.2.1").annotated(INTERFACE, Some("eth0"));
    world.create(lb("a/more")).denied("\"lan\"");
    world.patch("a/web", |s| s.annotate(POOL, "publik")).denied("did you mean \"public\"");
    world.patch("a/asked", |s| s.annotate(POOL, "public")).denied("is not in the pool");
    world.patch("a/web", |s| s.annotate(POOL, "public")).gets("203.0.113.1").annotated(INTERFACE, Some("eth1"));
}

#[test]
fn exclusions_and_reservations_bind_every_pool() {
    let mut world = World::new(
        "{order: ascending, pools: [{name: wide, addresses: 192.0.2.0/24},
          {name: inner, addresses: 192.0.2.0/29, namespaces: [nobody], exclude: 192.0.2.1, reservations: {edge/in: 192.0.2.2}}]}",
    );
    world.create(lb("a/web")).gets("192.0.2.3");
    world.create(lb("a/x").ips("192.0.2.1")).denied("excluded");
    world.create(lb("a/x").spec("externalIPs: [192.0.2.2]")).denied("reserved for edge/in");
    world.create(lb("a/x").exported("192.0.2.2")).gets("192.0.2.4");
    world.create(lb("edge/in")).gets("192.0.2.2");
}

#[test]
fn a_draining_pool_keeps_its_holders_and_gives_nothing() {
    let mut world = World::lan("");
    world.create(lb("a/web"));
    world.configure(
        "pools: [{name: lan, addresses: 192.0.2.10-192.0.2.19, draining: true}, {name: new, addresses: 203.0.113.1}]",
    );
    world.patch("a/web", |s| s.ports("80 443")).gets("192.0.2.10");
    world.create(lb("a/x").ips("192.0.2.11")).denied("draining");
    world.patch("a/web", |s| s.annotate(REASSIGN, "192.0.2.10")).gets("203.0.113.1").field(Some("203.0.113.1"));
}

#[test]
fn skipped_addresses_are_granted_on_request() {
    let mut world = World::new(
        "{order: ascending, pools: [{name: lan, addresses: 192.0.2.0/30, skipEnds: true, allowZeroAnd255: true}]}",
    );
    world.create(lb("a/x")).gets("192.0.2.1");
    world.create(lb("a/y").ips("192.0.2.0")).quietly();
}

#[test]
fn a_quota_counts_every_way_in_but_not_sharing() {
    let mut world = World::new(
        "{order: ascending, pools: [{name: lan, addresses: 192.0.2.0/24, quota: {max: 1, perLabel: team}}]}",
    );
    let red = |name| lb(name).label("team", "red");
    world.create(red("a/first")).gets("192.0.2.1");
    for greedy in
        [red("a/x"), red("a/x").ips("192.0.2.9"), red("a/x").ips("lb.example.com").spec("externalIPs: [192.0.2.9]")]
    {
        world.create(greedy).denied("quota of 1");
    }
    world.create(lb("a/two").label("team", "blue").ips("192.0.2.8,192.0.2.9")).denied("quota of 1");
    world.create(red("b/first")).admitted();
    world.patch("b/first", |s| s.field("192.0.2.20")).gets("192.0.2.20");
    world.create(red("a/sharer").ips("192.0.2.1").ports("22")).admitted();
}

#[test]
fn the_namespaces_of_a_team_count_together_and_a_spill_is_told() {
    let mut world = World::new(
        "{order: ascending, pools: [{name: lan, addresses: 192.0.2.0/24, quota: {max: 2, perNamespaceLabel: team}},
                                    {name: spare, addresses: 198.51.100.1}]}",
    );
    for (namespace, team) in [("shop", "red"), ("blog", "red"), ("mail", "blue")] {
        world.snapshot.set_namespace(namespace, [("team".into(), team.into())].into());
    }
    world.snapshot.set_namespace("red", [].into());
    world.create(lb("shop/web")).gets("192.0.2.1").quietly();
    world.create(lb("blog/web")).gets("192.0.2.2").quietly();
    // A Service's own label is no way into another team.
    world
        .create(lb("blog/more").label("team", "blue"))
        .gets("198.51.100.1")
        .warns("\"spare\" instead")
        .warns("quota of 2");
    world.create(lb("shop/asks").ips("192.0.2.9")).denied("quota of 2");
    world.create(lb("shop/sharer").ips("192.0.2.1").ports("22")).admitted();
    world.create(lb("mail/web")).gets("192.0.2.3");
    world.create(lb("red/web")).gets("192.0.2.4");

    // A team that is over its quota loses nothing.
    world.snapshot.set_namespace("mail", [("team".into(), "red".into())].into());
    world.replace(lb("mail/web")).gets("192.0.2.3");
    world.delete("shop/sharer");
    world.create(lb("mail/more")).denied("quota of 2");
}

#[test]
fn a_kubevirt_mirror_gets_its_address_back_under_a_new_name() {
    let mirror = |name| {
        [("cluster-name", "red"), ("tenant-service-namespace", "shop"), ("tenant-service-name", "web")]
            .into_iter()
            .fold(lb(name), |service, (key, value)| service.label(&format!("cluster.x-k8s.io/{key}"), value))
    };
    let mut world = World::new("pools: [{name: tenants, addresses: 198.18.0.0/15}]");
    let first = world.create(mirror("infra/a111")).address();
    world.delete("infra/a111");
    world.create(mirror("infra/a222")).gets(&first);
}

#[test]
fn an_ip_address_object_holds_its_address_except_against_its_own_service() {
    let list = r#"{"items": [{"metadata": {"name": "192.0.2.10"},
        "spec": {"parentRef": {"resource": "services", "namespace": "a", "name": "own"}}}]}"#;
    let mut world = World::lan("checkIPAddresses: true");
    world.snapshot.add_ip_addresses(vipam::IpAddresses::from_list(list).unwrap());
    world.create(lb("a/web")).gets("192.0.2.11");
    world.create(lb("a/asks").ips("192.0.2.10")).denied("IPAddress");
    world.create(lb("a/own")).gets("192.0.2.10");
}

#[test]
fn a_pending_service_gets_the_next_freed_address() {
    let mut world =
        World::new("{whenFull: pending, writeLoadBalancerIP: false, pools: [{name: lan, addresses: 192.0.2.1}]}");
    world.create(lb("a/first")).field(None);
    world.create(lb("a/second")).gets_nothing().warns("0 of 1");
    world.delete("a/first");
    world.patch("a/second", |s| s).gets("192.0.2.1");
}

#[test]
fn external_ips_follow_a_move() {
    let mut world = World::lan("writeExternalIPs: true");
    world.create(lb("a/web").spec("externalIPs: [203.0.113.1]"));
    let moved = world.patch("a/web", |s| s.field("192.0.2.15"));
    assert_eq!(moved.admitted().service.0["spec"]["externalIPs"], serde_json::json!(["203.0.113.1", "192.0.2.15"]));
}

#[test]
fn a_quota_counts_an_ignored_service_but_not_an_entry_that_is_given_up() {
    let mut world = World::new("pools: [{name: lan, addresses: 192.0.2.0/24, quota: {max: 1}}]").with([
        lb("a/hiding").status("192.0.2.1").annotate(IGNORE, "true"),
        lb("b/web").ips("lb.example.com").spec("externalIPs: [192.0.2.2]"),
    ]);
    world.create(lb("a/more")).denied("quota");
    world.patch("b/web", |s| s.spec("externalIPs: [192.0.2.3]")).admitted();
}

#[test]
fn dhcp_follows_the_named_pool() {
    let mut world = World::new(
        "pools: [{name: office, addresses: 0.0.0.0, interface: eth1}, {name: dmz, addresses: 0.0.0.0, interface: eth2},
                 {name: lan, addresses: 192.0.2.1}]",
    );
    for manifest in [lb("a/asks").ips("0.0.0.0"), lb("a/plain")] {
        world.create(manifest.clone().annotate(POOL, "dmz")).annotated(INTERFACE, Some("eth2"));
        world.replace(manifest.annotate(POOL, "office")).gets("0.0.0.0").annotated(INTERFACE, Some("eth1"));
    }
    world.create(lb("a/odd").ips("0.0.0.0").annotate(POOL, "lan")).denied("is not in the pool");
}
