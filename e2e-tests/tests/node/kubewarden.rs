//! Kubewarden's controller, policy-server and audit scanner, installed from their own charts.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use vipam_e2e::{
    Network, Node, addresses, eventually, in_parallel, isolated, load_balancer, readme_block, source, yaml,
};

use crate::load::{holdings, moves_and_duplicates_nothing};
use crate::registry::{Registry, from_readme};
use crate::{IMAGE, follow_notes, helm_upgrade, load_image, required, settings};

const SERVER_IMAGE: &str = "registry.example.com/policy-server:v1";

/// What Kubewarden has registered for a policy. It puts `clusterwide-` before the name, and from 1.37.2 `kw.cap.`.
fn registration(node: &Node, kind: &str, policy: &str) -> Option<Value> {
    let path = |prefix| format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{prefix}{policy}");
    let mut replies = ["clusterwide-", "kw.cap."].into_iter().map(|prefix| node.api.get(&path(prefix)));
    replies.find(|reply| reply.succeeded()).map(|reply| reply.body)
}

/// Returns what a PolicyServer needs to pull from `registry`.
pub fn install_kubewarden(node: &Node, registry: &Registry) -> Value {
    for (variable, name) in [
        ("KUBEWARDEN_CONTROLLER", "controller"),
        ("POLICY_SERVER", "policy-server"),
        ("AUDIT_SCANNER", "audit-scanner"),
    ] {
        node.load_program(&format!("registry.example.com/{name}:v1"), &required(variable), &format!("/{name}"));
    }
    let image = |name: &str| json!({"repository": name, "tag": "v1"});
    let global = json!({"cattle": {"systemDefaultRegistry": "registry.example.com"}});
    let access = registry.access_from("kubewarden");
    let mut server = access.clone();
    server["image"] = image("policy-server");
    server["sourceAuthorities"] =
        json!([{"uri": Node::REGISTRY, "certs": server["sourceAuthorities"][Node::REGISTRY]}]);
    for (chart, values) in [
        ("crds", json!({})),
        (
            "controller",
            json!({"global": global, "image": image("controller"), "auditScanner": {"image": image("audit-scanner")}}),
        ),
        ("defaults", json!({"global": global, "policyServer": server})),
    ] {
        let name = format!("kubewarden-{chart}");
        let charts = required("KUBEWARDEN_CHARTS");
        let chart = charts.join(&name).display().to_string();
        // Their hooks need images of other projects. The controller's webhook answers a little after it is ready.
        let arguments =
            ["upgrade", "--install", &name, &chart, "-n", "kubewarden", "--no-hooks", "--wait", "--values=-"];
        let mut last = node.helm(&arguments, &values.to_string());
        eventually("its chart is installed", || {
            if last.stderr.contains("failed calling webhook") {
                last = node.helm(&arguments, &values.to_string());
                return None;
            }
            Some(())
        });
        last.ok();
    }
    access
}

/// Waits until every policy-server Pod has `version` of the module or of the settings.
fn wait_for_rollout(node: &Node, is_new: impl Fn(&str) -> bool) {
    eventually("the policy-server has its new configuration", || {
        is_new(&node.kubectl("get configmaps -n kubewarden -o json", "").ok()).then_some(())
    });
    std::thread::sleep(std::time::Duration::from_secs(5));
    node.kubectl("rollout status deployment -n kubewarden --timeout=4m", "").ok();
    let wait = "wait clusteradmissionpolicy --all --for=condition=PolicyUniquelyReachable --timeout=4m";
    node.kubectl(wait, "").ok();
    node.wait_until_policy_answers();
}

/// The guards alone do not keep these apart.
fn keys_at_once_get_no_duplicate(node: &Node) {
    assert!(registration(node, "validating", "vipam-recheck").is_some());
    for round in 0..20 {
        let name = |racer: usize| format!("default/key-{round}-{racer}x");
        in_parallel(5, 5, |racer| {
            let keyed = format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}-{racer}}}}}, spec: {{ports: [{{port: 8{racer}}}]}}"
            );
            node.api.create(&load_balancer(&name(racer), &keyed))
        });
        let now = holdings(&node.api);
        assert_eq!(BTreeSet::from_iter(now.values()).len(), now.len(), "{now:?}");
        (0..5).for_each(|racer| _ = node.api.delete(&name(racer)));
    }
}

