//! Files as people save them, and as nobody should.

use std::fs;

use serde_json::json;

use crate::{PLAN, service, shell, vipam};

#[test]
fn files_as_people_save_them_give_the_same_plan() {
    let clean = fs::read_to_string("tests/data/manifests.yaml").unwrap();
    let expected = vipam(&format!("{PLAN} -"), &clean);
    assert_eq!(expected.has(0, "default/ssh").stdout.matches("192.0.2.200").count(), 2);
    let anchored = clean.replacen("spec:\n", "spec:\n  <<: &common {sessionAffinity: None}\n  selector: *common\n", 1);
    for variant in [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}# A comment\n---\n---\n{clean}---\n# Source: empty.yaml\n...\n").into_bytes(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.replace("port: 80", "port: \"80\"").replace("\"2\"", "2").into_bytes(),
        format!("{clean}---\napiVersion: serving.example.com/v1\nkind: Service\nspec: {{}}").into_bytes(),
        anchored.into_bytes(),
    ] {
        assert_eq!(vipam(&format!("{PLAN} -"), &variant), expected, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn a_broken_file_gets_its_name_line_and_cause() {
    vipam(&format!("{PLAN} -"), "kind: Service\nspec:\n  type: a\n   b: c\n").has(2, "standard input").has(2, "line 4");
    vipam(&format!("{PLAN} -"), b"kind: Service\n# caf\xe9\n").has(2, "line 2 is not UTF-8");
    vipam(&format!("{PLAN} -"), "kind: Service\nspec:\u{a0}\n  type: a\n").has(2, "line 2 has a no-break space");
    vipam(&format!("{PLAN} -"), "{apiVersion: v1, kind: Service, metadata: {name: odd}, spec: {ports: 3}}")
        .has(2, "Service odd: spec.ports");
    let twice = vipam("check -", "order: random\norder: spread\n");
    assert!(!twice.has(2, "duplicate").has(2, "line 2").stderr.contains("Options"));
    vipam(&format!("{PLAN} missing.yaml"), "").has(2, "missing.yaml");
    shell("vipam status", "").has(2, "cannot find a cluster");
}

#[test]
fn hostile_files_are_refused_under_a_cap() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9));
    shell("vipam check -", format!("l0: &l0 [x]\n{}", (1..30).map(level).collect::<String>())).has(2, "alias");
    shell("vipam check -", format!("big: &big {}\nmany: [{}]", "x".repeat(1 << 20), "*big,".repeat(5_000)))
        .has(2, "standard input");
    shell("vipam check -", "[".repeat(1_000_000)).has(2, "standard input");
    shell("vipam check /dev/zero", "").has(2, "larger than 128 MiB");
    let mut at_the_limit = br#"{"cidr-global": "192.0.2.0/24"}"#.to_vec();
    at_the_limit.resize(128 << 20, b' ');
    shell("vipam check -", at_the_limit).has(0, "valid");
}

#[test]
fn a_file_that_lists_no_objects_is_not_an_empty_cluster() {
    let status = "status 192.0.2.220 --settings ../examples/home-lab.yaml --services -";
    vipam(status, "NAME   TYPE           EXTERNAL-IP\nweb    LoadBalancer   192.0.2.220\n")
        .has(2, "no Kubernetes object");
    vipam(status, "{apiVersion: v1, kind: service, spec: {type: LoadBalancer}}").has(0, "skipped");
    vipam(status, "{apiVersion: v1, kind: List, items: []}").has(0, "is free");
}

/// A tenth of the limit, since the tests are not optimised. `make bench` measures the real size.
#[test]
fn an_export_takes_a_small_multiple_of_its_size() {
    let stored = |number: usize| {
        let mut stored = service(&format!("a/s{number}"), 80, json!({"app": "shop", "tier": "web"}));
        let fields: serde_json::Map<_, _> =
            (0..40).map(|field| (format!("f:field-{field}"), json!({".": {}}))).collect();
        stored["metadata"]["managedFields"] = json!([{"fieldsV1": fields}]);
        stored
    };
    let export = json!({"items": (0..13_000).map(stored).collect::<Vec<_>>(), "kind": "List"}).to_string();
    assert!(export.len() > 12 << 20);
    shell("ulimit -v 300000; vipam status --settings ../examples/home-lab.yaml --services -", export).has(0, "lan");
}
