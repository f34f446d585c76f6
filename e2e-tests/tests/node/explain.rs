//! A working Service is broken in many ways, and `vipam explain`, on another machine, names the cause of each.

use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};
use vipam_e2e::{Network, Node, Output, addresses, binary, eventually, isolated, run, source};

use crate::workloads::{backend, create_deployment, in_front_of, kube_vip, reaches, scale};
use crate::{install_webhook, load_image, required, settings};

const STRANGER: &str = "00:00:5e:00:53:99";
const DUAL_STACK: &str = "spec: {ipFamilyPolicy: RequireDualStack}";

#[test]
fn without_kube_vip() {
    isolated(|| {
        let node = start("reconciler: {extraArgs: [--publish-status]}");
        // This stands in for an announcer.
        let announce = |service: &Value| {
            for address in addresses(service).split(',') {
                Network::ip(&format!("address add {address} dev {} nodad", Network::INTERFACE));
            }
        };
        finds_faults_in_the_cluster(&node, announce);
        finds_a_stranger(&node);
        let silent = addresses(&create(&node, "silent", ""));
        finds(&node, "silent --lan", "lan", &format!("nobody answers for {silent}"));
    });
}

#[test]
fn beside_kube_vip() {
    isolated(|| {
        let node = start("");
        create(&node, "early", "");
        finds(&node, "early", "announcer", "no kube-vip was found");
        kube_vip(&node, &std::env::split_paths(&required("KUBE_VIP")).last().unwrap());
        finds_faults_in_the_cluster(&node, |_| {});
        finds_a_stranger(&node);
        on_client(&node, "explain web").says("node node announces it on lan, and keeps the Lease default/kubevip-web");

        let on = |interface| format!("metadata: {{annotations: {{kube-vip.io/serviceInterface: {interface}}}}}");
        create(&node, "nowhere", &on("eth7"));
        finds(&node, "nowhere", "announcer", "on the interface eth7");
        // Linux answers ARP for the addresses of all its interfaces, so only IPv6 shows this mistake.
        Network::ip("link add storage up type bridge");
        create(&node, "elsewhere", &(on("storage") + ", spec: {ipFamilies: [IPv6]}"));
        finds(&node, "elsewhere --lan", "lan", "nobody answers for 2001:db8::");

        scale(&node, "kube-system", "kube-vip", 0);
        finds(&node, "web", "announcer", "has no ready Pod");
    });
}

/// The pool `small` has one address, and two Services have had 192.0.2.99 since before vipam came.
fn start(values: &str) -> Node {
    let node = Node::start(&[Network::IPV4, Network::IPV6]);
    load_image(&node);
    backend(&node, "web");
    ["one", "two"].into_iter().for_each(|name| _ = create(&node, name, "spec: {loadBalancerIP: 192.0.2.99}"));
    let mut settings = settings(&node);
    let small = json!({"name": "small", "addresses": "192.0.2.100", "autoAssign": false});
    settings["pools"].as_array_mut().unwrap().push(small);
    settings["whenFull"] = "pending".into();
    install_webhook(&node, &settings, &format!("webhook: {{replicas: 1}}, {values}"));
    node
}

fn create(node: &Node, name: &str, patch: &str) -> Value {
    node.api.create(&in_front_of("web", name, 80, patch)).ok()
}

fn finds_faults_in_the_cluster(node: &Node, announce: impl Fn(&Value)) {
    let working = create(node, "web", DUAL_STACK);
    announce(&working);
    reaches(&working, "web");
    eventually("the Service works", || (on_client(node, "explain web --lan").code == Some(0)).then_some(()));
    let first = addresses(&working).split(',').next().unwrap().to_owned();
    let clean = on_client(node, &format!("explain {first} --lan")).exits(0).says("No step is broken.");
    clean.stdout.lines().for_each(|line| println!("seen: {line}"));

    let probe = json!({"tcpSocket": {"port": 1}});
    let unready = json!({"name": "main", "image": Node::PROBE, "args": ["serve", "sick"], "readinessProbe": probe});
    create_deployment(node, "default", "sick", json!({"containers": [unready]}));
    let small = "metadata: {annotations: {vipam.io/pool: small}}";
    announce(&create(node, "filler", small));
    let faults = [
        ("class", "spec: {loadBalancerClass: kube-vip.io/kube-vip-clas}", "owner", "mean kube-vip.io/kube-vip-class?"),
        ("ignored", "metadata: {annotations: {kube-vip.io/ignore: 'true'}}", "owner", "kube-vip.io/ignore"),
        ("pending", small, "address", "pool \"small\" has 0 of 1 left"),
        ("selector", "spec: {selector: {app: wbe}}", "endpoints", "app=wbe matches no running Pod"),
        ("named", "spec: {ports: [{port: 80, targetPort: htp}]}", "endpoints", "targetPort \"htp\""),
        ("local", "spec: {externalTrafficPolicy: Local, selector: {app: sick}}", "endpoints", "Local, and no Pod"),
    ];
    faults.iter().for_each(|(name, patch, ..)| _ = create(node, name, patch));
    faults.iter().for_each(|(name, _, step, text)| finds(node, name, step, text));
    let (output, readme) = (on_client(node, "explain named").stdout, std::fs::read_to_string(source("README.md")));
    assert!(readme.unwrap().contains(&output[output.find("  broken").unwrap()..]), "{output}");
    finds(node, "two", "holders", "default/one holds 192.0.2.99 too");
    finds(node, "192.0.2.101", "address", "no LoadBalancer has it");

    let doctor = node.vipam("doctor", "").exits(1).stdout;
    for name in faults.iter().map(|(name, ..)| name).chain(&["two"]) {
        assert!(doctor.contains(&format!("default/{name}")), "{name}: {doctor}");
    }
    assert!(!doctor.contains("default/web"), "{doctor}");

    // Kubernetes is content with a port on which the Pod does not listen.
    announce(&create(node, "deaf", "spec: {ports: [{port: 80, targetPort: 8081}]}"));
    finds(node, "deaf --lan", "tcp", "Connection refused");
}

