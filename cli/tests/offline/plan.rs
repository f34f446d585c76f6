//! `vipam plan`

use serde_json::{Value, json};

use crate::{PLAN, folder, planned, service, vipam};

#[test]
fn plan_reads_folders_and_lists_and_keeps_what_exists() {
    vipam(&format!("{PLAN} ../examples/services"), "").has(1, "192.0.2.210 is held by default/denied");
    let mut stored = service("default/plain", 80, json!({}));
    stored["status"] = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.130"}]}});
    stored.as_object_mut().unwrap().remove("kind");
    let list = json!({"apiVersion": "v1", "kind": "ServiceList", "items": [stored]}).to_string();
    vipam(&format!("{PLAN} --services - ../examples/services/plain.yaml"), &list).has(0, "192.0.2.130").has(0, "kept");
    vipam(&format!("{PLAN} --services - -n other ../examples/services/plain.yaml"), &list)
        .has(0, "other/plain")
        .has(0, "free");
}

#[test]
fn plan_sees_the_services_that_scan_exposed_lists() {
    let external = |kind: &str, last: u8| {
        let spec = json!({"type": kind, "externalIPs": [format!("192.0.2.{last}")], "ports": [{"port": 80, "nodePort": null}]});
        let mut holder = service(&format!("other/s{last}"), 80, json!({}));
        json_patch::merge(&mut holder["spec"], &spec);
        holder
    };
    let mut former = external("ClusterIP", 2);
    former["spec"]["ports"][0]["nodePort"] = 30_080.into();
    let services = [external("NodePort", 1), former, service("a/web", 80, json!({}))];
    assert_eq!(planned("{scan: exposed, order: ascending, cidr-global: 192.0.2.0/28}", services), ["192.0.2.2"]);
}

#[test]
fn plan_warns_of_services_that_would_collide_but_not_of_sharers() {
    let services = json!([service("a/x", 80, json!({})), service("a/y", 80, json!({}))]).to_string();
    vipam("plan --settings tests/data/kube-vip.yaml -", services).has(0, "a/y: would collide with a/x on 192.0.2.10");
    assert!(!vipam(&format!("{PLAN} tests/data/manifests.yaml"), "").stdout.contains("collide"));
}

#[test]
fn plan_says_what_a_collision_would_do() {
    let pair = |spec: Value, extra: &str| {
        let mut services = [service("a/x", 80, json!({})), service("a/y", 80, json!({}))];
        services.iter_mut().for_each(|service| json_patch::merge(&mut service["spec"], &spec));
        let settings = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&settings, format!("{{order: ascending, cidr-global: 192.0.2.0/24, {extra}}}")).unwrap();
        vipam(&format!("plan --settings {} -", settings.path().display()), json!(services).to_string())
    };
    let portless = || json!({"allocateLoadBalancerNodePorts": false});
    pair(portless(), "").has(0, "one is refused, and is again after a rollback");
    pair(portless(), "clusterIPGuard: false").has(0, "no guard would stop the duplicate");
    pair(json!({"ports": [{"port": 80, "nodePort": 30080}]}), "").has(0, "nodePort 30080, which both set");
}

#[test]
fn plan_says_when_the_node_ports_run_out_and_stops_searching_for_one() {
    let settings = folder(&[("s.yaml", "{cidr-global: 198.18.0.0/16, nodePortRange: 30000-30035}")]);
    let plan = |count| {
        let services: Value = (0..count).map(|number| service(&format!("a/s{number}x"), 80, json!({}))).collect();
        vipam(&format!("plan --settings {}/s.yaml -", settings.path().display()), services.to_string())
    };
    // The guard has 20 of these nodePorts.
    for (count, searches_in_vain, has_run_out) in [(20, 0, false), (148, 128, false), (300, 129, true)] {
        let output = plan(count);
        assert_eq!(output.code, Some(0));
        assert_eq!(output.stdout.matches("every nodePort in nodePortRange is taken").count(), searches_in_vain);
        assert_eq!(output.stderr.contains("need more nodePorts than nodePortRange has"), has_run_out);
    }
}

