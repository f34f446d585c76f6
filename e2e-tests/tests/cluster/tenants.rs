//! What one tenant cannot do to another, on a real API server.

use std::time::Duration;

use serde_json::{Value, json};
use vipam::names::ADDRESSES;
use vipam_e2e::{Lab, addresses, load_balancer, module};
use vipam_webhook::Module;

use crate::LAN;

#[test]
fn the_status_is_no_way_to_a_neighbours_address() {
    let lab = Lab::start(LAN);
    let theirs = addresses(&lab.api.create(&load_balancer("default/theirs", "")).ok());
    lab.api.create(&load_balancer("default/mine", "")).ok();
    for spec in ["{}", "{type: ClusterIP}", "{loadBalancerClass: example.com/other}"] {
        let patch =
            format!("{{metadata: {{annotations: {{{ADDRESSES}: {theirs}, vipam.io/assigned: ''}}}}, spec: {spec}}}");
        lab.api.patch("default/mine/status", &patch).fails("held by default/theirs");
    }
    let before = lab.api.addresses("default/mine");
    assert_eq!(addresses(&lab.api.patch("default/mine/status", "metadata: {annotations: null}").ok()), before);
}

/// The verdict on a new Service beside `count` copies of `other`, in the memory that the webhook gives by default.
fn beside(module: &Module, count: usize, mut other: Value) -> Value {
    json_patch::merge(&mut other, &json!({"metadata": {"namespace": "t", "name": "NAME"}}));
    let other = other.to_string();
    let items: Vec<_> = (0..count).map(|number| other.replacen("NAME", &format!("s{number}"), 1)).collect();
    let list = format!(r#"{{"items":[{}]}}"#, items.join(","));
    let pools = json!([{"name": "lan", "addresses": "192.0.2.1-192.0.2.2", "quota": {"max": 9}}]);
    let settings = json!({"order": "ascending", "clusterIPFamilies": ["IPv4"], "pools": pools});
    let payload =
        json!({"request": {"operation": "CREATE", "object": load_balancer("t/new", "")}, "settings": settings});
    let host = move |_: &str, operation: &str, _: &[u8]| match operation {
        "list_resources_all" => Ok(list.clone().into()),
        _ => Err("forbidden".into()),
    };
    serde_json::from_slice(&module.call("validate", payload.to_string().as_bytes(), host).unwrap()).unwrap()
}

#[test]
fn crowded_services_neither_trap_the_module_nor_lose_a_claim_in_a_pool() {
    let module = Module::new(&std::fs::read(module()).unwrap(), Duration::from_secs(60), 128 << 20).unwrap();
    let external = |entry: fn(u32) -> String| {
        let addresses: Value = (0..280_000).map(entry).chain(["192.0.2.1".into()]).collect();
        beside(&module, 8, json!({"spec": {"type": "ClusterIP", "externalIPs": addresses}}))
    };
    let annotated = |key: &str, filler: &str| {
        let annotations =
            json!({"kube-vip.io/ignore": "true", key: filler.repeat(256_000 / filler.len()) + ",192.0.2.1"});
        let spec = json!({"type": "LoadBalancer", "loadBalancerIP": (key != ADDRESSES).then_some("192.0.2.1")});
        beside(&module, 66, json!({"metadata": {"annotations": annotations}, "spec": spec}))
    };
    for verdict in [
        external(|_| "::1".into()),
        external(|_| "192.0.2.1".into()),
        external(|number| format!("2001:db8::{:x}:{:x}", number >> 15, (number << 1) as u16)),
        annotated(ADDRESSES, ","),
        annotated(ADDRESSES, "::1,"),
        annotated(ADDRESSES, "a,\n"),
        annotated("kube-vip.io/requestedIP", "::1,"),
        annotated("vipam.io/share-with", "a,"),
    ] {
        assert_eq!(verdict["audit_annotations"]["addresses"], "192.0.2.2", "{verdict}");
    }
}
