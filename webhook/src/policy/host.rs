//! Answers the module's host calls during one run, with Kubewarden's payloads and error texts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::admission::Request;
use crate::claims::Ledger;
use crate::cluster::{Cache, Cluster, Failure, Query, Scope, Version};
use crate::lock::lock;

/// One request, over all the runs of the module that it takes.
pub struct Review {
    /// The request as the API server sent it.
    pub raw: String,
    pub request: Request,
    pub deadline: Instant,
    /// Kept for a later run, because other requests wait while that one is made.
    gets: Mutex<HashMap<Query, Result<Vec<u8>, Failure>>>,
}

impl Review {
    pub fn new(raw: String, deadline: Instant) -> serde_json::Result<Self> {
        Ok(Self { request: serde_json::from_str(&raw)?, raw, deadline, gets: Mutex::default() })
    }

    pub fn forget_gets(&self) {
        lock(&self.gets).clear();
    }
}

/// What the host calls of one run amounted to.
#[derive(Clone, Default)]
pub struct Trace {
    /// `None` if the module did not list Services, so that no other request has a bearing on this one.
    pub listing: Option<Listing>,
    /// A lookup failed that may work next time.
    pub was_interrupted: bool,
    /// How long the module waited for answers.
    pub waited: Duration,
    pub log: Vec<LogLine>,
}

#[derive(Clone)]
pub struct Listing {
    pub cache: Arc<Cache>,
    pub version: Version,
    pub had_claims: bool,
}

#[derive(Clone, Deserialize)]
pub struct LogLine {
    pub level: String,
    pub message: String,
}

pub struct Session {
    cluster: Arc<Cluster>,
    review: Arc<Review>,
    ledger: Arc<Ledger>,
    scope: Scope,
    runtime: Handle,
    /// Limits how many instances hold a list at once.
    lists: Option<Arc<Semaphore>>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
    trace: Mutex<Trace>,
}

impl Session {
    pub fn new(
        cluster: &Arc<Cluster>,
        review: &Arc<Review>,
        ledger: Arc<Ledger>,
        scope: Scope,
        lists: Option<&Arc<Semaphore>>,
    ) -> Self {
        let (cluster, review, lists) = (Arc::clone(cluster), Arc::clone(review), lists.cloned());
        let (permit, trace) = Default::default();
        Self { cluster, review, ledger, scope, runtime: Handle::current(), lists, permit, trace }
    }

    /// Blocks, as the guest does.
    pub fn call(&self, namespace: &str, operation: &str, payload: &[u8]) -> Result<Vec<u8>, String> {
        let started = Instant::now();
        let answer = async { timeout_at(self.review.deadline, self.answer(namespace, operation, payload)).await };
        let answer = self.runtime.block_on(answer).unwrap_or_else(|_| Err(Failure::transient("out of time")));
        let mut trace = lock(&self.trace);
        trace.waited += started.elapsed();
        trace.was_interrupted |= matches!(answer, Err(Failure::Transient(_)));
        answer.map_err(|failure| format!("Callback evaluation failure: {failure}"))
    }

    pub fn finish(&self) -> Trace {
        lock(&self.permit).take();
        std::mem::take(&mut lock(&self.trace))
    }

    async fn answer(&self, namespace: &str, operation: &str, payload: &[u8]) -> Result<Vec<u8>, Failure> {
        match (namespace, operation) {
            ("kubernetes", "list_resources_all" | "list_resources_by_namespace") => self.list(parse(payload)?).await,
            ("kubernetes", "get_resource") => self.get(parse(payload)?).await,
            ("tracing", "log") => {
                lock(&self.trace).log.push(parse(payload)?);
                Ok(Vec::new())
            }
            _ => Err(Failure::bad_request(format!("unknown operation: {namespace}/{operation}"))),
        }
    }

    async fn get(&self, query: Query) -> Result<Vec<u8>, Failure> {
        if let Some(known) = lock(&self.review.gets).get(&query) {
            return known.clone();
        }
        let answer = self.cluster.get(query.clone()).await;
        lock(&self.review.gets).insert(query, answer.clone());
        answer
    }

    pub async fn list(&self, query: Query) -> Result<Vec<u8>, Failure> {
        let cache = self.cluster.cache(query)?;
        cache.started().await;
        cache.check_fresh()?;
        if !cache.query.is_for_services() {
            return Ok(cache.list(Scope::All, |_| Vec::new()));
        }
        let version = cache.reach(self.ledger.floor()).await?;
        if let Some(lists) = &self.lists {
            *lock(&self.permit) = Arc::clone(lists).acquire_owned().await.ok();
        }
        let mut had_claims = false;
        let list = cache.list(self.scope, |watched| {
            let claims = self.ledger.open_for(&self.review.request, watched);
            had_claims = !claims.is_empty();
            claims.iter().map(|claim| claim.service.get()).collect()
        });
        lock(&self.trace).listing = Some(Listing { cache, version, had_claims });
        Ok(list)
    }
}

fn parse<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(payload).map_err(Failure::bad_request)
}
