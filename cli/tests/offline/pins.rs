//! The lock and the addresses that stand elsewhere than in a Service's manifest.

use serde_json::{Value, json};

use crate::lock::{LAN, Project, assigned, lb, pinned, with};
use crate::shell;

fn release(key: &str, pins: &[u8]) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let services: Vec<_> = pins.iter().map(|last| json!({"loadBalancerIP": format!("192.0.2.{last}")})).collect();
    json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease",
        "metadata": {"namespace": namespace, "name": name}, "spec": {"values": {"services": services}}})
}

fn made_by(release: &str, service: Value) -> Value {
    with(service, "meta.helm.sh/release-name", release)
}

/// The lock of a folder with these files.
fn locked(files: &[(&str, &str)]) -> String {
    let project = Project::new("{pools: [{name: lan, addresses: [192.0.2.1-192.0.2.9, '2001:db8::/120']}]}");
    files.iter().for_each(|(name, text)| project.write(name, text));
    project.lock("@", &[]).has(0, "is written");
    project.entries().replace("onRequest; ", "").replace("- ", "")
}

#[test]
fn an_address_counts_in_any_syntax() {
    for (name, text) in [
        ("README.md", "The resolver is at 192.0.2.5."),
        ("main.tf", "vip = \"192.0.2.5\""),
        (".env", "DNS=tcp://192.0.2.5:53"),
        ("chart/templates/svc.yaml", "{{- if .on }}\nvip: 192.0.2.5\n{{- end }}"),
        ("hosts.ini", "web ip:192.0.2.5/24 other=1192.0.2.6 192.0.2.70 oid=192.0.2.7.1"),
        ("rule.yaml", "{apiVersion: v1, kind: Rule, cidr: 192.0.2.5/32}"),
        (
            "both.yaml",
            "{kind: IPAddressPool, apiVersion: metallb.io/v1beta1, spec: {addresses: [192.0.2.5/32]}}\n---\nvip: 192.0.2.5",
        ),
    ] {
        assert_eq!(locked(&[(name, text)]), ".5", "{text}");
    }
    assert_eq!(locked(&[("a.txt", "name:2001:DB8:0::5, [2001:db8::6]:53")]), "\"2001db85\"; \"2001db86\"");
}

#[test]
fn a_pools_definition_and_vipams_own_files_do_not_count() {
    let files = [
        ("README.md", "We use 192.0.2.1 - 192.0.2.9 and 192.0.2.4/30.\n  start: \"192.0.2.1\"\n  stop: 192.0.2.9"),
        (
            "pool.yaml",
            "{apiVersion: cilium.io/v2, kind: CiliumLoadBalancerIPPool, spec: {blocks: [{cidr: 192.0.2.2/32}]}}",
        ),
        ("kubevip.yaml", "{apiVersion: v1, kind: ConfigMap, data: {cidr-dns: 192.0.2.3/32}}"),
        (
            "old.yaml",
            "apiVersion: v1\nkind: ConfigMap\ndata:\n  config: |\n    address-pools:\n    - addresses: [192.0.2.3]\n",
        ),
        ("copy.yaml", "settings: {reservations: {a/b: [192.0.2.6]}, onRequest: [192.0.2.7]}"),
        (".gitignore", "out/\n"),
        ("out/rendered.yaml", "loadBalancerIP: 192.0.2.8"),
    ];
    assert_eq!(locked(&files), "");
}

#[test]
fn a_link_and_a_file_that_was_added_by_force_are_read_and_the_report_names_the_line() {
    let project = Project::new(LAN);
    project.write("repo/.gitignore", "*.env");
    project.write("repo/lan.env", "\nDNS=192.0.2.5");
    project.write("common/edge.txt", "192.0.2.6");
    let prepare = "ln -s ../common repo/linked && ln -s . repo/loop && git init -q repo && git -C repo add -f lan.env";
    let output =
        shell(&format!("cd {} && {prepare} && vipam lock --settings values.yaml repo", project.0.path().display()), "");
    output
        .has(0, "192.0.2.5   (on request)   repo/lan.env:2")
        .has(0, "192.0.2.6   (on request)   repo/linked/edge.txt:1");
}

