//! The reader that `plan`, `import` and `lock` have in common.

use serde_json::{Value, json};

use crate::{Output, PLAN, folder, vipam};

const POOL: &str = "{apiVersion: cilium.io/v2, kind: CiliumLoadBalancerIPPool, metadata: {name: lan}, \
    spec: {blocks: [{start: 192.0.2.10, stop: 192.0.2.29}]}}";

/// It names no namespace.
fn pinned(name: &str, last: u8) -> String {
    format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: {name}, annotations: {{lbipam.cilium.io/ips: 192.0.2.{last}}}}}, \
         spec: {{type: LoadBalancer, ports: [{{port: 80}}]}}}}"
    )
}

fn import(flags: &str, files: &[(&str, &str)]) -> Output {
    let files = folder(files);
    vipam(&format!("import --pin -o json {flags} - {}", files.path().display()), POOL)
}

fn settings(import: &Output) -> Value {
    serde_json::from_str(&import.stdout).unwrap_or_else(|_| panic!("{import:?}"))
}

fn owners(import: &Output) -> Vec<String> {
    settings(import)["pools"][0]["reservations"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn the_outermost_namespace_and_every_prefix_count() {
    let output = import(
        "",
        &[
            ("base/kustomization.yaml", "{namespace: inner, namePrefix: b-, resources: [web.yaml]}"),
            ("base/web.yaml", &pinned("web", 15)),
            ("live/kustomization.yaml", "{namespace: games, namePrefix: a-, nameSuffix: -z, resources: [../base]}"),
        ],
    );
    assert_eq!(owners(&output), ["games/a-b-web-z"]);
}

#[test]
fn a_base_outside_the_folder_is_followed_and_a_remote_one_is_named() {
    let files = folder(&[
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &pinned("web", 130)),
        ("live/kustomization.yaml", "{namespace: shop, resources: [../base, 'https://example.com/more']}"),
    ]);
    vipam(&format!("{PLAN} {}/live", files.path().display()), "")
        .has(0, "shop/web")
        .has(0, "missing: https://example.com/more");
}

#[test]
fn kustomizations_that_are_broken_or_include_each_other_are_refused() {
    import("", &[("kustomization.yaml", "namespace: a\n resources: []")]).has(2, "kustomization.yaml");
    let circle =
        [("a/kustomization.yaml", "{namePrefix: x, resources: [../b]}"), ("b/kustomization.yaml", "resources: [../a]")];
    import("", &circle).has(2, "included without end");
}

#[test]
fn flux_and_argo_cd_give_their_namespaces() {
    let flux = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {path: ./apps/dns, targetNamespace: net}}";
    let argo = "{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {path: apps/web}, destination: {namespace: shop}}}";
    let output = import(
        "",
        &[
            ("syncs.yaml", &format!("{flux}\n---\n{argo}")),
            ("apps/dns/kustomization.yaml", "{namespace: other, resources: [dns.yaml]}"),
            ("apps/dns/dns.yaml", &pinned("dns", 15)),
            ("apps/web/web.yaml", &pinned("web", 16)),
        ],
    );
    assert_eq!(owners(&output), ["net/dns", "shop/web"]);
    assert!(!output.stderr.contains("assumed"));
}

#[test]
fn a_namespace_that_nothing_gives_is_the_flags_or_said_to_be_assumed() {
    let manifest = pinned("db", 15);
    let files = [("db.yaml", manifest.as_str())];
    assert_eq!(owners(&import("-n shop", &files)), ["shop/db"]);
    assert_eq!(owners(import("", &files).has(0, "assumed the namespace \"default\" for db")), ["default/db"]);
}

#[test]
fn pins_without_a_service_go_on_request() {
    let hidden = [
        "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {values: {a: {annotations: {lbipam.cilium.io/ips: '192.0.2.10, 203.0.113.1'}}}}}",
        "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, spec: {addresses: [{value: 192.0.2.11}]}}",
        "{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {helm: {values: 'loadBalancerIP: 192.0.2.12', \
         parameters: [{name: 'a.metallb\\.io/loadBalancerIPs', value: 192.0.2.13}]}}}}",
        "{service: {externalIPs: [192.0.2.14], loadBalancerIP: '${EDGE}'}, upstream: 192.0.2.20}",
    ];
    let patch =
        "patches: [{patch: '[{op: add, path: /metadata/annotations/lbipam.cilium.io~1ips, value: 192.0.2.15}]'}]";
    let output = import("", &[("hidden.yaml", &hidden.join("\n---\n")), ("kustomization.yaml", patch)]);
    output.has(0, "a controller makes a LoadBalancer").has(0, "${EDGE} in");
    assert_eq!(settings(&output)["onRequest"], Value::from_iter((10..=15).map(|last| format!("192.0.2.{last}"))));
}

