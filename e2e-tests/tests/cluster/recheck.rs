//! The second policy, on Kubewarden's own policy-server.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use vipam_e2e::{ControlPlane, Fleet, HostKind, Lab, SlowWebhook, eventually, in_parallel, load_balancer, run, source};

use crate::shapes::{SETTINGS, Shape};
use crate::tally::Tally;

const SECOND: Duration = Duration::from_secs(1);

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
    let _slow = SlowWebhook::register(&lab, SECOND, json!({}));
    no_create_gets_a_duplicate("a slow webhook", &lab, 2);
    assert_eq!(Tally::of(&lab, Shape::Locked, 4), Tally::default());
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn a_refusal_is_a_conflict_which_helm_retries_unless_it_applies_on_the_server() {
    let lab = lab(2);
    Shape::prepare(&lab.api);
    let _slow = SlowWebhook::register(&lab, SECOND, json!({"matchLabels": {"slow": "yes"}}));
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
    for (resource, cause) in
        [("ipaddresses", "listing or watching them is forbidden"), ("subjectaccessreviews", "subjectaccessreviews")]
    {
        let lab = lab(1);
        // This host has the webhook's role too.
        for role in ["vipam-webhook-read", "vipam-recheck-read"] {
            let path = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{role}");
            let mut rules = lab.api.get(&path).ok()["rules"].take();
            for rule in rules.as_array_mut().unwrap().iter_mut().filter(|rule| rule["resources"] == json!([resource])) {
                rule["verbs"] = json!(["get", "list"]);
            }
            lab.api.merge(&path, &json!({"rules": rules})).ok();
        }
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
fn a_leak_holds_up_creates_for_a_while_but_neither_a_locked_one_nor_a_dry_run() {
    let lab = lab(1);
    Shape::prepare(&lab.api);
    let labels = json!({"ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io"});
    let parent = json!({"group": "", "resource": "services", "namespace": "default", "name": "lost"});
    let leak = json!({"metadata": {"name": "10.96.0.77", "labels": labels}, "spec": {"parentRef": parent}});
    lab.api.post("/apis/networking.k8s.io/v1/ipaddresses", &leak).ok();

    let plain = load_balancer("default/plain", "");
    let refused = lab.api.create(&plain);
    assert_eq!(refused.code, 409);
    refused.fails("default/lost");
    lab.api.dry_run(&plain).ok();
    lab.api.create(&Shape::Locked.service(0, 2)).ok();
    sleep(10 * SECOND);
    lab.api.create(&plain).ok();
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn while_its_watches_back_off_after_an_outage() {
    let mut lab = lab(2);
    lab.api.create(&load_balancer("default/before", "")).ok();
    lab.plane.servers[0].interrupt(20 * SECOND);
    eventually("a create gets through", || {
        lab.api.create(&load_balancer("default/after", "")).succeeded().then_some(())
    });
    let stale = lab.host.process.log().matches("far behind").count();
    no_create_gets_a_duplicate("after an outage", &lab, 3);
    assert_eq!(lab.host.process.log().matches("far behind").count(), stale);
}
