use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde_json::{Value, json};
use vipam::{
    Cluster, Inventory, IpAddress, IpAddresses, Labels, Request, Service, ServiceCidr, ServiceKey, ServiceQuery,
    Settings, Simulator, Snapshot,
};

use super::listed::Listed;
use super::{Manifest, yaml};

/// Stores Services as the API server does after admission, with its allocators of nodePorts and ClusterIPs.
#[derive(Clone)]
pub struct World {
    pub settings: Settings,
    pub services: BTreeMap<String, Manifest>,
    pub snapshot: Snapshot,
    /// The cause with which every lookup fails.
    pub outage: Option<&'static str>,
    /// The cause with which the ServiceCIDR cannot be read.
    pub service_cidr_error: Option<&'static str>,
    /// The cause with which no single IPAddress can be read.
    pub ip_address_error: Option<&'static str>,
    /// The ClusterIPs of Services that are not stored, each with the name that its IPAddress has: in flight, or leaked.
    pub unstored: BTreeMap<String, String>,
    /// What the policy's list shows in place of the stored Services.
    stale: Option<(BTreeMap<String, Manifest>, Snapshot)>,
    lookups: Cell<usize>,
    requests: Cell<u64>,
}

/// What came of a request.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub denial: Option<String>,
    pub service: Manifest,
    pub changed: bool,
    pub warnings: Vec<String>,
    pub lookups: usize,
    /// The lists of Services that the module made.
    pub lists: Vec<&'static str>,
}

impl World {
    pub fn new(settings: &str) -> Self {
        let settings = Settings::parse(&yaml(settings).to_string()).unwrap();
        let (services, snapshot, unstored, lookups, requests) = Default::default();
        let world = Self {
            settings,
            services,
            snapshot,
            outage: None,
            service_cidr_error: None,
            ip_address_error: None,
            unstored,
            stale: None,
            lookups,
            requests,
        };
        world.with_service_cidr("spec: {cidrs: [10.96.0.0/16, 'fd00:96::/108']}, metadata: {}")
    }

    pub fn with_service_cidr(mut self, fields: &str) -> Self {
        self.snapshot.set_service_cidr(ServiceCidr::from_json(&yaml(&format!("{{{fields}}}")).to_string()).unwrap());
        self
    }

    /// Brings the policy's list up to date, and leaves it there whatever is stored later.
    pub fn stall_list(&mut self) {
        self.stale = Some((self.services.clone(), self.snapshot.clone()));
    }

    pub fn listed(&self) -> &BTreeMap<String, Manifest> {
        self.stale.as_ref().map_or(&self.services, |(services, _)| services)
    }

    /// Ten addresses from 192.0.2.10 in ascending order, after any further top-level keys.
    pub fn lan(keys: &str) -> Self {
        Self::new(&format!("{{order: ascending, pools: [{{name: lan, addresses: 192.0.2.10-192.0.2.19}}], {keys}}}"))
    }

    pub fn configure(&mut self, settings: &str) {
        self.settings = Self::new(settings).settings;
    }

    /// Stores Services that never passed the policy.
    pub fn with(mut self, services: impl IntoIterator<Item = Manifest>) -> Self {
        services.into_iter().for_each(|service| assert!(self.store(service)));
        self
    }

    pub fn create(&mut self, service: Manifest) -> Outcome {
        self.commit(self.review(&service, None))
    }

    pub fn patch(&mut self, key: &str, edit: impl FnOnce(Manifest) -> Manifest) -> Outcome {
        self.replace(edit(self.services[key].clone()))
    }

    pub fn replace(&mut self, service: Manifest) -> Outcome {
        self.commit(self.review(&service, self.services.get(&service.key())))
    }

    /// Whether `vipam reconcile` would refuse to move the Service off `address`, whatever its flags.
    pub fn is_pinned(&self, key: &str, address: &str) -> bool {
        let service = Service::from_json(&self.services[key].0.to_string()).unwrap();
        self.simulator().is_pinned(&service, address.parse().unwrap())
    }

    /// What the command line would make of the stored Services.
    pub fn simulator(&self) -> Simulator {
        let mut simulator = Simulator::new(self.settings.clone());
        if let Some((namespace, name)) = self.settings.config_map() {
            simulator.set_config_map(namespace, name, self.snapshot.config_map(namespace, name).unwrap().unwrap());
        }
        self.services.values().for_each(|service| simulator.store(&service.0).unwrap());
        simulator
    }

    pub fn audit(&self, key: &str) -> Outcome {
        self.review(&self.services[key], None)
    }

