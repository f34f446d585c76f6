//! `vipam reconcile`, once and as a controller, under the chart's ServiceAccount.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::json;
use vipam::names::{ADDRESSES, ASSIGNED};
use vipam_e2e::{
    Api, ControlPlane, HostKind, Lab, Process, addresses, binary, eventually, free_port, load_balancer, run, source,
};

use crate::{duplicates, holdings};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn reconcile(lab: &Lab, flags: &str) -> Command {
    let mut command = lab.command(binary("vipam"));
    command.env("KUBECONFIG", lab.kubeconfig_for("vipam/vipam-reconciler", lab.servers[0].port));
    command.args(["reconcile", "--settings=settings.yaml"]).args(flags.split_whitespace());
    command
}

/// Ascending order on a host that forgets is the worst case for updates, which have no guard.
fn install(plane: ControlPlane, addresses: &str) -> Lab {
    let settings = format!("{{order: ascending, whenFull: pending, pools: [{{name: lan, addresses: {addresses}}}]}}");
    plane.write("settings.yaml", &settings);
    Lab::install(plane, HostKind::from_environment("--remember=0"), &settings)
}

fn holding(key: &str, address: &str, assigned: bool) -> serde_json::Value {
    let marker = if assigned { format!(", vipam.io/assigned: {address}") } else { String::new() };
    load_balancer(
        key,
        &format!(
            "metadata: {{labels: {{implementation: kube-vip}}, annotations: {{kube-vip.io/loadbalancerIPs: {address}{marker}}}}}"
        ),
    )
}

#[test]
fn only_a_served_live_holder_can_win_a_duplicate() {
    let plane = ControlPlane::start(1);
    for service in [
        holding("default/a-assigned", "192.0.2.1", true),
        holding("default/b-requested", "192.0.2.1", false),
        load_balancer("default/c-sly", "spec: {type: ClusterIP, externalIPs: [192.0.2.2]}"),
        load_balancer(
            "default/c-slyer",
            "metadata: {annotations: {kube-vip.io/loadbalancerIPs: 0.0.0.0, kube-vip.io/requestedIP: 192.0.2.2}}",
        ),
        holding("default/d-victim", "192.0.2.2", true),
    ] {
        plane.api.create(&service).ok();
    }
    let lab = install(plane, "192.0.2.1-192.0.2.9");
    run(&mut reconcile(&lab, "--include-unmarked --publish-status --wait=5"), "").exits(1).says("not acted on");
    let held = ["a-assigned", "b-requested", "d-victim"].map(|name| lab.api.addresses(&format!("default/{name}")));
    assert_eq!(held, ["192.0.2.1", "192.0.2.3", "192.0.2.2"]);

    let status = |name: &str| {
        lab.api.service(&format!("default/{name}")).ok()["status"]["loadBalancer"]["ingress"][0]["ip"].clone()
    };
    assert_eq!([status("b-requested"), status("c-slyer")], [json!("192.0.2.3"), json!(null)]);
}

