//! The neighbours and the backends, as Pods.

use std::path::Path;

use serde_json::{Value, json};
use vipam_e2e::{Network, Node, addresses, eventually, load_balancer, run, yaml};

/// Runs `image` in `kube-system` as an administrator. `pod` and `container` are merged into the specs.
pub fn deploy(node: &Node, name: &str, image: &str, pod: Value, container: Value) {
    node.kubectl(&format!("create serviceaccount -n kube-system {name}"), "").ok();
    let account = format!("--serviceaccount=kube-system:{name}");
    node.kubectl(&format!("create clusterrolebinding {name} --clusterrole=cluster-admin {account}"), "").ok();
    let (mut spec, mut main) = (json!({"serviceAccountName": name}), json!({"name": name, "image": image}));
    json_patch::merge(&mut main, &container);
    json_patch::merge(&mut spec, &pod);
    spec["containers"] = json!([main]);
    roll_out(node, "kube-system", name, spec);
}

fn roll_out(node: &Node, namespace: &str, name: &str, pod: Value) {
    create_deployment(node, namespace, name, pod);
    node.kubectl(&format!("rollout status -n {namespace} deployment/{name} --timeout=2m"), "").ok();
}

pub fn create_deployment(node: &Node, namespace: &str, name: &str, mut pod: Value) {
    let labels = json!({"app": name});
    pod["terminationGracePeriodSeconds"] = 2.into();
    let spec = json!({"selector": {"matchLabels": labels}, "strategy": {"type": "Recreate"}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    node.api
        .post(
            &format!("/apis/apps/v1/namespaces/{namespace}/deployments"),
            &json!({"metadata": {"name": name}, "spec": spec}),
        )
        .ok();
}

/// Returns once the old Pods are gone.
pub fn scale(node: &Node, namespace: &str, name: &str, replicas: usize) {
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
    node.api.merge(&path, &json!({"spec": {"replicas": replicas}})).ok();
    eventually("it is scaled", || {
        let pods = node.kubectl(&format!("get pods -n {namespace} -o name"), "").ok();
        (pods.lines().filter(|pod| pod.starts_with(&format!("pod/{name}-"))).count() == replicas).then_some(())
    });
    node.kubectl(&format!("rollout status -n {namespace} deployment/{name} --timeout=2m"), "").ok();
}

/// A Pod that greets with its name.
pub fn backend(node: &Node, name: &str) {
    roll_out(
        node,
        "default",
        name,
        json!({"containers": [{"name": "main", "image": Node::PROBE, "args": ["serve", name]}]}),
    );
}

/// A LoadBalancer in `default` on `port`, in front of `backend`. `patch` is YAML.
pub fn in_front_of(backend: &str, name: &str, port: u16, patch: &str) -> Value {
    let spec = format!("spec: {{selector: {{app: {backend}}}, ports: [{{port: {port}, targetPort: 8080}}]}}");
    let mut service = load_balancer(&format!("default/{name}"), &spec);
    json_patch::merge(&mut service, &yaml(&format!("{{{patch}}}")));
    service
}

/// Waits until the client reaches `backend` through every address of `service`.
#[track_caller]
pub fn reaches(service: &Value, backend: &str) {
    let (list, port) = (addresses(service), service["spec"]["ports"][0]["port"].as_u64().unwrap() as u16);
    for address in list.split(',') {
        eventually(&format!("{address} answers"), || (Network::probe(address, port).stdout == backend).then_some(()));
    }
}

/// In ARP mode, with an election for each Service. Returns its version.
pub fn kube_vip(node: &Node, program: &Path) -> String {
    let about = run(node.command(program).arg("version"), "").ok();
    let version =
        about.split_whitespace().find(|word| word.starts_with('v') && word.contains('.')).unwrap_or("unknown");
    let image = format!("registry.example.com/kube-vip:{version}");
    node.load_program(&image, program, "/kube-vip");
    let variables = [
        ("vip_arp", "true"),
        ("vip_interface", Network::INTERFACE),
        ("vip_subnet", "32,128"),
        ("vip_nodename", "node"),
        ("svc_enable", "true"),
        ("svc_election", "true"),
    ];
    let container = json!({
        "args": ["manager"],
        "env": variables.map(|(name, value)| json!({"name": name, "value": value})),
        "securityContext": {"runAsUser": 0, "capabilities": {"add": ["NET_ADMIN", "NET_RAW"]}},
    });
    deploy(node, "kube-vip", &image, json!({"hostNetwork": true}), container);
    version.to_owned()
}