    pub fn delete(&mut self, key: &str) {
        if let Some(service) = self.services.remove(key) {
            self.snapshot.remove_service(Service::from_json(&service.0.to_string()).unwrap().key());
        }
    }

    /// Creates Services that cannot see each other, and returns those that the API server stores.
    pub fn race(&mut self, racers: impl IntoIterator<Item = Manifest>) -> Vec<Manifest> {
        let outcomes: Vec<_> = racers.into_iter().map(|racer| self.review(&racer, None)).collect();
        let admitted = outcomes.into_iter().filter(|outcome| outcome.denial.is_none());
        admitted.map(|outcome| outcome.service).filter(|service| self.store(service.clone())).collect()
    }

    pub fn review(&self, service: &Manifest, old: Option<&Manifest>) -> Outcome {
        self.review_with(json!({}), service, old)
    }

    pub fn dry_run(&self, service: &Manifest) -> Outcome {
        self.review_with(json!({"dryRun": true}), service, None)
    }

    /// A write through `services/status`. It is not stored.
    pub fn review_status(&self, key: &str, edit: impl FnOnce(Manifest) -> Manifest) -> Outcome {
        self.review_with(json!({"subResource": "status"}), &edit(self.services[key].clone()), Some(&self.services[key]))
    }

    /// `request` has the further fields of the request.
    fn review_with(&self, mut request: Value, service: &Manifest, old: Option<&Manifest>) -> Outcome {
        self.requests.set(self.requests.get() + 1);
        self.lookups.set(0);
        let common = json!({
            "uid": format!("request-{}", self.requests.get()),
            "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
            "object": service.0,
            "oldObject": old.map(|old| &old.0),
        });
        request.as_object_mut().unwrap().extend(common.as_object().cloned().unwrap());
        let text = request.to_string();
        let request = Request::parse(&text);
        let verdict = vipam::admit(&request, &self.settings, self);
        let lookups = self.lookups.get();
        let host = Listed::new(self);
        let listed = vipam::admit(&request, &self.settings, &host);
        let lists = host.lists.take();
        assert_eq!(listed, verdict, "the module and the CLI would disagree on {text}");
        let (denial, object, warnings) = match verdict {
            Ok(admission) => (None, admission.object, admission.warnings),
            Err(vipam::Refusal { message, .. }) => (Some(message), None, Vec::new()),
        };
        let changed = object.is_some();
        Outcome { denial, service: object.map_or_else(|| service.clone(), Manifest), changed, warnings, lookups, lists }
    }

    fn commit(&mut self, outcome: Outcome) -> Outcome {
        assert!(outcome.denial.is_some() || self.store(outcome.service.clone()), "already allocated: {outcome:?}");
        outcome
    }

    /// Returns false if a ClusterIP or a nodePort is already allocated.
    fn store(&mut self, new: Manifest) -> bool {
        self.allocate_cluster_ips(&new) && self.finish(new)
    }

    /// The first half of storing. If the second family's ClusterIP is taken, the first leaks, as in Kubernetes.
    pub fn allocate_cluster_ips(&mut self, new: &Manifest) -> bool {
        let own = self.services.get(&new.key()).map(Manifest::cluster_ips).unwrap_or_default();
        for cluster_ip in new.cluster_ips().into_iter().filter(|each| !own.contains(each)) {
            if self.current_ip_address(cluster_ip.parse().unwrap()).unwrap().is_some() {
                return false;
            }
            self.unstored.insert(cluster_ip, new.key());
        }
        true
    }

