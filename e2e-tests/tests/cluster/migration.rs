//! The steps of docs/migrating.md, from Services as other allocators leave them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vipam_e2e::{Api, ControlPlane, HostKind, Lab, MetalLb, eventually, has_status, load_balancer};

use crate::{duplicates, holdings, key};

fn announce(api: &Api, key: &str, address: &str) {
    api.patch(&format!("{key}/status"), &format!("status: {{loadBalancer: {{ingress: [{{ip: {address}}}]}}}}")).ok();
}

fn announced(api: &Api) -> BTreeMap<String, String> {
    let address = |service: &Value| service["status"]["loadBalancer"]["ingress"][0]["ip"].as_str().unwrap().to_owned();
    api.load_balancers().iter().map(|service| (key(service), address(service))).collect()
}

fn deploy(plane: &ControlPlane, image: &str) {
    plane.kubectl(&format!("create deployment -n kube-system allocator --image={image}"), "").ok();
}

#[test]
fn from_kube_vip_cloud_provider() {
    let plane = ControlPlane::start(1);
    plane.kubectl("create configmap -n kube-system kubevip --from-literal=range-global=192.0.2.10-192.0.2.19", "").ok();
    deploy(&plane, "example.com/kube-vip-cloud-provider:v0");
    for (name, address, annotated) in [
        ("current", "192.0.2.10", true),
        ("legacy", "192.0.2.11", false),
        ("a-old", "192.0.2.12", true),
        ("z-new", "192.0.2.12", true),
    ] {
        let mut service = load_balancer(
            &format!("default/{name}"),
            "metadata: {finalizers: [service.kubernetes.io/load-balancer-cleanup]}",
        );
        service["spec"]["loadBalancerIP"] = address.into();
        service["metadata"]["labels"] =
            if annotated { json!({"implementation": "kube-vip"}) } else { json!({"ipam-address": address}) };
        service["metadata"]["annotations"] =
            if annotated { json!({vipam::names::ADDRESSES: address}) } else { json!({}) };
        plane.api.create(&service).ok();
        announce(&plane.api, &key(&service), address);
    }
    let mut before = announced(&plane.api);

    let settings = plane.vipam("import --cluster", "").exits(0).says("a full pool denies").stdout;
    plane.vipam("check -", &settings).ok();
    plane.write("settings.yaml", &settings);
    plane.vipam("doctor --settings settings.yaml", "").exits(1).says("also assigns addresses").says("not answering");
    plane.vipam("reconcile --settings settings.yaml", "").exits(2).says("the policy is not answering");
    plane.kubectl("scale deployment -n kube-system allocator --replicas=0", "").ok();
    plane.api.create(&load_balancer("default/meanwhile", "")).ok();
    let lab = Lab::install(plane, HostKind::from_environment(""), &settings);

    lab.vipam("doctor", "")
        .exits(1)
        .says("both hold 192.0.2.12")
        .says("so deleting it hangs")
        .says("default/meanwhile has no address");
    lab.vipam("reconcile --dry-run --remove-finalizers", "").exits(1).says("pass --include-unmarked");
    lab.vipam("reconcile --remove-finalizers", "").exits(1);
    assert_eq!(duplicates(&lab.api), 1);
    lab.vipam("reconcile --include-unmarked", "").exits(0).says("leave 192.0.2.12 to default/a-old");

    let mut after = holdings(&lab.api);
    assert_eq!(duplicates(&lab.api), 0);
    announce(&lab.api, "default/z-new", &after.remove("default/z-new").unwrap());
    assert!(after.remove("default/meanwhile").unwrap().starts_with("192.0.2.1"));
    before.remove("default/z-new");
    assert_eq!(after, before);
    lab.vipam("reconcile --include-unmarked", "").exits(0).says("Nothing to do");
    crate::explain::bring_up(&lab);
    lab.vipam("doctor", "").exits(0);
    lab.kubectl("delete service legacy --timeout=20s", "").ok();

    // Going back: kube-vip-cloud-provider counts the Services that have its label and annotation.
    lab.helm(&["uninstall", "vipam", "--namespace=vipam"], "").ok();
    assert!(
        lab.api.load_balancers().iter().all(|service| service["metadata"]["labels"]["implementation"] == "kube-vip")
    );
}

