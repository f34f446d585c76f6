use vipam::names::*;

use crate::support::{World, lb};

#[test]
fn the_first_key_that_exists_is_the_only_pool() {
    let mut world = World::new("{cidr-dev: 192.0.2.1/32, range-qa: 192.0.2.2-192.0.2.2, cidr-global: 192.0.2.3/32}");
    world.create(lb("dev/a")).gets("192.0.2.1");
    world.create(lb("dev/b")).denied("cidr-dev");
    world.create(lb("qa/a")).gets("192.0.2.3");
    world.create(lb("qa/b").ips("192.0.2.2")).denied("range-qa");
}

#[test]
fn ends_are_skipped_after_merging() {
    let mut world =
        World::new("{cidr-global: '192.0.2.8/31, 192.0.2.10/31', skip-end-ips-in-cidr: 'true', search-order: desc}");
    world.create(lb("a/x")).gets("192.0.2.10");
    world.create(lb("a/y")).gets("192.0.2.9");
    world.create(lb("a/z")).denied("0 of 2");
}

#[test]
fn sharing_and_interface_follow_the_namespace_not_the_pool() {
    let mut world =
        World::new("{cidr-global: 192.0.2.8/30, search-order: asc, allow-share-dev: '1', interface-dev: eth1}");
    world.create(lb("qa/a")).gets("192.0.2.8").annotated(INTERFACE, None);
    world.create(lb("dev/b").ports("22")).gets("192.0.2.8").annotated(INTERFACE, Some("eth1"));
    world.create(lb("qa/c").ports("25")).gets("192.0.2.9");
}

#[test]
fn a_mistake_in_the_live_config_map_stops_only_its_namespace() {
    let mut world = World::new("configMap: {namespace: kube-system, name: kubevip}");
    world.create(lb("qa/a")).denied("kube-system/kubevip that holds the pools does not exist");
    let data = [("cidr-global", "192.0.2.1/32"), ("cidr-dev", "oops"), ("note", "ignored")];
    world.snapshot.set_config_map("kube-system", "kubevip", data.map(|(key, value)| (key.into(), value.into())).into());
    world.create(lb("dev/a")).denied("cidr-dev: \"oops\"");
    world.create(lb("qa/a")).gets("192.0.2.1");
}

#[test]
fn an_empty_key_closes_its_namespace_alone() {
    let mut world = World::new("{cidr-global: 192.0.2.1/32, cidr-closed: '', whenFull: pending}");
    world.create(lb("closed/a")).denied("cidr-closed is empty");
    world.create(lb("closed/a").ips("192.0.2.1")).denied("not for this Service");
    world.create(lb("open/a")).gets("192.0.2.1");
}
