//! What the chart makes of its values. No cluster is needed.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use vipam_e2e::{Output, program, run, source};

use crate::LAN;

const ALL_PODS: &str =
    "runtime: webhook, image: {repository: i}, reconciler: {enabled: true}, bootstrap: {enabled: true}";
const DEDICATED: &str = "module: m, kubewarden: {dedicatedServer: {enabled: true, image: i}}";

fn template(release: &str, values: &str) -> Output {
    let mut helm = Command::new("helm");
    run(helm.args(["template", release, "--namespace=vipam", "--values=-"]).arg(source("deploy/helm/vipam")), values)
}

/// The rendered objects of these kinds.
fn objects(release: &str, values: &str, kinds: &[&str]) -> Vec<Value> {
    let text = template(release, &format!("{{settings: {{{LAN}}}, {values}}}")).ok();
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    objects.retain(|object| kinds.iter().any(|kind| object["kind"] == *kind));
    objects
}

#[test]
fn common_mistakes_stop_the_chart_before_they_stop_a_policy_server() {
    for (settings, message) in [
        ("{}", "settings is empty"),
        ("{ordr: spread}", "ordr"),
        ("{pools: []}", "exactly one of"),
        ("{cidr-global: 192.0.2.0/24, pools: [{name: a, addresses: 192.0.2.1}]}", "exactly one of"),
        ("{pools: [{name: a, addresses: 192.0.2.1}, {name: a, addresses: 192.0.2.2}]}", "two pools named \"a\""),
        ("{pools: [{name: a, addresses: [192.0.2.10-50]}]}", "/addresses"),
        ("{pools: [{name: a, addresses: [192.0.2.300]}]}", "/addresses"),
        ("{pools: [{name: a, addresses: 192.0.2.1, sharing: port}]}", "/sharing"),
    ] {
        template("vipam", &format!("{{module: m, settings: {settings}}}")).exits(1).says(message);
    }
}

#[test]
fn values_whose_pods_could_not_run_stop_the_chart() {
    for (values, message) in [
        ("nodeSelector: {edge: true}", "/nodeSelector/edge"),
        ("reconciler: {enabled: true, readOnly: true, extraArgs: [--publish-status]}", "readOnly cannot go with"),
    ] {
        let values = format!("{{module: m, image: {{repository: i}}, settings: {{{LAN}}}, {values}}}");
        template("vipam", &values).exits(1).says(message);
    }
}

#[test]
fn a_module_of_an_earlier_release_stops_the_chart_before_it_stops_a_policy_server() {
    let with = |tag: &str| template("vipam", &format!("{{module: 'registry://r/policy:{tag}', settings: {{{LAN}}}}}"));
    with("v0.3.0").exits(1).says("--reset-then-reuse-values");
    [concat!("v", env!("CARGO_PKG_VERSION")), "v10.0.0", "latest"].into_iter().for_each(|tag| _ = with(tag).ok());
}

#[test]
fn settings_are_checked_before_they_reach_a_policy_server_and_a_dedicated_one_starts_regardless() {
    let job = &objects("vipam", "module: m, image: {repository: i}", &["Job"])[0];
    assert_eq!(job["metadata"]["annotations"]["helm.sh/hook"], "pre-install,pre-upgrade");
    let variables = &objects("vipam", DEDICATED, &["PolicyServer"])[0]["spec"]["env"];
    assert!(variables.as_array().unwrap().contains(&json!({"name": "KUBEWARDEN_CONTINUE_ON_ERRORS", "value": "true"})));
}

#[test]
fn every_pod_gets_the_users_labels_but_keeps_those_that_select_it() {
    let extras = "podLabels: {team: '1', app.kubernetes.io/name: x}, podAnnotations: {note: '{{ a: b }}'}, affinity: {nodeAffinity: {}}";
    let workloads = objects("vipam", &format!("{ALL_PODS}, {extras}"), &["Deployment", "Job"]);
    assert_eq!(workloads.len(), 4);
    for pod in workloads.iter().map(|workload| &workload["spec"]["template"]) {
        let labels = &pod["metadata"]["labels"];
        assert_eq!([&labels["team"], &labels["app.kubernetes.io/name"]], ["1", "vipam"]);
        assert_eq!(pod["metadata"]["annotations"]["note"], "{{ a: b }}");
        assert_eq!(pod["spec"]["affinity"], json!({"nodeAffinity": {}}));
    }
    let server = &objects("vipam", &format!("{DEDICATED}, {extras}"), &["PolicyServer"])[0]["spec"];
    assert_eq!([&server["labels"]["team"], &server["annotations"]["note"]], ["1", "{{ a: b }}"]);
}

#[test]
fn new_settings_roll_the_deployments_and_change_no_job() {
    let templates = |more: &str| {
        let workloads = objects("vipam", &format!("{ALL_PODS}, {more}"), &["Deployment", "Job"]);
        workloads
            .into_iter()
            .map(|mut each| (each["kind"].take(), each["metadata"]["name"].take(), each["spec"].take()))
    };
    let before: Vec<_> = templates("remember: false").collect();
    let mut compared = 0;
    for (kind, name, spec) in templates("remember: true") {
        if let Some((.., old)) = before.iter().find(|(_, other, _)| *other == name) {
            assert_eq!(*old == spec, kind == "Job", "{name}");
            compared += 1;
        }
    }
    assert_eq!(compared, 3);
}