#[test]
fn a_standby_finishes_what_a_killed_leader_began() {
    const LOSERS: usize = 60;
    let plane =
        ControlPlane::start_with(1, &["--enable-admission-plugins=OwnerReferencesPermissionEnforcement".into()]);
    (0..=LOSERS)
        .for_each(|number| _ = plane.api.create(&holding(&format!("default/s{number:02}"), "192.0.2.1", true)).ok());
    let lab = install(plane, &format!("192.0.2.1-192.0.2.{}", LOSERS + 1));
    // As 0.2.0 left it, with no owner.
    let leases = "/apis/coordination.k8s.io/v1/namespaces/vipam/leases";
    lab.api.post(leases, &json!({"metadata": {"name": "vipam-reconciler"}})).ok();

    let mut replicas = Vec::from([free_port(), free_port()].map(|port| {
        let flags =
            format!("--watch --lease=vipam/vipam-reconciler --lease-seconds=4 --health-listen=127.0.0.1:{port}");
        let health = Api::new(&format!("http://127.0.0.1:{port}"), &lab.pki, json!({}));
        (Process::spawn(reconcile(&lab, &flags), &lab.path(&format!("reconciler-{port}.log"))), health)
    }));
    let moves = |process: &Process| process.log().matches("\"done\":true").count();
    let leader = eventually("one starts", || replicas.iter().position(|(process, _)| moves(process) >= 3));
    let (mut leader, _) = replicas.remove(leader);
    leader.kill();
    let (mut standby, health) = replicas.remove(0);
    let midway = holdings(&lab.api);
    assert!(duplicates(&lab.api) > 0 && moves(&standby) == 0, "the leader was not killed midway");

    eventually("the standby finishes", || (duplicates(&lab.api) == 0).then_some(()));
    let finished = holdings(&lab.api);
    assert!(
        midway.iter().all(|(key, address)| address == "192.0.2.1" || finished[key] == *address),
        "a Service moved twice"
    );
    let log = leader.log() + &standby.log();
    let moved: Vec<_> = log
        .lines()
        .filter(|line| line.contains("\"done\":true"))
        .filter_map(|line| line.split("\"service\":\"").nth(1)?.split('"').next())
        .collect();
    assert_eq!(moved.len(), moved.iter().collect::<BTreeSet<_>>().len(), "a Service moved twice");
    assert_eq!(finished["default/s00"], "192.0.2.1");

    eventually("the pool is seen full", || {
        addresses(&lab.api.dry_run(&load_balancer("default/late", "")).body).is_empty().then_some(())
    });
    lab.api.create(&load_balancer("default/late", "")).ok();
    let metrics = || health.get("/metrics").message().to_owned();
    eventually("it is counted", || metrics().contains("vipam_pending_services 1").then_some(()));
    assert!(
        metrics().contains("vipam_pool_used{pool=\"lan\",family=\"IPv4\"} 61")
            && metrics().contains("vipam_duplicates 0"),
        "{}",
        metrics()
    );
    lab.api.delete("default/s00").ok();
    eventually("it gets the freed address", || (lab.api.addresses("default/late") == "192.0.2.1").then_some(()));
    lab.kubectl("get events --field-selector reason=Reconciled", "").says("leave 192.0.2.1 to default/s00");
    health.get("/readyz").ok();

    standby.terminate();
    assert!(standby.wait());
    let lease = lab.api.get(&format!("{leases}/vipam-reconciler")).ok();
    assert!(lease["spec"]["holderIdentity"].is_null());
    assert_eq!(lease["metadata"]["ownerReferences"][0]["kind"], "ServiceAccount");
}

#[test]
fn across_namespaces_only_a_known_latecomer_moves() {
    let (plane, next_second) = (ControlPlane::start(1), || std::thread::sleep(std::time::Duration::from_millis(1_100)));
    plane.api.create_namespace("other", json!({}));
    plane.api.create(&holding("other/old", "192.0.2.9", true)).ok();
    plane.api.create(&holding("default/first", "192.0.2.1", true)).ok();
    next_second();
    plane.api.create(&holding("other/second", "192.0.2.1", false)).ok();
    plane.api.create(&holding("default/victim", "192.0.2.2", true)).ok();
    let late = "metadata: {annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.2, vipam.io/assigned: 192.0.2.2}}";
    plane.api.patch("other/old", late).ok();

    let lab = install(plane, "192.0.2.1-192.0.2.9");
    run(&mut reconcile(&lab, "--include-unmarked --wait=5"), "").exits(1).says("nothing shows who had it first");
    let held = ["default/first", "other/second", "default/victim", "other/old"].map(|key| lab.api.addresses(key));
    assert_eq!(held, ["192.0.2.1", "192.0.2.3", "192.0.2.2", "192.0.2.2"]);
}

#[test]
fn the_gauges_need_no_right_to_write() {
    let plane = ControlPlane::start(1);
    plane.api.create(&load_balancer("default/pending", "")).ok();
    let lab = install(plane, "192.0.2.1-192.0.2.9");
    let chart = source("deploy/helm/vipam").display().to_string();
    let read_only = "--set-json=reconciler={\"readOnly\": true, \"extraArgs\": []}";
    lab.helm(&["upgrade", "vipam", &chart, "--namespace=vipam", "--reuse-values", read_only], "").ok();
    let rights = lab.kubectl("auth can-i --list -n vipam --as=system:serviceaccount:vipam:vipam-reconciler", "").ok();
    assert!(!rights.contains("patch") && !rights.contains("leases"), "{rights}");

    let port = free_port();
    let command = reconcile(&lab, &format!("--watch --read-only --health-listen=127.0.0.1:{port}"));
    let (watcher, health) = (
        Process::spawn(command, &lab.path("gauges.log")),
        Api::new(&format!("http://127.0.0.1:{port}"), &lab.pki, json!({})),
    );
    let shows = |line: &str| eventually(line, || health.get("/metrics").message().contains(line).then_some(()));
    shows("vipam_pending_services 1");
    lab.api.create(&load_balancer("default/web", "")).ok();
    shows("vipam_pool_used{pool=\"lan\",family=\"IPv4\"} 1");
    assert_eq!((lab.api.addresses("default/pending"), watcher.log()), (String::new(), String::new()));
}

