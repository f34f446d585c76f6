//! A stand-in for the API server and its etcd, with the faults that real ones have.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::scale::{MAX_STALENESS, up_to};
use crate::cluster::{Version, event};
use crate::lock::lock;

pub const SERVICES: &str = "services";
pub const IP_ADDRESSES: &str = "ipaddresses";
pub const LEASES: &str = "leases";
pub const LEASE: &str = "vipam/webhook-claims";

/// What is wrong between one replica and the API server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Every request gets this code.
    Answers(u16),
    /// The API server has learnt its ClusterRoleBindings, but not yet its RoleBindings.
    RefusesLease,
    Silent,
    /// Requests take effect, and their answers are lost.
    Mute,
    /// Watches bring their events only when it is over.
    Lagging,
}

#[derive(Default)]
pub struct Etcd {
    revision: Version,
    /// By resource, and then by `namespace/name`.
    objects: BTreeMap<(String, String), Value>,
    /// Each change, with its resource.
    log: Vec<(String, Value)>,
    /// A watch breaks when this changes.
    restarts: usize,
    changes: Arc<Notify>,
}

impl Etcd {
    pub fn get(&self, resource: &str, key: &str) -> Option<&Value> {
        self.objects.get(&(resource.into(), key.into()))
    }

    pub fn all<'a>(&'a self, resource: &'a str) -> impl Iterator<Item = &'a Value> {
        self.objects.iter().filter(move |((kind, _), _)| kind == resource).map(|(_, object)| object)
    }

    pub fn put(&mut self, resource: &str, key: &str, mut object: Value) -> Value {
        let uid = self.get(resource, key).map(|stored| stored["metadata"]["uid"].clone());
        let change = if uid.is_some() { "MODIFIED" } else { "ADDED" };
        object["metadata"]["uid"] = uid.unwrap_or_else(|| fastrand::u64(..).to_string().into());
        self.record(resource, change, &mut object);
        self.objects.insert((resource.into(), key.into()), object.clone());
        object
    }

    pub fn delete(&mut self, resource: &str, key: &str) {
        if let Some(mut object) = self.objects.remove(&(resource.into(), key.into())) {
            self.record(resource, "DELETED", &mut object);
        }
    }

    /// Other kinds' writes use up revisions too.
    pub fn skip(&mut self, revisions: Version) {
        self.revision += revisions;
    }

    pub fn restarts(&self) -> usize {
        self.restarts
    }

    pub fn restart(&mut self) {
        self.restarts += 1;
        self.changes.notify_waiters();
    }

    /// As when the keys are copied to a new etcd. No version is used twice, which would fool any compare-and-swap.
    pub fn renumber(&mut self) {
        self.revision /= 2;
        self.log.clear();
        for object in self.objects.values_mut() {
            self.revision += 1;
            object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        }
        self.restart();
    }

    fn record(&mut self, resource: &str, change: &str, object: &mut Value) {
        self.revision += 1;
        object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        tracing::debug!(resource, change, %object);
        self.log.push((resource.into(), json!({"type": change, "object": object})));
        self.changes.notify_waiters();
    }

    /// A PUT creates a Lease that is missing, unless it names a uid.
    fn put_lease(&mut self, lease: Value) -> Response {
        let sent = &lease["metadata"];
        let fits = self.get(LEASES, LEASE).map_or(sent["uid"].is_null(), |stored| {
            ["uid", "resourceVersion"].iter().all(|field| stored["metadata"][field] == sent[field])
        });
        if fits { self.put(LEASES, LEASE, lease).to_string().into_response() } else { failure(409) }
    }

    fn list(&self, resource: &str, namespace: Option<&str>) -> Response {
        let is_within = |object: &&Value| namespace.is_none_or(|name| object["metadata"]["namespace"] == name);
        let items: Vec<_> = self.all(resource).filter(is_within).collect();
        json!({"metadata": {"resourceVersion": self.revision.to_string()}, "items": items}).to_string().into_response()
    }
}

/// One replica's way to the API server.
#[derive(Clone)]
pub struct Link {
    etcd: Arc<Mutex<Etcd>>,
    trouble: Arc<Mutex<Option<(Trouble, Instant)>>>,
}

impl Link {
    pub fn to(etcd: &Arc<Mutex<Etcd>>) -> Self {
        Self { etcd: Arc::clone(etcd), trouble: Arc::default() }
    }

