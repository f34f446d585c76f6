//! The top-level `reservations` and `onRequest`.

use vipam::Settings;
use vipam::names::*;

use crate::support::{World, lb, yaml};

fn surprises(settings: &str) -> Vec<String> {
    World::new(settings).simulator().settings_warnings()
}

#[test]
fn they_work_beside_each_source_of_pools() {
    for source in [
        "pools: [{name: lan, addresses: 192.0.2.1-192.0.2.3}]",
        "range-global: 192.0.2.1-192.0.2.3",
        "configMap: {namespace: kube-system, name: kubevip}",
    ] {
        let mut world =
            World::new(&format!("{{{source}, reservations: {{a/web: 192.0.2.1}}, onRequest: [192.0.2.2]}}"));
        world.snapshot.set_config_map(
            "kube-system",
            "kubevip",
            [("range-global".into(), "192.0.2.1-192.0.2.3".into())].into(),
        );
        world.create(lb("b/first")).gets("192.0.2.3");
        world.create(lb("b/second")).denied("no IPv4 address is free");
        world.create(lb("b/second").ips("192.0.2.1")).denied("reserved for a/web");
        world.create(lb("b/second").ips("192.0.2.2")).gets("192.0.2.2").quietly();
        world.create(lb("a/web")).gets("192.0.2.1").marked(Some("192.0.2.1")).quietly();
    }
}

#[test]
fn an_entry_that_does_not_fit_the_pools_is_a_warning_and_has_no_effect() {
    let pools = "[{name: lan, addresses: 192.0.2.1-192.0.2.4, exclude: 192.0.2.2, reservations: {b/db: 192.0.2.3}},
                  {name: old, addresses: 198.51.100.1, draining: true}]";
    for (entry, why, instead) in [
        ("a/web: 203.0.113.1", "it is in no pool", "192.0.2.1"),
        ("a/web: 192.0.2.2", "it is excluded", "192.0.2.1"),
        ("a/web: 198.51.100.1", "its pool is draining", "192.0.2.1"),
        ("a/web: 192.0.2.3", "a pool reserves it for another Service", "192.0.2.1"),
        ("b/db: 192.0.2.1", "a pool reserves another address for that Service", "192.0.2.1"),
    ] {
        let settings = format!("{{order: ascending, pools: {pools}, reservations: {{{entry}}}}}");
        assert!(matches!(&surprises(&settings)[..], [only] if only.ends_with(why)), "{entry}");
        let mut world = World::new(&settings);
        world.create(lb("a/web")).gets(instead);
        world.create(lb("b/db")).gets("192.0.2.3");
    }
}

#[test]
fn an_entry_that_is_malformed_is_a_mistake_and_null_is_none() {
    let parse = |keys: &str| Settings::parse(&yaml(&format!("{{cidr-global: 192.0.2.0/24, {keys}}}")).to_string());
    for (keys, mistake) in [
        ("reservations: {web: 192.0.2.1}", "reservations.web: the key must be namespace/name"),
        ("reservations: {a/web: 192.0.2.0/30}", "expected single addresses"),
        ("onRequest: [192.0.2]", "onRequest[0]"),
        ("onrequest: []", "did you mean \"onRequest\""),
    ] {
        assert!(parse(keys).unwrap_err().to_string().contains(mistake), "{keys}");
    }
    parse("reservations: {a/web: null}, onRequest: null").unwrap();
}

#[test]
fn a_locked_service_follows_its_manifest_and_a_drain() {
    let settings = |lan: &str| {
        format!(
            "{{reservations: {{a/web: 192.0.2.5}}, pools: [{{name: lan, addresses: 192.0.2.5-192.0.2.6, {lan}}},
              {{name: public, addresses: 203.0.113.1, autoAssign: false}}, {{name: new, addresses: 198.51.100.1}}]}}"
        )
    };
    let mut world = World::new(&settings(""));
    world.create(lb("a/web")).gets("192.0.2.5");
    world.replace(lb("a/web").ips("192.0.2.6")).gets("192.0.2.6");
    world.delete("a/web");
    world.create(lb("a/web").annotate(POOL, "public")).gets("203.0.113.1");
    world.patch("a/web", |s| s.annotate(POOL, "lan")).gets("192.0.2.5");
    world.configure(&settings("draining: true"));
    world.replace(lb("a/web").annotate(REASSIGN, "192.0.2.5")).gets("198.51.100.1");
}

#[test]
fn others_share_a_locked_address_only_while_its_owners_are_there() {
    let mut world = World::lan("reservations: {a/tcp: 192.0.2.15, a/ssh: 192.0.2.15}");
    world.create(lb("a/tcp").ports("53").sharing("dns")).gets("192.0.2.15");
    world.create(lb("a/udp").ports("53/UDP").sharing("dns")).denied("reserved for");
    world.create(lb("a/ssh").ports("22").sharing("dns")).gets("192.0.2.15");
    world.create(lb("a/udp").ports("53/UDP").sharing("dns")).gets("192.0.2.15");
    world.create(lb("a/renamed").ports("22").annotate(REPLACES, "ssh").sharing("dns")).gets("192.0.2.15");
    world.create(lb("b/stranger").ports("80").ips("192.0.2.15")).denied("is held by");
}

