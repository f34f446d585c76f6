//! A real replica, with a stand-in for the module.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout_at};
use vipam::names;

use super::scale::{LIFETIME, MAX_STALENESS, POOL};
use super::server::Link;
use crate::admission::{Undecided, Verdict};
use crate::claims::{Ledger, Store};
use crate::cluster::{Cluster, Query};
use crate::metrics::Metrics;
use crate::policy::{Evaluator, Review, Run, Session};
use crate::turns::Coordinator;

pub struct Replica {
    pub link: Link,
    pub coordinator: Coordinator<FirstFree>,
}

impl Replica {
    pub fn start(link: Link) -> Arc<Self> {
        let client = link.client();
        let cluster = Arc::new(Cluster::new(client.clone(), MAX_STALENESS));
        cluster.cache(Query::services_in("")).unwrap();
        let store = Store::new(client, Arc::clone(&cluster), Metrics::new().into());
        Self { link, coordinator: Coordinator::start(FirstFree(Arc::clone(&cluster)).into(), cluster, store, LIFETIME) }
            .into()
    }
}

/// Takes the lowest address that no other Service in its list has. It has no guard, so only claims keep requests apart.
pub struct FirstFree(Arc<Cluster>);

pub fn address(service: &Value) -> &Value {
    &service["metadata"]["annotations"][names::ADDRESSES]
}

impl Evaluator for FirstFree {
    async fn validate(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> Result<Run> {
        let session = Session::new(&self.0, review, ledger, crate::cluster::Scope::All, None);
        let listed = timeout_at(review.deadline, session.list(Query::services_in(""))).await;
        let listed = listed.map_err(|_| Undecided::Later("out of time".into()))?;
        // Tokio wakes those that waited for the list in an order that no seed fixes.
        sleep(Duration::from_millis(review.request.uid.parse()?)).await;
        let mut run = Run { verdict: Verdict::default(), trace: session.finish() };
        // The module makes other lookups too, and any run may lose one.
        let Some(list) = listed.ok().filter(|_| fastrand::u8(..32) > 0) else {
            run.trace.was_interrupted = true;
            return Ok(run);
        };
        let list: Value = serde_json::from_slice(&list)?;
        let others =
            list["items"].as_array().unwrap().iter().filter(|other| other["metadata"]["name"] != review.request.name);
        let held: Vec<_> = others.map(address).collect();
        if let Some(free) = (1..=POOL).map(|last| json!(format!("192.0.2.{last}"))).find(|each| !held.contains(&each)) {
            let mut service = review.request.object.clone();
            service["metadata"]["annotations"] = json!({names::ADDRESSES: free});
            run.verdict = Verdict { accepted: true, mutated_object: Some(service), ..Verdict::default() };
        }
        Ok(run)
    }

    async fn validate_in_turn(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> Result<Run> {
        self.validate(review, ledger).await
    }

    fn readiness(&self) -> Result<(), String> {
        self.0.readiness()
    }
}
