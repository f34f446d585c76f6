//! The features that need further lookups, or several requests.

use serde_json::json;
use vipam::names::LEASE;
use vipam_e2e::{Lab, addresses, eventually, load_balancer};

use crate::{helm_services, holdings};

#[test]
fn teams_share_select_and_run_into_their_quota() {
    let lab = Lab::start(
        "{scan: exposed, checkIPAddresses: true, pools: [
           {name: dmz, addresses: 203.0.113.1-203.0.113.9, namespaceSelector: {matchLabels: {zone: dmz}}, quota: {max: 1}, autoAssign: false},
           {name: lan, addresses: 192.0.2.0/24}]}",
    );
    let pair = "{tcp: {port: 53, annotations: &key {vipam.io/sharing-key: dns}}, udp: {port: 53, protocol: UDP, annotations: *key}}";
    helm_services(&lab, "dns", pair);
    let [tcp, udp] = ["default/dns-tcp", "default/dns-udp"].map(|key| lab.api.service(key).ok());
    assert_eq!(addresses(&tcp), addresses(&udp));
    assert!(tcp["metadata"]["annotations"][LEASE].is_string());
    assert_eq!(tcp["metadata"]["annotations"][LEASE], udp["metadata"]["annotations"][LEASE]);

    lab.api.create_namespace("front", json!({"zone": "dmz"}));
    let public = |key| load_balancer(key, "metadata: {annotations: {vipam.io/pool: dmz}}");
    lab.api.create(&public("default/web")).fails("is not for this Service");
    assert!(addresses(&lab.api.create(&public("front/web")).ok()).starts_with("203.0.113."));
    lab.kubectl("create -f -", &public("front/more").to_string()).exits(1).says("quota of 1");

    let object = json!({"metadata": {"name": "192.0.2.77"}, "spec": {"parentRef": {"group": "example.com", "resource": "gateways", "name": "g"}}});
    lab.api.post("/apis/networking.k8s.io/v1/ipaddresses", &object).ok();
    let asks = load_balancer("default/asks", "spec: {loadBalancerIP: 192.0.2.77}");
    eventually("the IPAddress counts", || lab.api.dry_run(&asks).message().contains("IPAddress object").then_some(()));
}

#[test]
fn a_cluster_ip_service_holds_its_external_ip() {
    let lab = Lab::start("{scan: auto, order: ascending, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.9}]}");
    let web = load_balancer("default/web", "");
    let would_get = |address| eventually(address, || (addresses(&lab.api.dry_run(&web).ok()) == address).then_some(()));
    would_get("192.0.2.1");
    lab.api.create(&load_balancer("default/db", "spec: {type: ClusterIP, externalIPs: [192.0.2.1]}")).ok();
    would_get("192.0.2.2");
    lab.api.delete("default/db").ok();
    would_get("192.0.2.1");
}

#[test]
fn a_pool_is_drained_under_running_services() {
    let mut lab = Lab::start("pools: [{name: old, addresses: 192.0.2.0/28}]");
    helm_services(
        &lab,
        "app",
        "{a: {port: 80}, b: {port: 80, annotations: &key {vipam.io/sharing-key: k}}, c: {port: 22, annotations: *key}}",
    );
    let asks = load_balancer("default/asks", "spec: {ports: [{port: 25}], loadBalancerIP: 192.0.2.0}");
    lab.api.create(&asks).ok();
    let before = holdings(&lab.api);
    lab.vipam("reconcile --drain old", "").exits(2).says("is not draining");

    lab.configure(
        "pools: [{name: old, addresses: 192.0.2.0/28, draining: true}, {name: new, addresses: 198.51.100.0/28}]",
    );
    lab.api.patch("default/app-a", "spec: {ports: [{name: main, port: 8080}]}").ok();
    let forecast = lab.vipam("reconcile --drain old --dry-run", "").exits(1).says("pass --include-unmarked").stdout;
    assert_eq!(holdings(&lab.api), before);
    assert!(addresses(&lab.api.dry_run(&load_balancer("default/new", "")).ok()).starts_with("198.51.100."));

    lab.vipam("reconcile --drain old", "").exits(1).says("whose pool old is draining").says("--include-unmarked");
    assert!(forecast.contains(&format!("planned: {}\n", lab.api.addresses("default/app-a"))), "{forecast}");
    let after = holdings(&lab.api);
    assert_eq!(after["default/asks"], "192.0.2.0");
    assert_eq!(after["default/app-b"], after["default/app-c"]);
    assert!(
        after["default/app-a"].starts_with("198.51.100.") && after["default/app-b"].starts_with("198.51.100."),
        "{after:?}"
    );
}

#[test]
fn a_config_map_edit_takes_effect_and_a_missing_right_is_named() {
    // The guard would bring the webhook the rights on IPAddresses that must be missing below.
    let mut lab = Lab::start("{configMap: {namespace: kube-system, name: kubevip}, clusterIPGuard: false}");
    // On policy-server, so would the recheck.
    lab.kubectl("delete clusterrole vipam-recheck-read --ignore-not-found", "").ok();
    let service = load_balancer("default/web", "");
    lab.api.dry_run(&service).fails("does not exist");
    lab.kubectl("create configmap -n kube-system kubevip --from-literal=cidr-global=192.0.2.1/32", "").ok();
    assert_eq!(addresses(&lab.api.dry_run(&service).ok()), "192.0.2.1");
    lab.api
        .merge("/api/v1/namespaces/kube-system/configmaps/kubevip", &json!({"data": {"cidr-default": "192.0.2.2/32"}}))
        .ok();
    eventually("the edit counts", || (addresses(&lab.api.dry_run(&service).ok()) == "192.0.2.2").then_some(()));

    // Settings that the chart has not seen, so that it has granted nothing for them.
    lab.host.configure(&lab.plane, &json!({"configMap": {"namespace": "default", "name": "other"}}));
    lab.api.dry_run(&service).fails("grant get on configmaps");
    lab.host.configure(&lab.plane, &json!({"checkIPAddresses": true, "cidr-global": "192.0.2.0/24"}));
    lab.api.dry_run(&service).fails("grant get, list, watch on ipaddresses");
}