#[test]
fn from_metallb() {
    let plane = ControlPlane::start(1);
    plane.stand_in_crd("metallb.io/v1beta1", "IPAddressPool", "ipaddresspools", "Namespaced");
    let pool = json!({"apiVersion": "metallb.io/v1beta1", "kind": "IPAddressPool", "metadata": {"name": "lan"}, "spec": {"addresses": ["192.0.2.0/28"]}});
    plane.api.post("/apis/metallb.io/v1beta1/namespaces/default/ipaddresspools", &pool).ok();
    plane.api.create_namespace("other", json!({}));
    for (key, address, patch) in [
        ("default/plain", "192.0.2.0", "metadata: {annotations: {metallb.io/ip-allocated-from-pool: lan}}"),
        (
            "default/asked",
            "192.0.2.5",
            "metadata: {annotations: {metallb.universe.tf/loadBalancerIPs: 192.0.2.5, metallb.io/allow-shared-ip: edge}}",
        ),
        ("default/tcp", "192.0.2.1", "metadata: {annotations: {metallb.io/allow-shared-ip: dns}}"),
        (
            "other/ssh",
            "192.0.2.5",
            "metadata: {annotations: {metallb.io/allow-shared-ip: edge}}, spec: {ports: [{port: 22}]}",
        ),
        (
            "default/udp",
            "192.0.2.1",
            "metadata: {annotations: {metallb.io/allow-shared-ip: dns}}, spec: {ports: [{port: 80, protocol: UDP}]}",
        ),
    ] {
        plane.api.create(&load_balancer(key, patch)).ok();
        announce(&plane.api, key, address);
    }
    let before = announced(&plane.api);

    let import = plane.vipam("import --cluster --pin", "").exits(0);
    assert!(!import.stderr.contains("not carried over"), "{}", import.stderr);
    let lab = Lab::install(plane, HostKind::from_environment(""), &import.stdout);
    lab.vipam("reconcile", "").exits(0).says("adopt the status address");
    assert_eq!((holdings(&lab.api), announced(&lab.api)), (before.clone(), before.clone()));
    assert!(lab.api.load_balancers().iter().all(|service| service["spec"]["loadBalancerIP"].is_null()));
    crate::explain::bring_up(&lab);
    lab.vipam("doctor", "").exits(0).says("nothing is amiss");

    lab.kubectl("delete service plain --timeout=20s", "").ok();
    eventually("it is created again", || lab.api.create(&load_balancer("default/plain", "")).succeeded().then_some(()));
    assert_eq!(holdings(&lab.api), before);
}

#[test]
fn import_follows_the_providers_variables_and_finds_the_static_kube_vip() {
    let plane = ControlPlane::start(1);
    plane.kubectl("create configmap -n kube-system kubevip --from-literal=cidr-global=198.51.100.0/28", "").ok();
    plane.kubectl("create configmap pools --from-literal=range-global=192.0.2.10-192.0.2.19", "").ok();
    deploy(&plane, "example.com/kube-vip-cloud-provider:v0");
    plane
        .kubectl("set env -n kube-system deployment/allocator KUBEVIP_NAMESPACE=default KUBEVIP_CONFIG_MAP=pools", "")
        .ok();
    plane.kubectl("create serviceaccount -n kube-system default", "").ok();
    plane
        .kubectl(
            "run -n kube-system vip --image=example.com/kube-vip:v1.2.3 -- --controlplane --address=192.0.2.10",
            "",
        )
        .ok();
    let node =
        json!({"metadata": {"name": "n1"}, "status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.11"}]}});
    plane.api.post("/api/v1/nodes", &node).ok();

    let settings: Value = serde_json::from_str(&plane.vipam("import --cluster -o json", "").ok()).unwrap();
    let pool =
        json!({"name": "global", "addresses": ["192.0.2.10-192.0.2.19"], "exclude": ["192.0.2.10", "192.0.2.11"]});
    assert_eq!(settings, json!({"pools": [pool]}));
}

#[test]
#[ignore = "`make e2e-tests` runs it if METALLB_CONTROLLER is set"]
fn the_reconciler_does_no_harm_while_metallb_still_runs() {
    let plane = ControlPlane::start(1);
    let metallb = MetalLb::prepare(&plane, "192.0.2.1-192.0.2.9").expect("METALLB_CONTROLLER is set");
    let _controller = metallb.start(&plane, None);
    for (name, patch) in [
        ("plain", ""),
        ("field", "spec: {loadBalancerIP: 192.0.2.8}"),
        ("annotated", "metadata: {annotations: {metallb.io/loadBalancerIPs: 192.0.2.9}}"),
    ] {
        plane.api.create(&load_balancer(&format!("default/{name}"), patch)).ok();
    }
    let all_served = |api: &Api| {
        eventually("MetalLB has served all", || Some(api.load_balancers()).filter(|all| all.iter().all(has_status)))
    };
    let before = all_served(&plane.api);

    let lab = Lab::install(plane, HostKind::from_environment(""), "range-global: 192.0.2.1-192.0.2.9");
    let _reconciler = lab.start_reconciler();
    let new = lab.api.create(&load_balancer("default/z-new", "")).ok();
    let record = || lab.api.get("/api/v1/namespaces/vipam/configmaps/vipam-memory").body.to_string();
    eventually("the reconciler has made a pass", || record().contains("default/z-new").then_some(()));
    assert_eq!(all_served(&lab.api)[..3], before);
    assert_eq!(announced(&lab.api)["default/z-new"], vipam_e2e::addresses(&new));
}