#[test]
fn a_locked_address_may_be_referred_to_and_not_asked_for() {
    let project = Project::new(LAN);
    project.lock("", &[lb("a/web")]);
    let mut client = release("b/client", &[]);
    client["spec"]["values"] =
        json!({"dns": "192.0.2.1", "service": {"type": "LoadBalancer", "allow": ["192.0.2.1/32"]}});
    project.lock("--check", &[lb("a/web"), client]).has(0, "is up to date");

    let operator =
        json!({"apiVersion": "example.com/v1", "kind": "Relay", "spec": {"type": "LoadBalancer", "vip": "192.0.2.1"}});
    let ignored = with(pinned("b/manual", 1), "kube-vip.io/ignore", "true");
    for asker in [release("b/gate", &[1]), release("a/gate", &[1]), operator, ignored] {
        for flag in ["", "--check"] {
            project.lock(flag, &[lb("a/web"), asker.clone()]).has(1, "asks for 192.0.2.1, which is locked for a/web");
        }
    }
    project.write("chart/svc.yaml", "{{- if .on }}\nspec:\n  loadBalancerIP: 192.0.2.1\n{{- end }}");
    project.lock("@/chart", &[lb("a/web")]).has(1, "chart/svc.yaml asks for 192.0.2.1");
    assert_eq!(project.entries(), "a/web .1");
}

#[test]
fn a_pin_is_refused_the_address_of_another_charts_service() {
    let project = Project::new(LAN);
    let stored = [made_by("db", assigned("a/db", 1))];
    project.lock_beside(&stored, &[]);
    project.lock("", &[release("b/gate", &[1])]).has(1, "is locked for a/db");
    project.lock_beside(&stored, &[release("a/gate", &[1])]).has(1, "is locked for a/db");
    project.lock_beside(&stored, &[release("a/db", &[1])]).has(0, "is written");
    project.lock("", &[release("b/x", &[5]), release("c/y", &[5])]).has(1, "both ask for 192.0.2.5");
}

#[test]
fn services_that_may_share_a_pin_get_no_entry() {
    let project = Project::new(LAN);
    let stored = [made_by("dns", pinned("a/udp", 5))];
    project.lock_beside(&stored, &[release("a/dns", &[5, 5]), pinned("b/web", 6), release("b/ssh", &[6])]);
    assert_eq!(project.entries(), "onRequest; - .5; - .6");
    project.lock("", &[pinned("b/web", 6), release("c/ssh", &[6])]).has(1, "is locked for b/web");
}

#[test]
fn the_lock_lets_a_charts_service_follow_its_pin() {
    for sees_cluster in [true, false] {
        let project = Project::new(LAN);
        let mut stored = [made_by("x", pinned("a/x", 2)), made_by("y", pinned("b/y", 3))];
        project.lock_beside(&stored, &[release("a/x", &[2]), release("b/y", &[3])]);
        assert_eq!(project.entries(), "a/x .2; b/y .3; onRequest; - .2; - .3");
        project.lock("--check", &[release("a/x", &[2]), release("b/y", &[3])]).has(0, "is up to date");

        let swapped = [release("a/x", &[3]), release("b/y", &[2])];
        project.lock_beside(if sees_cluster { &stored } else { &[] }, &swapped).has(0, "the pin of a/x has changed");
        assert_eq!(project.entries(), "onRequest; - .2; - .3");
        stored = [made_by("x", pinned("a/x", 3)), made_by("y", pinned("b/y", 2))];
        project.lock_beside(&stored, &swapped);
        assert_eq!(project.entries(), "a/x .3; b/y .2; onRequest; - .2; - .3");

        // Without a pin, only its entry keeps the Service where it is.
        project.lock_beside(&stored, &[release("a/x", &[]), release("b/y", &[2])]).has(0, "is up to date");
    }
}
