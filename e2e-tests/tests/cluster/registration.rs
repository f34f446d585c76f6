//! Who gets an answer from the webhook, and how it mends its registration.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, HostKind, Lab, addresses, eventually, load_balancer};

use crate::replicas::{ASCENDING, metric};

const REGISTRATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

fn start() -> Lab {
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook("--secret-route=vipam-webhook"), ASCENDING);
    assert!(secret_url(&lab).starts_with(&lab.host.url()));
    lab
}

fn secret_url(lab: &Lab) -> String {
    let registration = lab.api.get(&format!("{REGISTRATIONS}/vipam-secret-route")).ok();
    registration["webhooks"][0]["clientConfig"]["url"].as_str().unwrap().to_owned()
}

fn is_answered(lab: &Lab) -> Option<()> {
    (!addresses(&lab.api.dry_run(&load_balancer("default/new", "")).body).is_empty()).then_some(())
}

#[test]
fn only_the_api_server_gets_an_answer_and_no_client_learns_a_secret() {
    let mut lab = start();
    let created = lab.api.create(&load_balancer("default/web", "")).ok();
    let status = json!({"metadata": {"annotations": {"vipam.io/sharing-key": "k"}}});
    let replies = [
        lab.api.dry_run(&load_balancer("default/other", "")).ok(),
        lab.api.patch("default/web", "spec: {ports: [{port: 81}]}").ok(),
        lab.api.merge("/api/v1/namespaces/default/services/web/status", &status).ok(),
        created,
    ];
    for service in &replies {
        assert!(service["status"]["conditions"].is_null() && service["spec"]["externalName"].is_null(), "{service}");
    }
    eventually("the claims have ended", || (metric(&lab.host, "claims") == 0).then_some(()));

    let client = lab.host.client(&lab);
    for patch in ["", "spec: {loadBalancerIP: 192.0.2.1}"] {
        let request = json!({"uid": "1", "operation": "CREATE", "namespace": "a", "name": "x", "object": load_balancer("a/x", patch)});
        let answer = client.post("/mutate", &json!({"request": request})).ok().to_string();
        assert!(
            answer.contains("secret route") && !answer.contains("192.0.2") && !answer.contains("web\""),
            "{answer}"
        );
        assert_eq!(client.post(&format!("/mutate/{}", "0".repeat(32)), &json!({"request": request})).code, 404);
    }
    assert_eq!(metric(&lab.host, "claims"), 0);

    let url = secret_url(&lab);
    lab.host.process.kill();
    let refused = lab.api.create(&load_balancer("default/late", "spec: {loadBalancerIP: 192.0.2.1}"));
    assert!(refused.message().contains("failed calling webhook") && !refused.message().contains(&url), "{refused:?}");
}

#[test]
fn what_a_sync_takes_out_is_put_back_and_the_webhook_is_not_ready_while_it_cannot() {
    let lab = start();
    let own = format!("{REGISTRATIONS}/vipam-webhook");
    let strip = || {
        let mut webhooks = lab.api.get(&own).ok()["webhooks"].take();
        webhooks[0]["matchConditions"]
            .as_array_mut()
            .unwrap()
            .retain(|each: &Value| each["name"] != "not-yet-answered");
        lab.api.merge(&own, &json!({"webhooks": webhooks})).ok();
    };
    strip();
    lab.kubectl("delete mutatingwebhookconfiguration vipam-secret-route", "").ok();
    let broken = Instant::now();
    eventually("it is back", || lab.api.get(&format!("{REGISTRATIONS}/vipam-secret-route")).succeeded().then_some(()));
    eventually("it answers", || is_answered(&lab));
    println!("seen: mended in {:?}", broken.elapsed());

    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/vipam-webhook-registration";
    let rules = lab.api.get(role).ok()["rules"].take();
    let mut read_only = rules.clone();
    read_only[0]["verbs"] = json!(["get"]);
    lab.api.merge(role, &json!({"rules": read_only})).ok();
    std::thread::sleep(Duration::from_millis(500));
    strip();
    eventually("it is not ready", || lab.host.health.get("/readyz").message().contains("registration").then_some(()));
    lab.api.merge(role, &json!({"rules": rules})).ok();
    eventually("it is ready", || lab.host.health.get("/readyz").succeeded().then(|| is_answered(&lab))?);
}
