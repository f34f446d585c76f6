//! docs/migrating.md to the letter, from the real allocators and back.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{MetalLb, Network, Node, eventually, has_status, isolated, run, yaml};

use crate::load::during;
use crate::workloads::{backend, deploy, in_front_of, kube_vip, reaches, scale};
use crate::{install_webhook, load_image, required};

fn start_kube_vip(node: &Node) {
    kube_vip(node, &std::env::split_paths(&required("KUBE_VIP")).next().unwrap());
}

/// Creates a Service, and returns it once it is announced.
fn served(node: &Node, name: &str, port: u16, patch: &str) -> Value {
    node.api.create(&in_front_of("web", name, port, patch)).ok();
    eventually("it has its status", || Some(node.api.service(&format!("default/{name}")).ok()).filter(has_status))
}

fn statuses(node: &Node) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let entry = |service: &Value| {
        (text(&service["metadata"]["name"]), text(&service["status"]["loadBalancer"]["ingress"][0]["ip"]))
    };
    node.api.load_balancers().iter().map(entry).collect()
}

/// Steps 1 to 4.
fn come_over(node: &Node, allocator: &str) {
    let import = node.vipam("import --cluster", "").ok();
    node.write("settings.yaml", &import);
    node.vipam("check settings.yaml", "").ok();
    scale(node, "kube-system", allocator, 0);
    let values = run(node.command("sh").args(["-c", "echo settings:; sed 's/^/  /' settings.yaml"]), "").ok();
    install_webhook(node, &yaml(&values)["settings"], "webhook: {replicas: 1}");
    node.vipam("reconcile --dry-run --remove-finalizers", "").exits(1);
    node.vipam("reconcile --wait 300 --remove-finalizers", "").ok();
}

/// The old allocator then leaves every address where it is, and gives a new Service a free one.
fn go_back(node: &Node, allocator: &str) {
    let before = statuses(node);
    node.helm(&["uninstall", "vipam", "-n", "vipam", "--wait"], "").ok();
    scale(node, "kube-system", allocator, 1);
    served(node, "after", 80, "");
    std::thread::sleep(Duration::from_secs(5));
    let mut after = statuses(node);
    let new = after.remove("after").unwrap();
    assert_eq!(after, before);
    assert!(before.values().all(|address| *address != new), "{new} in {before:?}");
}

#[test]
fn from_the_provider() {
    isolated(|| {
        const NAME: &str = "kube-vip-cloud-provider";
        let (node, image) = (Node::start(&[Network::IPV4]), format!("registry.example.com/{NAME}:v0"));
        load_image(&node);
        backend(&node, "web");
        start_kube_vip(&node);
        let pool = Network::IPV4.pool;
        node.kubectl(&format!("create configmap -n kube-system kubevip --from-literal=range-global={pool}"), "").ok();
        node.load_program(&image, &required("KUBE_VIP_CLOUD_PROVIDER"), "/provider");
        deploy(&node, NAME, &image, json!({}), json!({"args": ["--leader-elect=false", "--secure-port=0"]}));
        let services =
            [served(&node, "plain", 80, ""), served(&node, "asked", 80, "spec: {loadBalancerIP: 192.0.2.222}")];
        services.iter().for_each(|service| reaches(service, "web"));
        let (before, watched) = (statuses(&node), services.each_ref().map(vipam_e2e::addresses));

        let connect = |step: usize| {
            std::thread::sleep(Duration::from_millis(50));
            Network::probe(&watched[step % 2], 80).stdout == "web"
        };
        let connections = during(connect, || {
            come_over(&node, NAME);
            node.vipam("doctor", "").exits(0);
            assert_eq!(statuses(&node), before);
            reaches(&served(&node, "new", 80, ""), "web");
            go_back(&node, NAME);
        });
        let failures = connections.iter().filter(|connected| !**connected).count();
        println!("seen: from the provider and back: {failures} of {} connections failed", connections.len());
        assert_eq!(failures, 0);
    });
}

#[test]
fn from_metallb() {
    isolated(|| {
        let (node, image) = (Node::start(&[Network::IPV4]), "registry.example.com/metallb/controller:v0");
        load_image(&node);
        backend(&node, "web");
        MetalLb::prepare(&node, Network::IPV4.pool).unwrap();
        node.load_program(image, &required("METALLB_CONTROLLER"), "/controller");
        deploy(&node, "controller", image, json!({}), json!({"args": MetalLb::FLAGS}));
        let key = "metadata: {annotations: {metallb.io/allow-shared-ip: dns}}, spec: {loadBalancerIP: 192.0.2.233}";
        served(&node, "plain", 80, "");
        served(&node, "asked", 80, "metadata: {annotations: {metallb.io/loadBalancerIPs: 192.0.2.222}}");
        served(&node, "one", 53, key);
        served(&node, "two", 853, key);
        let before = statuses(&node);

        come_over(&node, "controller");
        start_kube_vip(&node);
        node.vipam("doctor", "").exits(0);
        node.api.load_balancers().iter().for_each(|service| reaches(service, "web"));
        assert_eq!(statuses(&node), before);
        reaches(&served(&node, "new", 80, ""), "web");
        scale(&node, "kube-system", "kube-vip", 0);
        go_back(&node, "controller");
        println!("seen: from MetalLB and back: no address changed");
    });
}
