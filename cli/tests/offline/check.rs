//! `vipam check`

use crate::{folder, vipam};

#[test]
fn check_reads_every_kind_of_settings_file() {
    let policy =
        "{apiVersion: policies.kubewarden.io/v1, kind: ClusterAdmissionPolicy, spec: {settings: {ordr: a, cidr-a: b}}}";
    vipam("check -", policy).has(1, "did you mean \"order\"").has(1, "cidr-a: \"b\"");
    vipam("check tests/data/kube-vip.yaml", "").has(0, "range-qa is never used, because cidr-global comes first");
    vipam("check -", "settings: {pools: [{name: a, addresses: 192.0.2.255}]}").has(0, "nothing to assign");
    vipam("check ../deploy/kubewarden.yaml", "").has(0, "valid");
    vipam("check ../deploy/webhook.yaml", "").has(0, "valid");
    vipam("check -", "").has(1, "no pools");
    vipam("check tests/data/kube-router.yaml", "").has(2, "vipam import");
}

#[test]
fn check_warns_of_text_that_yaml_changed() {
    let pool =
        "{name: 7, addresses: 192.0.2.1, draining: no, namespaces: [no], serviceSelector: {matchLabels: {v: 1.10}}}";
    let output = vipam("check -", format!("pools: [{pool}]"));
    output.has(0, r#"pools[0].namespaces[0] is read as "false""#).has(0, r#"matchLabels.v is read as "1.1""#);
    assert_eq!(output.stdout.matches("quote it").count(), 2);
}

#[test]
fn check_names_the_range_that_host_bits_mean() {
    let output =
        vipam("check -", "pools: [{name: lan, addresses: [192.0.2.200/28, 192.0.2.0/28], exclude: 192.0.2.5/30}]");
    output.has(0, "192.0.2.200/28 with host bits, which means 192.0.2.192-192.0.2.207").has(0, "192.0.2.4-192.0.2.7");
    assert_eq!(output.stdout.matches("host bits").count(), 2);
    vipam("check -", "cidr-global: '2001:db8::1/126'").has(0, "2001:db8::-2001:db8::3");
}

#[test]
fn check_finds_the_keys_that_import_finds() {
    vipam("check tests/data/provider.yaml", "").has(0, "cidr-closed is empty").has(0, "valid");
    vipam("check -", "{cm: {data: {cidr-global: 192.0.2.300/28}}}").has(1, "cidr-global: \"192.0.2.300/28\"");
}

#[test]
fn several_files_are_merged_as_helm_does() {
    let files = folder(&[
        ("a.yaml", "settings: {ordr: x, pools: [{name: a, addresses: 192.0.2.1}], reservations: {a/x: 192.0.2.1}}"),
        ("b.yaml", "settings: {ordr: null, pools: [{name: a, addresses: 192.0.2.2}], reservations: {a/y: 192.0.2.3}}"),
        ("c.yaml", "{runtime: webhook, remember: true}"),
        ("d.yaml", "# Nothing yet."),
    ]);
    let names = ["a", "b", "c", "d"].map(|name| format!("--settings {}/{name}.yaml", files.path().display()));
    let output = vipam(&format!("check {}", names.join(" ")), "");
    output.has(0, "192.0.2.1 for a/x has no effect").has(0, "192.0.2.3 for a/y has no effect");
}

#[test]
fn the_charts_addresses_are_a_pool() {
    vipam("check -", "{addresses: 192.0.2.1-192.0.2.9, runtime: webhook}").has(0, "valid");
    vipam("check -", "{addresses: 192.0.2.9-192.0.2.1, settings: {}}").has(1, "ends before it starts");
    vipam("check -", "{addresses: 192.0.2.1, settings: {pools: [{name: a}]}}").has(2, "keep one");
    vipam("check -", "{addresses: 192.0.2.1, settings: [a]}").has(2, "settings must be a map");

    let files = folder(&[("a.yaml", "addresses: 192.0.2.1"), ("b.yaml", "settings: {pools: [{name: a}]}")]);
    vipam(&format!("check --settings {0}/a.yaml --settings {0}/b.yaml", files.path().display()), "").has(2, "keep one");
}

#[test]
fn values_are_read_as_helm_reads_them() {
    let pools = "settings:\n  pools: [{name: a, addresses: 192.0.2.1}]\n";
    vipam("check -", format!("{pools}reservations: {{a/b: 192.0.2.1}}")).has(1, "'reservations' was unexpected");
    vipam("check -", "{runtime: webhook, cidr-global: 192.0.2.0/28}").has(1, "go under settings");
    vipam("check -", format!("{pools}webhook: {{replicas: two}}")).has(1, "webhook.replicas");
    vipam("check -", format!("{pools}  ordr: x\n---\nsettings: {{ordr: null}}")).has(0, "valid");
    vipam("check -", format!("{pools}---\nsettings: {{order: x}}")).has(1, "order");
    vipam(
        "check -",
        pools.replace(" [", &format!("\n{}    - ", "    # option: false\n".repeat(500))).replace("}]", "}"),
    )
    .has(0, "valid");
    vipam("check -", "pools: [{name: 12e4567, addresses: 192.0.2.0}]").has(0, "pool \"12e4567\" has nothing");
}
