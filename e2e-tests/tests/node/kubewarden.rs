//! Kubewarden's controller, policy-server and audit scanner, installed from their own charts.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use vipam_e2e::{
    Network, Node, Process, addresses, eventually, in_parallel, isolated, load_balancer, run, source, yaml,
};

use crate::load::{holdings, moves_and_duplicates_nothing};
use crate::{follow_notes, helm_upgrade, required, settings};

const RECHECK: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/clusterwide-vipam-recheck";
const SERVER_IMAGE: &str = "registry.example.com/policy-server:v1";

/// The bcrypt hash of the password "secret".
const HTPASSWD: &str = "vipam:$2b$05$N.uPVCfMNu6PbyWGgp.KQ.qtBMUihUlxQ13sFbhZaDYygTaeX/zTm";

/// A private registry with the cluster's own CA. It is on the node's address, since Pods cannot reach its loopback.
struct Registry {
    host: String,
    _process: Process,
}

impl Registry {
    fn start(node: &Node) -> Self {
        let host = format!("{}:5000", Network::IPV4.node);
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": node.path("registry")}},
            "http": {"addr": host, "tls": {"certificate": node.pki.certificate, "key": node.pki.key}},
            "auth": {"htpasswd": {"realm": "lab", "path": node.write("htpasswd", HTPASSWD)}},
        });
        let mut command = node.command("docker-registry");
        command.arg("serve").arg(node.write("registry.json", &config.to_string()));
        let mut process = Process::spawn(command, &node.path("registry.log"));
        process.wait_until("the registry listens", || std::net::TcpStream::connect(&host).is_ok());

        let login = json!({"auths": {&host: {"auth": "dmlwYW06c2VjcmV0"}}}).to_string();
        node.write("config.json", &login);
        node.write(
            "sources.yaml",
            &json!({"source_authorities": {&host: [{"type": "Path", "path": node.pki.ca}]}}).to_string(),
        );
        node.api.create_namespace("kubewarden", json!({}));
        let from_file = "--type=kubernetes.io/dockerconfigjson --from-file=.dockerconfigjson=config.json";
        node.kubectl(&format!("create secret generic -n kubewarden registry {from_file}"), "").ok();
        Self { host, _process: process }
    }

    /// Runs shell commands in `folder`, with this registry in the place of the README's.
    fn run(&self, node: &Node, folder: &Path, commands: &str) -> vipam_e2e::Output {
        let path = format!("{}:{}", required("KWCTL").parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = node.command("sh");
        shell
            .current_dir(folder)
            .env("PATH", path)
            .env("DOCKER_CONFIG", node.path(""))
            .env("SOURCES", node.path("sources.yaml"));
        run(shell.args(["-ec", &commands.replace("registry.example.com", &self.host)]), "").exits(0)
    }

    /// What a PolicyServer needs to pull from it.
    fn access(&self, node: &Node) -> Value {
        json!({"imagePullSecret": "registry", "sourceAuthorities": {&self.host: [fs::read_to_string(&node.pki.ca).unwrap()]}})
    }
}

fn install_kubewarden(node: &Node, registry: &Registry) {
    for (variable, name) in [
        ("KUBEWARDEN_CONTROLLER", "controller"),
        ("POLICY_SERVER", "policy-server"),
        ("AUDIT_SCANNER", "audit-scanner"),
    ] {
        node.load_program(&format!("registry.example.com/{name}:v1"), &required(variable), &format!("/{name}"));
    }
    let image = |name: &str| json!({"repository": name, "tag": "v1"});
    let global = json!({"cattle": {"systemDefaultRegistry": "registry.example.com"}});
    let mut server = registry.access(node);
    server["image"] = image("policy-server");
    server["sourceAuthorities"] = json!([{"uri": registry.host, "certs": server["sourceAuthorities"][&registry.host]}]);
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
    node.api.get(RECHECK).ok();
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

#[test]
fn the_readmes_commands_end_with_an_active_policy() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4]);
        let registry = Registry::start(&node);
        install_kubewarden(&node, &registry);
        let holder = "metadata: {annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.200}}";
        ["default/twin-a", "default/twin-b"]
            .into_iter()
            .for_each(|key| _ = node.api.create(&load_balancer(key, holder)).ok());

        let readme = fs::read_to_string(source("README.md")).unwrap();
        let commands =
            readme.split("```sh\n").find(|block| block.starts_with("make push")).unwrap().split("```").next().unwrap();
        let install = registry.run(&node, &source(""), commands);
        assert!(follow_notes(&node, &install).starts_with("192.0.2.2"));
        let policy = node.api.get("/apis/policies.kubewarden.io/v1/clusteradmissionpolicies/vipam").ok();
        let registered =
            node.api.get("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/clusterwide-vipam").ok();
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
        let mut server = registry.access(&node);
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
        let module = |version: &str| format!("registry://{}/vipam/policy:v{version}", registry.host);
        let old = module("-released");
        let new = module(env!("CARGO_PKG_VERSION"));
        for (folder, module) in [(&released, &old), (&source(""), &new)] {
            registry.run(&node, folder, &format!("kwctl push --sources-path $SOURCES annotated-policy.wasm {module}"));
        }
        helm_upgrade(&node, &released.join("deploy/helm/vipam"), &settings(&node), &format!("module: '{old}'")).ok();
        wait_for_rollout(&node, |config| config.contains(&old));
        (0..8).for_each(|number| {
            _ = eventually("it is stored", || {
                Some(node.api.create(&load_balancer(&format!("default/old-{number}x"), "")))
                    .filter(|reply| reply.succeeded())
            })
        });

        moves_and_duplicates_nothing(&node.api, "the upgrade on Kubewarden", || {
            helm_upgrade(&node, &source("deploy/helm/vipam"), &settings(&node), &format!("module: '{new}'")).ok();
            wait_for_rollout(&node, |config| config.contains(&new));
        });
        keys_at_once_get_no_duplicate(&node);
        moves_and_duplicates_nothing(&node.api, "this chart with the released module", || {
            helm_upgrade(&node, &source("deploy/helm/vipam"), &settings(&node), &format!("module: '{old}'")).ok();
            wait_for_rollout(&node, |config| config.contains(&old) && !config.contains(&new));
        });
        helm_upgrade(&node, &source("deploy/helm/vipam"), &settings(&node), &format!("module: '{new}'")).ok();
        wait_for_rollout(&node, |config| config.contains(&new));
        moves_and_duplicates_nothing(&node.api, "the rollback on Kubewarden", || {
            node.helm(&["rollback", "vipam", "1", "-n", "vipam"], "").ok();
            wait_for_rollout(&node, |config| config.contains(&old) && !config.contains("recheck"));
        });
        assert_eq!(node.api.get(RECHECK).code, 404);
    });
}
