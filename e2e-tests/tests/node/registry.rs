//! A private registry with the cluster's own CA, and what `make publish` puts there.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use vipam_e2e::{Node, Output, Process, binary, run, source};

/// The bcrypt hash of the password in [`Node::LOGIN`].
const HTPASSWD: &str = "vipam:$2b$05$N.uPVCfMNu6PbyWGgp.KQ.qtBMUihUlxQ13sFbhZaDYygTaeX/zTm";

/// It is on the node's address, since Pods cannot reach its loopback.
pub struct Registry<'a> {
    node: &'a Node,
    _process: Process,
}

impl<'a> Registry<'a> {
    pub fn start(node: &'a Node) -> Self {
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": node.path("registry")}},
            "http": {"addr": Node::REGISTRY, "tls": {"certificate": node.pki.certificate, "key": node.pki.key}},
            "auth": {"htpasswd": {"realm": "lab", "path": node.write("htpasswd", HTPASSWD)}},
        });
        let mut command = node.command("docker-registry");
        command.arg("serve").arg(node.write("registry.json", &config.to_string()));
        let mut process = Process::spawn(command, &node.path("registry.log"));
        process.wait_until("the registry listens", || std::net::TcpStream::connect(Node::REGISTRY).is_ok());
        node.write("config.json", &json!({"auths": {Node::REGISTRY: {"auth": Node::LOGIN}}}).to_string());
        Self { node, _process: process }
    }

    /// Runs shell commands in the checkout, as somebody who has logged in, with this registry in the README's place.
    pub fn run(&self, commands: &str) -> Output {
        let mut shell = self.node.command("sh");
        shell.current_dir(source("")).env("DOCKER_CONFIG", self.node.path("")).env("SSL_CERT_FILE", &self.node.pki.ca);
        run(shell.args(["-ec", &commands.replace("registry.example.com", Node::REGISTRY)]), "")
    }

    /// The README's `make publish`, but with the programs that are built already, for this machine alone.
    pub fn publish(&self) {
        self.publish_with("");
    }

    pub fn publish_with(&self, variables: &str) {
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let programs = self.node.path("programs");
        let mut stage = Command::new(source("scripts/stage.sh"));
        run(stage.arg(programs.join(architecture)).args(["vipam", "vipam-webhook"].map(binary)), "").ok();
        let built = format!(
            "-o programs -o annotated-policy.wasm PROGRAMS={} ARCHITECTURES={architecture}",
            programs.display()
        );
        let authority = format!("CA_FILE={}", self.node.pki.ca.display());
        self.run(&format!(
            "unset SSL_CERT_FILE MAKEFLAGS; {} {built} {authority} {variables}",
            from_readme("make publish")
        ))
        .ok();
    }

    /// Stores the login as the Secret `registry`, and returns what a PolicyServer needs to pull from here.
    pub fn access_from(&self, namespace: &str) -> Value {
        self.node.kubectl(&format!("create namespace {namespace}"), "");
        let login = "--type=kubernetes.io/dockerconfigjson --from-file=.dockerconfigjson=config.json";
        let authority = format!("--from-file=ca.crt={}", self.node.pki.ca.display());
        self.node.kubectl(&format!("create secret generic -n {namespace} registry {login} {authority}"), "").ok();
        let pem = fs::read_to_string(&self.node.pki.ca).unwrap();
        json!({"imagePullSecret": "registry", "sourceAuthorities": {Node::REGISTRY: [pem]}})
    }
}

/// The README's first command that starts so, without its comment.
pub fn from_readme(start: &str) -> String {
    let readme = fs::read_to_string(source("README.md")).unwrap().replace("\\\n", "");
    let line = readme.lines().map(|line| line.trim_start_matches("$ ")).find(|line| line.starts_with(start)).unwrap();
    line.split(" #").next().unwrap().to_owned()
}
