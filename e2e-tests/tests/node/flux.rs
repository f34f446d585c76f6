//! `examples/gitops` under Flux's own controllers. An OCI artifact stands in for the Git repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};
use vipam_e2e::{Network, Node, Process, addresses, free_port, isolated, source, yaml};

use crate::kubewarden::install_kubewarden;
use crate::registry::Registry;
use crate::required;

const KUSTOMIZATIONS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations";

struct Flux<'a> {
    node: &'a Node,
    registry: &'a Registry<'a>,
    checkout: PathBuf,
    _controllers: [Process; 3],
}

impl<'a> Flux<'a> {
    fn start(node: &'a Node, registry: &'a Registry, runtime: &str) -> Self {
        let folder = required("FLUX");
        node.kubectl(&format!("create -f {}", folder.display()), "").ok();
        node.kubectl("wait crd --all --for=condition=Established", "").ok();
        for namespace in ["flux-system", "vipam"] {
            registry.access_from(namespace);
        }
        let spawn = |name: &str, flags: &[String]| {
            let mut command = node.command(folder.join(format!("{name}-controller")));
            command.args(["--metrics-addr=0", "--health-addr=0"]).args(flags);
            command.env("RUNTIME_NAMESPACE", "flux-system").env("SSL_CERT_FILE", &node.pki.ca);
            Process::spawn(command, &node.path(&format!("{name}-controller.log")))
        };
        let storage = format!("127.0.0.1:{}", free_port());
        fs::create_dir(node.path("artifacts")).unwrap();
        let serving = [
            format!("--storage-addr={storage}"),
            format!("--storage-adv-addr={storage}"),
            format!("--storage-path={}", node.path("artifacts").display()),
        ];
        let eager = ["--requeue-dependency=2s".to_owned()];
        let _controllers = [spawn("source", &serving), spawn("kustomize", &eager), spawn("helm", &eager)];

        let flux = Self { node, registry, checkout: node.path("checkout"), _controllers };
        registry.run(&format!("cp -r examples/gitops {}", flux.checkout.display())).ok();
        flux.edit("values.yaml", "runtime: webhook", &format!("runtime: {runtime}"));
        flux.edit("release.yaml", "registry.example.com", Node::REGISTRY);
        flux.edit("release.yaml", "  ref:", "  secretRef: {name: registry}\n  ref:");
        let url = format!("oci://{}/cluster", Node::REGISTRY);
        let repository = json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "OCIRepository",
            "metadata": {"name": "flux-system", "namespace": "flux-system"},
            "spec": {"url": url, "interval": "2s", "secretRef": {"name": "registry"}},
        });
        flux.push();
        node.kubectl("create -f -", &repository.to_string()).ok();
        let syncs = fs::read_to_string(source("examples/gitops/flux.yaml")).unwrap();
        node.kubectl("create -f -", &syncs.replace("GitRepository", "OCIRepository")).ok();
        flux
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.checkout.join(file)).unwrap();
        assert!(text.contains(old), "{file} lacks {old}");
        fs::write(self.checkout.join(file), text.replacen(old, new, 1)).unwrap();
    }

    fn push(&self) -> String {
        let push = "oras push registry.example.com/cluster:latest --format 'go-template={{.digest}}' commit.tgz";
        let commands = format!("cd {}/.. && tar -czf commit.tgz -C checkout . && {push}", self.checkout.display());
        self.registry.run(&commands).ok().trim().to_owned()
    }

    /// Locks, commits, and waits until the cluster has exactly the lock's Services on the lock's addresses.
    fn commit(&self, what: &str) -> BTreeMap<String, String> {
        let started = Instant::now();
        self.node
            .vipam("lock --prune --settings checkout/values.yaml --file checkout/vipam.lock.yaml checkout/apps", "")
            .ok();
        let digest = self.push();
        let lock = yaml(&fs::read_to_string(self.checkout.join("vipam.lock.yaml")).unwrap());
        let entries = lock["settings"]["reservations"].as_object().unwrap().iter();
        let locked: BTreeMap<_, _> =
            entries.map(|(key, entry)| (key.clone(), entry[0].as_str().unwrap().to_owned())).collect();
        let status = || self.node.api.get(&format!("{KUSTOMIZATIONS}/apps")).ok()["status"].take();
        while !status()["lastAppliedRevision"].as_str().is_some_and(|revision| revision.ends_with(&digest)) {
            assert!(
                started.elapsed().as_secs() < 400,
                "{what}: {}",
                self.node.kubectl("get kustomizations,helmreleases -A", "").stdout
            );
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        assert_eq!(self.services(addresses), locked, "{what}");
        println!("seen: {what} converged in {} s", started.elapsed().as_secs());
        locked
    }

    fn services(&self, part: impl Fn(&Value) -> String) -> BTreeMap<String, String> {
        let key =
            |service: &Value| ["namespace", "name"].map(|part| service["metadata"][part].as_str().unwrap()).join("/");
        self.node.api.load_balancers().iter().map(|service| (key(service), part(service))).collect()
    }
}

fn follows_each_commit(node: &Node, registry: &Registry, runtime: &str) {
    registry.publish();
    let flux = Flux::start(node, registry, runtime);
    let first = flux.commit("the first sync");
    let versions = || flux.services(|service| service["metadata"]["resourceVersion"].to_string());
    let before = versions();
    flux.edit("apps/kustomization.yaml", "resources:", "# Nothing changes.\nresources:");
    flux.commit("a commit that changes nothing");
    assert_eq!(versions(), before);

    flux.edit("apps/dev/services.yaml", "  name: git\n", "  name: forge\n  annotations: {vipam.io/replaces: git}\n");
    assert_eq!(flux.commit("a rename")["dev/forge"], first["dev/git"]);

    let home = fs::read_to_string(flux.checkout.join("apps/home/services.yaml")).unwrap();
    let files = home.split("---\n").find(|document| document.contains("name: files")).unwrap();
    flux.edit("apps/home/services.yaml", &format!("---\n{files}"), "");
    let arrival = files.replace("  name: files\n", "  name: files\n  annotations: {vipam.io/replaces: home/files}\n");
    flux.edit("apps/dev/services.yaml", "---\n", &format!("---\n{arrival}---\n"));
    flux.edit("vipam.lock.yaml", "home/files", "dev/files");
    assert_eq!(flux.commit("a move to another namespace")["dev/files"], first["home/files"]);

    // Both take port 443.
    let pin = "{kube-vip.io/loadbalancerIPs: 192.0.2.228, vipam.io/replaces: ingress/internal}";
    flux.edit("apps/dev/services.yaml", "  name: registry\n", &format!("  name: registry\n  annotations: {pin}\n"));
    flux.edit("apps/dev/services.yaml", "port: 5000", "port: 443");
    flux.edit("apps/ingress/services.yaml", "192.0.2.228", "192.0.2.226");
    let last = flux.commit("a handover");
    assert_eq!([&last["dev/registry"], &last["ingress/internal"]], ["192.0.2.228", "192.0.2.226"]);
}

#[test]
fn on_the_webhook() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4]);
        follows_each_commit(&node, &Registry::start(&node), "webhook");
    });
}

#[test]
fn on_kubewarden() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4]);
        let registry = Registry::start(&node);
        install_kubewarden(&node, &registry);
        follows_each_commit(&node, &registry, "kubewarden");
    });
}
