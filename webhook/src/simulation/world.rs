//! Replicas behind a Service, and the API server's part in a request.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::replica::{Replica, address};
use super::scale::{REQUEST_TIMEOUT, up_to};
use super::server::{Etcd, IP_ADDRESSES, Link, SERVICES};
use crate::admission::Undecided;
use crate::lock::lock;
use crate::policy::Review;

/// What the API server does with a request once the webhook has admitted it.
#[derive(Clone, Copy)]
pub enum Fate {
    Stored,
    /// As by a ResourceQuota, after its IPAddress was made.
    RefusedLate,
    /// As by another mutating webhook, before that.
    RefusedEarly,
}

#[derive(Default)]
pub struct World {
    etcd: Arc<Mutex<Etcd>>,
    replicas: Mutex<Vec<Arc<Replica>>>,
    requests: AtomicUsize,
    /// The first thing that went wrong.
    pub finding: Mutex<Option<String>>,
}

impl World {
    pub async fn start(replicas: usize) -> Arc<Self> {
        let world = Self::default();
        world.etcd().skip(100_000);
        *lock(&world.replicas) = (0..replicas).map(|_| Replica::start(world.new_link())).collect();
        while world.replicas().iter().any(|replica| replica.coordinator.readiness().is_err()) {
            sleep(Duration::from_millis(500)).await;
        }
        world.into()
    }

    pub fn etcd(&self) -> MutexGuard<'_, Etcd> {
        lock(&self.etcd)
    }

    pub fn replicas(&self) -> MutexGuard<'_, Vec<Arc<Replica>>> {
        lock(&self.replicas)
    }

    pub fn new_link(&self) -> Link {
        Link::to(&self.etcd)
    }

    pub fn any_replica(&self) -> Arc<Replica> {
        Arc::clone(fastrand::choice(self.replicas().iter()).unwrap())
    }

    pub fn find(&self, finding: String) {
        tracing::error!(finding);
        lock(&self.finding).get_or_insert(finding);
    }

    /// Makes `key` a LoadBalancer, by an update if it is stored as something else. Returns whether it is one now.
    pub async fn request(&self, key: &str, fate: Fate) -> bool {
        let started = Instant::now();
        let restarts = self.etcd().restarts();
        let old = self.etcd().get(SERVICES, key).filter(|stored| address(stored).is_null()).cloned();
        let (namespace, name) = key.split_once('/').unwrap();
        let uid = (self.requests.fetch_add(1, Ordering::Relaxed) % 16).to_string();
        let request = json!({"uid": uid, "namespace": namespace, "name": name, "object": service(key, "LoadBalancer"), "oldObject": old});
        let review = Arc::new(Review::new(request.to_string(), started + Duration::from_secs(8)).unwrap());
        let admitted = match self.any_replica().coordinator.decide(&review).await {
            Ok(run) => run.verdict.mutated_object,
            Err(Undecided::Exists(_)) => return true,
            Err(Undecided::Later(_)) => return false,
            Err(Undecided::Failed(error)) => panic!("{error}"),
        };
        let Some(mut admitted) = admitted else {
            self.find(format!("{key} was denied, though the pool has room"));
            return false;
        };

        other_webhooks().await;
        let is_running = || started.elapsed() < REQUEST_TIMEOUT && self.etcd().restarts() == restarts;
        if matches!(fate, Fate::RefusedEarly) || !is_running() {
            return false;
        }
        let cluster_ip = old.is_none().then(|| self.allocate_cluster_ip(key));
        admitted["spec"]["clusterIP"] = cluster_ip.clone().into();
        other_webhooks().await;
        let is_stored = matches!(fate, Fate::Stored) && is_running() && self.store(key, old.as_ref(), admitted);
        // An API server that restarts leaks it.
        if let Some(cluster_ip) = cluster_ip.filter(|_| !is_stored && self.etcd().restarts() == restarts) {
            self.etcd().delete(IP_ADDRESSES, &cluster_ip);
        }
        is_stored
    }

    pub fn delete(&self, key: &str) {
        let mut etcd = self.etcd();
        let stored = etcd.get(SERVICES, key).cloned().unwrap_or_default();
        etcd.delete(SERVICES, key);
        etcd.delete(IP_ADDRESSES, stored["spec"]["clusterIP"].as_str().unwrap_or_default());
    }

    /// Such a create never reaches the webhook.
    pub fn refuse_another_type(&self, key: &str) {
        let cluster_ip = self.allocate_cluster_ip(key);
        self.etcd().delete(IP_ADDRESSES, &cluster_ip);
    }

    fn allocate_cluster_ip(&self, key: &str) -> String {
        let cluster_ip = format!("2001:db8::{:x}:{:x}", fastrand::u16(..), fastrand::u16(..));
        let (namespace, name) = key.split_once('/').unwrap();
        let parent = json!({"resource": SERVICES, "namespace": namespace, "name": name});
        self.etcd().put(
            IP_ADDRESSES,
            &cluster_ip,
            json!({"metadata": {"name": cluster_ip}, "spec": {"parentRef": parent}}),
        );
        cluster_ip
    }

    fn store(&self, key: &str, old: Option<&Value>, service: Value) -> bool {
        let mut etcd = self.etcd();
        if etcd.get(SERVICES, key) != old {
            return false;
        }
        if let Some(holder) = etcd.all(SERVICES).find(|other| address(other) == address(&service)) {
            self.find(format!("{key} got {}, which {} holds", address(&service), holder["metadata"]["name"]));
        }
        etcd.put(SERVICES, key, service);
        true
    }
}

pub fn service(key: &str, kind: &str) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    json!({"metadata": {"namespace": namespace, "name": name}, "spec": {"type": kind}})
}

/// Requests mostly take milliseconds, and sometimes all the time that there is.
async fn other_webhooks() {
    sleep(up_to(if fastrand::u8(..8) == 0 { REQUEST_TIMEOUT.as_millis() as u64 } else { 10 })).await;
}
