//! Services as Helm leaves them.

use std::net::Ipv4Addr;

use serde_json::{Value, json};
use vipam::names;
use vipam_e2e::load_balancer;

pub const POOL: &str = "198.18.0.0/16";
pub const NAMESPACES: usize = 20;

pub fn settings(scan: &str) -> Value {
    json!({"scan": scan, "pools": [{"name": "lan", "addresses": POOL}]})
}

/// A LoadBalancer that has no address yet.
pub fn new_service(namespace: &str, name: &str) -> Value {
    let mut service = load_balancer(&format!("{namespace}/{name}"), "");
    let selector = json!({"app.kubernetes.io/name": "storefront", "app.kubernetes.io/instance": name});
    service["metadata"]["labels"] = json!({
        "app.kubernetes.io/name": "storefront",
        "app.kubernetes.io/instance": name,
        "app.kubernetes.io/version": "1.27.3",
        "app.kubernetes.io/managed-by": "Helm",
        "helm.sh/chart": "storefront-4.11.2",
    });
    service["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace});
    service["spec"]["selector"] = selector;
    service
}

/// Every fifth is a LoadBalancer with its address.
pub fn stored_service(number: usize) -> Value {
    let mut service = new_service(&format!("team-{}", number / 5 % NAMESPACES), &format!("release-{number}"));
    if number.is_multiple_of(5) {
        let address = Ipv4Addr::new(198, 18, (number / 5 / 250) as u8, (number / 5 % 250 + 1) as u8).to_string();
        let annotations = json!({names::ADDRESSES: address, names::ASSIGNED: address});
        let patch = json!({"metadata": {"annotations": annotations, "labels": {"implementation": "kube-vip"}}, "spec": {"loadBalancerIP": address}});
        json_patch::merge(&mut service, &patch);
    } else {
        service["spec"]["type"] = "ClusterIP".into();
    }
    service
}
