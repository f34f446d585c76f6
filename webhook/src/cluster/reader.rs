//! Reads the cluster: lists from watch caches, single objects from the API server.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kube::Client;
use kube::api::{GetParams, ListParams};
use serde_json::Value;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::cache::Cache;
use super::event::Version;
use super::failure::{Failure, briefly};
use super::query::Query;
use super::{event, watch};
use crate::lock::lock;

/// As long as Kubewarden keeps the answer to a get.
const GET_CACHE: Duration = Duration::from_secs(5);

struct Watched {
    cache: Arc<Cache>,
    watch: AbortHandle,
    used: Instant,
}

pub struct Cluster {
    client: Client,
    pub max_staleness: Duration,
    caches: Mutex<HashMap<Query, Watched>>,
    gets: Mutex<HashMap<Query, (Instant, Vec<u8>)>>,
    /// The kinds that a get has worked for.
    granted: Mutex<HashSet<String>>,
}

impl Cluster {
    pub fn new(client: Client, max_staleness: Duration) -> Self {
        Self { client, max_staleness, caches: Mutex::default(), gets: Mutex::default(), granted: Mutex::default() }
    }

    /// Each distinct query opens a watch.
    pub fn cache(&self, query: Query) -> Result<Arc<Cache>, Failure> {
        query.collection()?;
        let mut caches = lock(&self.caches);
        let watched = caches.entry(query).or_insert_with_key(|query| {
            let cache = Arc::new(Cache::new(query.clone(), self.max_staleness));
            let watch = tokio::spawn(watch::keep_current(self.client.clone(), Arc::clone(&cache))).abort_handle();
            Watched { cache, watch, used: Instant::now() }
        });
        watched.used = Instant::now();
        Ok(Arc::clone(&watched.cache))
    }

    /// The list of Services that the module asked for last.
    pub fn services(&self) -> Option<Arc<Cache>> {
        let caches = lock(&self.caches);
        let lists = caches.values().filter(|watched| watched.cache.query.is_for_services());
        lists.max_by_key(|watched| watched.used).map(|watched| Arc::clone(&watched.cache))
    }

    /// Closes the lists that earlier settings opened, so that one which never syncs cannot keep the server unready.
    pub fn close_unused_since(&self, since: Instant) {
        lock(&self.caches).extract_if(|_, watched| watched.used < since).for_each(|(_, watched)| watched.watch.abort());
    }

    /// Only Services count: without the other kinds, many requests can still be decided.
    pub fn readiness(&self) -> Result<(), String> {
        self.services().map_or(Ok(()), |cache| cache.check_fresh()).map_err(|failure| failure.to_string())
    }

    pub fn ip_addresses(&self) -> Result<Arc<Cache>, Failure> {
        self.cache(Query::ip_addresses())
    }

    /// Whether the list has that Service, and the API server confirms it.
    pub async fn has(&self, namespace: &str, name: &str) -> Result<bool, Failure> {
        if self.services().is_none_or(|cache| cache.state().get(namespace, name).is_none()) {
            return Ok(false);
        }
        match self.get(Query { name: name.into(), disable_cache: true, ..Query::services_in(namespace) }).await {
            Ok(_) => Ok(true),
            Err(Failure::Refused { .. }) => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    pub async fn get(&self, query: Query) -> Result<Vec<u8>, Failure> {
        if let Some((_, json)) = lock(&self.gets).get(&query).filter(|(at, _)| at.elapsed() < GET_CACHE) {
            return Ok(json.clone());
        }
        // The module reads `default/kubernetes` for each create, and the watch has that already.
        if let Some(cache) = self.services().filter(|_| query.is_for_services() && !query.disable_cache)
            && let Some(json) = cache.state().get(query.namespace.as_deref().unwrap_or_default(), &query.name)
        {
            return Ok(json.into());
        }
        let request = query.collection()?.get(&query.name, &GetParams::default()).map_err(Failure::bad_request)?;
        let mut object: Value = briefly(self.client.request(request)).await.map_err(|failure| match failure {
            Failure::Refused { code: 404, .. } => query.not_found(),
            // An API server that has just started knows no rights yet.
            Failure::Refused { code: 403, message } if lock(&self.granted).contains(&query.kind) => {
                Failure::Transient(message)
            }
            failure => failure,
        })?;
        lock(&self.granted).insert(query.kind.clone());
        query.mask().apply(&mut object);
        let json = object.to_string().into_bytes();
        if !query.disable_cache {
            let mut gets = lock(&self.gets);
            gets.retain(|_, (at, _)| at.elapsed() < GET_CACHE);
            gets.insert(query, (Instant::now(), json.clone()));
        }
        Ok(json)
    }

    /// A version that no change of a Service so far is later than.
    pub async fn current_version(&self) -> Result<Version, Failure> {
        let request = Query::services_in("default").collection()?.list(&ListParams::default().limit(1));
        let page: Value = briefly(self.client.request(request.map_err(Failure::bad_request)?)).await?;
        event::version(&page).ok_or_else(|| Failure::transient("the list has no version"))
    }

    /// Returns the current version. A list that is ahead of that was read from another etcd, and is read anew.
    pub async fn check_history(&self) -> Result<Version, Failure> {
        let watched = self.services().map(|cache| cache.version());
        let current = self.current_version().await?;
        if watched.is_some_and(|version| version > current) {
            tracing::warn!(current, "the cluster's versions have gone back, as after a restore of etcd");
            lock(&self.caches).values().for_each(|watched| watched.cache.start_over());
        }
        Ok(current)
    }

    /// Brings `cache` up to date, and returns whether it has changed since `version`.
    pub async fn catch_up(&self, cache: &Cache, version: Version) -> Result<bool, Failure> {
        match watch::last_change(&self.client, &cache.query, version).await {
            Ok(Some(last)) => cache.reach(last).await.map(|_| true),
            // Without the right to watch, each request has had a new list.
            Ok(None) | Err(Failure::Refused { .. }) => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// How far a watch must have come to show each LoadBalancer that `namespace` has now.
    pub async fn latest_change(&self, namespace: &str) -> Result<Version, Failure> {
        let mut latest = 0;
        let note = |service: Value| {
            if event::is_load_balancer(&service) {
                latest = latest.max(event::version(&service).unwrap_or(0));
            }
        };
        watch::list(&self.client, &Query::services_in(namespace), note).await?;
        Ok(latest)
    }
}
