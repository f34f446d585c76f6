//! Answers the module's host calls during one review, with Kubewarden's payloads and error texts.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, timeout_at};

use crate::cache::Cache;
use crate::cluster::{Cluster, Query};
use crate::review::Request;

pub struct Session {
    cluster: Arc<Cluster>,
    request: Arc<Request>,
    deadline: Instant,
    runtime: Handle,
    /// Held from the first list of Services until the verdict is remembered, so that decisions never overlap.
    turn: OnceLock<(Arc<Cache>, OwnedMutexGuard<()>)>,
}

impl Session {
    pub fn new(cluster: Arc<Cluster>, request: Arc<Request>, deadline: Instant) -> Self {
        Self { cluster, request, deadline, runtime: Handle::current(), turn: OnceLock::new() }
    }

    /// Blocks, as the guest does.
    pub fn call(&self, namespace: &str, operation: &str, payload: &[u8]) -> Result<Vec<u8>, String> {
        let answer = async {
            timeout_at(self.deadline, self.answer(namespace, operation, payload)).await.context("out of time")?
        };
        self.runtime.block_on(answer).map_err(|error| format!("Callback evaluation failure: {error:#}"))
    }

    /// Shows the admitted Service to later decisions until the watch has it.
    pub fn admitted(&self, mutated: Option<&Value>) {
        if let Some((cache, _)) = self.turn.get().filter(|_| !self.request.dry_run) {
            cache.remember(&self.request, mutated.unwrap_or(&self.request.object), self.cluster.remember);
        }
    }

    async fn answer(&self, namespace: &str, operation: &str, payload: &[u8]) -> Result<Vec<u8>> {
        match (namespace, operation) {
            ("kubernetes", "list_resources_all" | "list_resources_by_namespace") => {
                self.list(serde_json::from_slice(payload)?).await
            }
            ("kubernetes", "get_resource") => self.cluster.get(serde_json::from_slice(payload)?).await,
            ("tracing", "log") => {
                #[derive(Deserialize)]
                struct Line {
                    level: String,
                    message: String,
                }
                let line: Line = serde_json::from_slice(payload)?;
                let (namespace, name) = (&self.request.namespace, &self.request.name);
                tracing::info!(target: "policy", uid = self.request.uid, namespace, name, severity = line.level, "{}", line.message);
                Ok(Vec::new())
            }
            _ => bail!("unknown operation: {namespace}/{operation}"),
        }
    }

    async fn list(&self, query: Query) -> Result<Vec<u8>> {
        // Dry runs wait too, so that only one instance at a time holds a large list.
        let takes_turns = query.kind == "Service" && !self.cluster.remember.is_zero();
        let cache = self.cluster.cache(query)?;
        cache.started().await;
        if takes_turns && self.turn.get().is_none() {
            let turn = Arc::clone(&self.cluster.turn).lock_owned().await;
            self.turn.get_or_init(|| (Arc::clone(&cache), turn));
        }
        cache.list(&self.request)
    }
}
