use serde_json::{Value, json};
use vipam::names;

use super::yaml;

/// A Service as a client sends it.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest(pub Value);

/// A LoadBalancer on 80/TCP named `namespace/name`.
pub fn lb(key: &str) -> Manifest {
    let (namespace, name) = key.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": name});
    Manifest(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "LoadBalancer"}}))
        .ports("80")
}

impl Manifest {
    /// Applies a JSON merge patch, in which null removes.
    pub fn merge(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.0, &patch);
        self
    }

    pub fn annotate(self, key: &str, value: impl Into<Value>) -> Self {
        self.merge(json!({"metadata": {"annotations": {key: value.into()}}}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn spec(self, fields: &str) -> Self {
        self.merge(json!({"spec": yaml(&format!("{{{fields}}}"))}))
    }

    pub fn ips(self, addresses: &str) -> Self {
        self.annotate(names::ADDRESSES, addresses)
    }

    pub fn field(self, address: &str) -> Self {
        self.merge(json!({"spec": {"loadBalancerIP": address}}))
    }

    /// As `kubectl get -o yaml` shows a Service to which vipam assigned `address`.
    pub fn exported(self, address: &str) -> Self {
        self.ips(address).field(address).annotate(names::ASSIGNED, address)
    }

    pub fn sharing(self, key: &str) -> Self {
        self.annotate(names::SHARING_KEY, key)
    }

    pub fn families(self, policy: &str) -> Self {
        self.spec(&format!("ipFamilyPolicy: {policy}"))
    }

    /// Such as `80 53/UDP`.
    pub fn ports(self, ports: &str) -> Self {
        let port = |text: &str| {
            let (number, protocol) = text.split_once('/').unwrap_or((text, "TCP"));
            json!({"name": text, "port": number.parse::<u16>().unwrap(), "protocol": protocol})
        };
        self.merge(json!({"spec": {"ports": ports.split(' ').map(port).collect::<Value>()}}))
    }

    pub fn status(self, address: &str) -> Self {
        self.merge(json!({"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}))
    }

    pub fn terminating(self) -> Self {
        self.merge(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}))
    }

    pub fn key(&self) -> String {
        let part = |name: &str| self.0["metadata"][name].as_str().unwrap_or_default();
        format!("{}/{}", part("namespace"), part("name"))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    pub fn addresses(&self) -> Option<&str> {
        self.annotation(names::ADDRESSES)
    }

    pub fn load_balancer_ip(&self) -> Option<&str> {
        self.0["spec"]["loadBalancerIP"].as_str()
    }

    pub fn cluster_ips(&self) -> Vec<String> {
        serde_json::from_value(self.0["spec"]["clusterIPs"].clone()).unwrap_or_default()
    }

    pub fn node_ports(&self) -> Vec<i64> {
        let spec = &self.0["spec"];
        let ports = spec["ports"].as_array().into_iter().flatten().map(|port| &port["nodePort"]);
        ports.chain([&spec["healthCheckNodePort"]]).filter_map(Value::as_i64).collect()
    }
}