/// By the memory, since a fresh pick would give the Service what it would have had at first.
fn gets_its_address_back(node: &Node, key: &str) {
    let leave = format!("metadata: {{annotations: {{vipam.io/reassign: '{}'}}}}", node.api.addresses(key));
    let moved = addresses(&node.api.patch(key, &leave).ok());
    let record = || node.api.get("/api/v1/namespaces/vipam/configmaps/vipam-memory").body.to_string();
    eventually("the move is recorded", || record().contains(&format!("{moved} {key} ")).then_some(()));
    node.api.delete(key).ok();
    // The policy-server keeps the ConfigMap for five seconds.
    std::thread::sleep(std::time::Duration::from_secs(6));
    assert_eq!(addresses(&node.api.create(&load_balancer(key, "")).ok()), moved);
}

/// The Services that the audit reports as failed, after one run of its CronJob.
fn audit(node: &Node) -> Vec<String> {
    let mut job = yaml(
        &node.kubectl("create job -n kubewarden audit --from=cronjob/audit-scanner --dry-run=client -o json", "").ok(),
    );
    // The cluster has no DNS.
    let address = node.api.service("kubewarden/policy-server-default").ok()["spec"]["clusterIP"].take();
    job["spec"]["template"]["spec"]["hostAliases"] =
        json!([{"ip": address, "hostnames": ["policy-server-default.kubewarden.svc"]}]);
    node.kubectl("create -f -", &job.to_string()).ok();
    node.kubectl("wait -n kubewarden job/audit --for=condition=Complete --timeout=3m", "").ok();

    let reports = node.api.get("/apis/openreports.io/v1alpha1/reports").ok()["items"].take();
    let reports = reports.as_array().unwrap();
    assert!(reports.iter().any(|report| report["summary"]["pass"] == 1), "{reports:?}");
    let failed = reports
        .iter()
        .filter(|report| report["results"].as_array().into_iter().flatten().any(|each| each["result"] != "pass"));
    let mut names: Vec<_> = failed.map(|report| report["scope"]["name"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

/// The README's first steps.
fn as_the_module_alone(node: &Node) {
    let policy = readme_block("kind: ClusterAdmissionPolicy").replace("registry.example.com", Node::REGISTRY);
    node.kubectl("apply -f -", &policy).ok();
    node.kubectl(from_readme("kubectl wait").trim_start_matches("kubectl "), "").ok();
    node.wait_until_policy_answers();
    node.kubectl("apply -f -", &readme_block("kind: Service\n")).ok();
    assert!(node.api.addresses("default/web").starts_with("192.0.2.2"));
    node.vipam("doctor", "").exits(1).says("the recheck is not installed");
    node.kubectl("delete clusteradmissionpolicy/vipam service/web", "").ok();
    let is_gone = || node.api.dry_run(&load_balancer("default/new", "")).body["spec"]["clusterIP"].is_string();
    eventually("the policy is gone", || (registration(node, "mutating", "vipam").is_none() && is_gone()).then_some(()));
}

#[test]
fn the_readmes_commands_end_with_an_active_policy() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4]);
        let registry = Registry::start(&node);
        let mut server = install_kubewarden(&node, &registry);
        registry.publish();
        as_the_module_alone(&node);

        let holder = "metadata: {annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.200}}";
        ["default/twin-a", "default/twin-b"]
            .into_iter()
            .for_each(|key| _ = node.api.create(&load_balancer(key, holder)).ok());
        node.api.create(&load_balancer("default/early", "")).ok();

        let backwards = format!("{} --set addresses=192.0.2.9-192.0.2.1", from_readme("helm install"));
        registry.run(&backwards).exits(1).says("ends before it starts");
        assert_eq!(node.kubectl("get clusteradmissionpolicy -o name", "").ok(), "");
        node.helm(&["uninstall", "vipam", "-n", "vipam"], "").ok();
        let install = registry.run(&from_readme("helm install")).exits(0);
        node.helm(&["test", "vipam", "-n", "vipam"], "").ok();
        assert!(follow_notes(&node, &install).starts_with("192.0.2.2"));
        eventually("the reconciler has served it", || (!node.api.addresses("default/early").is_empty()).then_some(()));
        let policy = node.api.get("/apis/policies.kubewarden.io/v1/clusteradmissionpolicies/vipam").ok();
        let registered = registration(&node, "mutating", "vipam").unwrap();
        let conditions = &registered["webhooks"][0]["matchConditions"];
        assert!(conditions[1]["name"] == "needs-a-decision" && *conditions == policy["spec"]["matchConditions"]);

        (0..5).for_each(|number| _ = node.api.create(&load_balancer(&format!("default/web-{number}"), "")).ok());
        assert_eq!(audit(&node), ["twin-a", "twin-b"]);
        node.kubectl("delete service twin-a twin-b", "").ok();
        keys_at_once_get_no_duplicate(&node);
        let report = node.vipam("doctor -o json", "").exits(1).says("kube-vip was not found").stdout;
        assert!(!report.contains("recheck"), "{report}");

        let chart = source("deploy/helm/vipam");
        let module = format!("module: {}", policy["spec"]["module"]);
        let other = json!({"pools": [{"name": "other", "addresses": "198.51.100.0/24"}]});
        moves_and_duplicates_nothing(&node.api, "a change of settings", || {
            helm_upgrade(&node, &chart, &other, &module).ok();
            wait_for_rollout(&node, |config| config.contains("198.51.100.0/24"));
        });

        let before = holdings(&node.api);
        json_patch::merge(&mut server, &json!({"enabled": true, "replicas": 1, "image": SERVER_IMAGE}));
        for values in [format!("{module}, kubewarden: {{dedicatedServer: {server}}}"), module.clone()] {
            let upgrade = helm_upgrade(&node, &chart, &other, &values).exits(0);
            eventually("the old policies are gone", || {
                (node.kubectl("get clusteradmissionpolicy -o name", "").ok().lines().count() == 2).then_some(())
            });
            assert!(follow_notes(&node, &upgrade).starts_with("198.51.100."));
        }
        node.helm(&["uninstall", "vipam", "-n", "vipam", "--wait"], "").ok();
        let is_gone = || addresses(&node.api.dry_run(&load_balancer("default/new", "")).body).is_empty();
        eventually("the policy is gone", || is_gone().then_some(()));
        assert_eq!(holdings(&node.api), before);
    });
}

