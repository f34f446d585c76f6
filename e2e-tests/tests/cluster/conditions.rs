//! The chart's `matchConditions`, evaluated by the API server, against the engine.

use serde_json::{Value, json};
use vipam::{Request, Settings, Snapshot};
use vipam_e2e::{Api, ControlPlane, HostKind, Reply, eventually, free_port, load_balancer, yaml};

const SETTINGS: &str = "{writeExternalIPs: true, classes: [example.com/ours], pools: [{name: lan, addresses: [192.0.2.0/24, '2001:db8::/64']}]}";

const SETTLED: &str = "metadata: {labels: {implementation: kube-vip}, finalizers: [example.com/hold],
    annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.1, vipam.io/assigned: 192.0.2.1}}";

/// A name, and how the Service differs from a settled one.
const STORED: &[(&str, &str)] = &[
    ("settled", "{}"),
    ("local", "spec: {externalTrafficPolicy: Local, selector: {app: a}}"),
    ("leased", "{metadata: {annotations: {kube-vip.io/leaseName: kubevip-web}}, spec: {externalTrafficPolicy: Local}}"),
    ("classed", "spec: {loadBalancerClass: example.com/ours}"),
    ("unlabelled", "metadata: {labels: null}"),
    ("legacy", "{metadata: {labels: null, annotations: null}, spec: {loadBalancerIP: 192.0.2.1}}"),
    ("pending", "metadata: {annotations: null}"),
    ("terminating", "{}"),
    ("ignored", "metadata: {annotations: {kube-vip.io/ignore: 'true'}}"),
    ("foreign", "spec: {loadBalancerClass: example.com/other}"),
    ("internal", "spec: {type: ClusterIP}"),
];

/// These must pass whatever is stored, even though that puts off a legacy or pending Service's catching up.
const NEVER_SENT: &[&str] = &[
    "metadata: {annotations: {kube-vip.io/vipHost: node}}",
    "metadata: {annotations: {kube-vip.io/egress-nftables-table: t}}",
    "metadata: {finalizers: null}",
];

/// These need no decision on a Service that has its address.
const HARMLESS: &[&str] = &[
    "metadata: {labels: {team: blue}}",
    "metadata: {annotations: {note: hello, kube-vip.io/serviceInterface: eth1}}",
    "metadata: {annotations: {metallb.io/ip-allocated-from-pool: lan, kube-vip.io/loadbalancerHostname: a.example.com}}",
    "spec: {ports: [{name: http, port: 80, targetPort: 8080}]}",
    "spec: {sessionAffinity: ClientIP}",
];

const OTHERS: &[&str] = &[
    "metadata: {annotations: null, labels: null}",
    "metadata: {labels: null}",
    "metadata: {labels: {ipam-address: x}}",
    "metadata: {labels: {cluster.x-k8s.io/cluster-name: blue}}",
    "metadata: {labels: {implementation: other}, annotations: {kube-vip.io/vipHost: node}}",
    "metadata: {finalizers: null, annotations: {kube-vip.io/vipHost: node, kube-vip.io/loadbalancerIPs: 192.0.2.2}}",
    "metadata: {annotations: {kube-vip.io/loadbalancerIPs: ''}}",
    "metadata: {annotations: {kube-vip.io/ignore: null}}",
    "metadata: {annotations: {kube-vip.io/ignore: 'true'}}",
    "metadata: {annotations: {kube-vip.io/leaseName: l}}",
    "metadata: {annotations: {vipam.io/assigned: null}}",
    "metadata: {annotations: {vipam.io/written: '{}'}}",
    "metadata: {annotations: {vipam.io/pool: lan}}",
    "metadata: {annotations: {vipam.io/reassign: none}}",
    "metadata: {annotations: {vipam.io/sharing-key: k}}",
    "metadata: {annotations: {vipam.io/share-with: b}}",
    "metadata: {annotations: {vipam.io/replaces: r}}",
    "metadata: {annotations: {vipam.io/sharing_key: k}}",
    "metadata: {annotations: {kube-vip.io/loadBalancerIP: 192.0.2.2}}",
    "metadata: {labels: {vipam.io/pool: lan}}",
    "metadata: {labels: {kube-vip.io/serviceInterface: eth1}}",
    "metadata: {labels: {metallb.io/allow-shared-ip: k}}",
    "spec: {type: NodePort}",
    "spec: {type: LoadBalancer}",
    "spec: {loadBalancerIP: 192.0.2.2}",
    "spec: {externalIPs: [192.0.2.2]}",
    "spec: {ipFamilyPolicy: PreferDualStack}",
    "spec: {externalTrafficPolicy: Local}",
    "spec: {selector: {app: b}}",
    "spec: {ports: [{name: http, port: 81}]}",
    "spec: {ports: [{name: http, port: 80, protocol: UDP}]}",
];

/// With nothing listening, a request fails in this way exactly if the conditions matched.
fn was_sent(reply: &Reply) -> bool {
    assert!(!reply.message().contains("expression"), "a condition failed: {reply:?}");
    reply.message().contains("failed calling webhook")
}

