use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use serde_json::{Value, json};
use vipam::{
    Admission, Cluster, Inventory, IpAddress, IpAddresses, Labels, Refusal, Request, Service, ServiceCidr, ServiceKey,
    ServiceQuery, Settings,
};

use super::listed::Listed;
use super::{Manifest, World, yaml};

/// A [`World`] whose creates take two steps, as the API server's do: they draw their tickets, and end later.
pub struct Bakery {
    pub world: RefCell<World>,
    pub recheck: Settings,
    /// The IPAddress objects, by name.
    tickets: RefCell<BTreeMap<String, Value>>,
    /// How many of the policy's watches have stalled, and what they show.
    stalled: RefCell<(u8, Vec<Value>)>,
    revision: Cell<u64>,
    pub second: u8,
    /// Creates that end once the policy has made so many reads: stored if `true`, and otherwise refused.
    endings: RefCell<Vec<(usize, Manifest, bool)>>,
    pub reads: Cell<usize>,
    /// How long the policy has slept in this request. Nothing else takes time.
    pub slept: Cell<Duration>,
    pub ip_address_error: Option<&'static str>,
    pub may_watch: Result<bool, String>,
}

impl Bakery {
    pub fn new(settings: &str) -> Self {
        let mut recheck = yaml(settings);
        recheck["recheck"] = json!({"serviceAccount": {"namespace": "kubewarden", "name": "policy-server"}});
        let mut world = World::new(settings);
        world.stall_list();
        Self {
            world: world.into(),
            recheck: Settings::parse(&recheck.to_string()).unwrap(),
            tickets: RefCell::default(),
            stalled: RefCell::default(),
            revision: Cell::new(100),
            second: 0,
            endings: RefCell::default(),
            reads: Cell::new(0),
            slept: Cell::default(),
            ip_address_error: None,
            may_watch: Ok(true),
        }
    }

    /// What the first policy makes of `manifest`, with the ClusterIPs that the API server adds.
    pub fn mutate(&self, manifest: &Manifest) -> Option<Manifest> {
        let outcome = self.world.borrow().review(manifest, None);
        let mut cluster_ips = outcome.service.cluster_ips();
        self.revision.set(self.revision.get() + 1);
        if cluster_ips.is_empty() {
            cluster_ips.push(format!("10.96.0.{}", self.revision.get() % 256));
        }
        let metadata = json!({"uid": format!("uid-{}", self.revision.get())});
        outcome
            .denial
            .is_none()
            .then(|| outcome.service.merge(json!({"metadata": metadata, "spec": {"clusterIPs": cluster_ips}})))
    }

    /// Returns false if that ClusterIP is already allocated.
    pub fn draw(&self, service: &Manifest, cluster_ip: &str) -> bool {
        let metadata = &service.0["metadata"];
        self.revision.set(self.revision.get() + 1);
        let object = json!({
            "metadata": {
                "name": cluster_ip,
                "resourceVersion": self.revision.get().to_string(),
                "creationTimestamp": format!("2026-01-01T00:{:02}:{:02}Z", self.second / 60, self.second % 60),
                "labels": {"ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io"},
            },
            "spec": {"parentRef": {"resource": "services", "namespace": metadata["namespace"], "name": metadata["name"]}},
        });
        *self.tickets.borrow_mut().entry(cluster_ip.to_owned()).or_insert(object.clone()) == object
    }

    /// Takes all of `manifests` past the first policy at once, and then draws their tickets in this order.
    pub fn enter<const N: usize>(&self, manifests: [Manifest; N]) -> [Manifest; N] {
        let services = manifests.map(|manifest| self.mutate(&manifest).unwrap());
        for service in &services {
            service.cluster_ips().iter().for_each(|cluster_ip| assert!(self.draw(service, cluster_ip)));
        }
        services
    }

    /// Returns whether it was stored: a nodePort may be taken.
    pub fn end(&self, service: &Manifest, is_admitted: bool) -> bool {
        let is_stored = is_admitted && self.world.borrow_mut().finish(service.clone());
        if !is_stored {
            let name = &service.0["metadata"]["name"];
            self.tickets.borrow_mut().retain(|_, ticket| ticket["spec"]["parentRef"]["name"] != *name);
        }
        is_stored
    }

    pub fn end_after(&self, reads: usize, service: &Manifest, is_admitted: bool) {
        self.endings.borrow_mut().push((reads, service.clone(), is_admitted));
    }

    /// Has the first `watches` of IPAddresses go on showing them as they are now.
    pub fn stall_tickets(&self, watches: u8) {
        self.stalled.replace((watches, self.tickets.borrow().values().cloned().collect()));
    }

    pub fn recheck(&self, service: &Manifest) -> Result<Admission, Refusal> {
        self.review(json!({"operation": "CREATE", "object": service.0}))
    }

    pub fn review(&self, request: Value) -> Result<Admission, Refusal> {
        self.reads.set(0);
        self.slept.set(Duration::ZERO);
        let world = self.world.borrow().clone();
        let host = Host { bakery: self, listed: Listed::new(&world) };
        let verdict = vipam::admit(&Request::parse(&request.to_string()), &self.recheck, &host);
        assert!(verdict.iter().all(|admission| admission.object.is_none()), "a validating policy may not mutate");
        verdict
    }

    fn read(&self) {
        self.reads.set(self.reads.get() + 1);
        let due: Vec<_> = self.endings.borrow_mut().extract_if(.., |(reads, ..)| *reads <= self.reads.get()).collect();
        due.iter().for_each(|(_, service, is_admitted)| _ = self.end(service, *is_admitted));
    }
}

struct Host<'a> {
    bakery: &'a Bakery,
    listed: Listed<'a>,
}

impl Cluster for Host<'_> {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        self.listed.services(query)
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        self.listed.api_service()
    }

    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String> {
        self.listed.namespace_labels(name)
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Labels>, String> {
        self.listed.config_map(namespace, name)
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        self.listed.ip_addresses()
    }

    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String> {
        self.listed.service_cidr()
    }

    fn current_ip_address(&self, name: IpAddr) -> Result<Option<IpAddress>, String> {
        self.bakery.read();
        self.bakery.ip_address_error.map_or(Ok(()), Err)?;
        let tickets = self.bakery.tickets.borrow();
        Ok(tickets.get(&name.to_string()).map(|object| IpAddress::from_json(&object.to_string()).unwrap()))
    }

    fn current_service(&self, key: &ServiceKey) -> Result<Option<Service>, String> {
        self.bakery.read();
        self.bakery.world.borrow().current_service(key)
    }

    fn live(&self) -> Option<&dyn vipam::LiveCluster> {
        Some(self)
    }
}

impl vipam::LiveCluster for Host<'_> {
    fn may_watch_ip_addresses(&self, _: &ServiceKey) -> Result<bool, String> {
        self.bakery.may_watch.clone()
    }

    fn ip_address_list(&self, watch: u8) -> Result<Vec<u8>, String> {
        assert_eq!(self.bakery.may_watch, Ok(true), "this list would hang");
        let (stalled, stale) = self.bakery.stalled.borrow().clone();
        let items = if watch < stalled { stale } else { self.bakery.tickets.borrow().values().cloned().collect() };
        Ok(format!("{:#}", json!({"items": items, "metadata": {}})).into())
    }

    fn elapsed(&self) -> Duration {
        self.bakery.slept.get()
    }

    fn sleep(&self, time: Duration) {
        self.bakery.slept.update(|slept| slept + time);
    }
}