#[test]
fn a_pool_that_packs_goes_on_packing_under_a_lock() {
    let mut world =
        World::new("{cidr-global: 192.0.2.1/32, allow-share-global: true, reservations: {a/web: 192.0.2.1}}");
    world.create(lb("b/ssh").ports("22")).denied("no IPv4 address is free");
    world.create(lb("a/web")).gets("192.0.2.1");
    world.create(lb("b/ssh").ports("22")).gets("192.0.2.1");
}

#[test]
fn an_address_on_request_is_adopted_but_not_joined_unasked() {
    let peer = |name: &str, port| lb(name).ports(port).annotate("metallb.io/allow-shared-ip", "all");
    let mut world = World::lan("onRequest: 192.0.2.10-192.0.2.11").with([lb("a/old").status("192.0.2.10")]);
    world.patch("a/old", |s| s).gets("192.0.2.10");
    world.create(peer("a/pinned", "80").ips("192.0.2.11")).admitted();
    world.create(peer("a/other", "22")).gets("192.0.2.12");
}

#[test]
fn locked_services_never_meet_on_a_guard() {
    let entries: Vec<_> = (1..=250).map(|n| format!("a/s{n}x: 192.0.2.{n}")).collect();
    let mut world = World::new(&format!("{{cidr-global: 192.0.2.0/24, reservations: {{{}}}}}", entries.join(",")));
    let pinned = |n| lb(&format!("a/s{n}x")).ports(&format!("{}", 1_000 + n)).ips(&format!("192.0.2.{n}"));
    assert_eq!(world.race((1..=250).map(pinned)).len(), 250);
}

#[test]
fn a_pool_for_everybody_over_a_narrower_one_is_a_surprise() {
    let beside_lan =
        |other: &str| surprises(&format!("pools: [{{name: lan, addresses: 192.0.2.0/28}}, {{name: x, {other}}}]"));
    assert!(beside_lan("addresses: 192.0.2.8/29, namespaces: [a]")[0].contains("some Services only, from 192.0.2.8"));
    assert!(beside_lan("addresses: 192.0.2.9, autoAssign: false")[0].contains("on request"));
    for harmless in [
        "addresses: 192.0.2.9",
        "addresses: 192.0.2.16, namespaces: [a]",
        "addresses: 192.0.2.9, namespaces: [a], draining: true",
    ] {
        assert_eq!(beside_lan(harmless), [""; 0]);
    }
    assert!(surprises("{cidr-global: 192.0.2.0/24, cidr-dev: 192.0.2.0/28}")[0].contains("\"cidr-dev\""));
}

#[test]
fn a_stranger_is_replaced_only_on_an_address_that_is_reserved_for_the_newcomer_alone() {
    let heir = || lb("b/web").annotate(REPLACES, "a/web");
    for reservations in ["", "a/web: 192.0.2.10", "a/web: 192.0.2.10, b/web: 192.0.2.10"] {
        let mut world = World::lan(&format!("reservations: {{{reservations}}}"));
        world.create(lb("a/web")).gets("192.0.2.10");
        world.create(heir()).denied("is held by a/web");
        world.create(heir().ips("192.0.2.10")).denied("is held by a/web");
    }
    let mut world = World::lan("reservations: {b/web: 192.0.2.10}").with([lb("a/web").exported("192.0.2.10")]);
    world.create(lb("b/web")).denied("is held by a/web");
    world.create(heir()).gets("192.0.2.10").annotated(LEASE, None).quietly();
    world.audit("a/web").admitted();
    world.replace(lb("a/web").ips("192.0.2.17")).gets("192.0.2.17");
}

#[test]
fn an_heir_waits_for_its_entry_if_its_predecessor_was_deleted_first() {
    for (heir, predecessor) in [("a/new", "old"), ("a/new", "a/old"), ("b/new", "a/old")] {
        let create = |reservations: &str| {
            World::lan(&format!("reservations: {{{reservations}}}")).create(lb(heir).annotate(REPLACES, predecessor))
        };
        create("a/old: 192.0.2.15").denied("192.0.2.15 is reserved for a/old, which this Service replaces");
        create(&format!("{heir}: 192.0.2.15")).gets("192.0.2.15");
        create(&format!("a/old: 192.0.2.15, {heir}: 192.0.2.16")).gets("192.0.2.16");
        create("c/old: 192.0.2.15").gets("192.0.2.10");
    }
}

#[test]
fn the_owners_of_one_reservation_agree_on_a_lease_without_seeing_each_other() {
    for (other, lease) in [("a/ssh", "vipam-192-0-2-15"), ("b/ssh", "kube-system/vipam-192-0-2-15")] {
        let mut world = World::lan(&format!("reservations: {{a/web: 192.0.2.15, {other}: 192.0.2.15}}"));
        let stored = world.race([lb("a/web"), lb(other).ports("22")]);
        assert_eq!(stored.iter().map(|service| service.annotation(LEASE)).collect::<Vec<_>>(), [Some(lease); 2]);
    }
}
