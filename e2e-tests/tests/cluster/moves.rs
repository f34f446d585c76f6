//! What `vipam reconcile` moves, and what it leaves.

use serde_json::{Value, json};
use vipam_e2e::{Lab, load_balancer};

use crate::holdings;

fn pools(old: &str, new: &str) -> String {
    format!(
        "pools: [{{name: old, addresses: 192.0.2.1-192.0.2.20, {old}}}, {{name: new, addresses: 198.51.100.1-198.51.100.20, priority: -1, {new}}}]"
    )
}

fn on_port(lab: &Lab, name: &str, port: u16, metadata: &str, spec: &str) {
    let patch = format!("metadata: {{{metadata}}}, spec: {{ports: [{{port: {port}}}], {spec}}}");
    lab.api.create(&load_balancer(&format!("default/{name}"), &patch)).ok();
}

/// Runs it dry and then for real. Both must have the same rows, and the same addresses in them.
fn reconcile(lab: &Lab, flags: &str) -> String {
    let rows = |flags: &str| {
        let report: Value = serde_json::from_str(&lab.vipam(&format!("reconcile -o json {flags}"), "").stdout).unwrap();
        let row = |row: &Value| {
            format!("{} {}: {}", row["service"], row["action"], row.get("addresses").unwrap_or(&row["result"]))
        };
        report["services"].as_array().unwrap().iter().map(row).collect::<Vec<_>>().join("\n")
    };
    let (planned, done) = (rows(&format!("--dry-run {flags}")), rows(flags));
    assert_eq!(planned, done);
    done
}

#[test]
fn sharers_move_together_or_not_at_all() {
    let reserved = |address| format!("reservations: {{default/tcp: {address}, default/udp: {address}}}");
    let mut lab = Lab::start(&format!("{{{}}}", pools(&reserved("192.0.2.1"), "")));
    let key = "annotations: {vipam.io/sharing-key: k}";
    for (name, port, metadata) in
        [("tcp", 53, ""), ("udp", 54, ""), ("web", 80, key), ("ssh", 22, key), ("host", 80, "")]
    {
        on_port(&lab, name, port, metadata, "");
    }
    on_port(&lab, "guest", 22, "", &format!("loadBalancerIP: {}", lab.api.addresses("default/host")));
    let (before, at) = (holdings(&lab.api), |lab: &Lab, name| lab.api.addresses(&format!("default/{name}")));

    lab.configure(&format!("{{{}}}", pools(&format!("draining: true, {}", reserved("192.0.2.1")), "")));
    let report = reconcile(&lab, "--drain old --include-unmarked");
    assert!(report.contains("shares the address with default/udp and they would be parted"), "{report}");
    assert!(at(&lab, "web").starts_with("198.51.100.") && at(&lab, "web") == at(&lab, "ssh"));
    for name in ["tcp", "udp", "host", "guest"] {
        assert_eq!(at(&lab, name), before[&format!("default/{name}")]);
    }

    let free = if at(&lab, "web") == "198.51.100.1" { "198.51.100.2" } else { "198.51.100.1" };
    lab.configure(&format!("{{{}}}", pools("draining: true", &reserved(free))));
    reconcile(&lab, "--drain old");
    assert_eq!([at(&lab, "tcp"), at(&lab, "udp")], [free; 2]);
}

#[test]
fn services_that_a_pool_has_packed_stay_together() {
    let mut lab = Lab::start(&format!("{{{}}}", pools("sharing: ports", "sharing: ports")));
    (0..3).for_each(|number| on_port(&lab, &format!("new-{number}x"), 80, "annotations: {vipam.io/pool: new}", ""));
    (0..4).for_each(|number| on_port(&lab, &format!("old-{number}x"), 83 - number, "", ""));
    lab.configure(&format!("{{{}}}", pools("draining: true, sharing: ports", "sharing: ports")));
    reconcile(&lab, "--drain old");
    let mut moved: Vec<_> = (0..4).map(|number| lab.api.addresses(&format!("default/old-{number}x"))).collect();
    moved.dedup();
    assert!(moved.len() == 1 && moved[0].starts_with("198.51.100."), "{moved:?}");
}

#[test]
fn a_dry_run_shows_every_round() {
    let mut lab = Lab::start(&format!("{{order: ascending, {}}}", pools("", "")));
    ["a", "b"].into_iter().for_each(|name| on_port(&lab, name, 80, "", ""));
    let traded = "reservations: {default/a: 192.0.2.2, default/b: 192.0.2.1}";
    lab.configure(&format!("{{order: ascending, {traded}, {}}}", pools("", "")));
    assert_eq!(reconcile(&lab, "--follow-settings").lines().count(), 3);
}

#[test]
fn what_flux_or_argo_cd_applies_moves_only_if_its_manifest_pins_nothing() {
    let mut lab = Lab::start(&format!("{{order: ascending, {}}}", pools("", "")));
    on_port(&lab, "free", 80, "labels: {kustomize.toolkit.fluxcd.io/name: apps}", "");
    on_port(&lab, "pinned", 80, "annotations: {argocd.argoproj.io/tracking-id: apps}", "");
    on_port(&lab, "charted", 80, "labels: {helm.toolkit.fluxcd.io/name: gate}", "");
    let before = holdings(&lab.api);
    lab.configure(&format!("{{order: ascending, {}}}", pools("draining: true", "")));
    assert_eq!(reconcile(&lab, "--drain old").matches("Flux or Argo CD applies it").count(), 3);
    assert_eq!(holdings(&lab.api), before);

    let pinned = load_balancer("default/pinned", "spec: {loadBalancerIP: 192.0.2.2}");
    lab.write("git.json", &json!([load_balancer("default/free", ""), pinned, {"vip": "192.0.2.3"}]).to_string());
    assert_eq!(reconcile(&lab, "--drain old git.json").matches("its manifest names it").count(), 2);
    assert_eq!(holdings(&lab.api).into_values().collect::<Vec<_>>(), ["192.0.2.3", "198.51.100.1", "192.0.2.2"]);
}
