//! Keeps a cache current, and knows when it is not.
//!
//! `kube`'s watcher hides bookmarks and reconnects in silence, so a quiet cluster and a stalled watch would look alike.
//! Here each watch is short, and one that the API server ends in time proves that nothing was missed.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::TryStreamExt;
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::Request;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::cache::Cache;

/// Small enough that a page of whole objects does not show in the process's memory.
const PAGE: u32 = 250;
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(3);

pub async fn keep_current(client: Client, collection: Request, cache: Arc<Cache>) {
    let (mut version, mut retry) = (None, FIRST_RETRY);
    loop {
        let result = match version.clone() {
            None => list(&client, &collection, &cache).await.map(|listed| version = Some(listed)),
            Some(since) => follow(&client, &collection, &cache, &since, &mut version).await,
        };
        retry = match result {
            Ok(()) => FIRST_RETRY,
            Err(error) => {
                let error = format!("{error:#}");
                tracing::warn!(kind = cache.query.kind, error, "the watch failed");
                cache.failed(error);
                sleep(retry).await;
                (retry * 2).min(LAST_RETRY)
            }
        };
    }
}

/// The API server's own words, which for an RBAC refusal name the user and the verb.
pub fn cause(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!("{}", status.message),
        error => anyhow!("{error}"),
    }
}

async fn list(client: &Client, collection: &Request, cache: &Cache) -> Result<String> {
    let (label_selector, field_selector) = (cache.query.label_selector.clone(), cache.query.field_selector.clone());
    let mut params = ListParams { label_selector, field_selector, limit: Some(PAGE), ..ListParams::default() };
    let mut items = Vec::new();
    loop {
        let request = client.request::<Value>(collection.list(&params)?);
        let mut page = timeout(PAGE_TIMEOUT, request).await.context("the list timed out")?.map_err(cause)?;
        let objects = page.get_mut("items").and_then(Value::as_array_mut).context("the list has no items")?;
        items.extend(objects.drain(..).map(|object| cache.item(object)));
        params.continue_token =
            page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        if params.continue_token.is_none() {
            cache.replace_all(items);
            return page["metadata"]["resourceVersion"].as_str().map(str::to_owned).context("the list has no version");
        }
    }
}

/// Follows one watch to its end. Sets `version` to `None` if the cache must be listed anew.
async fn follow(
    client: &Client,
    collection: &Request,
    cache: &Cache,
    since: &str,
    version: &mut Option<String>,
) -> Result<()> {
    let length = (cache.max_staleness / 3).clamp(Duration::from_secs(1), Duration::from_secs(60));
    let (label_selector, field_selector) = (cache.query.label_selector.clone(), cache.query.field_selector.clone());
    let params = WatchParams {
        label_selector,
        field_selector,
        timeout: Some(length.as_secs() as u32),
        ..WatchParams::default()
    };
    let events = async {
        let opening = client.request_events::<Value>(collection.watch(&params, since)?).await;
        if let Err(kube::Error::Api(_)) = opening {
            *version = None;
        }
        let mut events = pin!(opening.map_err(cause)?);
        let opened = tokio::time::Instant::now();
        while let Some(event) = events.try_next().await.map_err(cause)? {
            let version_of = |object: &Value| object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    *version = version_of(&object);
                    cache.insert(cache.item(object));
                }
                WatchEvent::Deleted(object) => {
                    *version = version_of(&object);
                    cache.remove(&object);
                }
                WatchEvent::Bookmark(bookmark) => *version = Some(bookmark.metadata.resource_version),
                WatchEvent::Error(status) => {
                    *version = None;
                    anyhow::bail!("{}", status.message);
                }
            }
            cache.in_touch();
        }
        // A cut connection also looks like an end.
        anyhow::ensure!(opened.elapsed() >= length / 2, "the watch ended early");
        cache.in_touch();
        Ok(())
    };
    timeout(length * 2, events).await.context("the watch stalled")?
}
