//! The search for a duplicate among many holders of one address, against trying every pair.

use std::net::IpAddr;

use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use vipam::{Service, Settings, Simulator, names};

const ADDRESS: &str = "192.0.2.1";

/// Mostly alike and on ports of their own, so that a single pair decides.
fn holder() -> impl Strategy<Value = Value> {
    let annotations = (
        weighted(0.8, Just(ADDRESS)),
        weighted(0.8, Just("key")),
        weighted(0.8, Just("*")),
        weighted(0.3, select(&["s0", "s1,s2", "s0,s1,s2,s3"][..])),
    );
    let spec = (weighted(0.1, Just("Local")), select(&["x", "x", "x", "y"][..]), 1..30, prop::bool::weighted(0.05));
    let tenant = weighted(0.05, Just("inner"));
    (select(&["a", "a", "b"][..]), tenant, annotations, spec).prop_map(|(namespace, tenant, annotations, spec)| {
        let (assigned, key, share_with, replaces) = annotations;
        let (traffic, app, port, is_internal) = spec;
        let mut service =
            json!({"spec": {"type": "LoadBalancer", "ports": [{"port": port}], "selector": {"app": app}}});
        let annotations = json!({names::ADDRESSES: ADDRESS, names::ASSIGNED: assigned, names::SHARING_KEY: key,
            names::SHARE_WITH: share_with, names::REPLACES: replaces});
        let metadata =
            json!({"namespace": namespace, "annotations": annotations, "labels": {"cluster.x-k8s.io/cluster-name": tenant}});
        json_patch::merge(&mut service, &json!({"metadata": metadata, "spec": {"externalTrafficPolicy": traffic}}));
        if is_internal {
            json_patch::merge(&mut service, &json!({"spec": {"type": "ClusterIP", "externalIPs": [ADDRESS]}}));
        }
        service
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_address_is_contested_if_any_holder_has_a_rival(
        sharing in select(&["key", "key", "ports", "none"][..]),
        holders in prop::collection::vec(holder(), 2..6),
    ) {
        let settings = json!({"pools": [{"name": "lan", "addresses": ADDRESS, "sharing": sharing}]});
        let settings = Settings::parse(&settings.to_string()).unwrap();
        let mut simulator = Simulator::new(settings);
        for (number, mut holder) in holders.into_iter().enumerate() {
            holder["metadata"]["name"] = format!("s{number}").into();
            simulator.store(&holder).unwrap();
        }
        let address: IpAddr = ADDRESS.parse().unwrap();
        let has_rival = |holder: &&Service| simulator.rival(holder, &[address]).is_some();
        prop_assert_eq!(simulator.is_contested(address), simulator.holders(address).iter().any(has_rival));
    }
}
