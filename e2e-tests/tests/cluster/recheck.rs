//! The second policy, on Kubewarden's own policy-server.

use std::net::TcpListener;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, Fleet, HostKind, Lab, eventually, in_parallel, load_balancer, run, source};

use crate::shapes::{SETTINGS, Shape, Tally};

const VALIDATORS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

fn lab(workers: usize) -> Lab {
    Lab::install(ControlPlane::start(1), HostKind::policy_server_with(workers), SETTINGS)
}

fn no_create_gets_a_duplicate(what: &str, plane: &ControlPlane, rounds: usize) {
    Shape::prepare(&plane.api);
    let shapes = [&Shape::RECHECKED[..], &[Shape::Plain, Shape::DualStackBesideIPv6]].concat();
    let tallies: Vec<_> = shapes.iter().map(|shape| Tally::of(plane, *shape, rounds)).collect();
    let refused: Vec<_> = tallies.iter().map(|tally| tally.refused.len()).collect();
    println!("seen: {what}: {} of {} refused: {refused:?}", refused.iter().sum::<usize>(), 5 * rounds * shapes.len());
    assert!(tallies.iter().all(|tally| tally.broken.is_empty()), "{what}: {tallies:?}");
}

/// Registers a webhook that never answers and is then ignored, so that each create of a `slow` Service takes a second.
fn slow_down(plane: &ControlPlane, selector: Value) -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = json!({
        "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": format!("https://{}/", listener.local_addr().unwrap())},
        "failurePolicy": "Ignore", "timeoutSeconds": 1, "objectSelector": selector,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE"]}],
    });
    plane.api.post(VALIDATORS, &json!({"metadata": {"name": "slow"}, "webhooks": [webhook]})).ok();
    listener.set_nonblocking(true).unwrap();
    eventually("it is called", || {
        plane.api.dry_run(&load_balancer("default/probe", "metadata: {labels: {slow: 'yes'}}"));
        listener.accept().ok()
    });
    listener
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn with_any_number_of_workers() {
    for workers in [1, 2, 8] {
        no_create_gets_a_duplicate(&format!("{workers} workers"), &lab(workers), 10);
    }
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn with_two_policy_servers_and_two_api_servers() {
    no_create_gets_a_duplicate(
        "two of each",
        &Fleet::on(ControlPlane::start(2), HostKind::policy_server_with(2), 2, SETTINGS),
        10,
    );
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn beside_a_slow_webhook() {
    let lab = lab(2);
    let _slow = slow_down(&lab, json!({}));
    no_create_gets_a_duplicate("a slow webhook", &lab, 4);
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn a_refusal_is_a_conflict_which_helm_retries_unless_it_applies_on_the_server() {
    let lab = lab(2);
    Shape::prepare(&lab.api);
    let _slow = slow_down(&lab, json!({"matchLabels": {"slow": "yes"}}));
    let chart = source("e2e-tests/charts/manifests").display().to_string();
    let clients =
        [("kubectl", "", false), ("helm3", "", true), ("helm", "--server-side=false", true), ("helm", "", false)];
    for (number, (program, flag, retries)) in clients.into_iter().enumerate() {
        let asking = |name: &str, more: &str| {
            load_balancer(
                &format!("default/{name}-{number}x"),
                &format!(
                    "{more} spec: {{loadBalancerIP: 192.0.2.{}, ports: [{{port: {}}}]}}",
                    number + 1,
                    80 + name.len()
                ),
            )
        };
        let later = asking("later", "").to_string().replace("default", "other");
        let refusals = || lab.host.process.log().matches("send the request again").count();
        let before = refusals();
        let outputs = in_parallel(2, 2, |racer| {
            if racer == 0 {
                lab.api.create(&asking("winner", "metadata: {labels: {slow: 'yes'}},")).ok();
                return None;
            }
            let mut command = lab.command(program);
            if program == "kubectl" {
                sleep(Duration::from_millis(100));
                return Some(run(command.args(["create", "-f", "-"]), &later));
            }
            command.args(["install", &format!("app{number}"), &chart, "--values=-"]).args(flag.split_terminator(' '));
            Some(run(&mut command, &format!(r#"{{"objects": [{later}]}}"#)))
        });
        let output = outputs.into_iter().flatten().next().unwrap().exits(1).says(&format!("default/winner-{number}x"));
        let was_retried = refusals() > before + 1 || output.stderr.contains("is held by");
        assert_eq!(was_retried, retries, "{program} {flag}: {output:?}");
    }
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn a_missing_right_is_a_warning_and_never_a_hang() {
    for (rules, cause) in
        [("/rules/0/verbs/2", "listing or watching them is forbidden"), ("/rules/2", "subjectaccessreviews")]
    {
        let lab = lab(1);
        // The webhook's role, which this host has too, lets it watch IPAddresses.
        lab.kubectl(r#"patch clusterrole vipam-webhook-read --type=json -p [{"op":"replace","path":"/rules/2/verbs","value":["get"]}]"#, "").ok();
        lab.kubectl(
            &format!(r#"patch clusterrole vipam-recheck-read --type=json -p [{{"op":"remove","path":"{rules}"}}]"#),
            "",
        )
        .ok();
        for name in ["default/one", "default/two"] {
            lab.kubectl("create -f -", &load_balancer(name, "").to_string())
                .exits(0)
                .says("not checked against")
                .says(cause);
        }
    }
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn a_leak_of_the_guards_denies_nothing_and_any_other_not_for_long() {
    let lab = lab(1);
    let keyed = |name: &str| {
        load_balancer(
            &format!("default/{name}"),
            &format!("metadata: {{annotations: {{vipam.io/sharing-key: {name}}}}}"),
        )
    };
    let leak = |cluster_ip: &Value| {
        let labels = json!({"ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io"});
        let parent = json!({"group": "", "resource": "services", "namespace": "default", "name": "lost"});
        let object = json!({"metadata": {"name": cluster_ip, "labels": labels}, "spec": {"parentRef": parent}});
        eventually("it is free", || {
            lab.api.post("/apis/networking.k8s.io/v1/ipaddresses", &object).succeeded().then_some(())
        });
    };
    let lost = lab.api.create(&load_balancer("default/lost", "")).ok();
    lab.api.delete("default/lost").ok();
    leak(&lost["spec"]["clusterIP"]);
    lab.api.create(&load_balancer("default/plain", "")).ok();
    lab.api.create(&keyed("first")).ok();

    leak(&json!("10.96.0.77"));
    let refused = lab.api.create(&keyed("second"));
    assert_eq!(refused.code, 409);
    refused.fails("default/lost");
    lab.api.dry_run(&keyed("second")).ok();
    sleep(Duration::from_secs(6));
    lab.api.create(&keyed("second")).ok();
}
