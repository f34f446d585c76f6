//! `vipam plan`, `status` and `doctor` against a cluster.

use std::fs;

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, Lab, addresses, eventually, load_balancer, source};

use crate::chart::kubewarden_crds;
use crate::{LAN, key};

#[test]
fn plan_and_the_module_agree_on_every_example() {
    let mut lab = Lab::start(LAN);
    ["ingress", "dns", "payments", "tenants"].into_iter().for_each(|name| lab.api.create_namespace(name, json!({})));
    lab.api.create_namespace("front", json!({"zone": "dmz"}));
    let mut services = vec![
        load_balancer("ingress/controller", ""),
        load_balancer("dns/tcp", "spec: {ports: [{port: 53}]}"),
        load_balancer("dns/udp", "spec: {ports: [{port: 53, protocol: UDP}]}"),
        load_balancer("payments/api", ""),
        load_balancer("front/web", "metadata: {annotations: {vipam.io/pool: public}}"),
        load_balancer("tenants/a1", "metadata: {labels: {cluster.x-k8s.io/cluster-name: red}}"),
    ];
    let files = |folder: &str| {
        fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    };
    for file in files("examples/services") {
        services.push(vipam_e2e::yaml(&fs::read_to_string(file).unwrap()));
        services.last_mut().unwrap()["metadata"]["namespace"] = "default".into();
    }

    for example in files("examples") {
        lab.configure(&fs::read_to_string(&example).unwrap());
        let plan = lab.vipam("plan --cluster -o json -", &Value::from(services.clone()).to_string());
        let plan: Value = serde_json::from_str(&plan.stdout).unwrap();
        assert_eq!(plan["services"].as_array().unwrap().len(), services.len());
        for (service, planned) in services.iter().zip(plan["services"].as_array().unwrap()) {
            // Through kubectl, whose start-up gives any host's cache the time to see the Service before.
            let output = lab.kubectl("create -o json -f -", &service.to_string());
            if planned["admitted"] == true {
                let expected: Vec<String> = serde_json::from_value(planned["addresses"].clone()).unwrap();
                assert_eq!(
                    addresses(&serde_json::from_str(&output.ok()).unwrap()),
                    expected.join(","),
                    "{example:?} {}",
                    key(service)
                );
            } else {
                output.exits(1).says(planned["reason"].as_str().unwrap());
            }
        }
        services.iter().for_each(|service| _ = lab.api.delete(&key(service)));
    }
}

#[test]
fn status_and_doctor_see_the_cluster() {
    let plane = ControlPlane::start(1);
    plane
        .api
        .create(&load_balancer("default/stray", "metadata: {annotations: {kube-vip.io/loadbalancerIPs: 203.0.113.1}}"))
        .ok();
    let settings = "{outsidePools: reject, nodePortRange: 20000-22767, pools: [{name: tiny, addresses: 192.0.2.1}, {name: bad, addresses: [10.96.5.0/24, 192.0.2.50], autoAssign: false}]}";
    let lab = Lab::install(plane, vipam_e2e::HostKind::from_environment(""), settings);
    lab.api.create(&load_balancer("default/web", "")).ok();
    lab.vipam("status", "").exits(0).says("100%").says("default/web");
    lab.vipam("status 192.0.2.1 --context lab", "").exits(0).says("is held by default/web on 80/TCP");
    lab.vipam("status --context nowhere", "").exits(2);

    lab.api.post("/api/v1/nodes", &json!({"metadata": {"name": "n1"}, "status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.50"}]}})).ok();
    lab.kubectl("create deployment -n kube-system svclb-web --image=example.com/klipper-lb", "").ok();
    kubewarden_crds(&lab);
    let kubewarden = json!([
        {"apiVersion": "policies.kubewarden.io/v1", "kind": "PolicyServer", "metadata": {"name": "default"}, "spec": {"image": "i", "replicas": 1, "serviceAccountName": "powerless"}},
        {"apiVersion": "policies.kubewarden.io/v1", "kind": "ClusterAdmissionPolicy", "metadata": {"name": "vipam"},
         "spec": {"module": "m", "mode": "monitor", "mutating": true, "rules": [], "settings": vipam_e2e::yaml(settings)}},
    ]);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": kubewarden}).to_string();
    eventually("the kinds are known", || (lab.kubectl("apply -f -", &list).code == Some(0)).then_some(()));

    let report: Value = serde_json::from_str(&lab.vipam("doctor -o json", "").exits(1).stdout).unwrap();
    let findings = report["findings"].as_array().unwrap();
    for (check, text) in [
        ("dry-run", "has 0 of 1 left"),
        ("monitor-mode", "discards"),
        ("rbac", "kubewarden:powerless may not watch services"),
        ("rbac", "may not look at services"),
        ("cluster-ip-guard", "may not get servicecidrs"),
        ("cluster-ip-guard", "may not look at ipaddresses"),
        ("recheck", "is not installed"),
        ("other-allocator", "ServiceLB"),
        ("overlap", "node n1"),
        ("overlap", "10.96.0.0/16"),
        ("nearly-full", "tiny"),
        ("node-port-range", "outside nodePortRange 20000-22767"),
        ("recreate", "default/stray"),
    ] {
        assert!(
            findings.iter().any(|each| each["check"] == check && each["problem"].as_str().unwrap().contains(text)),
            "{check}: {report:#}"
        );
    }
    assert!(report["notes"].to_string().contains("default/stray holds 203.0.113.1, which is in no pool"), "{report:#}");
}

