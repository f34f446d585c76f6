//! The objects of the simulated cluster, and the requests that change them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::admit::{Context, Decision, admit, decide, questions};
use crate::cluster::{Cluster, Snapshot, View};
use crate::input::request::{Change, Request};
use crate::input::settings::Settings;
use crate::model::{AddressSet, Admission, Denial, Labels, Memory, Pools, Refusal, Service, ServiceKey, Traces};

/// The most nodePorts that the API server has left when the guard finds none: its band for hand-picked ones.
const SPARE_NODE_PORTS: usize = 128;

/// A cluster in memory, with vipam installed.
#[derive(Clone)]
pub struct Simulator {
    pub(super) settings: Settings,
    /// Empty if they cannot be read.
    pub(super) pools: Pools,
    pub(super) addresses_by_pool: BTreeMap<String, AddressSet>,
    pool_error: Option<String>,
    pub(super) snapshot: Snapshot,
    objects: BTreeMap<ServiceKey, Arc<Stored>>,
    applied: usize,
    without_node_port: usize,
}

/// A Service whole. As text, it takes a tenth of the memory that a `Value` would.
struct Stored {
    json: Box<str>,
    created: Option<String>,
}

impl Simulator {
    /// An empty cluster.
    pub fn new(settings: Settings) -> Self {
        let (pools, addresses_by_pool, pool_error, snapshot, objects, applied, without_node_port) = Default::default();
        let mut simulator =
            Self { settings, pools, addresses_by_pool, pool_error, snapshot, objects, applied, without_node_port };
        simulator.read_pools();
        simulator
    }

    /// The settings that are in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Puts other settings in force. As in a real cluster, that moves no Service.
    pub fn configure(&mut self, settings: Settings) {
        self.settings = settings;
        self.read_pools();
    }

    fn read_pools(&mut self) {
        let read = View::new(&self.settings, &self.snapshot, None).pools().cloned();
        self.pool_error = read.as_ref().err().map(Denial::to_string);
        self.pools = read.unwrap_or_default();
        self.addresses_by_pool = self.pools.iter().map(|pool| (pool.name.clone(), pool.addresses.clone())).collect();
    }

    /// Why the pools cannot be read, as when their ConfigMap is missing. Every question is then answered without any.
    pub fn pool_error(&self) -> Option<&str> {
        self.pool_error.as_deref()
    }

    /// Stores a Service without admission, in the place of any with its name.
    pub fn store(&mut self, object: &Value) -> serde_json::Result<()> {
        let json: Box<str> = object.to_string().as_str().into();
        let service = Service::from_json(&json)?;
        let created = object["metadata"]["creationTimestamp"].as_str().map(str::to_owned);
        self.objects.insert(service.key.clone(), Stored { json, created }.into());
        self.snapshot.set_service(service);
        Ok(())
    }

    /// Stores a Namespace's labels, and the one that the API server adds.
    pub fn set_namespace(&mut self, name: &str, mut labels: Labels) {
        labels.insert("kubernetes.io/metadata.name".into(), name.into());
        self.snapshot.set_namespace(name, labels);
    }

    /// Stores a ConfigMap's data.
    pub fn set_config_map(&mut self, namespace: &str, name: &str, data: Labels) {
        self.snapshot.set_config_map(namespace, name, data);
        if self.settings.config_map() == Some((namespace, name)) {
            self.read_pools();
        }
    }

    /// The cluster as the engine reads it.
    pub fn cluster(&self) -> &dyn Cluster {
        &self.snapshot
    }

    /// For the objects that the simulator keeps no index of: IPAddresses and the ServiceCIDR.
    pub fn snapshot_mut(&mut self) -> &mut Snapshot {
        &mut self.snapshot
    }

    /// What the policy would answer to a create of `object`, or to an update from `old`. It stores nothing.
    pub fn review(&self, object: &Value, old: Option<&Value>) -> Result<Admission, Refusal> {
        let operation = if old.is_some() { "UPDATE" } else { "CREATE" };
        // Only a Service that waits for `generateName` gets an address by the request's uid.
        let uid = format!("plan-{}", self.applied);
        let request = json!({"uid": uid, "operation": operation, "object": object, "oldObject": old});
        admit(&Request::parse(&request.to_string()), &self.settings, &self.snapshot)
    }