/// It takes the addresses of `web`, and a free one of each family.
fn finds_a_stranger(node: &Node) {
    Network::plug_in("stranger", STRANGER);
    let change = |verb: &str, address: &str| {
        let length = if address.contains(':') { "64 nodad" } else { "24" };
        Network::ip(&format!("-n stranger address {verb} {address}/{length} dev eth0"));
    };
    for address in node.api.addresses("default/web").split(',') {
        change("add", address);
        let both = format!("2 devices answer for {address}: {} and {STRANGER}", Network::NODE_MAC);
        finds(node, "web --lan", "lan", &both);
        on_client(node, "doctor --lan").exits(1).says(&format!("default/web: {both}"));
        change("del", address);
    }

    let held: Vec<_> = node.api.load_balancers().iter().map(addresses).collect();
    let free = ["192.0.2.", "2001:db8::"].map(|start| {
        let mut all = (200..=250).map(|end| format!("{start}{end}"));
        all.find(|address| !held.join(",").contains(address)).unwrap()
    });
    free.iter().for_each(|address| change("add", address));
    let exclude = format!("exclude: {free:?}");
    let start = Instant::now();
    on_client(node, "doctor --lan").exits(1).says(&exclude).says(&format!("{} ({STRANGER})", free[1]));
    println!("seen: doctor --lan on 51 addresses of each family took {:.1?}", start.elapsed());

    // The stranger has a free address of the large pool, and is not asked for it.
    node.write("large.yaml", "pools: [{name: large, addresses: ['2001:db8::/64', 203.0.113.1]}]");
    let large = on_client(node, &format!("doctor --lan --settings {}", node.path("large.yaml").display()));
    let large = large.says("only its held and reserved IPv6").says("203.0.113.1: this machine is not on that network");
    assert!(!large.stdout.contains(STRANGER), "{}", large.stdout);

    let (start, mut unprivileged) = (Instant::now(), Network::as_client("setpriv".as_ref()));
    unprivileged.args(["--bounding-set=-all", "--inh-caps=-all"]).arg(binary("vipam"));
    let output = from_the_client(node, unprivileged, "doctor --lan").exits(1).says("CAP_NET_RAW");
    println!("seen: without any capability it took {:.1?}", start.elapsed());
    output.says(&exclude);
    free.iter().for_each(|address| change("del", address));
}

/// Waits until the first broken step is `step`, and its text has `text`.
#[track_caller]
fn finds(node: &Node, arguments: &str, step: &str, text: &str) {
    let mut last = String::new();
    eventually(&format!("explain {arguments} says {text:?}"), || {
        let output = on_client(node, &format!("explain {arguments} -o json"));
        let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
        let cause = &report["explanations"][0]["cause"];
        if std::mem::replace(&mut last, cause.to_string()) != last {
            eprintln!("{arguments}: {cause}");
        }
        let is_found = cause["step"] == step && cause["text"].as_str().unwrap().contains(text);
        is_found.then(|| output.exits(1))
    });
    on_client(node, &format!("explain {arguments}")).stdout.lines().for_each(|line| println!("seen: {line}"));
}

fn on_client(node: &Node, arguments: &str) -> Output {
    from_the_client(node, Network::as_client(&binary("vipam")), arguments)
}

fn from_the_client(node: &Node, mut vipam: Command, arguments: &str) -> Output {
    let kubeconfig = std::fs::read_to_string(&node.kubeconfig).unwrap().replace("127.0.0.1", Network::IPV4.node);
    vipam.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    run(vipam.env("KUBECONFIG", node.write("client.kubeconfig", &kubeconfig)).args(arguments.split(' ')), "")
}