#[test]
fn the_released_policy_is_upgraded_and_rolled_back_under_load() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4]);
        let released = required("RELEASED_CHECKOUT");
        let registry = Registry::start(&node);
        install_kubewarden(&node, &registry);
        let module = |version: &str| format!("registry://{}/vipam/policy:v{version}", Node::REGISTRY);
        let old = module("-released");
        let new = module(env!("CARGO_PKG_VERSION"));
        let config = node.write("empty.json", "{}");
        for (checkout, name) in [(&released, &old), (&source(""), &new)] {
            let push = format!(
                "cd {} && oras push --disable-path-validation {} --config {}:application/vnd.wasm.config.v1+json \
                 annotated-policy.wasm:application/vnd.wasm.content.layer.v1+wasm",
                checkout.display(),
                name.trim_start_matches("registry://"),
                config.display()
            );
            registry.run(&push).ok();
        }
        helm_upgrade(&node, &released.join("deploy/helm/vipam"), &settings(&node), &format!("module: '{old}'")).ok();
        wait_for_rollout(&node, |config| config.contains(&old));
        (0..8).for_each(|number| {
            _ = eventually("it is stored", || {
                Some(node.api.create(&load_balancer(&format!("default/old-{number}x"), "")))
                    .filter(|reply| reply.succeeded())
            })
        });

        // The released chart has no image, and so no reconciler.
        load_image(&node);
        moves_and_duplicates_nothing(&node.api, "the upgrade on Kubewarden", || {
            let values = format!("module: '{new}', image: {{repository: {IMAGE}}}");
            helm_upgrade(&node, &source("deploy/helm/vipam"), &settings(&node), &values).ok();
            wait_for_rollout(&node, |config| config.contains(&new));
        });
        keys_at_once_get_no_duplicate(&node);
        gets_its_address_back(&node, "default/old-0x");
        moves_and_duplicates_nothing(&node.api, "the rollback on Kubewarden", || {
            node.helm(&["rollback", "vipam", "1", "-n", "vipam"], "").ok();
            wait_for_rollout(&node, |config| config.contains(&old) && !config.contains(&new));
        });
        keys_at_once_get_no_duplicate(&node);
    });
}
