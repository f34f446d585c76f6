//! The README's one policy, with Kubewarden's default rights.

use std::fs;

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, Host, HostKind, Lab, addresses, free_port, load_balancer, module, source, yaml};

use crate::chart::kubewarden_crds;
use crate::shapes::{SETTINGS, Shape};
use crate::tally::Tally;

/// The README's YAML block that has `text`.
pub fn readme_block(text: &str) -> Value {
    yaml(&vipam_e2e::readme_block(text))
}

/// Registers the README's policy as Kubewarden's controller would, for a host with the rights of Kubewarden's chart.
pub fn lab(settings: Option<&str>) -> Lab {
    let plane = ControlPlane::start(1);
    let spec = readme_block("kind: ClusterAdmissionPolicy")["spec"].take();
    for command in [
        "create serviceaccount policy-server",
        "create clusterrole watcher --verb=get,list,watch --resource=services,namespaces",
        "create clusterrolebinding watcher --clusterrole=watcher --serviceaccount=default:policy-server",
    ] {
        plane.kubectl(command, "").ok();
    }
    let kind = HostKind::from_environment("--remember=0");
    println!("host: {}", kind.name());
    let account = plane.kubeconfig_for("default/policy-server", plane.servers[0].port);
    let settings = settings.map_or_else(|| spec["settings"].clone(), yaml);
    let mut host = Host::spawn(&plane, kind, free_port(), &account, &module(), &settings);
    host.wait_until_ready();
    let webhook = json!({
        "name": "alone.vipam.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": host.url(), "caBundle": plane.pki.ca_bundle()},
        "rules": spec["rules"], "matchConditions": spec["matchConditions"],
    });
    let registration = json!({"metadata": {"name": "alone"}, "webhooks": [webhook]});
    plane.api.post("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", &registration).ok();
    plane.wait_until_policy_answers();
    Shape::prepare(&plane.api);
    Lab { host, plane }
}

#[test]
fn the_readmes_policy_gives_the_address_that_it_shows_and_its_outage_stops_no_other_service() {
    let mut lab = lab(None);
    kubewarden_crds(&lab);
    let printed = vipam_e2e::readme_block("kind: ClusterAdmissionPolicy");
    assert_eq!(printed, fs::read_to_string(source("examples/kubewarden/policy.yaml")).unwrap());
    assert!(printed.contains(concat!(":v", env!("CARGO_PKG_VERSION"))));
    lab.kubectl("apply --validate=strict -f -", &printed).ok();

    let output = lab.kubectl("apply -f -", &vipam_e2e::readme_block("kind: Service\n")).exits(0);
    assert_eq!(output.stderr, "");
    let address = lab.api.addresses("default/web");
    assert!(fs::read_to_string(source("README.md")).unwrap().contains(&format!("\n{address}\n")), "{address}");
    assert_eq!(addresses(&lab.api.patch("default/web", "spec: {type: ClusterIP}").ok()), "");

    lab.host.process.kill();
    lab.api.create(&load_balancer("default/internal", "spec: {type: null}")).ok();
    lab.api.patch("default/internal", "spec: {type: NodePort}").ok();
    lab.api.create(&load_balancer("default/exposed", "")).fails("failed calling webhook");
}

#[test]
fn its_guards_keep_creates_apart_and_let_a_tcp_and_udp_pair_in() {
    // In a fixed order, every round is a race for one address.
    let lab = lab(Some(&SETTINGS.replacen('{', "{order: ascending, ", 1)));
    for shape in Shape::GUARDED_ALONE {
        let tally = Tally::of(&lab, shape, 5);
        assert!(tally.broken.is_empty() && !tally.refused.is_empty(), "{shape:?}: {tally:?}");
    }
    assert_eq!(Tally::of(&lab, Shape::PairBesideInternal, 5), Tally::default());
}
