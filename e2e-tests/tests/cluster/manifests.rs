//! Every pair of ways to name an address, through the real kubectl and Helm.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vipam::names::{ADDRESSES, ASSIGNED, POOL};
use vipam_e2e::{Lab, eventually, load_balancer, run, source};

use crate::key;

/// Each has a namespace of this name.
const TOOLS: [&str; 5] = ["server-side", "client-side", "replace", "helm3", "helm4"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Nothing,
    Annotation,
    Field,
    MetalLb,
    Cilium,
    ExternalIps,
    Pool,
}

impl Way {
    const ADDRESSES: [Self; 5] = [Self::Annotation, Self::Field, Self::MetalLb, Self::Cilium, Self::ExternalIps];

    fn manifest(self, key: &str, address: &str) -> Value {
        let annotated = |name: &str, value: &str| format!("metadata: {{annotations: {{{name}: {value}}}}}");
        load_balancer(
            key,
            &match self {
                Self::Nothing => String::new(),
                Self::Annotation => annotated(ADDRESSES, address),
                Self::Field => format!("spec: {{loadBalancerIP: {address}}}"),
                Self::MetalLb => annotated("metallb.io/loadBalancerIPs", address),
                Self::Cilium => annotated("lbipam.cilium.io/ips", address),
                Self::ExternalIps => format!("spec: {{externalIPs: [{address}]}}"),
                Self::Pool => annotated(POOL, "public"),
            },
        )
    }
}

/// Applies all `manifests` at once, as the tool's one release. A guard may refuse a create, so it is tried again.
fn apply(lab: &Lab, tool: &str, manifests: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string();
    let chart = source("e2e-tests/charts/manifests").display().to_string();
    let upgrade = ["upgrade", "--install", "app", &chart, "--values=-", "--namespace", tool];
    eventually("the apply is through", || {
        let output = match tool {
            "server-side" => lab.kubectl("apply --server-side -f -", &list),
            "client-side" => lab.kubectl("apply -f -", &list),
            "replace" => {
                lab.kubectl("create -f -", &list);
                lab.kubectl("replace -f -", &list)
            }
            _ => run(lab.command(helm(tool)).args(upgrade), &json!({"objects": manifests}).to_string()),
        };
        let is_race = ["already allocated", "try again", "not found"].iter().any(|text| output.stderr.contains(text));
        (!is_race).then(|| output.ok())
    });
}

fn helm(tool: &str) -> &'static str {
    if tool == "helm3" { "helm3" } else { "helm" }
}

fn stored(lab: &Lab, tool: &str) -> BTreeMap<String, Value> {
    let own = lab.api.load_balancers().into_iter().filter(|service| service["metadata"]["namespace"] == tool);
    own.map(|service| (key(&service), json!([service["metadata"]["annotations"], service["spec"]]))).collect()
}

fn address<'a>(services: &'a BTreeMap<String, Value>, key: &str) -> &'a str {
    services[key][0][ADDRESSES].as_str().unwrap()
}

#[test]
fn every_pair_of_ways_keeps_the_rules_under_every_tool() {
    let lab = Lab::start(
        "pools: [{name: lan, addresses: 198.18.0.0/20}, {name: public, addresses: 198.19.0.0/20, autoAssign: false},
                 {name: named, addresses: 198.18.16.0/20, autoAssign: false}]",
    );
    let ways = [&Way::ADDRESSES[..], &[Way::Nothing, Way::Pool]].concat();
    let pairs: Vec<_> = ways.iter().flat_map(|first| ways.iter().map(move |second| [*first, *second])).collect();
    for (number, tool) in TOOLS.into_iter().enumerate() {
        lab.api.create_namespace(tool, json!({}));
        let name = |[first, second]: [Way; 2]| format!("{tool}/{first:?}-{second:?}").to_lowercase();
        let named = |index: usize, version: usize| format!("198.18.{}.{}", 16 + number, 1 + 2 * index + version);
        let manifests = |version: usize| -> Vec<_> {
            let each = pairs.iter().enumerate();
            each.map(|(index, pair)| pair[version].manifest(&name(*pair), &named(index, version))).collect()
        };
        let apply_twice = |version| {
            apply(&lab, tool, &manifests(version));
            let once = stored(&lab, tool);
            apply(&lab, tool, &manifests(version));
            assert_eq!(stored(&lab, tool), once, "twice is once");
            once
        };
        let first = apply_twice(0);
        let second = apply_twice(1);
        if tool.starts_with("helm") {
            let history =
                run(lab.command(helm(tool)).args(["history", "app", "-o", "json", "--namespace", tool]), "").ok();
            let revision = (serde_json::from_str::<Vec<Value>>(&history).unwrap().len() - 2).to_string();
            run(lab.command(helm(tool)).args(["rollback", "app", &revision, "--namespace", tool]), "").ok();
        } else {
            apply(&lab, tool, &manifests(0));
        }
        let rolled_back = stored(&lab, tool);

        for (index, pair) in pairs.iter().enumerate() {
            let key = name(*pair);
            let [before, after, back] = [&first, &second, &rolled_back].map(|services| address(services, &key));
            match pair {
                [_, Way::Nothing] | [Way::Nothing, Way::ExternalIps] | [Way::Pool, Way::Pool] => {
                    assert_eq!(after, before, "{key}")
                }
                [_, Way::Pool] => assert!(after.starts_with("198.19."), "{key} has {after}"),
                _ => assert_eq!(after, named(index, 1), "{key}"),
            }
            if Way::ADDRESSES.contains(&pair[0]) {
                assert_eq!([before, back], [named(index, 0).as_str(); 2], "{key}");
            }
        }
    }
}

#[test]
fn a_drain_leaves_what_a_manifest_names() {
    let mut lab = Lab::start("pools: [{name: old, addresses: 192.0.2.0/24}]");
    let ways = [&Way::ADDRESSES[..], &[Way::Nothing]].concat();
    let name = |tool: &str, way: &Way| format!("{tool}/{way:?}").to_lowercase();
    let mut pinned = BTreeMap::new();
    for tool in TOOLS {
        lab.api.create_namespace(tool, json!({}));
        apply(&lab, tool, &ways.iter().map(|way| Way::Nothing.manifest(&name(tool, way), "")).collect::<Vec<_>>());
        let assigned = stored(&lab, tool);
        assert!(assigned.values().all(|service| service[0][ASSIGNED] == service[0][ADDRESSES]));
        let manifests: Vec<_> =
            ways.iter().map(|way| way.manifest(&name(tool, way), address(&assigned, &name(tool, way)))).collect();
        apply(&lab, tool, &manifests);
        pinned.insert(tool, (assigned, manifests));
    }

    lab.configure(
        "pools: [{name: old, addresses: 192.0.2.0/24, draining: true}, {name: new, addresses: 198.51.100.0/24}]",
    );
    lab.vipam("reconcile --drain old", "").exits(1).says("its manifest names it");
    for tool in ["server-side", "client-side", "helm4"] {
        lab.vipam(&format!("reconcile --drain old --include-unmarked -n {tool}"), "").exits(1);
    }
    for (tool, (assigned, manifests)) in pinned {
        let drained = stored(&lab, tool);
        for way in &ways {
            // Helm 3 sends nothing for a value that the Service has already.
            let is_unseen = *way == Way::Nothing || (tool == "helm3" && matches!(way, Way::Annotation | Way::Field));
            let key = name(tool, way);
            assert_eq!(address(&drained, &key) != address(&assigned, &key), is_unseen, "{key}");
        }
        if tool != "helm3" {
            apply(&lab, tool, &manifests);
        }
    }
}
