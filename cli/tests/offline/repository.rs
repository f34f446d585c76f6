//! The reader that `plan`, `import` and `lock` have in common.

use serde_json::{Value, json};

use crate::{Output, PLAN, folder, shell, vipam};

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

fn flux(spec: &str) -> String {
    format!(
        "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: it, namespace: flux}}, spec: {{{spec}}}}}\n"
    )
}

fn argo(kind: &str, spec: &str) -> String {
    format!("{{apiVersion: argoproj.io/v1alpha1, kind: {kind}, metadata: {{name: it}}, spec: {{{spec}}}}}\n")
}

/// What `import --pin` keeps, on one line.
fn kept(import: &Output) -> String {
    let found = settings(import);
    let text = format!("{} {}", found["pools"][0]["reservations"], found["onRequest"]);
    text.replace("192.0.2", "").replace(['"', '[', ']', '{', '}'], "").replace("null", "").trim().to_owned()
}

#[test]
fn a_base_outside_the_folder_is_followed_and_patched() {
    let patch = "[{op: replace, path: /metadata/annotations/lbipam.cilium.io~1ips, value: 192.0.2.16}]";
    let files = folder(&[
        ("base/Kustomization", "resources: [web.yaml]"),
        ("base/web.yaml", &pinned("web", 15)),
        (
            "live/kustomization.yaml",
            "{namespace: shop, resources: [../base], patches: [{path: patch.yaml, target: {name: web}}]}",
        ),
        ("live/patch.yaml", &format!("# A list.\n{patch}").replace("[{", "- {").replace("}]", "}")),
    ]);
    assert_eq!(
        kept(&vipam(&format!("import --pin -o json - {}/live", files.path().display()), POOL)),
        "shop/web:.16 .15"
    );
}

#[test]
fn what_does_not_build_gives_no_name_and_keeps_its_addresses() {
    let web = pinned("web", 15);
    let plugin = "{apiVersion: example.com/v1, kind: Run, metadata: {name: it, annotations: \
        {config.kubernetes.io/function: 'exec: {path: /bin/true}'}}}";
    for kustomization in [
        "namespace: a\n resources: []",
        "resources: [web.yaml, gone.yaml]",
        "{resources: [web.yaml], generators: [run.yaml]}",
    ] {
        let output = import("", &[("kustomization.yaml", kustomization), ("web.yaml", &web), ("run.yaml", plugin)]);
        assert_eq!(kept(output.has(0, "did not build")), ".15");
    }
    let files =
        folder(&[("kustomization.yaml", "resources: [web.yaml, pool.yaml]"), ("web.yaml", &web), ("pool.yaml", POOL)]);
    let output = shell(&format!("PATH= vipam import --pin -o json {}", files.path().display()), "");
    assert_eq!(kept(output.has(0, "cannot run kubectl")), ".15");
}

#[test]
fn a_syncs_prefix_takes_the_place_of_the_outermost_one() {
    let argo =
        argo("Application", "source: {path: dns/home, kustomize: {namePrefix: live-}}, destination: {namespace: dns}");
    for sync in [flux("path: ./dns/home, targetNamespace: dns, namePrefix: live-"), argo] {
        let files = [
            ("cluster/dns.yaml", sync.as_str()),
            ("dns/base/kustomization.yaml", "{namePrefix: core-, resources: [dns.yaml]}"),
            ("dns/base/dns.yaml", &pinned("dns", 15)),
            ("dns/home/kustomization.yaml", "{namePrefix: home-, resources: [../base]}"),
        ];
        assert_eq!(kept(&import("", &files)), "dns/live-core-dns:.15");
    }
}

#[test]
fn syncs_are_rendered_too_and_variables_filled_in() {
    let variable = |name, value: &str| pinned(name, 0).replace("192.0.2.0", &format!("'{value}'"));
    let inner = flux(
        "path: ./apps/net/dns, postBuild: {substitute: {APP: dns}, substituteFrom: [{kind: ConfigMap, name: vars}]}",
    );
    let patch = "patches: [{target: {kind: Kustomization}, patch: '[{\"op\": \"add\", \"path\": \"/spec/targetNamespace\", \"value\": \"net\"}]'}]";
    let output = import(
        "",
        &[
            ("cluster/self.yaml", &flux("path: ./cluster")),
            ("cluster/more/apps.yaml", &flux(&format!("path: ./apps, {patch}"))),
            (
                "cluster/vars.yaml",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: vars, namespace: flux}, data: {DNS: 192.0.2.15}}",
            ),
            ("apps/net/kustomization.yaml", "resources: [sync.yaml]"),
            ("apps/net/sync.yaml", &inner),
            ("apps/net/dns/a.yaml", &variable("'${APP}'", "${DNS}")),
            ("apps/net/dns/b.yaml", &variable("ntp", "${NTP:=192.0.2.16}")),
            ("apps/net/dns/c.yaml", &variable("vpn", "${VPN}")),
            ("archive/dns.yaml", &pinned("dns", 17)),
        ],
    );
    output.has(0, "nothing here applies it").has(0, "archive/dns.yaml").has(0, "become of Service net/vpn");
    assert_eq!(kept(&output), "net/dns:.15,net/ntp:.16 .17");
}

#[test]
fn an_application_set_and_a_chart_give_no_names() {
    let set = "generators: [{git: {directories: [{path: 'apps/*'}]}}], template: {spec: {source: {path: '{{path}}'}}}";
    let directory = "source: {path: plain, directory: {exclude: 'old*'}}, destination: {namespace: a}";
    let output = import(
        "",
        &[
            ("argo/apps.yaml", &argo("Application", "source: {path: apps}")),
            ("argo/plain.yaml", &argo("Application", directory)),
            ("apps/set.yaml", &argo("ApplicationSet", set)),
            ("apps/dns/dns.yaml", &pinned("dns", 15)),
            ("chart/Chart.yaml", "name: it"),
            ("chart/templates/web.yaml", &pinned("web", 16)),
            ("plain/db.yaml", &pinned("db", 17)),
            ("plain/old.yaml", &pinned("old", 18)),
            ("plain/deeper/x.yaml", &pinned("x", 19)),
        ],
    );
    assert_eq!(kept(output.has(0, "become of Service dns")), "a/db:.17 .15,.16,.18,.19");
}

#[test]
fn a_sync_of_another_repository_changes_nothing() {
    let other = flux("path: ./, targetNamespace: other, sourceRef: {kind: OCIRepository, name: demo}");
    assert_eq!(kept(&import("-n a", &[("demo.yaml", &other), ("web/web.yaml", &pinned("web", 15))])), "a/web:.15");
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
fn two_clusters_are_not_merged() {
    let other = POOL.replace("192.0.2", "198.51.100");
    import("", &[("other.yaml", &other)]).has(2, "differs between standard input and").has(2, "other.yaml");

    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}";
    let output =
        import("", &[("kustomization.yaml", "resources: [a.yaml]"), ("a.yaml", namespace), ("former.yaml", &other)]);
    assert_eq!(settings(output.has(0, "former.yaml"))["pools"].as_array().unwrap().len(), 1);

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
