//! Services as Helm leaves them.

use std::net::Ipv4Addr;

use serde_json::{Value, json};
use vipam::names;
use vipam_e2e::load_balancer;

const POOL: &str = "198.18.0.0/16";
pub const METALLB_POOL: &str = "198.19.0.0/16";
pub const NAMESPACES: usize = 20;

/// With `auto`, they are the chart's defaults.
pub fn settings(scan: &str) -> Value {
    let mut settings =
        json!({"memory": {"namespace": "default", "name": "memory"}, "pools": [{"name": "lan", "addresses": POOL}]});
    // An earlier build of the module knows no `auto`.
    if scan != "auto" {
        settings["scan"] = scan.into();
    }
    settings
}

/// The memory that the reconciler would keep for a cluster of that many Services.
pub fn memory(size: usize) -> Value {
    let line = |service: Value| {
        let text = |pointer| service.pointer(pointer).and_then(Value::as_str);
        let key = format!("{}/{}", text("/metadata/namespace")?, text("/metadata/name")?);
        Some(format!("{} {key} 2026-01-01T00:00:00Z -\n", text("/spec/loadBalancerIP")?))
    };
    let holders: String = (0..size).map(stored_service).filter_map(line).collect();
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "memory"}, "data": {"holders": holders}})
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

/// A stored Service of the benchmark's cluster, in which one in fifty is a LoadBalancer.
pub fn stored_service(number: usize) -> Value {
    stored(number, 50)
}

/// One in `every` is a LoadBalancer with its address.
pub fn stored(number: usize, every: usize) -> Value {
    let (nth, name) = (number / every, format!("release-{number}"));
    let mut service = new_service(&format!("team-{}", nth % NAMESPACES), &name);
    if number.is_multiple_of(every) {
        let address = Ipv4Addr::new(198, 18, (nth / 250) as u8, (nth % 250 + 1) as u8).to_string();
        let annotations = json!({names::ADDRESSES: address, names::ASSIGNED: address});
        let patch = json!({"metadata": {"annotations": annotations, "labels": {"implementation": "kube-vip"}}, "spec": {"loadBalancerIP": address}});
        json_patch::merge(&mut service, &patch);
    } else {
        service["spec"]["type"] = "ClusterIP".into();
    }
    service
}