    /// The second half. A refusal releases the ClusterIPs.
    pub fn finish(&mut self, new: Manifest) -> bool {
        new.cluster_ips().iter().for_each(|cluster_ip| _ = self.unstored.remove(cluster_ip));
        let Manifest(mut new) = new;
        let key = Manifest(new.clone()).key();
        let others = self.services.iter().filter(|(other, _)| **other != key);
        let mut taken: BTreeSet<_> = others.flat_map(|(_, service)| service.node_ports()).collect();
        if !Manifest(new.clone()).node_ports().into_iter().all(|port| taken.insert(port)) {
            return false;
        }
        let old = self.services.get(&key).map_or(Value::Null, |old| old.0.clone());
        taken.extend(Manifest(old.clone()).node_ports());
        let spec = &mut new["spec"];
        let exposed = spec["type"] != "ClusterIP";
        let allocates = spec["allocateLoadBalancerNodePorts"] != false;
        for port in spec["ports"].as_array_mut().into_iter().flatten() {
            let before =
                old["spec"]["ports"].as_array().into_iter().flatten().find(|each| each["name"] == port["name"]);
            if !exposed {
                port.as_object_mut().unwrap().remove("nodePort");
            } else if allocates && port["nodePort"].is_null() {
                let kept = before.and_then(|before| before["nodePort"].as_i64());
                port["nodePort"] = kept.or_else(|| (30_086..).find(|number| taken.insert(*number))).into();
            }
        }
        for (field, default) in [("ipFamilyPolicy", json!("SingleStack")), ("ipFamilies", json!(["IPv4"]))] {
            if spec[field].is_null() {
                spec[field] = Some(old["spec"][field].clone()).filter(|kept| !kept.is_null()).unwrap_or(default);
            }
        }
        for field in ["clusterIP", "clusterIPs"] {
            if spec[field].is_null() && !old["spec"][field].is_null() {
                spec[field] = old["spec"][field].clone();
            }
        }
        if !old.is_null() {
            new["status"] = if new["spec"]["type"] == "LoadBalancer" { old["status"].clone() } else { Value::Null };
        }
        new["metadata"]["uid"] = format!("uid of {key}").into();
        self.snapshot.set_service(Service::from_json(&new.to_string()).unwrap());
        self.services.insert(key, Manifest(new));
        true
    }

    fn look_up(&self) -> Result<&Snapshot, String> {
        self.lookups.set(self.lookups.get() + 1);
        self.outage.map_or(Ok(&self.snapshot), |cause| Err(cause.to_owned()))
    }
}

impl Cluster for World {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        let current = self.look_up()?;
        self.stale.as_ref().map_or(current, |(_, stale)| stale).services(query)
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        self.look_up()?.api_service()
    }

    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String> {
        self.look_up()?.namespace_labels(name)
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Labels>, String> {
        self.look_up()?.config_map(namespace, name)
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        self.look_up()?.ip_addresses()
    }

    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String> {
        self.service_cidr_error.map_or(Ok(()), Err)?;
        self.look_up()?.service_cidr()
    }

    fn current_ip_address(&self, name: IpAddr) -> Result<Option<IpAddress>, String> {
        self.ip_address_error.map_or(Ok(()), Err)?;
        let Some((namespace, service)) = self.unstored.get(&name.to_string()).and_then(|key| key.split_once('/'))
        else {
            return self.snapshot.current_ip_address(name);
        };
        let parent = json!({"resource": "services", "namespace": namespace, "name": service});
        Ok(IpAddress::from_json(&json!({"metadata": {}, "spec": {"parentRef": parent}}).to_string()).ok())
    }

    fn current_service(&self, key: &ServiceKey) -> Result<Option<Service>, String> {
        self.look_up()?.current_service(key)
    }

    fn live(&self) -> Option<&dyn vipam::LiveCluster> {
        None
    }
}

impl Outcome {
    #[track_caller]
    pub fn admitted(&self) -> &Self {
        assert_eq!(self.denial, None);
        self
    }

    #[track_caller]
    pub fn gets(&self, addresses: &str) -> &Self {
        self.annotated(vipam::names::ADDRESSES, Some(addresses))
    }

    #[track_caller]
    pub fn gets_nothing(&self) -> &Self {
        self.annotated(vipam::names::ADDRESSES, None)
    }

    #[track_caller]
    pub fn marked(&self, marker: Option<&str>) -> &Self {
        self.annotated(vipam::names::ASSIGNED, marker)
    }

    #[track_caller]
    pub fn annotated(&self, key: &str, value: Option<&str>) -> &Self {
        assert_eq!(self.admitted().service.annotation(key), value, "{key} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn field(&self, address: Option<&str>) -> &Self {
        assert_eq!(self.admitted().service.load_balancer_ip(), address);
        self
    }

    #[track_caller]
    pub fn warns(&self, text: &str) -> &Self {
        assert!(self.admitted().warnings.iter().any(|warning| warning.contains(text)), "{:?}", self.warnings);
        self
    }

    #[track_caller]
    pub fn quietly(&self) -> &Self {
        assert_eq!(self.admitted().warnings, [""; 0]);
        self
    }

    #[track_caller]
    pub fn without_lookups(&self) -> &Self {
        assert_eq!(self.admitted().lookups, 0);
        self
    }

    #[track_caller]
    pub fn untouched(&self) -> &Self {
        assert!(!self.admitted().changed, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn denied(&self, text: &str) -> &Self {
        assert!(self.denial.as_ref().is_some_and(|denial| denial.contains(text)), "expected {text:?}: {self:#?}");
        self
    }

    #[track_caller]
    pub fn address(&self) -> String {
        self.admitted().service.addresses().unwrap().to_owned()
    }
}
