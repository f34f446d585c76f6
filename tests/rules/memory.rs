//! The `memory` setting.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use vipam::names::*;
use vipam::{Cluster, Memory, ServiceKey};

use crate::support::{World, lb};

fn settings(pool: &str) -> String {
    format!("{{memory: {{namespace: vipam, name: memory}}, pools: [{{name: lan, addresses: {pool}}}]}}")
}

fn at(second: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(second)
}

fn store(world: &mut World, text: &str) {
    world.snapshot.set_config_map("vipam", "memory", [("holders".into(), text.into())].into());
}

/// One pass of the reconciler.
fn record(world: &mut World, second: u64) {
    let mut memory = Memory::from_data(&world.config_map("vipam", "memory").unwrap().unwrap_or_default());
    let held = world.services.iter().flat_map(|(key, service)| {
        let addresses = service.addresses().unwrap().split(',');
        addresses.map(|address| ((address.parse().unwrap(), ServiceKey::parse(key).unwrap()), at(0)))
    });
    memory.record(&held.collect(), at(second));
    world.snapshot.set_config_map("vipam", "memory", memory.to_data());
}

#[test]
fn a_service_gets_its_addresses_back_in_any_order_and_in_a_larger_pool() {
    let mut world = World::new(&settings("[192.0.2.1-192.0.2.20, '2001:db8::/120']"));
    let service = |n: &u8| lb(&format!("a/s{n}x")).families("RequireDualStack");
    let before: BTreeMap<_, _> = (0..20).map(|n| (n, world.create(service(&n)).address())).collect();
    record(&mut world, 1);
    before.keys().for_each(|n| world.delete(&service(n).key()));
    record(&mut world, 2);
    world.configure(&settings("[192.0.2.1-192.0.2.24, '2001:db8::/119']"));
    (0..4).for_each(|n| _ = world.create(lb(&format!("b/new{n}x"))).admitted());
    before.iter().rev().for_each(|(n, addresses)| _ = world.create(service(n)).gets(addresses));
}

#[test]
fn a_released_address_goes_last_and_in_a_fixed_order_the_longest_released_first() {
    let mut world = World::new(&settings("192.0.2.1-192.0.2.5").replacen('{', "{order: descending, ", 1));
    (1..=4).for_each(|n| _ = world.create(lb(&format!("a/s{n}")).ips(&format!("192.0.2.{n}"))));
    record(&mut world, 1);
    for (second, n) in [(2, 3), (3, 1), (4, 4)] {
        world.delete(&format!("a/s{n}"));
        record(&mut world, second);
    }
    // The record has yet to show this.
    world.delete("a/s2");
    for (name, n) in ["v", "w", "x", "y", "z"].into_iter().zip([5, 3, 1, 4, 2]) {
        world.create(lb(&format!("b/{name}"))).gets(&format!("192.0.2.{n}"));
    }
}

/// The pool has 192.0.2.1 to .16, and the first `count` of those were released in ascending order.
fn released(count: u8) -> World {
    let mut world = World::new(&settings("192.0.2.1-192.0.2.16"));
    let line = |n| format!("192.0.2.{n} old/s{n} 2026-01-01T00:00:00Z 2026-01-01T00:01:{n:02}Z\n");
    store(&mut world, &(1..=count).map(line).collect::<String>());
    world
}

#[test]
fn newcomers_spread_over_the_unused_addresses_or_else_over_all_but_the_newest_eighth() {
    for (count, expected) in [(13, 14..=16), (16, 1..=14)] {
        let world = released(count);
        let picks: BTreeSet<_> = (0..200).map(|n| world.review(&lb(&format!("a/s{n}x")), None).address()).collect();
        assert_eq!(picks, expected.map(|n| format!("192.0.2.{n}")).collect());
    }
    let mut world = released(16);
    (0..16).for_each(|n| _ = world.create(lb(&format!("a/s{n}x"))).admitted());
}

