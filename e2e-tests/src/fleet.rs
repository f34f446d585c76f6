//! Several replicas of a host behind one or more API servers.

use std::ops::Deref;

use serde_json::Value;

use crate::{ControlPlane, Host, HostKind, Proxy, free_port, module, yaml};

pub struct Fleet {
    pub replicas: Vec<Host>,
    /// Each replica's way to an API server.
    pub networks: Vec<Proxy>,
    /// Stands in for the chart's Service.
    pub balancer: Proxy,
    pub plane: ControlPlane,
    kind: HostKind,
    settings: Value,
}

impl Deref for Fleet {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Fleet {
    /// `settings` is YAML.
    pub fn start(replicas: usize, settings: &str) -> Self {
        Self::on(ControlPlane::start(2), HostKind::webhook("--drain=1"), replicas, settings)
    }

    pub fn on(plane: ControlPlane, kind: HostKind, replicas: usize, settings: &str) -> Self {
        let settings = yaml(settings);
        let ports: Vec<_> = (0..replicas).map(|_| free_port()).collect();
        let balancer = Proxy::start(ports.clone());
        plane.install_chart(balancer.port, &kind, &settings);
        let networks =
            (0..replicas).map(|index| Proxy::start(vec![plane.servers[index % plane.servers.len()].port])).collect();
        let mut fleet = Self { replicas: Vec::new(), networks, balancer, plane, kind, settings };
        fleet.replicas = ports.into_iter().enumerate().map(|(index, port)| fleet.spawn(index, port)).collect();
        fleet.replicas.iter_mut().for_each(Host::wait_until_ready);
        fleet.wait_until_policy_answers();
        fleet
    }

    fn spawn(&self, index: usize, port: u16) -> Host {
        let kubeconfig = self.kubeconfig_for("vipam/vipam-webhook", self.networks[index].port);
        Host::spawn(&self.plane, self.kind.clone(), port, &kubeconfig, &module(), &self.settings)
    }
}
