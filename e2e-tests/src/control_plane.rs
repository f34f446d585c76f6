//! kube-apiserver, and its etcd.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::api::kubeconfig;
use crate::etcd::Etcd;
use crate::{Api, Output, Pki, Process, eventually, free_port, run};

const ON_LOOPBACK: [&str; 3] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    // The default reconciler refuses to advertise a loopback address.
    "--endpoint-reconciler-type=none",
];

pub struct ApiServer {
    pub process: Process,
    pub port: u16,
    pub api: Api,
}

impl ApiServer {
    /// Kills it, and after that time starts it and waits until it is ready.
    pub fn interrupt(&mut self, time: Duration) {
        self.process.kill();
        std::thread::sleep(time);
        self.process.restart();
        self.wait_until_ready();
    }

    pub fn wait_until_ready(&mut self) {
        let api = &self.api;
        self.process.wait_until("the API server is ready", || {
            api.get("/readyz").succeeded() && api.service("default/kubernetes").succeeded()
        });
    }
}

/// The fields are dropped in this order, so the folder goes last.
pub struct ControlPlane {
    pub servers: Vec<ApiServer>,
    /// The first server, as an administrator.
    pub api: Api,
    pub kubeconfig: PathBuf,
    pub pki: Pki,
    etcd: Etcd,
    folder: TempDir,
}

impl ControlPlane {
    pub fn start(api_servers: usize) -> Self {
        Self::with_service_range(api_servers, "10.96.0.0/16,fd00:96::/108")
    }

    pub fn with_service_range(api_servers: usize, range: &str) -> Self {
        let mut flags = ON_LOOPBACK.map(String::from).to_vec();
        flags.push(format!("--service-cluster-ip-range={range}"));
        Self::start_with(api_servers, &flags)
    }

    /// `flags` say where the API server listens, and what its Services' ranges are.
    pub fn start_with(api_servers: usize, flags: &[String]) -> Self {
        let folder = tempfile::Builder::new().prefix("vipam-lab-").tempdir().unwrap();
        let path = folder.path();
        let pki = Pki::new(folder.path());
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        fs::write(path.join("tokens.csv"), format!("{token},admin,admin,system:masters\n")).unwrap();

        let etcd = Etcd::start(path, &pki);
        let start = |index| {
            let port = free_port();
            let mut command = api_server(path, &pki, &etcd.url, port);
            command.args(flags);
            let process = Process::spawn(command, &path.join(format!("apiserver-{index}.log")));
            let mut server = ApiServer { process, port, api: Api::new(&url(port), &pki, json!({"token": token})) };
            server.wait_until_ready();
            server
        };
        let servers: Vec<_> = (0..api_servers).map(start).collect();
        let kubeconfig = write_kubeconfig(path, "admin", servers[0].port, &pki, &token);
        Self { api: servers[0].api.clone(), servers, kubeconfig, pki, etcd, folder }
    }

    /// Stops the API servers, and starts them on a copy of the keys that has lower revisions.
    pub fn move_to_fresh_etcd(&mut self) {
        self.servers.iter_mut().for_each(|server| server.process.kill());
        self.etcd.start_afresh();
        self.servers.iter_mut().for_each(|server| server.process.restart());
        self.servers.iter_mut().for_each(ApiServer::wait_until_ready);
    }

    /// A path in the folder that goes away with the cluster.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        // Whole or not at all, as the kubelet updates a mounted file.
        fs::write(self.path("incoming"), text)
            .and_then(|()| fs::rename(self.path("incoming"), self.path(name)))
            .unwrap();
        self.path(name)
    }

    /// A kubeconfig for the ServiceAccount `namespace/name`, by way of `port`.
    pub fn kubeconfig_for(&self, account: &str, port: u16) -> PathBuf {
        let (namespace, name) = account.split_once('/').unwrap();
        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let reply =
            self.api.post(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"), &request).ok();
        write_kubeconfig(
            self.folder.path(),
            &format!("{name}-{port}"),
            port,
            &self.pki,
            reply["status"]["token"].as_str().unwrap(),
        )
    }

    /// Registers a kind with no schema, unless it is there. `api_version` may list several versions, as `group/v1,v2`.
    pub fn stand_in_crd(&self, api_version: &str, kind: &str, plural: &str, scope: &str) {
        let (group, versions) = api_version.split_once('/').unwrap();
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let version = |(index, name)| json!({"name": name, "served": true, "storage": index == 0, "schema": schema, "subresources": {"status": {}}});
        let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": versions.split(',').enumerate().map(version).collect::<Vec<_>>()});
        self.api.post(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec}),
        );
        let first = api_version.split(',').next().unwrap();
        eventually("the kind is served", || {
            self.api.get(&format!("/apis/{first}")).body.to_string().contains(plural).then_some(())
        });
    }

    /// A command that sees this cluster and nothing of the user's own configuration.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.path("cache"))
            .current_dir(self.folder.path());
        for variable in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
            command.env_remove(variable);
        }
        command
    }

    pub fn kubectl(&self, arguments: &str, input: &str) -> Output {
        run(self.command("kubectl").args(arguments.split(' ')), input)
    }

    pub fn helm(&self, arguments: &[&str], input: &str) -> Output {
        run(self.command("helm").args(arguments), input)
    }

    pub fn vipam(&self, arguments: &str, input: &str) -> Output {
        run(self.command(crate::binary("vipam")).args(arguments.split(' ')), input)
    }
}

pub(crate) fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}

fn write_kubeconfig(folder: &Path, name: &str, port: u16, pki: &Pki, token: &str) -> PathBuf {
    let path = folder.join(format!("{name}.kubeconfig"));
    fs::write(&path, kubeconfig(&url(port), pki, json!({"token": token})).to_string()).unwrap();
    path
}

fn api_server(folder: &Path, pki: &Pki, etcd: &str, port: u16) -> Command {
    let mut command = Command::new("kube-apiserver");
    command.args([
        &format!("--etcd-servers={etcd}"),
        &format!("--secure-port={port}"),
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
    ]);
    command.arg("--token-auth-file").arg(folder.join("tokens.csv")).arg("--cert-dir").arg(folder);
    command.arg("--tls-cert-file").arg(&pki.certificate).arg("--tls-private-key-file").arg(&pki.key);
    command
        .arg("--service-account-key-file")
        .arg(&pki.certificate)
        .arg("--service-account-signing-key-file")
        .arg(&pki.key);
    command
}
