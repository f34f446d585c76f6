//! Requests that are never stored, and what they cost everybody else on the webhook.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, HostKind, Lab, eventually, load_balancer};

use crate::replicas::{ASCENDING, invalid, metric};
use crate::tally::patiently;

/// Creates a Service while the namespace `greedy` keeps sending one for each address. Returns the 429s that it got.
fn beside_greed(lab: &Lab, doomed: fn(&str) -> Value) -> Vec<String> {
    let is_over = &AtomicBool::new(false);
    let refused = &AtomicUsize::new(0);
    let deferrals = std::sync::Mutex::new(Vec::new());
    let outcome = scope(|scope| {
        for number in 0..4 {
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    lab.api.create(&doomed(&format!("greedy/s{number}")));
                    refused.fetch_add(1, Ordering::Relaxed);
                    sleep(Duration::from_millis(100));
                }
            });
        }
        eventually("it has retried", || (refused.load(Ordering::Relaxed) > 12).then_some(()));
        let outcome = patiently(|| {
            let reply = lab.api.create(&load_balancer("default/web", ""));
            deferrals.lock().unwrap().extend((reply.code == 429).then(|| reply.message().to_owned()));
            reply
        });
        is_over.store(true, Ordering::Relaxed);
        outcome
    });
    outcome.ok();
    deferrals.into_inner().unwrap()
}

#[test]
fn what_a_resource_quota_refuses_holds_no_address() {
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook(""), ASCENDING);
    lab.api.create_namespace("greedy", json!({}));
    let none = json!({"services.loadbalancers": "0"});
    let quotas = "/api/v1/namespaces/greedy/resourcequotas";
    lab.api.post(quotas, &json!({"metadata": {"name": "none"}, "spec": {"hard": none}})).ok();
    // There is no controller manager here to fill this in.
    lab.api.merge(&format!("{quotas}/none/status"), &json!({"status": {"hard": none, "used": none}})).ok();
    let doomed = |key: &str| load_balancer(key, "");
    eventually("it is in force", || {
        lab.api.dry_run(&doomed("greedy/probe")).message().contains("exceeded quota").then_some(())
    });

    // To outlast the claims would take nine.
    let deferrals = beside_greed(&lab, doomed);
    assert!(deferrals.len() <= 2, "{deferrals:?}");
}

#[test]
fn a_namespace_whose_refusals_leave_no_trace_gives_way() {
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook("--remember=6"), ASCENDING);
    lab.api.create_namespace("greedy", json!({}));
    let deferrals = beside_greed(&lab, invalid);
    assert!(deferrals[0].contains("unfinished requests for greedy/s"), "{deferrals:?}");
}

#[test]
fn creating_a_name_that_exists_claims_nothing() {
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook(""), &ASCENDING.replace("ascending", "random"));
    let mut service = load_balancer("default/web", "");
    service["spec"]["ports"] = (1..=200).map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
    lab.api.create(&service).ok();
    eventually("it is seen", || (metric(&lab.host, "claims") == 0).then_some(()));
    for _ in 0..10 {
        let reply = lab.api.create(&service);
        assert_eq!((reply.code, reply.body["reason"].as_str()), (409, Some("AlreadyExists")), "{reply:?}");
        assert_eq!(metric(&lab.host, "claims"), 0);
    }
    ["a", "b", "c"].iter().for_each(|name| _ = lab.api.create(&load_balancer(&format!("default/{name}"), "")).ok());
}

#[test]
fn a_loop_of_invalid_creates_under_generate_name_keeps_nobody_waiting() {
    let generated = |patch: &str| {
        let mut service = load_balancer("greedy/", patch);
        service["metadata"]["generateName"] = "job-".into();
        service
    };
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook(""), "{cidr-global: 192.0.2.16/28}");
    lab.api.create_namespace("greedy", json!({}));
    let name = lab.api.create(&generated("")).ok()["metadata"]["name"].take();
    assert!(name.as_str().is_some_and(|name| name.starts_with("job-") && name.len() == 9), "{name}");

    // The first kind gets as far as an IPAddress, and the second does not.
    (0..40).for_each(|_| lab.api.create(&generated("spec: {sessionAffinity: Sometimes}")).fails("Unsupported value"));
    (0..20).for_each(|_| assert!(!lab.api.create(&generated("spec: {clusterIP: Sometimes}")).succeeded()));
    (0..11).for_each(|number| _ = lab.api.create(&load_balancer(&format!("default/s{number}x"), "")).ok());
}