#[test]
fn the_watch_settles_a_duplicate_between_namespaces_whatever_the_later_claims() {
    let plane = ControlPlane::start(1);
    plane.api.create_namespace("other", json!({}));
    plane.api.create(&holding("other/forger", "192.0.2.8", true)).ok();
    plane.api.create(&holding("other/pinned", "192.0.2.9", true)).ok();
    let lab = install(plane, "192.0.2.1-192.0.2.9");
    let _reconciler = lab.start_reconciler();
    let first = ["default/a", "default/b"].map(|key| addresses(&lab.api.create(&load_balancer(key, "")).ok()));

    // What a race would store, with the policy out of the way for that moment.
    let registration = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/vipam-webhook";
    let mut webhooks = lab.api.get(registration).ok()["webhooks"].take();
    webhooks[0]["objectSelector"] = json!({"matchExpressions": [{"key": "racer", "operator": "DoesNotExist"}]});
    lab.api.merge(registration, &json!({"webhooks": webhooks})).ok();
    let stamped = json!([{"manager": "old", "operation": "Update", "apiVersion": "v1", "time": "2000-01-01T00:00:00Z",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:type": {}}}}]);
    let forged = json!({"annotations": {ADDRESSES: first[0], ASSIGNED: first[0]}, "managedFields": stamped});
    let manifest = holding("other/pinned", &first[1], false).to_string();
    let applied = json!({"annotations": {ADDRESSES: first[1], ASSIGNED: null, LAST_APPLIED: manifest}});
    for (name, metadata) in [("forger", forged), ("pinned", applied)] {
        let path = format!("/api/v1/namespaces/other/services/{name}");
        lab.api.merge(&path, &json!({"metadata": {"labels": {"racer": "yes"}}})).ok();
        eventually("it is stored", || lab.api.merge(&path, &json!({"metadata": metadata})).succeeded().then_some(()));
        lab.api.merge(&path, &json!({"metadata": {"labels": {"racer": null}}})).ok();
    }

    eventually("the later has moved", || (lab.api.addresses("other/forger") != first[0]).then_some(()));
    let has_event = |selector: &str, text: &str| {
        let events = || lab.kubectl(&format!("get events -n other --field-selector {selector}"), "").ok();
        eventually(text, || events().contains(text).then_some(()));
    };
    has_event("type=Normal,involvedObject.name=forger", &format!("leave {} to default/a", first[0]));
    has_event("type=Warning,involvedObject.name=pinned", "its manifest names it");
    assert_eq!(["default/a", "default/b"].map(|key| lab.api.addresses(key)), first);
    assert_eq!(lab.api.addresses("other/pinned"), first[1]);
}

#[test]
fn the_controller_serves_what_was_there_first_and_leaves_another_allocators_services_to_it() {
    let plane = ControlPlane::start(1);
    for (name, patch) in [("pending", ""), ("theirs", ""), ("asked", "spec: {loadBalancerIP: 192.0.2.7}")] {
        plane.api.create(&load_balancer(&format!("default/{name}"), patch)).ok();
    }
    plane
        .api
        .create(&load_balancer(
            "default/garbled",
            "spec: {loadBalancerIP: \"\\e[2J\"}, metadata: {annotations: {vipam.io/pool: \"\\e[2J\"}}",
        ))
        .ok();
    let theirs = plane.api.patch("default/theirs/status", "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}").ok();
    let lab = install(plane, "192.0.2.1-192.0.2.9");
    let _reconciler = lab.start_reconciler();

    let held = || ["pending", "asked"].map(|name| lab.api.addresses(&format!("default/{name}")));
    eventually("both are served", || (held() == ["192.0.2.2", "192.0.2.7"]).then_some(()));
    assert_eq!(lab.api.service("default/theirs").ok(), theirs);
    let events = eventually("the Event", || {
        let events = lab.api.get("/api/v1/events?fieldSelector=involvedObject.name%3Dgarbled").ok()["items"].take();
        events[0]["message"].as_str().map(String::from)
    });
    assert!(!events.contains(char::is_control), "{events:?}");
}