/// As `released(16)`, but the record has yet to show the last `behind` releases.
fn released_just_now(behind: u8) -> World {
    let mut world = released(16 - behind);
    let holders = world.config_map("vipam", "memory").unwrap().unwrap()["holders"].clone();
    let line = |n| format!("192.0.2.{n} old/s{n} 2026-01-01T00:00:00Z -\n");
    store(&mut world, &(17 - behind..=16).map(line).fold(holders, |text, line| text + &line));
    world
}

#[test]
fn a_record_that_is_behind_leaves_newcomers_as_many_addresses() {
    for behind in [1, 2, 5] {
        let world = released_just_now(behind);
        let picks: BTreeSet<_> = (0..200).map(|n| world.review(&lb(&format!("a/s{n}x")), None).address()).collect();
        assert_eq!(picks, (1..=14).map(|n| format!("192.0.2.{n}")).collect(), "{behind} behind");
        assert_eq!(released_just_now(behind).race((0..16).map(|n| lb(&format!("a/kafka-{n}")))).len(), 16);
    }
}

#[test]
fn numbered_siblings_all_get_in_at_once_however_few_addresses_are_unused() {
    for count in [10, 14, 16] {
        assert_eq!(released(count).race((0..16).map(|n| lb(&format!("a/kafka-{n}")))).len(), 16);
    }
}

/// `web` has been renamed to `site`, whose manifest still says so. Returns their address.
fn rename(world: &mut World) -> String {
    let address = world.create(lb("a/web")).address();
    record(world, 1);
    world.create(lb("a/site").annotate(REPLACES, "web")).gets(&address);
    record(world, 2);
    world.delete("a/web");
    record(world, 3);
    address
}

#[test]
fn an_annotation_that_was_left_in_gets_neither_service_the_others_address() {
    for pool in ["192.0.2.1-192.0.2.9", "192.0.2.1-192.0.2.9, sharing: ports"] {
        let mut world = World::new(&settings(pool));
        let old = rename(&mut world);
        let new = world.create(lb("a/web")).address();
        assert_ne!(new, old);
        record(&mut world, 4);

        world.delete("a/site");
        world.create(lb("a/site").annotate(REPLACES, "web")).gets(&old);
        assert_ne!(world.patch("a/site", |site| site.annotate(REASSIGN, old.as_str())).address(), new);
    }
}

#[test]
fn two_services_can_replace_each_other_in_turns() {
    let mut world = World::new(&settings("192.0.2.1-192.0.2.9"));
    let address = rename(&mut world);
    world.create(lb("a/web").annotate(REPLACES, "site")).gets(&address);
    let simulator = world.simulator();
    assert!(simulator.duplicates().is_empty());
    assert_eq!(simulator.handovers().len(), 1);
}

#[test]
fn a_released_address_can_be_asked_for_and_is_then_the_newer_holders() {
    let mut world = World::new(&settings("192.0.2.1-192.0.2.9"));
    let address = world.create(lb("a/old")).address();
    record(&mut world, 1);
    world.delete("a/old");
    record(&mut world, 2);
    world.create(lb("b/new").ips(&address)).gets(&address).quietly();
    record(&mut world, 3);
    world.delete("b/new");
    record(&mut world, 4);
    assert_ne!(world.create(lb("a/old")).address(), address);
    world.create(lb("b/new")).gets(&address);
}

#[test]
fn memory_gives_nothing_that_the_settings_or_the_manifest_would_not() {
    for pool in [
        "192.0.2.1",
        "192.0.2.1-192.0.2.2, exclude: 192.0.2.2",
        "192.0.2.1-192.0.2.2, reservations: {b/db: 192.0.2.2}",
        "192.0.2.1}, {name: other, addresses: 192.0.2.2, namespaces: [b]",
        "192.0.2.1}, {name: other, addresses: 192.0.2.2, draining: true",
        "192.0.2.1}, {name: other, addresses: 192.0.2.2, autoAssign: false",
    ] {
        let mut world = World::new(&settings(pool));
        store(&mut world, "192.0.2.2 a/web 2026-01-01T00:00:00Z -");
        world.create(lb("a/web")).gets("192.0.2.1");
    }
    let mut world = World::new(&settings("192.0.2.1-192.0.2.2"));
    store(&mut world, "192.0.2.2 a/web 2026-01-01T00:00:00Z -");
    world.create(lb("a/web")).gets("192.0.2.2");
    world.patch("a/web", |s| s.annotate(REASSIGN, "192.0.2.2")).gets("192.0.2.1");
}

