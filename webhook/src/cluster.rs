//! Reads the cluster: lists from watch caches, single objects from the API server.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use kube::Client;
use kube::api::{ApiResource, DynamicObject, GetParams, GroupVersionKind};
use kube::core::{Request, Resource};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::AbortHandle;

use crate::args::Args;
use crate::cache::Cache;
use crate::mask::Mask;
use crate::watch;

/// As long as Kubewarden keeps the answer to a get.
const GET_CACHE: Duration = Duration::from_secs(5);

/// Short, because other decisions may be waiting for their turn.
const GET_TIMEOUT: Duration = Duration::from_secs(3);

/// The webhook's `contextAwareResources`: group, version, kind and plural.
const KINDS: [(&str, &str, &str, &str); 4] = [
    ("", "v1", "Service", "services"),
    ("", "v1", "Namespace", "namespaces"),
    ("", "v1", "ConfigMap", "configmaps"),
    ("networking.k8s.io", "v1", "IPAddress", "ipaddresses"),
];

/// The payload of any of the `kubernetes` host calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    pub field_masks: Option<BTreeSet<String>>,
    pub disable_cache: bool,
}

impl Query {
    pub fn mask(&self) -> Mask {
        Mask::new(self.field_masks.iter().flatten())
    }

    fn collection(&self) -> Result<Request> {
        let resources = KINDS.iter().map(|(group, version, kind, plural)| {
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
        });
        match resources
            .into_iter()
            .find(|resource| resource.api_version == self.api_version && resource.kind == self.kind)
        {
            Some(resource) => Ok(Request::new(DynamicObject::url_path(&resource, self.namespace.as_deref()))),
            None => {
                bail!("Policy has not been granted access to Kubernetes {}/{} resources.", self.api_version, self.kind)
            }
        }
    }
}

struct Watched {
    cache: Arc<Cache>,
    watch: AbortHandle,
    used: Instant,
}

pub struct Cluster {
    /// Whose turn it is to decide.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    pub remember: Duration,
    client: Client,
    max_staleness: Duration,
    caches: Mutex<HashMap<Query, Watched>>,
    gets: Mutex<HashMap<Query, (Instant, Vec<u8>)>>,
}

impl Cluster {
    pub fn new(client: Client, args: &Args) -> Self {
        let (turn, caches, gets) = Default::default();
        Self { turn, remember: args.remember, client, max_staleness: args.max_staleness, caches, gets }
    }

    /// Each distinct query opens a watch.
    pub fn cache(&self, query: Query) -> Result<Arc<Cache>> {
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(watched) = caches.get_mut(&query) {
            watched.used = Instant::now();
            return Ok(Arc::clone(&watched.cache));
        }
        let cache = Arc::new(Cache::new(query.clone(), self.max_staleness));
        let watch = tokio::spawn(watch::keep_current(self.client.clone(), query.collection()?, Arc::clone(&cache)));
        caches.insert(query, Watched { cache: Arc::clone(&cache), watch: watch.abort_handle(), used: Instant::now() });
        Ok(cache)
    }

    /// Closes the lists that earlier settings opened, so that one which never syncs cannot keep the server unready.
    pub fn close_unused_since(&self, since: Instant) {
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        caches.extract_if(|_, watched| watched.used < since).for_each(|(_, watched)| watched.watch.abort());
    }

    /// Only Services count: without the other kinds, many requests can still be decided.
    pub fn readiness(&self) -> Result<(), String> {
        let caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        let mut services = caches.values().map(|watched| &watched.cache).filter(|cache| cache.query.kind == "Service");
        services.try_for_each(|cache| cache.check_fresh()).map_err(|error| error.to_string())
    }

    pub async fn get(&self, query: Query) -> Result<Vec<u8>> {
        let gets = || self.gets.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = gets().get(&query).filter(|(at, _)| !query.disable_cache && at.elapsed() < GET_CACHE).cloned();
        if let Some((_, json)) = cached {
            return Ok(json);
        }
        let request = query.collection()?.get(&query.name, &GetParams::default())?;
        let reply = tokio::time::timeout(GET_TIMEOUT, self.client.request(request)).await;
        let mut object: Value = reply.context("the API server did not answer")?.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 404 => {
                let Query { api_version, kind, name, namespace, .. } = &query;
                anyhow!("Cannot find {api_version}/{kind} named '{name}' inside of namespace '{namespace:?}'")
            }
            error => watch::cause(error),
        })?;
        query.mask().apply(&mut object);
        let json = serde_json::to_vec(&object)?;
        let mut gets = gets();
        gets.retain(|_, (at, _)| at.elapsed() < GET_CACHE);
        gets.insert(query, (Instant::now(), json.clone()));
        Ok(json)
    }
}
