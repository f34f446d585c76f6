//! The Helm chart.

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, Lab, Output, load_balancer, source, yaml};

use crate::{LAN, holdings};

fn template(plane: &ControlPlane, values: &str) -> Output {
    plane.helm(&["template", "vipam", &source("deploy/helm/vipam").display().to_string(), "--values=-"], values)
}

pub fn kubewarden_crds(plane: &ControlPlane) {
    match std::env::var("KUBEWARDEN_CRDS") {
        Ok(path) => _ = plane.kubectl(&format!("create -f {path}"), "").ok(),
        Err(_) => println!("NOT CHECKED: the spec of Kubewarden's kinds. Set KUBEWARDEN_CRDS to a file with its CRDs."),
    }
    plane.stand_in_crd("policies.kubewarden.io/v1", "ClusterAdmissionPolicy", "clusteradmissionpolicies", "Cluster");
    plane.stand_in_crd("policies.kubewarden.io/v1", "PolicyServer", "policyservers", "Cluster");
}

#[test]
fn every_mode_passes_a_strict_server_dry_run() {
    let plane = ControlPlane::start(1);
    kubewarden_crds(&plane);
    println!("NOT CHECKED: the spec of cert-manager's and the Prometheus Operator's kinds.");
    plane.stand_in_crd("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", "Namespaced");
    plane.stand_in_crd("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules", "Namespaced");
    plane.stand_in_crd("cert-manager.io/v1", "Issuer", "issuers", "Namespaced");
    plane.stand_in_crd("cert-manager.io/v1", "Certificate", "certificates", "Namespaced");
    ["kubewarden", "vipam"].into_iter().for_each(|name| plane.api.create_namespace(name, json!({})));
    let dry_run = |manifests: &str| plane.kubectl("apply --dry-run=server --validate=strict -f -", manifests).ok();

    let everything = "{checkIPAddresses: 'True', classless: false, classes: ['a\"b'], pools: [{name: 'x: {{y}}', addresses: 192.0.2.1, namespaceSelector: {}}]}";
    let image = "image: {repository: registry.example.com/vipam, pullSecrets: [pull]}, nodeSelector: {a: b}, tolerations: [{operator: Exists}]";
    let jobs = "reconciler: {enabled: true, extraArgs: [--publish-status]}, bootstrap: {enabled: true}";
    let extras = "monitoring: {enabled: true}, networkPolicy: {enabled: true, metricsFrom: [{podSelector: {}}]}, \
        podLabels: {team: '1'}, podAnnotations: {note: 'a: b'}, affinity: {podAntiAffinity: {}}";
    let server = "enabled: true, image: i, imagePullSecret: pull, insecureSources: ['registry.example.com:5000'], \
        sourceAuthorities: {registry.example.com: [pem]}";
    for settings in [&format!("{{{LAN}}}"), everything, "{configMap: {namespace: kube-system, name: kubevip}}"] {
        for mode in [
            "module: m".to_owned(),
            format!("module: m, kubewarden: {{dedicatedServer: {{{server}}}}}, {image}, {jobs}, {extras}"),
            format!("runtime: webhook, {image}, {jobs}, {extras}"),
            format!("runtime: webhook, webhook: {{certManager: {{enabled: true}}, clientCASecret: ca}}, {image}"),
        ] {
            dry_run(&template(&plane, &format!("{{settings: {settings}, {mode}}}")).ok());
        }
    }
    for file in ["deploy/kubewarden.yaml", "deploy/webhook.yaml"] {
        dry_run(&std::fs::read_to_string(source(file)).unwrap());
    }

    let kinds = |settings: &str| {
        let documents: Vec<Value> =
            serde_saphyr::from_multiple(&template(&plane, &format!("{{module: m, settings: {settings}}}")).ok())
                .unwrap();
        assert!(!documents.iter().any(|document| document.to_string().contains("image")), "the default needs no image");
        let policy = documents.iter().find(|document| document["kind"] == "ClusterAdmissionPolicy").unwrap();
        assert_eq!(policy["spec"]["settings"], yaml(settings));
        policy["spec"]["contextAwareResources"]
            .as_array()
            .unwrap()
            .iter()
            .map(|each| each["kind"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds(&format!("{{{LAN}}}")), ["Service", "IPAddress", "ServiceCIDR"]);
    assert_eq!(kinds(everything), ["Service", "Namespace", "IPAddress", "ServiceCIDR"]);
    for unguarded in ["raceGuard: ' Off'", "raceGuard: false", "clusterIPGuard: 'false'"] {
        assert_eq!(kinds(&format!("{{{LAN}, {unguarded}}}")), ["Service"]);
    }
    assert_eq!(kinds(&format!("{{{LAN}, raceGuard: 'off', clusterIPGuard: true}}")).len(), 3);
}

#[test]
fn upgrade_rollback_and_uninstall_change_no_address() {
    let mut lab = Lab::start(LAN);
    (0..5).for_each(|number| _ = lab.api.create(&load_balancer(&format!("default/s{number}"), "")).ok());
    let certificate = |lab: &Lab| lab.api.get("/api/v1/namespaces/vipam/secrets/vipam-webhook").ok()["data"].clone();
    let (before, first_certificate) = (holdings(&lab.api), certificate(&lab));
    let rewrite_all = |lab: &Lab| {
        before.keys().for_each(|key| _ = lab.api.replace(&load_balancer(key, "")).ok());
        assert_eq!(holdings(&lab.api), before);
    };

    lab.configure("{outsidePools: reject, pools: [{name: other, addresses: 198.51.100.0/24}]}");
    assert_eq!(certificate(&lab), first_certificate);
    rewrite_all(&lab);
    lab.helm(&["rollback", "vipam", "1", "--namespace=vipam"], "").ok();
    lab.host.configure(&lab.plane, &yaml(LAN));
    rewrite_all(&lab);
    lab.helm(&["uninstall", "vipam", "--namespace=vipam"], "").ok();
    assert_eq!(holdings(&lab.api), before);
}

#[test]
fn an_upgrade_drops_a_lock_only_when_it_is_told_to() {
    let plane = ControlPlane::start(1);
    kubewarden_crds(&plane);
    plane.api.create_namespace("kubewarden", json!({}));
    let chart = source("deploy/helm/vipam").display().to_string();
    let webhook = "runtime: webhook, image: {repository: i}, webhook: {url: 'https://127.0.0.1:1/mutate'}";
    for (release, runtime) in [("one", "module: m"), ("two", webhook)] {
        let upgrade = |values: &str| {
            let values = format!("{{addresses: 192.0.2.1-192.0.2.9, {runtime}, {values}}}");
            plane.helm(&["upgrade", "--install", release, &chart, "--no-hooks", "--values=-"], &values)
        };
        let (entry, own) =
            ("settings: {reservations: {a/web: [192.0.2.1]}}", "settings: {reservations: {a/db: 192.0.2.2}}");
        upgrade(entry).ok();
        upgrade("").says("add -f vipam.lock.yaml").exits(1);
        upgrade(&format!("lock: true, {entry}")).ok();
        upgrade(own).says("add -f vipam.lock.yaml").exits(1);
        upgrade("lock: true").ok();
        upgrade(&format!("lock: false, {own}")).ok();
        upgrade(own).ok();
    }
}

#[test]
fn a_lock_of_5000_entries_is_applied_on_the_client_side_or_refused() {
    let plane = ControlPlane::start(1);
    kubewarden_crds(&plane);
    plane.api.create_namespace("kubewarden", json!({}));
    let render = |name: &str| {
        let entry =
            |n: u16| (format!("team-{}/{name}-{n}", n % 50), json!([format!("198.18.{}.{}", n / 250, n % 250 + 1)]));
        let settings = json!({"reservations": (0..5_000).map(entry).collect::<Value>()});
        let values =
            json!({"addresses": "198.18.0.0/16", "module": "m", "image": {"repository": "i"}, "settings": settings});
        template(&plane, &values.to_string())
    };
    plane.kubectl("apply -f -", &render("ingress-gateway").ok()).ok();
    render("a-much-longer-name-of-a-service").says("has room for 250,000").exits(1);
}