    pub fn client(&self) -> kube::Client {
        let link = self.clone();
        kube::Client::new(Router::new().fallback(move |method, uri, body| link.serve(method, uri, body)), "vipam")
    }

    pub fn suffer(&self, trouble: Trouble, length: Duration) {
        tracing::debug!(?trouble, ?length, link = ?Arc::as_ptr(&self.trouble));
        *lock(&self.trouble) = Some((trouble, Instant::now() + length));
    }

    fn trouble(&self) -> Option<(Trouble, Instant)> {
        lock(&self.trouble).filter(|(_, end)| Instant::now() < *end)
    }

    fn etcd(&self) -> MutexGuard<'_, Etcd> {
        lock(&self.etcd)
    }

    async fn serve(self, method: Method, uri: Uri, body: Bytes) -> Response {
        sleep(up_to(5)).await;
        let trouble = self.trouble();
        let response = match trouble {
            Some((Trouble::Answers(code), _)) => failure(code),
            Some((Trouble::RefusesLease, _)) if uri.path().contains(LEASES) => failure(403),
            Some((Trouble::Silent, _)) => failure(504),
            _ => self.answer(&method, &uri, &body),
        };
        if let Some((Trouble::Silent | Trouble::Mute, end)) = trouble {
            sleep_until(end).await;
            return failure(504);
        }
        sleep(up_to(5)).await;
        response
    }

    fn answer(&self, method: &Method, uri: &Uri, body: &[u8]) -> Response {
        let mut parameters = uri.query().unwrap_or_default().split('&');
        let watched_from = parameters.find_map(|pair| pair.strip_prefix("resourceVersion=")?.parse().ok());
        let found =
            |object: Option<&Value>| object.map_or_else(|| failure(404), |object| object.to_string().into_response());
        let path: Vec<_> = uri.path().split('/').skip_while(|part| *part != "v1").skip(1).collect();
        match (&path[..], watched_from) {
            (["selfsubjectreviews"], _) => {
                found(Some(&json!({"status": {"userInfo": {"username": "system:serviceaccount:vipam:webhook"}}})))
            }
            ([.., LEASES, _], _) if method == Method::PUT => {
                self.etcd().put_lease(serde_json::from_slice(body).unwrap())
            }
            (["namespaces", namespace, resource, name], _) => {
                found(self.etcd().get(resource, &format!("{namespace}/{name}")))
            }
            (["namespaces", namespace, resource], _) => self.etcd().list(resource, Some(namespace)),
            ([resource], None) => self.etcd().list(resource, None),
            ([resource], Some(version)) => self.watch(resource, version),
            _ => panic!("{method} {uri}"),
        }
    }

    /// Like the real one, it stays silent if `version` lies in the future.
    fn watch(&self, resource: &str, version: Version) -> Response {
        let (sender, lines) = futures::channel::mpsc::unbounded::<Result<String, Infallible>>();
        let link = self.clone();
        let resource = resource.to_owned();
        let restarts = self.etcd().restarts;
        let changes = Arc::clone(&self.etcd().changes);
        let end = Instant::now() + MAX_STALENESS / 3;
        tokio::spawn(async move {
            let mut sent = 0;
            loop {
                sleep(up_to(20)).await;
                if let Some((Trouble::Lagging | Trouble::Silent | Trouble::Mute, over)) = link.trouble() {
                    sleep_until(over).await;
                }
                {
                    let etcd = link.etcd();
                    if etcd.restarts != restarts {
                        let broken = json!({"type": "ERROR", "object": {"code": 500, "message": "restarting"}});
                        sender.unbounded_send(Ok(format!("{broken}\n"))).ok();
                        return;
                    }
                    for (kind, change) in &etcd.log[sent..] {
                        if *kind == resource && event::version(&change["object"]) > Some(version) {
                            sender.unbounded_send(Ok(format!("{change}\n"))).ok();
                        }
                    }
                    sent = etcd.log.len();
                }
                if timeout_at(end, changes.notified()).await.is_err() || sender.is_closed() {
                    return;
                }
            }
        });
        Body::from_stream(lines).into_response()
    }
}

fn failure(code: u16) -> Response {
    let reason = if code == 404 { "NotFound" } else { "" };
    let status = json!({"status": "Failure", "code": code, "reason": reason, "message": format!("it says {code}")});
    (StatusCode::from_u16(code).unwrap(), status.to_string()).into_response()
}
