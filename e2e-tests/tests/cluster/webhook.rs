//! vipam's own webhook as a server.

use std::fs;

use http::Method;
use serde_json::{Value, json};
use vipam_e2e::{
    Api, ControlPlane, Host, HostKind, Pki, Proxy, eventually, free_port, in_parallel, load_balancer, module, yaml,
};

use crate::LAN;

fn spawn(plane: &ControlPlane, flags: &str, kubeconfig: &std::path::Path) -> Host {
    let settings = yaml(&format!("{{clusterIPFamilies: [IPv4], {LAN}}}"));
    Host::spawn(plane, HostKind::webhook(flags), free_port(), kubeconfig, &module(), &settings)
}

/// The response to a create, or null if there is none.
pub fn review(client: &Api, service: Value, dry_run: bool) -> Value {
    let (namespace, name) = (&service["metadata"]["namespace"], &service["metadata"]["name"]);
    let request = json!({"uid": "1", "operation": "CREATE", "dryRun": dry_run, "namespace": namespace, "name": name, "object": service});
    client.post("/mutate", &json!({"request": request})).body.get("response").cloned().unwrap_or_default()
}

pub fn given(client: &Api, name: &str, dry_run: bool) -> Value {
    review(client, load_balancer(&format!("default/{name}"), ""), dry_run)["auditAnnotations"]["addresses"].clone()
}

#[test]
fn it_reloads_remembers_and_drains() {
    let plane = ControlPlane::start(1);
    let mut host = spawn(&plane, "--drain=3 --remember=3", &plane.kubeconfig);
    host.wait_until_ready();
    let client = host.client(&plane);

    host.configure(&plane, &yaml("{order: ascending, cidr-global: 198.51.100.0/24}"));
    host.configure(&plane, &yaml("{cidr-global: oops}"));
    assert!(host.health.get("/metrics").message().contains("vipam_webhook_files_valid{what=\"settings\"} 0"));
    assert_eq!(
        [given(&client, "a", true), given(&client, "b", false), given(&client, "c", true)],
        ["198.51.100.1", "198.51.100.1", "198.51.100.2"]
    );
    eventually("what was never stored is forgotten", || (given(&client, "c", true) == "198.51.100.1").then_some(()));

    assert_eq!(client.send(Method::POST, "/mutate", "application/json", vec![b' '; (2 << 20) + 1]).code, 413);
    client.post("/mutate", &json!({})).fails("not an AdmissionReview");
    assert!(host.health.get("/metrics").message().contains("vipam_webhook_reviews_total{result=\"mutated\"}"));
    let contradiction =
        "metadata: {annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.1}}, spec: {loadBalancerIP: 192.0.2.2}";
    let request = json!({"operation": "CREATE", "object": load_balancer("default/odd", contradiction)});
    client.post("/mutate", &json!({"request": request})).ok();
    assert!(
        host.health.get("/metrics").message().contains("vipam_webhook_denials_total{reason=\"invalid-request\"} 1")
    );
    assert!(host.process.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));

    let renewed = Pki::new(&plane.path("renewed"));
    fs::copy(&renewed.certificate, &plane.pki.certificate)
        .and_then(|_| fs::copy(&renewed.key, &plane.pki.key))
        .unwrap();
    let client = Api::new(&format!("https://127.0.0.1:{}", host.port), &renewed, json!({}));
    eventually("the new certificate is served", || given(&client, "a", true).is_string().then_some(()));

    host.process.terminate();
    eventually("it is unready", || (host.health.get("/readyz").message() == "draining").then_some(()));
    assert!(given(&client, "a", true).is_string());
    assert!(host.process.wait());
}