    /// Creates a Service, or replaces the one with its name, and stores what the policy makes of it.
    pub fn apply(&mut self, manifest: &Value) -> Result<Admission, Refusal> {
        let part = |name: &str| manifest["metadata"][name].as_str().unwrap_or_default().to_owned();
        let key = ServiceKey { namespace: part("namespace"), name: part("name") };
        let old = Some(self.object(&key)).filter(Value::is_object);
        let admission = self.review(manifest, old.as_ref())?;

        let mut object = admission.object.clone().unwrap_or_else(|| manifest.clone());
        if key.name.is_empty() && object["metadata"].is_object() {
            object["metadata"]["name"] = format!("{}{}", part("generateName"), self.applied).into();
        }
        if let Some(old) = &old {
            keep_server_fields(&mut object, old);
        }
        self.store(&object).map_err(|error| Refusal { message: error.to_string(), reason: "invalid", code: 400 })?;
        self.applied += 1;
        self.without_node_port += usize::from(admission.found_no_node_port);
        if self.has_run_out_of_node_ports() {
            // No real pick is left to foresee, and each search for a nodePort would visit every Service.
            self.settings.drop_node_port_guard();
        }
        Ok(admission)
    }

    /// Whether a real API server would have refused the last of the applied Services for want of a nodePort.
    pub fn has_run_out_of_node_ports(&self) -> bool {
        self.without_node_port > SPARE_NODE_PORTS
    }

    /// The stored Service of that name.
    pub fn service(&self, key: &ServiceKey) -> Option<&Service> {
        self.snapshot.service(key)
    }

    /// The same Service whole, or null.
    pub fn object(&self, key: &ServiceKey) -> Value {
        self.json(key).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub(super) fn json(&self, key: &ServiceKey) -> Option<&str> {
        Some(&self.objects.get(key)?.json)
    }

    /// In the order of their names.
    pub fn services(&self) -> impl Iterator<Item = &Service> {
        self.objects.keys().filter_map(|key| self.snapshot.service(key))
    }

    /// The Services that vipam serves, in the order of their names.
    pub fn served(&self) -> impl Iterator<Item = &Service> {
        self.services().filter(|service| self.settings.serves(service))
    }

    /// Its `creationTimestamp`. RFC 3339 times in UTC sort as text.
    pub fn created(&self, key: &ServiceKey) -> Option<&str> {
        self.objects.get(key)?.created.as_deref()
    }

    /// What the ConfigMap of the `memory` setting records.
    pub fn memory(&self) -> Memory {
        View::new(&self.settings, &self.snapshot, None).memory().clone()
    }

    /// The engine's decision on a change, in this cluster or another one with the same pools.
    pub(super) fn decide(&self, change: &Change, cluster: &Snapshot) -> Result<Decision, Denial> {
        decide(change, &Traces::default(), &self.view(change, cluster))
    }

    pub(super) fn ask<T>(&self, change: &Change, traces: &Traces, question: impl FnOnce(&Context) -> T) -> T {
        questions::ask(change, traces, &self.view(change, &self.snapshot), question)
    }

    fn view<'a>(&'a self, change: &'a Change, cluster: &'a Snapshot) -> View<'a> {
        View::new(&self.settings, cluster, Some(&change.incoming)).with_pools(&self.pools)
    }
}

/// What the API server keeps through an update that does not mention it.
fn keep_server_fields(stored: &mut Value, old: &Value) {
    stored["status"] = old["status"].clone();
    stored["metadata"]["creationTimestamp"] = old["metadata"]["creationTimestamp"].clone();
    let Some(Value::Object(spec)) = stored.get_mut("spec") else { return };
    for field in ["clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"] {
        spec.entry(field).or_insert_with(|| old["spec"][field].clone());
    }
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        let mut old_ports = old["spec"]["ports"].as_array().into_iter().flatten();
        let before = old_ports.find(|before| before.get("name") == port.get("name"));
        port.entry("nodePort").or_insert_with(|| before.map_or(Value::Null, |before| before["nodePort"].clone()));
    }
}
