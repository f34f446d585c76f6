//! The process that runs the module: vipam's webhook, or Kubewarden's policy-server.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::control_plane::url;
use crate::{Api, ControlPlane, Process, Recheck, binary, free_port, program, source, yaml};

#[derive(Clone, Debug)]
pub enum HostKind {
    /// With further flags.
    Webhook(Vec<String>),
    /// The program, and further flags.
    PolicyServer(PathBuf, Vec<String>),
}

impl HostKind {
    pub fn webhook(flags: &str) -> Self {
        Self::Webhook(flags.split_whitespace().map(String::from).collect())
    }

    pub fn policy_server() -> Option<Self> {
        program("POLICY_SERVER").map(|path| Self::PolicyServer(path, Vec::new()))
    }

    pub fn policy_server_with(workers: usize) -> Self {
        Self::PolicyServer(
            program("POLICY_SERVER").expect("POLICY_SERVER is set"),
            vec![format!("--workers={workers}")],
        )
    }

    /// policy-server if `POLICY_SERVER` names it, or else the webhook with `flags`.
    pub fn from_environment(flags: &str) -> Self {
        Self::policy_server().unwrap_or_else(|| Self::webhook(flags))
    }

    pub fn name(&self) -> &'static str {
        if matches!(self, Self::Webhook(_)) { "vipam-webhook" } else { "policy-server" }
    }

    pub fn route(&self) -> &'static str {
        if matches!(self, Self::Webhook(_)) { "/mutate" } else { "/validate/vipam" }
    }
}

pub struct Host {
    pub process: Process,
    pub kind: HostKind,
    pub port: u16,
    /// The port for health checks and metrics.
    pub health: Api,
    module: PathBuf,
}

impl Host {
    /// Returns at once; see [`Self::wait_until_ready`].
    pub fn spawn(
        plane: &ControlPlane,
        kind: HostKind,
        port: u16,
        kubeconfig: &Path,
        module: &Path,
        settings: &Value,
    ) -> Self {
        let health = free_port();
        let file = write_settings(plane, &kind, port, module, settings);
        let mut command = match &kind {
            HostKind::Webhook(flags) => {
                let mut command = plane.command(binary("vipam-webhook"));
                command.arg("--module").arg(module).arg("--settings").arg(file).args(flags);
                command.args([format!("--listen=127.0.0.1:{port}"), format!("--health-listen=127.0.0.1:{health}")]);
                command
            }
            HostKind::PolicyServer(path, flags) => {
                let mut command = plane.command(path);
                // It would log a backtrace for each get that finds nothing, which slows every create.
                command.args(flags).env_remove("RUST_BACKTRACE");
                // With a trust configuration of its own, it does not call Sigstore.
                command
                    .arg("--policies")
                    .arg(file)
                    .arg("--sigstore-trust-config")
                    .arg(plane.write("sigstore.json", "{}"));
                command.args([
                    "--addr=127.0.0.1",
                    &format!("--port={port}"),
                    &format!("--readiness-probe-port={health}"),
                ]);
                command
            }
        };
        command
            .env("KUBECONFIG", kubeconfig)
            .arg("--cert-file")
            .arg(&plane.pki.certificate)
            .arg("--key-file")
            .arg(&plane.pki.key);
        let process = Process::spawn(command, &plane.path(&format!("host-{port}.log")));
        let health = Api::new(&format!("http://127.0.0.1:{health}"), &plane.pki, json!({}));
        Self { process, kind, port, health, module: module.to_owned() }
    }

    pub fn url(&self) -> String {
        url(self.port) + self.kind.route()
    }

    /// A client that talks to the host as the API server does.
    pub fn client(&self, plane: &ControlPlane) -> Api {
        Api::new(&url(self.port), &plane.pki, json!({}))
    }

    pub fn wait_until_ready(&mut self) {
        let path = if matches!(self.kind, HostKind::Webhook(_)) { "/readyz" } else { "/readiness" };
        self.process.wait_until("the host is ready", || self.health.get(path).succeeded());
    }

    /// Changes the settings, and waits until the host has taken or refused them.
    pub fn configure(&mut self, plane: &ControlPlane, settings: &Value) {
        let loads = |process: &Process| process.log().matches(r#""what":"settings""#).count();
        if let HostKind::Webhook(_) = self.kind {
            let before = crate::eventually("the first load", || Some(loads(&self.process)).filter(|count| *count > 0));
            write_settings(plane, &self.kind, self.port, &self.module, settings);
            crate::eventually("the reload", || (loads(&self.process) > before).then_some(()));
        } else {
            write_settings(plane, &self.kind, self.port, &self.module, settings);
            self.process.restart();
        }
        self.wait_until_ready();
    }
}

fn write_settings(plane: &ControlPlane, kind: &HostKind, port: u16, module: &Path, settings: &Value) -> PathBuf {
    let metadata = yaml(&std::fs::read_to_string(source("metadata.yml")).unwrap());
    let policy = |settings: &Value, mutates: bool| {
        json!({
            "module": format!("file://{}", module.display()),
            "settings": settings,
            "allowedToMutate": mutates,
            "timeoutEvalSeconds": 8,
            "contextAwareResources": metadata["contextAwareResources"],
            "hostCapabilities": metadata["hostCapabilities"],
        })
    };
    let content = match kind {
        HostKind::Webhook(_) => settings.clone(),
        HostKind::PolicyServer(..) => {
            json!({"vipam": policy(settings, true), "recheck": policy(&Recheck::of(plane, settings).spec["settings"], false)})
        }
    };
    plane.write(&format!("host-{port}.yaml"), &content.to_string())
}