/// Whether the engine changes, denies or looks anything up.
fn engine_cares(sub_resource: &str, object: &Value, old: &Value) -> bool {
    struct Offline;
    impl vipam::Cluster for Offline {
        fn services(&self, _: &vipam::ServiceQuery) -> Result<&vipam::Inventory, String> {
            Err("offline".into())
        }
        fn api_service(&self) -> Result<Option<vipam::Service>, String> {
            Snapshot::default().api_service()
        }
        fn namespace_labels(&self, _: &str) -> Result<Option<vipam::Labels>, String> {
            Err("offline".into())
        }
        fn config_map(&self, _: &str, _: &str) -> Result<Option<vipam::Labels>, String> {
            Err("offline".into())
        }
        fn ip_addresses(&self) -> Result<&vipam::IpAddresses, String> {
            Err("offline".into())
        }

        fn service_cidr(&self) -> Result<Option<vipam::ServiceCidr>, String> {
            Ok(None)
        }

        fn current_ip_address(&self, _: std::net::IpAddr) -> Result<Option<vipam::IpAddress>, String> {
            Err("offline".into())
        }

        fn current_service(&self, _: &vipam::ServiceKey) -> Result<Option<vipam::Service>, String> {
            Err("offline".into())
        }

        fn live(&self) -> Option<&dyn vipam::LiveCluster> {
            None
        }
    }
    let request =
        json!({"operation": "UPDATE", "subResource": sub_resource, "object": object, "oldObject": old}).to_string();
    let settings = Settings::parse(&yaml(SETTINGS).to_string()).unwrap();
    vipam::admit(&Request::parse(&request), &settings, &Offline) != Ok(Default::default())
}

fn merged(mut service: Value, patch: &str) -> Value {
    json_patch::merge(&mut service, &yaml(patch));
    service
}

fn check_updates(api: &Api, name: &str) {
    let old = api.service(&format!("default/{name}")).ok();
    let peers: Vec<_> = vipam::names::peer_annotations()
        .map(|key| format!("metadata: {{annotations: {{{key}: 192.0.2.2}}}}"))
        .collect();
    for patch in [NEVER_SENT, HARMLESS, OTHERS].concat().into_iter().chain(peers.iter().map(String::as_str)) {
        let sent = was_sent(&api.patch(&format!("default/{name}?dryRun=All"), patch));
        let catches_up = ["unlabelled", "legacy", "pending", "leased"].contains(&name);
        if NEVER_SENT.contains(&patch)
            || (HARMLESS.contains(&patch) && !catches_up)
            || (name == "foreign" && !patch.contains("NodePort"))
        {
            assert!(!sent, "{name} was held up by {patch}");
        }
        let excused = catches_up && NEVER_SENT.contains(&patch);
        assert!(
            sent || excused || !engine_cares("", &merged(old.clone(), patch), &old),
            "{name} slipped past with {patch}"
        );

        // The spec of a write to the status is discarded, so it can neither matter nor excuse anything.
        for disguise in ["{}", "spec: {type: ClusterIP}", "spec: {loadBalancerClass: example.com/other}"] {
            let patch = merged(yaml(patch), disguise);
            let sent = was_sent(&api.patch(&format!("default/{name}/status?dryRun=All"), &patch.to_string()));
            let cares = engine_cares("status", &merged(old.clone(), &patch.to_string()), &old);
            assert!(sent || !cares, "the status of {name} slipped past with {patch}");
            assert!(!sent || !patch["metadata"].is_null(), "the status of {name} was held up by {patch}");
        }
    }
    let plain = "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}";
    assert!(!was_sent(&api.patch(&format!("default/{name}/status?dryRun=All"), plain)));
}

#[test]
fn with_the_policy_down_only_decisions_fail_and_none_slips_past() {
    let plane = ControlPlane::start(1);
    let api = &plane.api;
    for (name, patch) in STORED {
        api.create(&merged(load_balancer(&format!("default/{name}"), SETTLED), patch)).ok();
    }
    api.delete("default/terminating").ok();
    plane.install_chart(free_port(), &HostKind::webhook(""), &yaml(SETTINGS));
    eventually("the webhook is registered", || was_sent(&api.dry_run(&load_balancer("default/new", ""))).then_some(()));

    STORED.iter().for_each(|(name, _)| check_updates(api, name));
    assert!(was_sent(&api.replace(&load_balancer("default/settled", ""))));
    api.create(&load_balancer("default/new", "spec: {type: ClusterIP}")).ok();
    api.create(&load_balancer("default/other", "spec: {loadBalancerClass: kube-vip.io/kube-vip-class}")).ok();
    api.patch("default/settled/status", "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}").ok();
    api.delete("default/settled").ok();
    api.patch("default/settled", "metadata: {finalizers: null}").ok();
    assert_eq!(api.service("default/settled").code, 404);
}
