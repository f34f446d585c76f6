//! The rules again, by brute force over plain JSON.

use std::collections::BTreeSet;

use vipam::names::{POOL, SHARE_WITH, SHARING_KEY};

use crate::history::{Config, PoolConfig, address};
use crate::support::{Manifest, World};

/// What kube-vip would announce.
pub fn addresses(service: &Manifest) -> BTreeSet<String> {
    let list = service.addresses().filter(|_| service.0["spec"]["type"] == "LoadBalancer");
    list.into_iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
}

fn claims(service: &Manifest) -> BTreeSet<String> {
    let external = service.0["spec"]["externalIPs"].as_array().into_iter().flatten();
    external.map(|each| each.as_str().unwrap().to_owned()).chain(addresses(service)).collect()
}

fn namespace(service: &Manifest) -> &str {
    service.0["metadata"]["namespace"].as_str().unwrap()
}

/// Within a namespace, who asked for what is history that the Services do not record, so it is given the doubt.
fn may_share(one: &Manifest, other: &Manifest, config: &Config) -> bool {
    let ports = |service: &Manifest| -> BTreeSet<_> {
        service.0["spec"]["ports"].as_array().unwrap().iter().map(|port| port["name"].to_string()).collect()
    };
    let both = |holds: &dyn Fn(&Manifest) -> bool| holds(one) && holds(other);
    let consent = both(&|service| service.annotation(SHARE_WITH).is_some())
        && one.annotation(SHARING_KEY) == other.annotation(SHARING_KEY);
    ports(one).is_disjoint(&ports(other))
        && both(&|service| service.0["spec"]["externalTrafficPolicy"] != "Local")
        && (namespace(one) == namespace(other) || consent || config.packs())
}

/// `unshared` are the addresses that the settings have never allowed to be shared.
pub fn assert_no_duplicates(world: &World, config: &Config, unshared: &BTreeSet<String>) {
    let services: Vec<_> = world.services.values().collect();
    for (index, one) in services.iter().enumerate() {
        for other in &services[index + 1..] {
            let common = &addresses(one) & &addresses(other);
            let lawful = common.is_disjoint(unshared) && may_share(one, other, config);
            assert!(common.is_empty() || lawful, "duplicate: {} {}", one.0, other.0);
        }
    }
}

/// Whether some pool that `service` would be served from has an IPv4 address for it.
pub fn has_free_address(world: &World, config: &Config, service: &Manifest) -> bool {
    let others = || world.services.values().filter(|other| other.key() != service.key());
    let has_room = |pool: &PoolConfig| {
        let all: BTreeSet<_> = (pool.first..=pool.last).map(address).collect();
        let neighbours = world.services.values().filter(|other| namespace(other) == namespace(service));
        let used: BTreeSet<_> = neighbours.flat_map(claims).filter(|held| all.contains(held)).collect();
        let is_free = |candidate: &String| {
            others().all(|other| !claims(other).contains(candidate))
                && config.pools.iter().all(|any| any.exclude.map(address).as_ref() != Some(candidate))
        };
        pool.quota.is_none_or(|max| used.len() < max) && all.iter().any(is_free)
    };
    config.pools.iter().enumerate().any(|(index, pool)| {
        service.annotation(POOL).map_or(pool.auto_assign, |name| name == format!("p{index}"))
            && pool.namespace.is_none_or(|only| only == namespace(service))
            && !pool.draining
            && has_room(pool)
    })
}
