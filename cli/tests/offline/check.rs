//! `vipam check`

use crate::vipam;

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