#[test]
fn a_long_release_name_gives_a_server_name_that_fits_a_label() {
    let name = |release: String| {
        let found = objects(&release, DEDICATED, &["ClusterAdmissionPolicy", "PolicyServer"]);
        let [policies @ .., server] = &found[..] else { panic!("it has no objects") };
        assert!(
            policies.len() == 2
                && policies.iter().all(|policy| policy["spec"]["policyServer"] == server["metadata"]["name"])
        );
        let name = server["metadata"]["name"].as_str().unwrap().to_owned();
        assert!(format!("kubewarden-policy-server-{name}").len() <= 63, "{name}");
        name
    };
    assert_eq!(name("a".repeat(24)), "a".repeat(24) + "-policy-server");
    assert_ne!(name("a".repeat(53)), name("a".repeat(52) + "b"));
}

#[test]
fn the_network_policy_limits_each_port_that_it_has_peers_for() {
    let policy = "networkPolicy: {enabled: true, apiServerFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]}";
    assert_eq!(
        objects("vipam", &format!("{ALL_PODS}, {policy}"), &["NetworkPolicy"])[0]["spec"]["ingress"],
        json!([
            {"ports": [{"port": "https"}], "from": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]},
            {"ports": [{"port": "health"}]},
        ])
    );
}

#[test]
#[ignore = "`make e2e-tests` runs it if PROMTOOL names Prometheus's promtool"]
fn the_alerts_fire_when_they_should() {
    let promtool = program("PROMTOOL").expect("PROMTOOL is set");
    let rules = &objects("vipam", &format!("{ALL_PODS}, monitoring: {{enabled: true}}"), &["PrometheusRule"])[0];
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rules.json"), rules["spec"].to_string()).unwrap();
    fs::copy(source("e2e-tests/alerts.yaml"), folder.path().join("alerts.yaml")).unwrap();
    run(Command::new(promtool).current_dir(&folder).args(["test", "rules", "alerts.yaml"]), "").ok();
}

#[test]
fn the_reconciler_runs_and_remembers_wherever_there_is_an_image_unless_it_is_told_not_to() {
    for (values, replicas, remembers) in [
        ("image: {repository: i}", json!([1]), true),
        ("image: {repository: i}, remember: false", json!([1]), false),
        ("image: {repository: i}, reconciler: {readOnly: true}", json!([1]), false),
        ("image: {repository: i}, reconciler: {enabled: false}", json!([]), false),
        ("image: {repository: i}, reconciler: {enabled: false}, remember: true", json!([1]), true),
        ("", json!([]), false),
    ] {
        for runtime in ["kubewarden", "webhook"].into_iter().take(if values.is_empty() { 1 } else { 2 }) {
            let values = format!("module: m, runtime: {runtime}, {values}");
            let mut found = objects("lb", &values, &["Deployment"]);
            found.retain(|deployment| deployment["metadata"]["name"] == "lb-reconciler");
            assert_eq!(
                found.iter().map(|each| each["spec"]["replicas"].clone()).collect::<Value>(),
                replicas,
                "{values}"
            );
            let settings = json!(objects("lb", &values, &["ClusterAdmissionPolicy", "ConfigMap"])).to_string();
            assert_eq!(settings.contains("lb-memory"), remembers, "{values}");
        }
    }
}

#[test]
fn both_policies_may_read_the_memory_and_only_the_reconciler_may_write_it() {
    let values = "module: m, image: {repository: i}";
    for policy in objects("lb", values, &["ClusterAdmissionPolicy"]) {
        assert_eq!(policy["spec"]["settings"]["memory"], json!({"namespace": "vipam", "name": "lb-memory"}));
        assert!(policy["spec"]["contextAwareResources"].to_string().contains("ConfigMap"));
    }
    let mut roles = objects("lb", values, &["Role"]);
    roles.retain(|role| role["rules"][0]["resourceNames"] == json!(["lb-memory"]));
    let verbs: Value = roles.iter().map(|role| role["rules"][0]["verbs"].clone()).collect();
    assert_eq!(verbs, json!([["get"], ["get", "create", "patch"]]));
}

#[test]
fn addresses_is_short_for_one_pool() {
    let text =
        template("vipam", "{module: m, enabled: true, addresses: 192.0.2.1-192.0.2.9, settings: {order: random}}").ok();
    let policy = serde_saphyr::from_multiple::<Value>(&text).unwrap().pop().unwrap();
    assert_eq!(policy["spec"]["settings"]["pools"], json!([{"name": "default", "addresses": "192.0.2.1-192.0.2.9"}]));
    template("vipam", &format!("{{module: m, addresses: 192.0.2.1, settings: {{{LAN}}}}}"))
        .exits(1)
        .says("both addresses");
    template("vipam", "{module: m, addresses: 192.0.2.300}").exits(1).says("/addresses");
}

#[test]
fn no_pod_names_its_user_and_no_service_has_the_releases_dot() {
    let values = format!("{ALL_PODS}, monitoring: {{enabled: true}}");
    assert!(!json!(objects("1.lb", &values, &["Deployment", "Job"])).to_string().contains("runAsUser"));
    let names: Value =
        objects("1.lb", &values, &["Service"]).iter().map(|service| service["metadata"]["name"].clone()).collect();
    assert_eq!(names, json!(["v1-lb-reconciler", "v1-lb-webhook"]));
}