#[test]
fn doctor_checks_the_recheck() {
    let plane = ControlPlane::start(1);
    kubewarden_crds(&plane);
    let server = json!({"apiVersion": "policies.kubewarden.io/v1", "kind": "PolicyServer", "metadata": {"name": "default"},
        "spec": {"image": "i", "replicas": 1, "serviceAccountName": "policy-server"}});
    eventually("the kinds are known", || {
        (plane.kubectl("apply -f -", &server.to_string()).code == Some(0)).then_some(())
    });
    let chart = source("deploy/helm/vipam").display().to_string();
    let install = |recheck: bool| {
        let values =
            format!("{{module: m, kubewarden: {{recheck: {recheck}}}, settings: {{classes: [example.com/a], {LAN}}}}}");
        plane.helm(&["upgrade", "--install", "vipam", &chart, "--values=-"], &values).ok();
    };
    let says = |part: &str| -> String {
        let report: Value = serde_json::from_str(&plane.vipam("doctor -o json", "").stdout).unwrap();
        report[part]
            .as_array()
            .unwrap()
            .iter()
            .filter(|each| each["check"] == "recheck")
            .map(Value::to_string)
            .collect()
    };
    install(false);
    assert!(says("findings").is_empty() && says("notes").contains("kubewarden.recheck turns it on"));
    install(true);
    assert_eq!([says("findings"), says("notes")], ["", ""]);

    let spec = json!({"mode": "monitor", "module": "other", "settings": {"recheck": {"serviceAccount": {"namespace": "a", "name": "b"}}}});
    plane
        .api
        .merge("/apis/policies.kubewarden.io/v1/clusteradmissionpolicies/vipam-recheck", &json!({"spec": spec}))
        .ok();
    plane.kubectl("delete clusterrolebinding vipam-recheck-read", "").ok();
    let findings = says("findings");
    for text in [
        "monitor mode",
        "another module",
        "another account",
        "may not watch ipaddresses",
        "may not create subjectaccessreviews",
    ] {
        assert!(findings.contains(text), "{text}: {findings}");
    }

    // As `kwctl scaffold manifest` makes it, under another name, beside a stranger that has vipam in its own.
    plane.helm(&["uninstall", "vipam"], "").ok();
    let mut policy = crate::alone::readme_block("kind: ClusterAdmissionPolicy");
    json_patch::merge(
        &mut policy,
        &json!({"metadata": {"name": "ipam"}, "spec": {"module": "m", "matchConditions": null}}),
    );
    plane.kubectl("create -f -", &policy.to_string()).ok();
    json_patch::merge(
        &mut policy,
        &json!({"metadata": {"name": "protect-vipam"}, "spec": {"settings": {"pools": null, "deny": true}}}),
    );
    plane.kubectl("create -f -", &policy.to_string()).ok();
    let condition = json!({"type": "PolicyActive", "status": "False", "reason": "PolicyNotActive",
        "message": "not created yet", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let status = json!({"status": {"policyStatus": "pending", "conditions": [condition]}});
    plane.api.merge("/apis/policies.kubewarden.io/v1/clusteradmissionpolicies/ipam/status", &status).ok();
    plane
        .vipam("doctor", "")
        .exits(1)
        .says("ipam has no matchConditions")
        .says("ipam is not in force: not created yet")
        .says("the recheck is not installed")
        .says("provided IP is already allocated");
}

#[test]
fn doctor_checks_kube_vip_and_the_requests_that_were_never_followed() {
    let plane = ControlPlane::start(1);
    let from_before =
        "metadata: {labels: {implementation: kube-vip}, annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.5,
        vipam.io/assigned: 192.0.2.5, lbipam.cilium.io/ips: 192.0.2.6, vipam.io/sharing_key: k}}";
    plane.api.create(&load_balancer("default/web", from_before)).ok();
    let lab = Lab::install(plane, vipam_e2e::HostKind::from_environment(""), LAN);
    lab.vipam("doctor", "").exits(1).says("default/web would get 192.0.2.6").says("did you mean vipam.io/sharing-key");
    lab.api.patch("default/web", "metadata: {annotations: {lbipam.cilium.io/ips: null}}").ok();
    crate::explain::bring_up(&lab);
    lab.vipam("doctor", "").exits(0).says("the reconciler publishes the status").says("scan: exposed would be safe");

    lab.kubectl("delete deployment -n vipam vipam-reconciler", "").ok();
    lab.vipam("doctor", "").exits(1).says("kube-vip was not found");
    let with = |version: &str, flags: &str| {
        lab.kubectl("delete deployment kube-vip --ignore-not-found", "").ok();
        lab.kubectl(
            &format!("create deployment kube-vip --image=example.com/kube-vip:{version} -- manager {flags}"),
            "",
        )
        .ok();
        lab.vipam("doctor", "")
    };
    with("v1.2.3", "--controlplane --address=192.0.2.79").exits(1).says("announces no Services").says("has 192.0.2.79");
    with("v1.2.3", "--services --lbClassOnly").exits(1).says("without a class, such as default/web");
    with("v0.5.0", "--services").exits(1).says("does not read kube-vip.io/loadbalancerIPs");
    with("v1.0.4", "--services").exits(0).says("upgrade it to v1.1.2");

    lab.api.create(&load_balancer("default/inner", "spec: {type: ClusterIP, externalIPs: [192.0.2.9]}")).ok();
    with("v1.2.3", "--services").exits(0).says("scan: exposed is not safe here");
    lab.write("exposed.yaml", &format!("{{scan: exposed, {LAN}}}"));
    lab.vipam("doctor --settings exposed.yaml", "").exits(1).says("default/inner holds 192.0.2.9");
}
