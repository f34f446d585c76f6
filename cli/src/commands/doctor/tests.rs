//! Whatever `doctor` calls mendable, `reconcile` mends: on random clusters as other allocators and outages leave them.

use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use vipam::{Settings, Simulator, names};

use super::announcer;
use super::report::{Finding, Report};
use super::services::examine;
use crate::commands::reconcile::{Forecast, Repairs, Scope};
use crate::common::Common;
use crate::load::documents::Document;
use crate::load::documents::kube_vip::KubeVip;

fn findings(simulator: &Simulator) -> Vec<Finding> {
    let mut report = Report::default();
    examine(simulator, &Common::default(), &mut report).unwrap();
    report.findings
}

/// The cluster after `reconcile`, once kube-vip has brought each status up to date.
fn reconciled(simulator: &Simulator, include_unmarked: bool) -> Simulator {
    let repairs = Repairs { include_unmarked, ..Repairs::default() };
    let mut simulator = Forecast::new(simulator, &Scope::new(&repairs, &Common::default())).unwrap().simulator;
    for mut service in simulator.services().map(|service| simulator.object(service.key())).collect::<Vec<_>>() {
        if !service["metadata"]["annotations"][names::ADDRESSES].is_null() {
            service["status"] = Value::Null;
            simulator.store(&service).unwrap();
        }
    }
    simulator
}

fn simulator(pools: Value, services: impl IntoIterator<Item = Value>) -> Simulator {
    let mut simulator = Simulator::new(Settings::parse(&json!({"pools": pools}).to_string()).unwrap());
    for (age, patch) in services.into_iter().enumerate() {
        let time = format!("2026-01-01T00:00:{age:02}Z");
        let metadata = json!({"namespace": "a", "name": format!("s{age}"), "creationTimestamp": time, "managedFields": [{"time": time}]});
        let mut service = json!({"metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
        json_patch::merge(&mut service, &patch);
        simulator.store(&service).unwrap();
    }
    simulator
}

fn service() -> impl Strategy<Value = Value> {
    let address = || select(&["192.0.2.1", "192.0.2.2", "192.0.2.3", "203.0.113.1"][..]);
    let holding = prop_oneof![
        Just(json!({})),
        Just(json!({"spec": {"loadBalancerIP": "not an address"}})),
        address().prop_map(|address| json!({"spec": {"loadBalancerIP": address}})),
        address().prop_map(|address| json!({"status": {"loadBalancer": {"ingress": [{"ip": address}]}}})),
        address().prop_map(|address| json!({"metadata": {"annotations": {names::ADDRESSES: address}}})),
        address().prop_map(
            |address| json!({"metadata": {"annotations": {names::ADDRESSES: address, names::ASSIGNED: address}}})
        ),
    ];
    let rest = (
        select(&["a", "b"][..]),
        select(&[80, 22][..]),
        select(&["SingleStack", "PreferDualStack", "RequireDualStack"][..]),
        weighted(0.3, Just("Local")),
        weighted(0.3, select(&["kubevip-s0", "mine"][..])),
    );
    (holding, rest).prop_map(|(mut service, (namespace, port, policy, traffic, lease))| {
        let spec = json!({"ports": [{"port": port}], "ipFamilyPolicy": policy, "externalTrafficPolicy": traffic});
        let metadata = json!({"namespace": namespace, "annotations": {names::LEASE: lease}});
        json_patch::merge(&mut service, &json!({"metadata": metadata, "spec": spec}));
        service
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_doctor_sends_to_reconcile_is_gone_afterwards(
        last in 1..7u8,
        six_for in select(&["a", "nobody"][..]),
        services in prop::collection::vec(service(), 1..7),
    ) {
        let pools = json!([
            {"name": "four", "addresses": format!("192.0.2.1-192.0.2.{last}")},
            {"name": "six", "addresses": "2001:db8::1-2001:db8::2", "namespaces": [six_for]},
        ]);
        let simulator = simulator(pools, services);
        for (command, include_unmarked) in [("`vipam reconcile`", false), ("`vipam reconcile --include-unmarked`", true)] {
            let left = findings(&reconciled(&simulator, include_unmarked));
            for finding in findings(&simulator).iter().filter(|finding| finding.remedy.contains(command)) {
                prop_assert!(left.iter().all(|each| each.problem != finding.problem), "{}", finding.problem);
            }
            prop_assert!(left.iter().all(|each| !each.remedy.contains(command)), "it sends the user there again");
        }
    }
}

#[test]
fn what_reconcile_cannot_mend_gets_its_cause_or_is_no_finding() {
    let pools = json!([{"name": "four", "addresses": "192.0.2.1-192.0.2.2"}, {"name": "six", "addresses": "2001:db8::1", "namespaces": ["other"]}]);
    let metadata = json!({"labels": {"implementation": "kube-vip"}, "annotations": {names::ADDRESSES: "192.0.2.1", names::ASSIGNED: "192.0.2.1"}});
    let dual = json!({"metadata": metadata, "spec": {"ipFamilyPolicy": "PreferDualStack"}});
    let found = findings(&simulator(pools, [dual, json!({}), json!({})]));
    let remedies: Vec<_> = found.iter().map(|finding| &finding.remedy).collect();
    assert_eq!(remedies.len(), 2, "{remedies:?}");
    assert!(remedies[0].contains("vipam reconcile") && remedies[1].contains("0 of 2 left"), "{remedies:?}");
}

#[test]
fn kube_vips_namespace_and_its_elections_on_demand_count() {
    let findings = |variable: &str, value: &str| {
        let env =
            [("svc_enable", "true"), (variable, value)].map(|(name, value)| json!({"name": name, "value": value}));
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "kube-vip", "env": env}]}});
        let all = KubeVip::all_in(&[Document { origin: String::new(), value: pod }]);
        let sharer = |port: u16, is_forced: &str| {
            let annotations = json!({names::ADDRESSES: "192.0.2.1", "kube-vip.io/forcePerServiceElection": is_forced});
            json!({"metadata": {"annotations": annotations}, "spec": {"ports": [{"port": port}]}})
        };
        let simulator =
            simulator(json!([{"name": "lan", "addresses": "192.0.2.1"}]), [sharer(80, "true"), sharer(22, "false")]);
        let mut report = Report::default();
        announcer::examine(&all, &[], &simulator, &mut report);
        announcer::elections(&all, &simulator, &mut report);
        report.findings.into_iter().map(|finding| finding.problem).collect::<String>()
    };
    assert!(findings("svc_namespace", "b").contains("does not announce a/s0, a/s1"));
    assert!(findings("per_service_election_on_demand", "true").contains("a/s0 has an election of its own"));
    assert_eq!([findings("svc_namespace", "a"), findings("svc_election", "true")], ["", ""]);
}