#[test]
fn two_clusters_are_not_merged() {
    let other = POOL.replace("192.0.2", "198.51.100");
    import("", &[("other.yaml", &other)]).has(2, "differs between standard input and").has(2, "other.yaml");

    let output = import("", &[("dev/kustomization.yaml", "patches: [{path: pool.yaml}]"), ("dev/pool.yaml", &other)]);
    output.has(0, "dev/pool.yaml to CiliumLoadBalancerIPPool lan of standard input");
    assert_eq!(settings(&output)["pools"].as_array().unwrap().len(), 1);

    let output = import("-n a", &[("one.yaml", &pinned("web", 15)), ("two.yaml", &pinned("web", 16))]);
    assert_eq!(settings(output.has(0, "one.yaml and"))["pools"][0]["reservations"], json!({"a/web": ["192.0.2.16"]}));
}

#[test]
fn what_a_service_does_not_have_is_named() {
    for (fields, typo) in [
        ("spec: {type: Loadbalancer}", "unknown type \"Loadbalancer\""),
        ("spec: {type: LoadBalancer, loadbalancerIP: 192.0.2.211}", "field spec.loadbalancerIP"),
        ("spec: {type: LoadBalancer, ports: [{port: 53, Protocol: UDP}]}", "field spec.ports.Protocol"),
        ("annotations: {a: b}, spec: {type: LoadBalancer}", "field annotations"),
    ] {
        vipam(&format!("{PLAN} -"), format!("{{apiVersion: v1, kind: Service, metadata: {{name: web}}, {fields}}}"))
            .has(0, typo);
    }
    vipam(&format!("{PLAN} -"), "{apiVersion: v1, kind: Service, metadata: {name: n}, spec: {type: LoadBalancer}}")
        .has(0, "an unquoted name that YAML reads as false");
}

#[test]
fn of_a_key_that_stands_twice_the_last_value_counts() {
    let manifest = "apiVersion: v1\nkind: Service\nmetadata:\n  name: old\n  name: new\nspec: {type: LoadBalancer}";
    vipam(&format!("{PLAN} -"), manifest).has(0, "default/new").has(0, "line 5");
}

#[test]
fn only_what_a_kustomization_lists_counts_and_a_synced_base_counts_twice() {
    let flux = |spec: &str| {
        format!("{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {spec}}}\n---\n")
    };
    let syncs = flux("{path: base, targetNamespace: shop}") + &flux("{path: ./, targetNamespace: all}");
    let files = folder(&[
        ("syncs.yaml", &syncs),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer}}"),
        ("base/old.yaml", &pinned("old", 130)),
        ("staging/kustomization.yaml", "{namespace: staging, resources: [../base]}"),
    ]);
    let output = vipam(&format!("{PLAN} {}", files.path().display()), "");
    output.has(0, "shop/web").has(0, "staging/web").has(0, "old.yaml, which their").has(0, "namespace for the root");
    assert!(!output.stdout.contains("/old"));
}

#[test]
fn a_kustomization_places_namespaces_and_config_maps_too() {
    let objects = "{apiVersion: v1, kind: Namespace, metadata: {name: _, labels: {zone: dmz}}}\n---\n\
        {apiVersion: v1, kind: ConfigMap, metadata: {name: kubevip}, data: {cidr-global: 192.0.2.7/32}}\n---\n\
        {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer}}";
    let files = folder(&[("kustomization.yaml", "{namespace: a, resources: [all.yaml]}"), ("all.yaml", objects)]);
    for settings in [
        "pools: [{name: dmz, addresses: 192.0.2.7, namespaceSelector: {matchLabels: {zone: dmz}}}]",
        "configMap: {namespace: a, name: kubevip}",
    ] {
        vipam(&format!("plan --settings - {}", files.path().display()), settings).has(0, "192.0.2.7");
    }
}

#[test]
fn a_pin_that_a_chart_shares_is_not_reserved_for_one_of_the_two() {
    let output = import("-n a", &[("dns.yaml", &pinned("dns", 15)), ("values.yaml", "loadBalancerIP: 192.0.2.15")]);
    let found = settings(&output);
    assert_eq!((&found["onRequest"], &found["pools"][0]["reservations"]), (&json!(["192.0.2.15"]), &Value::Null));
}
