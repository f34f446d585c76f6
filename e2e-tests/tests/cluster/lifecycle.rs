//! Each way that clients write a Service.

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, HostKind, Lab, addresses, eventually, load_balancer};

use crate::{LAN, duplicates, helm_services, holdings};

#[test]
fn every_client_gets_an_address_and_keeps_it() {
    let lab = Lab::start(LAN);
    for (name, first, again) in [
        ("client", "apply -f -", "apply -f -"),
        ("server", "apply --server-side -f -", "apply --server-side -f -"),
        ("put", "create -f -", "replace -f -"),
    ] {
        let key = format!("default/{name}");
        lab.kubectl(first, &load_balancer(&key, "").to_string()).ok();
        let created = lab.api.service(&key).ok();
        assert!(addresses(&created).starts_with("192.0.2."), "{created}");
        assert_eq!(created["spec"]["loadBalancerIP"], addresses(&created));

        let edited = load_balancer(&key, "spec: {ports: [{name: http, port: 80}, {name: https, port: 443}]}");
        lab.kubectl(again, &edited.to_string()).ok();
        lab.kubectl(again, &edited.to_string()).ok();
        let stored = lab.api.service(&key).ok();
        for kept in [
            "/metadata/annotations/kube-vip.io~1loadbalancerIPs",
            "/metadata/labels",
            "/spec/loadBalancerIP",
            "/spec/ports/0",
        ] {
            assert_eq!(stored.pointer(kept), created.pointer(kept), "{kept} after {again}");
        }
    }

    let foreseen = addresses(&lab.api.dry_run(&load_balancer("default/dry", "")).ok());
    assert_eq!(lab.api.service("default/dry").code, 404);
    assert_eq!(addresses(&lab.api.create(&load_balancer("default/dry", "")).ok()), foreseen);
    // The Service is in the policy's list by the time that kubectl has started.
    lab.kubectl("create -f -", &load_balancer("default/dry", "").to_string()).exits(1).says("AlreadyExists");
    assert_eq!(lab.api.create(&load_balancer("default/dry", "")).code, 409);

    let generated = load_balancer("default/", "metadata: {name: null, generateName: job-}");
    (0..2).for_each(|_| _ = lab.kubectl("create -f -", &generated.to_string()).ok());

    helm_services(&lab, "shop", "{a: {port: 80}, b: {port: 80}, c: {port: 80}}");
    let before = holdings(&lab.api);
    helm_services(&lab, "shop", "{a: {port: 81}, b: {port: 80, annotations: {note: new}}, c: {port: 80}}");
    assert_eq!(holdings(&lab.api), before);
    assert_eq!((before.len(), duplicates(&lab.api)), (9, 0));
    assert!(before.values().all(|address| !address.is_empty()));
}

#[test]
fn families_types_and_a_full_pool() {
    let lab = Lab::start("pools: [{name: tiny, addresses: [192.0.2.1, '2001:db8::1']}]");
    let dual = load_balancer("default/first", "spec: {ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6, IPv4]}");
    assert_eq!(addresses(&lab.api.create(&dual).ok()), "2001:db8::1,192.0.2.1");
    lab.kubectl("create -f -", &load_balancer("default/second", "").to_string())
        .exits(1)
        .says("pool \"tiny\" has 0 of 1 left");

    let single = lab.api.patch("default/first", "spec: {ipFamilyPolicy: SingleStack}").ok();
    assert_eq!(addresses(&single), "2001:db8::1");
    let second = eventually("the address is free", || {
        Some(lab.api.create(&load_balancer("default/second", ""))).filter(|reply| reply.succeeded())
    });
    assert_eq!(addresses(&second.body), "192.0.2.1");

    let internal = lab.api.patch("default/second", "spec: {type: ClusterIP}").ok();
    assert_eq!(
        (&internal["metadata"]["annotations"], &internal["spec"]["loadBalancerIP"]),
        (&Value::Null, &Value::Null)
    );
    assert_eq!(addresses(&lab.api.patch("default/second", "spec: {type: LoadBalancer}").ok()), "192.0.2.1");
}

#[test]
fn a_dry_run_passes_beside_further_service_cidrs() {
    let lab = Lab::install(ControlPlane::start(1), HostKind::from_environment("--remember=0"), LAN);
    for number in 1..=3 {
        let cidr = json!({"metadata": {"name": format!("more-{number}")}, "spec": {"cidrs": [format!("198.19.{number}.0/24")]}});
        lab.api.post("/apis/networking.k8s.io/v1/servicecidrs", &cidr).ok();
    }
    eventually("they are in use", || {
        lab.api
            .dry_run(&load_balancer("default/probe", "spec: {type: ClusterIP, clusterIP: 198.19.3.9}"))
            .succeeded()
            .then_some(())
    });
    (0..80).for_each(|number| _ = lab.api.dry_run(&load_balancer(&format!("default/dry-{number}x"), "")).ok());
}

#[test]
fn an_export_is_restored_after_another_service_got_its_address_and_a_name_that_exists_says_so() {
    // With claims, the webhook would leave the ClusterIP to Kubernetes.
    let host = HostKind::from_environment("--remember=0");
    let settings = "{order: ascending, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.9}]}";
    let mut lab = Lab::install(ControlPlane::start(1), host, settings);
    let old = lab.api.create(&load_balancer("default/old", "")).ok();
    let export = lab.kubectl("get service old -o yaml", "").ok();
    lab.kubectl("delete service old", "").ok();
    let next = lab.api.create(&load_balancer("default/next", "")).ok();
    for part in ["/spec/loadBalancerIP", "/spec/clusterIP", "/spec/ports/0/nodePort"] {
        assert_eq!(next.pointer(part), old.pointer(part));
    }
    lab.kubectl("create --dry-run=server -f -", &export).ok();
    lab.kubectl("create -f -", &export).exits(0).says("in place of \"192.0.2.1\"");
    assert_eq!(lab.api.addresses("default/old"), "192.0.2.2");

    lab.configure("pools: [{name: lan, addresses: 192.0.2.1-192.0.2.9, draining: true}]");
    for patch in ["", "spec: {loadBalancerIP: 192.0.2.1}"] {
        assert_eq!(lab.api.create(&load_balancer("default/next", patch)).body["reason"], "AlreadyExists");
    }
}