#[test]
fn a_garbled_or_stale_record_denies_nothing() {
    for text in [
        "",
        "\u{0}\u{feff}{[",
        "192.0.2.1 a/web yesterday -",
        "192.0.2.1 b/gone 9999-12-31T23:59:59Z -",
        "0.0.0.0 a/web 2026-01-01T00:00:00Z -",
        "192.0.2.2 a/web 2026-01-01T00:00:00Z -",
    ] {
        let mut world = World::new(&settings("192.0.2.1-192.0.2.2")).with([lb("c/holder").ips("192.0.2.2")]);
        store(&mut world, text);
        world.create(lb("a/web")).gets("192.0.2.1").quietly();
        record(&mut world, 1);
    }
}

fn holdings(namespace: &str, numbers: std::ops::Range<u16>) -> BTreeMap<(std::net::IpAddr, ServiceKey), SystemTime> {
    let key = |n: u16| ServiceKey { namespace: namespace.into(), name: format!("s{n}") };
    numbers.map(|n| (([198, 18, (n >> 8) as u8, n as u8].into(), key(n)), at(0))).collect()
}

#[test]
fn a_tenant_pushes_out_only_its_own_entries() {
    let mut memory = Memory::default();
    memory.record(&holdings("quiet", 0..900), at(1));
    (1..10).for_each(|round| {
        _ = memory.record(&holdings("noisy", round * 1_000..round * 1_000 + 900), at(u64::from(round) + 1))
    });
    let count = |namespace: &str| memory.entries().iter().filter(|entry| entry.holder.namespace == namespace).count();
    assert_eq!([count("quiet"), count("noisy")], [900, 2_000]);
    assert_eq!(memory.entries().iter().filter(|entry| entry.until.is_none()).count(), 900);
}

#[test]
fn deleted_preview_namespaces_push_out_their_own_oldest_and_no_live_holder() {
    let mut memory = Memory::default();
    let live = holdings("shop", 0..30);
    for round in 0..5 {
        let numbers = 100 + round * 600..100 + (round + 1) * 600;
        let previews = numbers.flat_map(|n| holdings(&format!("preview-{n}"), n..n + 1));
        memory.record(&previews.chain(live.clone()).collect(), at(u64::from(round) + 1));
    }
    memory.record(&live, at(9));
    let ended = |second| memory.entries().iter().filter(|entry| entry.until == Some(at(second))).count();
    assert_eq!([2, 3, 4, 5, 9].map(ended), [0, 200, 600, 600, 600]);
    assert_eq!(memory.entries().iter().filter(|entry| entry.until.is_none() && entry.since == at(1)).count(), 30);
}

#[test]
fn every_live_holder_is_recorded_and_the_record_comes_to_rest() {
    let held = holdings("a", 0..1_500).into_iter().chain(holdings("b", 2_000..3_201)).collect();
    let mut memory = Memory::default();
    assert_eq!(memory.record(&held, at(1)).len(), 2_701);
    let before = memory.clone();
    assert_eq!(memory.record(&held, at(2)), []);
    assert_eq!((&memory, &Memory::from_data(&memory.to_data())), (&before, &before));
}

#[test]
fn a_service_that_was_created_again_between_two_passes_begins_a_tenure() {
    let (mut memory, mut held) = (Memory::default(), holdings("a", 1..2));
    memory.record(&held, at(1));
    held.values_mut().for_each(|created| *created = at(9));
    assert_eq!([memory.record(&held, at(5)).len(), memory.record(&held, at(6)).len()], [1, 0]);
}