#[test]
fn a_file_that_is_no_manifest_is_skipped_in_a_folder_and_refused_by_name() {
    let web = service("a/web", 80, json!({})).to_string();
    let template =
        "apiVersion: v1\nkind: Service\nmetadata:\n  name: '{{ .Release.Name }}'\nspec: {type: LoadBalancer}";
    let files =
        [("app.yaml", "key: {{ read \"x\" | indent 4 }}\n  a: b"), ("chart/svc.yaml", template), ("web.json", &web)];
    let folder = folder(&files);
    let output = vipam(&format!("{PLAN} {}", folder.path().display()), "");
    assert_eq!(output.has(0, "app.yaml").has(0, "chart/svc.yaml").stdout.lines().count(), 2);
    vipam(&format!("{PLAN} {}/app.yaml", folder.path().display()), "").has(2, "app.yaml");
    vipam(&format!("{PLAN} --services {} -", folder.path().display()), &web).has(2, "app.yaml");

    std::fs::write(folder.path().join("typo.yaml"), "kind: Service\nspec:\n  type: LoadBalancer\n   ports: []")
        .unwrap();
    vipam(&format!("{PLAN} {}", folder.path().display()), "").has(2, "typo.yaml");
}

#[test]
fn plan_says_what_it_cannot_see() {
    let release = |name, values| {
        format!(
            "{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {{name: {name}}}, spec: {{values: {values}}}}}\n---\n"
        )
    };
    vipam(&format!("{PLAN} -"), release("dns", "{service: [{type: LoadBalancer}]}") + &release("edge", "{}"))
        .has(0, "that no file has, for HelmRelease dns, HelmRelease edge;");
    for empty in ["", "{apiVersion: v1, kind: List, items: []}"] {
        vipam(&format!("{PLAN} --services - tests/data/manifests.yaml"), empty).has(0, "standard input is empty");
    }
    vipam(&format!("{PLAN} -"), service("a/${APP}", 80, json!({})).to_string()).has(0, "become of Service a/${APP}");
    vipam("plan --settings - tests/data/manifests.yaml", "cidr-global: 192.0.2.200/28").has(0, "host bits");
}

#[test]
fn plan_says_when_a_pinned_address_went_to_an_earlier_service() {
    let mut pinned = service("b/dns", 53, json!({}));
    pinned["metadata"]["annotations"] = json!({"metallb.io/loadBalancerIPs": "192.0.2.191"});
    vipam(&format!("{PLAN} ../examples/services/plain.yaml -"), pinned.to_string()).has(1, "`vipam import --pin`");
}

#[test]
fn plan_denies_what_the_api_server_would_refuse_for_its_name() {
    let long = format!("a/{}", "x".repeat(64));
    let names = ["a/Web", "a/web.example", "a/", &long, "A_b/web", "a/web"];
    let addresses = planned("cidr-global: 192.0.2.1/32", names.map(|key| service(key, 80, json!({}))));
    assert_eq!(addresses, ["denied", "denied", "denied", "denied", "denied", "192.0.2.1"]);
    vipam(&format!("{PLAN} -"), service("a/3d", 80, json!({})).to_string()).has(0, "RelaxedServiceNameValidation");
}

#[test]
fn plan_points_to_the_lock_until_there_is_one() {
    let plan = "plan --settings ../examples/gitops/values.yaml ../examples/gitops/apps";
    vipam(plan, "").has(1, "assigned it: 192.0.2.228 of ingress/internal").has(1, "depends on the order of creation");
    let locked = vipam(&format!("{plan} --settings ../examples/gitops/vipam.lock.yaml"), "");
    assert!(locked.stderr.is_empty() && !locked.has(0, "reserved").stdout.contains("warning"), "{locked:?}");
}

#[test]
fn plan_goes_by_the_charts_memory_unless_the_values_turn_that_off() {
    let memory = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: vipam, name: vipam-memory}, \
        data: {holders: '192.0.2.15 default/plain 2026-03-01T09:00:00Z 2026-04-01T09:00:00Z'}}";
    let files = folder(&[("memory.yaml", memory)]);
    let plan = |flags: &str, values: &str| {
        let values = format!("{{addresses: 192.0.2.10-192.0.2.19, settings: {{order: ascending}}, {values}}}");
        vipam(&format!("plan --settings - {flags} ../examples/services/plain.yaml"), values)
    };
    let services = format!("--services {}", files.path().display());
    plan(&services, "").has(0, "192.0.2.15");
    plan(&services, "remember: false").has(0, "192.0.2.10");
    plan(&services, "reconciler: {enabled: false}").has(0, "192.0.2.10");
    plan("", "remember: true").has(0, "the memory is left out");
}
