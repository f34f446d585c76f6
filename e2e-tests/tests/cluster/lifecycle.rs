//! Each way that clients write a Service.

use serde_json::Value;
use vipam_e2e::{Lab, addresses, eventually, load_balancer};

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