#[test]
fn it_fails_closed_without_a_fresh_list() {
    let plane = ControlPlane::start(1);
    let network = Proxy::start(vec![plane.servers[0].port]);
    plane.kubectl("create serviceaccount reader", "").ok();
    let mut host = spawn(&plane, "--max-staleness=3", &plane.kubeconfig_for("default/reader", network.port));
    let client = host.client(&plane);
    let denial = || {
        review(&client, load_balancer("default/web", ""), true)["status"]["message"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };

    eventually("it says why it is unready", || {
        host.health.get("/readyz").message().contains("forbidden").then_some(())
    });
    assert!(denial().contains("grant get, list, watch on services"));
    plane.kubectl("create clusterrole reader --verb=get,list,watch --resource=services", "").ok();
    plane.kubectl("create clusterrolebinding reader --clusterrole=reader --serviceaccount=default:reader", "").ok();
    host.wait_until_ready();

    network.set_stalled(true);
    eventually("it fails closed", || denial().contains("has been lost").then_some(()));
    assert_eq!(host.health.get("/readyz").code, 503);
    assert_eq!(review(&client, load_balancer("default/internal", "spec: {type: ClusterIP}"), false)["allowed"], true);
    network.set_stalled(false);
    eventually("it recovers", || given(&client, "web", true).is_string().then_some(()));
}

/// The module's own time limit falls just after the request's, so it takes many requests to meet it.
#[test]
fn a_request_that_waits_out_its_time_is_asked_to_come_again() {
    let plane = ControlPlane::start(1);
    let network = Proxy::start(vec![plane.servers[0].port]);
    network.set_stalled(true);
    plane.kubectl("create serviceaccount reader", "").ok();
    let host = spawn(&plane, "--timeout=1", &plane.kubeconfig_for("default/reader", network.port));
    let client = host.client(&plane);
    let status = || review(&client, load_balancer("default/web", ""), false)["status"].clone();
    eventually("it listens", || status().is_object().then_some(()));

    let mut others = in_parallel(20, 100, |_| status());
    others.retain(|status| status["code"] != 429);
    assert!(others.is_empty(), "{} of 100: {others:?}", others.len());
}

#[test]
fn it_checks_clients_and_bounds_the_guest() {
    let plane = ControlPlane::start(1);
    let mut host =
        spawn(&plane, &format!("--guest-memory=3 --client-ca-file={}", plane.pki.ca.display()), &plane.kubeconfig);
    host.wait_until_ready();
    let presenting = |pki: &Pki| {
        let credentials = json!({"client-certificate": pki.certificate, "client-key": pki.key});
        Api::new(&format!("https://127.0.0.1:{}", host.port), &plane.pki, credentials)
    };
    assert!(given(&host.client(&plane), "web", true).is_null());
    assert!(given(&presenting(&Pki::new(&plane.path("stranger"))), "web", true).is_null());

    let (client, mut huge) = (presenting(&plane.pki), load_balancer("default/huge", ""));
    huge["spec"]["padding"] = "x".repeat(1_900_000).into();
    assert!(review(&client, huge, true)["status"]["message"].as_str().unwrap().starts_with("the policy failed"));
    assert!(given(&client, "web", true).is_string());
}

#[test]
fn a_guest_that_never_returns_is_stopped() {
    let spinner = r#"(module (memory (export "memory") 1) (func (export "__guest_call") (param i32 i32) (result i32) (loop (br 0)) (i32.const 1)))"#;
    let module =
        vipam_webhook::Module::new(spinner.as_bytes(), std::time::Duration::from_millis(100), 1 << 20).unwrap();
    assert!(module.call("validate", b"", |_, _, _| Ok(Vec::new())).is_err());
}

#[test]
fn a_cluster_ip_that_the_short_list_leaves_out_is_still_never_given() {
    let plane = ControlPlane::start(1);
    plane.api.create(&load_balancer("default/internal", "spec: {type: ClusterIP, clusterIP: 10.96.0.50}")).ok();
    let mut host = spawn(&plane, "", &plane.kubeconfig);
    host.wait_until_ready();
    host.configure(&plane, &yaml("{order: ascending, range-global: 10.96.0.50-10.96.0.51}"));
    let client = host.client(&plane);
    assert_eq!(given(&client, "web", true), "10.96.0.51");
    let asked = review(&client, load_balancer("default/web", "spec: {loadBalancerIP: 10.96.0.50}"), true);
    assert!(asked["status"]["message"].as_str().unwrap().contains("held by default/internal"), "{asked}");
}
