//! Manifests and Services that come from other allocators, under the real tools.

use serde_json::{Value, json};
use vipam::names;
use vipam_e2e::{ControlPlane, HostKind, Lab, addresses, load_balancer, source};

const TWO: &str = "{order: ascending, pools: [{name: lan, addresses: 192.0.2.2-192.0.2.29}, \
    {name: public, addresses: 203.0.113.10, autoAssign: false}]}";

fn annotated(name: &str, annotations: Value) -> Value {
    load_balancer(&format!("default/{name}"), &format!("metadata: {{annotations: {annotations}}}"))
}

fn helm(plane: &ControlPlane, program: &str, flags: &[&str], service: &Value) -> vipam_e2e::Output {
    let (chart, name) = (source("e2e-tests/charts/manifests"), service["metadata"]["name"].as_str().unwrap());
    let mut command = plane.command(program);
    command.args(["upgrade", "--install", name]).arg(chart).arg("--values=-").args(flags);
    vipam_e2e::run(&mut command, &json!({"objects": [service]}).to_string())
}

#[test]
fn every_allocators_address_annotation_is_followed_on_a_create_and_an_update() {
    let lab = Lab::start(TWO);
    for &annotation in names::PEER_ADDRESSES {
        let asking = |address: &str| {
            let value = if annotation.contains("calico") { json!([address]).to_string() } else { address.to_owned() };
            annotated("web", json!({annotation: value})).to_string()
        };
        for address in ["192.0.2.15", "192.0.2.16"] {
            lab.kubectl("apply -f -", &asking(address)).ok();
            assert_eq!(lab.api.addresses("default/web"), address, "{annotation}");
        }
        lab.api.delete("default/web").ok();
    }
}

#[test]
fn an_empty_load_balancer_ip_changes_nothing_the_second_time_and_pins_nothing() {
    let mut lab = Lab::start(TWO);
    let tools: [&dyn Fn(&Value); 5] = [
        &|service| _ = lab.kubectl("apply -f -", &service.to_string()).ok(),
        &|service| _ = lab.kubectl("apply --server-side -f -", &service.to_string()).ok(),
        &|service| _ = helm(&lab, "helm", &[], service).ok(),
        &|service| _ = helm(&lab, "helm", &["--server-side=false"], service).ok(),
        &|service| _ = helm(&lab, "helm3", &[], service).ok(),
    ];
    for (number, apply) in tools.iter().enumerate() {
        let key = format!("default/s{number}x");
        let states = [(); 3].map(|()| {
            apply(&load_balancer(&key, "spec: {loadBalancerIP: ''}"));
            let stored = lab.api.service(&key).ok();
            [stored["spec"].clone(), stored["metadata"]["annotations"].clone()]
        });
        assert!(states.iter().all(|state| *state == states[0]), "{key}: {states:#?}");
    }
    lab.configure("{pools: [{name: lan, addresses: 192.0.2.2-192.0.2.29, draining: true}, {name: new, addresses: 198.51.100.0/24}]}");
    lab.vipam("reconcile --drain lan", "").ok();
}

#[test]
fn an_overruled_request_comes_into_force_when_the_one_before_it_goes() {
    let lab = Lab::start(TWO);
    let apply = |annotations| {
        lab.kubectl("apply -f -", &annotated("web", annotations).to_string()).ok();
        lab.api.addresses("default/web")
    };
    assert_eq!(apply(json!({names::ADDRESSES: "192.0.2.15", "metallb.io/address-pool": "public"})), "192.0.2.15");
    assert_eq!(apply(json!({"metallb.io/address-pool": "public"})), "203.0.113.10");
}

#[test]
fn a_denial_names_the_partner_that_could_not_be_joined() {
    let lab = Lab::start(TWO);
    let sharer =
        |name| annotated(name, json!({"metallb.io/allow-shared-ip": "k", "metallb.io/address-pool": "public"}));
    lab.api.create(&sharer("web")).ok();
    lab.api.create(&sharer("shop")).fails("default/web, which also uses port 80");
}

#[test]
fn services_of_k3s_and_of_kube_vip_cloud_provider_come_over() {
    let plane = ControlPlane::start(1);
    plane.api.create(&annotated("k3s", json!({"metallb.io/loadBalancerIPs": "192.0.2.20"}))).ok();
    let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": "198.51.100.4"}]}}});
    plane.api.merge("/api/v1/namespaces/default/services/k3s/status", &status).ok();
    helm(&plane, "helm", &[], &load_balancer("default/web", "")).ok();
    let metadata = json!({"labels": {"implementation": "kube-vip"}, "annotations": {names::ADDRESSES: "192.0.2.5"}});
    let by_provider = format!("/api/v1/namespaces/default/services/web?fieldManager={}", names::PROVIDER);
    plane.api.merge(&by_provider, &json!({"metadata": metadata, "spec": {"loadBalancerIP": "192.0.2.5"}})).ok();

    let lab = Lab::install(plane, HostKind::from_environment(""), TWO);
    let left = lab.api.patch("default/k3s", "metadata: {annotations: {vipam.io/reassign: 198.51.100.4}}").ok();
    assert_eq!(addresses(&left), "192.0.2.20");

    let pinned = annotated("web", json!({names::ADDRESSES: "192.0.2.6"}));
    helm(&lab, "helm", &[], &pinned).says("conflict").exits(1);
    lab.vipam("reconcile", "").says("release the fields").ok();
    lab.vipam("reconcile", "").says("Nothing to do").ok();
    assert_eq!(lab.api.addresses("default/web"), "192.0.2.5");
    helm(&lab, "helm", &[], &pinned).ok();
    assert_eq!(lab.api.addresses("default/web"), "192.0.2.6");
}
