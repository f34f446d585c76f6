//! Which lists of Services the module makes. Every review also checks that they lead to the verdict of the whole cluster.

use vipam::names::REPLACES;

use crate::support::{Manifest, World, lb};

const SHORT: [&str; 2] = ["addresses", "exposed"];
const LONG: [&str; 3] = ["addresses", "exposed", "all"];

fn internal(key: &str, cluster_ip: &str, external_ips: &str) -> Manifest {
    lb(key).spec(&format!("type: ClusterIP, clusterIPs: [{cluster_ip}], externalIPs: [{external_ips}]"))
}

#[test]
fn cluster_ip_services_that_hold_nothing_at_stake_are_not_listed_in_full() {
    let others = [internal("x/plain", "10.96.0.2", ""), internal("x/node", "10.96.0.3", "203.0.113.1")];
    let mut world = World::lan("writeExternalIPs: true").with(others);
    assert_eq!(world.create(lb("a/first")).gets("192.0.2.10").lists, SHORT);
    assert_eq!(world.create(lb("a/second")).gets("192.0.2.11").lists, SHORT);
    assert_eq!(world.patch("a/second", |second| second.ports("443")).admitted().lists, SHORT);
}

#[test]
fn one_that_holds_an_address_of_a_pool_or_of_the_request_is() {
    for holder in [internal("x/db", "10.96.0.2", "192.0.2.10"), internal("x/db", "192.0.2.10", "")] {
        assert_eq!(World::lan("").with([holder]).create(lb("a/web")).gets("192.0.2.11").lists, LONG);
    }
    let world = World::lan("").with([internal("x/db", "10.96.0.2", "203.0.113.1")]);
    for address in ["10.96.0.2", "203.0.113.1"] {
        assert_eq!(world.review(&lb("a/web").ips(address), None).denied("x/db").lists, LONG);
    }
}

#[test]
fn so_is_one_on_an_address_that_the_request_reaches_through_another_service() {
    let world = World::lan("").with([lb("a/old").ips("203.0.113.1"), internal("x/db", "10.96.0.2", "203.0.113.1")]);
    assert_eq!(world.review(&lb("a/new").annotate(REPLACES, "old"), None).denied("x/db").lists, LONG);
}

#[test]
fn no_selector_is_sent_unless_the_cluster_is_known_to_accept_it_or_the_settings_say_so() {
    for (keys, expected) in [("scan: all", "all"), ("clusterIPGuard: false", "all"), ("scan: exposed", "exposed")] {
        assert_eq!(World::lan(keys).create(lb("a/web")).admitted().lists, [expected]);
    }
    let mut world = World::lan("");
    world.service_cidr_error = Some("Cannot find resource networking.k8s.io/v1/ServiceCIDR");
    assert_eq!(world.create(lb("a/web")).admitted().lists, ["all"]);
}

#[test]
fn a_policy_that_may_not_read_ip_addresses_still_passes_over_a_taken_cluster_ip() {
    let review = |others: Vec<Manifest>| {
        let mut world = World::lan("").with([internal("default/kubernetes", "10.96.0.1", "")]).with(others);
        world.ip_address_error = Some("ipaddresses.networking.k8s.io is forbidden");
        world.review(&lb("a/web"), None).gets("192.0.2.10").service.cluster_ips()
    };
    let first = review(Vec::new());
    let second = review(vec![internal("x/db", &first[0], "")]);
    assert!(second.len() == 1 && second != first, "{first:?} {second:?}");
}

#[test]
fn a_service_that_turns_into_a_load_balancer_sees_the_others_that_may_be_turning() {
    let world =
        || World::new("pools: [{name: lan, addresses: 192.0.2.0/28}]").with([internal("a/web", "10.96.0.2", "")]);
    assert_eq!(world().replace(lb("a/web")).admitted().lists, LONG);
    assert_eq!(world().patch("a/web", |web| web.spec("type: LoadBalancer")).admitted().lists, LONG);
}

#[test]
fn an_update_that_needs_no_pools_goes_through_while_their_config_map_is_missing() {
    let mut world = World::new("configMap: {namespace: kube-system, name: gone}").with([lb("a/web").ips("192.0.2.1")]);
    assert_eq!(world.patch("a/web", |web| web.ports("443")).gets("192.0.2.1").lists, ["all"]);
}
