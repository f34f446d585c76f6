//! A control plane with vipam installed from its chart.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::control_plane::url;
use crate::{
    Api, ControlPlane, Host, HostKind, Process, Recheck, binary, eventually, free_port, load_balancer, module, source,
    yaml,
};

/// The chart is installed for real, and a local process with the chart's ServiceAccount stands in for its Pods.
pub struct Lab {
    pub host: Host,
    pub plane: ControlPlane,
}

impl Deref for Lab {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Lab {
    /// `settings` is YAML.
    pub fn start(settings: &str) -> Self {
        Self::install(ControlPlane::start(1), HostKind::from_environment(""), settings)
    }

    pub fn install(plane: ControlPlane, kind: HostKind, settings: &str) -> Self {
        let port = free_port();
        let settings = yaml(settings);
        println!("host: {}", kind.name());
        plane.install_chart(port, &kind, &settings);
        let kubeconfig = plane.kubeconfig_for("vipam/vipam-webhook", plane.servers[0].port);
        let mut host = Host::spawn(&plane, kind, port, &kubeconfig, &module(), &settings);
        host.wait_until_ready();
        plane.wait_until_policy_answers();
        Self { host, plane }
    }

    pub fn configure(&mut self, settings: &str) {
        self.plane.install_chart(self.host.port, &self.host.kind, &yaml(settings));
        self.host.configure(&self.plane, &yaml(settings));
        self.wait_until_policy_answers();
    }
}

impl ControlPlane {
    /// Installs or upgrades the release `vipam`, for a host on `port`.
    pub fn install_chart(&self, port: u16, kind: &HostKind, settings: &Value) {
        if matches!(kind, HostKind::PolicyServer(..)) {
            Recheck::of(self, settings).register(self, port);
        }
        let values = json!({
            "settings": settings,
            "runtime": "webhook",
            "image": {"repository": "registry.example.com/vipam"},
            "webhook": {"url": url(port) + kind.route(), "caBundle": self.pki.ca_bundle()},
            "reconciler": {"enabled": true, "extraArgs": ["--publish-status"]},
        });
        let chart = source("deploy/helm/vipam").display().to_string();
        self.helm(
            &["upgrade", "--install", "vipam", &chart, "--namespace=vipam", "--create-namespace", "--values=-"],
            &values.to_string(),
        )
        .ok();
    }

    /// Runs the reconciler as the chart's Pod does by default, with its settings and rights. Returns once it leads.
    pub fn start_reconciler(&self) -> Process {
        let chart = self.api.get("/api/v1/namespaces/vipam/configmaps/vipam-settings").ok();
        let settings = self.write("reconciler.yaml", chart["data"]["settings.yaml"].as_str().unwrap());
        let port = free_port();
        let mut command = self.command(binary("vipam"));
        command.env("KUBECONFIG", self.kubeconfig_for("vipam/vipam-reconciler", self.servers[0].port));
        command.args(["reconcile", "--watch", "--lease=vipam/vipam-reconciler", "--settings"]).arg(settings);
        command.arg(format!("--health-listen=127.0.0.1:{port}"));
        let mut process = Process::spawn(command, &self.path(&format!("reconciler-{port}.log")));
        let health = Api::new(&format!("http://127.0.0.1:{port}"), &self.pki, json!({}));
        process.wait_until("the reconciler works", || health.get("/metrics").message().contains("vipam_duplicates"));
        process
    }

    /// API servers learn of a webhook from a watch of their own.
    pub fn wait_until_policy_answers(&self) {
        let contradiction =
            "metadata: {annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.1}}, spec: {loadBalancerIP: 192.0.2.2}";
        for server in &self.servers {
            let denies = || {
                server.api.dry_run(&load_balancer("default/probe", contradiction)).message().contains("is not among")
            };
            eventually("the policy answers", || denies().then_some(()));
        }
    }
}
