//! `vipam explain`, where no node is needed. The tests on the node break the rest.

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, Lab, binary, eventually, load_balancer, run};

const POOLS: &str = "{memory: {namespace: vipam, name: vipam-memory}, reservations: {default/fixed: 192.0.2.9}, pools: [
    {name: lan, addresses: 192.0.2.1-192.0.2.9, quota: {max: 4}}, {name: spare, addresses: 198.51.100.1-198.51.100.9}]}";

/// Gives every LoadBalancer what an announcer and a ready IPv4 Pod would, where there is no node.
pub fn bring_up(plane: &ControlPlane) {
    for service in plane.api.load_balancers() {
        let (key, list) = (crate::key(&service), vipam_e2e::addresses(&service));
        let (namespace, name) = key.split_once('/').unwrap();
        let ingress: Vec<_> = list.split_terminator(',').map(|address| json!({"ip": address})).collect();
        if !ingress.is_empty() {
            plane
                .api
                .patch(&format!("{key}/status"), &json!({"status": {"loadBalancer": {"ingress": ingress}}}).to_string())
                .ok();
        }
        let ports = service["spec"]["ports"].as_array().unwrap().iter();
        let slice = json!({
            "metadata": {"generateName": "slice-", "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4", "endpoints": [{"addresses": ["198.18.0.2"]}],
            "ports": ports.map(|port| json!({"name": port["name"], "port": 8080})).collect::<Value>(),
        });
        plane.api.post(&format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"), &slice).ok();
    }
}

#[test]
fn it_says_why_a_service_has_its_address_and_whether_that_lasts() {
    let lab = Lab::start(POOLS);
    let _reconciler = lab.start_reconciler();
    let sharing =
        |port| format!("metadata: {{annotations: {{vipam.io/sharing-key: k}}}}, spec: {{ports: [{{port: {port}}}]}}");
    let create = |name: &str, patch: &str| _ = lab.api.create(&load_balancer(&format!("default/{name}"), patch)).ok();
    create("asks", "spec: {loadBalancerIP: 192.0.2.8}");
    create("fixed", "");
    create("first", &sharing(80));
    create("second", &sharing(22));
    create("plain", "");
    create("spilled", "");
    bring_up(&lab);
    let explain = |name: &str| lab.vipam(&format!("explain default/{name}"), "").exits(0);
    explain("asks").says("192.0.2.8 from pool \"lan\" (requested").says("unless another Service is first");
    explain("fixed").says("reserved").says("after a deletion and after a rebuild");
    explain("second").says("shares its key with default/first").says("it shares with default/first");
    explain("spilled").says("from pool \"spare\" (spilled").says("quota of 4");
    eventually("it is remembered", || {
        explain("plain").stdout.contains("comes back after a deletion, but").then_some(())
    });
    explain("plain").says("(assigned)");
    lab.vipam("status spilled", "").exits(0).says("(spilled");

    lab.api.delete("default/plain").ok();
    std::thread::sleep(std::time::Duration::from_secs(2));
    create("plain", "");
    eventually("it has returned", || lab.vipam("explain plain", "").stdout.contains("(remembered").then_some(()));
}

#[test]
fn a_tenant_gets_the_steps_that_its_rights_allow() {
    let lab = Lab::start(POOLS);
    lab.api.create_namespace("shop", json!({}));
    lab.api.create(&load_balancer("shop/web", "")).ok();
    bring_up(&lab);
    lab.api.create(&load_balancer("shop/class", "spec: {loadBalancerClass: kube-vip.io/kube-vip-clas}")).ok();
    for command in [
        "create serviceaccount tenant",
        "create role tenant --verb=get,list --resource=services,endpointslices",
        "create rolebinding tenant --role=tenant --serviceaccount=shop:tenant",
    ] {
        lab.kubectl(&format!("{command} -n shop"), "").ok();
    }
    let kubeconfig = lab.kubeconfig_for("shop/tenant", lab.servers[0].port);
    let explain =
        |subject| run(lab.command(binary("vipam")).env("KUBECONFIG", &kubeconfig).args(["explain", subject]), "");
    let works = explain("shop/web").exits(0).says("ok       endpoints").says("skipped  holders");
    println!("{}", works.says("its pool is not known").says("No step that could be checked is broken.").stdout);
    explain("shop/class").exits(1).says("did you mean kube-vip.io/kube-vip-class?");
    explain("default/other").exits(2).says("forbidden");
}

#[test]
fn each_family_needs_endpoints() {
    let lab = Lab::start("pools: [{name: lan, addresses: [192.0.2.1, '2001:db8::1']}]");
    lab.api.create(&load_balancer("default/web", "spec: {ipFamilyPolicy: RequireDualStack}")).ok();
    bring_up(&lab);
    lab.vipam("explain web", "").exits(1).says("cause:  it has no IPv6 endpoint for 2001:db8::1");
}

#[test]
fn a_namespace_that_the_policy_skips_is_named() {
    let lab = Lab::start(POOLS);
    let registration = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    let mut configuration = lab.api.get(registration).ok()["items"][0].take();
    let skips = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]});
    configuration["webhooks"][0]["namespaceSelector"] = json!({"matchExpressions": [skips]});
    let path = format!("{registration}/{}", configuration["metadata"]["name"].as_str().unwrap());
    lab.api.merge(&path, &configuration).ok();
    let service = load_balancer("default/web", "");
    eventually("it is skipped", || vipam_e2e::addresses(&lab.api.dry_run(&service).ok()).is_empty().then_some(()));
    lab.api.create(&service).ok();
    lab.vipam("explain web", "").exits(1).says("cause:  the policy does not act on it");
}
