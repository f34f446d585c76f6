//! vipam's own Pods.

use serde_json::json;
use vipam_e2e::{Network, Node, addresses, eventually, isolated, load_balancer, source};

use crate::load::{holdings, moves_and_duplicates_nothing};
use crate::workloads::{backend, in_front_of};
use crate::{IMAGE, follow_notes, helm_upgrade, install_webhook, load_image, required, settings};

const RELEASED: &str = "0.3.0";

fn runs_on(network: Network) {
    let node = Node::start(&[network]);
    backend(&node, "web");
    node.api.create(&in_front_of("web", "early", 80, "")).ok();
    load_image(&node);
    node.stand_in_crd("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", "Namespaced");
    node.stand_in_crd("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules", "Namespaced");
    let values = "bootstrap: {enabled: true}, monitoring: {enabled: true}, reconciler: {extraArgs: [--publish-status]}";
    let install = install_webhook(&node, &settings(&node), values);
    let in_pool = |address: &str| address.starts_with(&network.pool[..network.pool.find('-').unwrap() - 2]);
    assert!(in_pool(&follow_notes(&node, &install)) && in_pool(&node.api.addresses("default/early")));

    // With the status published, kube-proxy takes the address's traffic. The client only has to be sent there.
    let address = addresses(&node.api.create(&in_front_of("web", "late", 80, "")).ok());
    let route = ["route", "add", &address, "via", network.node];
    vipam_e2e::run(Network::as_client("ip".as_ref()).args(route), "").ok();
    eventually("the Pod is reached", || (Network::probe(&address, 80).stdout == "web").then_some(()));
    node.vipam("doctor", "").exits(0);
    serves_what_the_alerts_read(&node);
    tells_a_pod_nothing(&node, &address);

    let before = holdings(&node.api);
    let mut changed = settings(&node);
    changed["outsidePools"] = "reject".into();
    install_webhook(&node, &changed, values);
    let outside = load_balancer("default/outside", "spec: {loadBalancerIP: 203.0.113.1}");
    eventually("the Pods have the new settings", || {
        node.api.dry_run(&outside).message().contains("outsidePools").then_some(())
    });

    let restarts =
        node.kubectl("get pods -n vipam -o jsonpath={.items[*].status.containerStatuses[*].restartCount}", "").ok();
    assert!(restarts.split(' ').all(|count| count == "0"), "{restarts}");
    node.helm(&["uninstall", "vipam", "-n", "vipam", "--wait"], "").ok();
    assert_eq!(holdings(&node.api), before);
    eventually("no Lease is left", || node.kubectl("get leases -n vipam -o name", "").ok().is_empty().then_some(()));
}

/// The Pod of the backend `web` asks for the address that a Service holds, and then for any.
fn tells_a_pod_nothing(node: &Node, held: &str) {
    let processes = std::fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    let mut pods =
        processes.filter(|path| std::fs::read(path.join("cmdline")).is_ok_and(|line| line.ends_with(b"serve\0web\0")));
    let network = format!("--net={}", pods.next().unwrap().join("ns/net").display());
    let webhook = node.api.service("vipam/vipam-webhook").ok()["spec"]["clusterIP"].as_str().unwrap().parse().unwrap();
    let server = format!("--server=https://{}", std::net::SocketAddr::new(webhook, 443));
    for patch in [format!("spec: {{loadBalancerIP: '{held}'}}"), String::new()] {
        let request = json!({"uid": "1", "operation": "CREATE", "namespace": "a", "name": "x", "object": load_balancer("a/x", &patch)});
        let mut command = node.command("nsenter");
        command.args([
            &network,
            "kubectl",
            "--kubeconfig=/dev/null",
            &server,
            "--insecure-skip-tls-verify",
            "--token=none",
        ]);
        let answer = vipam_e2e::run(
            command.args(["create", "--raw=/mutate", "-f", "-"]),
            &json!({"request": request}).to_string(),
        )
        .ok();
        assert!(answer.contains("secret route") && !answer.contains("late") && !answer.contains("patch"), "{answer}");
    }
}

fn serves_what_the_alerts_read(node: &Node) {
    let alerts = node.kubectl("get prometheusrules -n vipam -o jsonpath={..expr}", "").ok();
    let words = alerts.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let metrics: Vec<_> = words.filter(|word| word.starts_with("vipam_")).collect();
    assert!(!metrics.is_empty());
    let scrape = |pod| node.kubectl(&format!("get --raw /api/v1/namespaces/vipam/pods/{pod}:8080/proxy/metrics"), "");
    let pods = node.kubectl("get endpointslices -n vipam -o jsonpath={..targetRef.name}", "").ok();
    eventually("the Pods behind the Services have every metric", || {
        let text: String = pods.split(' ').map(|pod| scrape(pod).ok()).collect();
        metrics.iter().all(|metric| text.contains(&format!("\n{metric}"))).then_some(())
    });
}

#[test]
fn runs_on_ipv4() {
    isolated(|| runs_on(Network::IPV4));
}

#[test]
fn runs_on_ipv6_alone() {
    isolated(|| runs_on(Network::IPV6));
}

#[test]
fn the_released_webhook_is_upgraded_and_rolled_back_under_load() {
    isolated(|| {
        let (node, released) = (Node::start(&[Network::IPV4]), required("RELEASED_CHECKOUT"));
        node.load_vipam(
            &format!("{IMAGE}:v{RELEASED}"),
            &released.join("target/debug"),
            &released.join("annotated-policy.wasm"),
        );
        load_image(&node);
        let values = format!("runtime: webhook, image: {{repository: {IMAGE}}}, reconciler: {{enabled: true}}");
        helm_upgrade(&node, &released.join("deploy/helm/vipam"), &settings(&node), &values).ok();
        node.wait_until_policy_answers();
        (0..8).for_each(|number| _ = node.api.create(&load_balancer(&format!("default/old-{number}x"), "")).ok());

        let runs = |version: &str| {
            let images = || node.kubectl("get pods -n vipam -o jsonpath={.items[*].spec.containers[0].image}", "").ok();
            eventually("the other Pods are gone", || {
                images().split(' ').all(|image| image.ends_with(version)).then_some(())
            });
        };
        moves_and_duplicates_nothing(&node.api, "the upgrade", || {
            // The old values have none of the new keys.
            let chart = source("deploy/helm/vipam").display().to_string();
            node.helm(&["upgrade", "vipam", &chart, "-n", "vipam", "--reuse-values", "--wait"], "").ok();
            runs(env!("CARGO_PKG_VERSION"));
        });
        let pinned = json!({"metadata": {"annotations": {"metallb.io/loadBalancerIPs": "192.0.2.250"}}});
        node.api.merge("/api/v1/namespaces/default/services/old-0x", &pinned).ok();
        moves_and_duplicates_nothing(&node.api, "the rollback", || {
            node.helm(&["rollback", "vipam", "1", "-n", "vipam", "--wait"], "").ok();
            runs(RELEASED);
        });
    });
}
