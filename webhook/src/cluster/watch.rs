//! Keeps a cache current, and knows when it is not.
//!
//! `kube`'s watcher hides bookmarks and reconnects in silence, so a quiet cluster and a stalled watch would look alike.
//! Here each watch is short, and one that the API server ends in time proves that nothing was missed. An event proves
//! nothing, since it may have been on its way for minutes.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Request;
use futures::{StreamExt, TryStreamExt};
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::cache::Cache;
use super::event;
use super::event::Version;
use super::failure::{Failure, briefly};
use super::query::Query;

/// Small enough that a page of whole objects does not show in the process's memory.
const PAGE: u32 = 250;
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(3);

/// A new watch sends what has happened already at once, but does not say when that is all.
const REPLAY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
enum Step {
    List,
    Watch,
}

pub async fn keep_current(client: Client, cache: Arc<Cache>) {
    let mut step = Step::List;
    let mut retry = FIRST_RETRY;
    loop {
        let result = match step {
            Step::List => fill(&client, &cache).await.map(|()| Step::Watch),
            Step::Watch => tokio::select! {
                biased;
                () = cache.overdue() => Ok(Step::List),
                result = follow(&client, &cache) => result.map(|()| Step::Watch),
            },
        };
        match result {
            // A list that works says nothing about the watch, which may be forbidden.
            Ok(next) if matches!(step, Step::List) => step = next,
            Ok(next) => (step, retry) = (next, FIRST_RETRY),
            Err(failure) => {
                if cache.failed(&failure) {
                    tracing::warn!(kind = cache.query.kind, error = %failure, "the watch failed");
                }
                step = Step::List;
                timeout(retry, cache.overdue()).await.ok();
                retry = (retry * 2).min(LAST_RETRY);
            }
        }
    }
}

/// Reads the objects as they are now, and returns the version of that list.
pub async fn list(client: &Client, query: &Query, mut each: impl FnMut(Value)) -> Result<Version, Failure> {
    let label_selector = query.label_selector.clone();
    let field_selector = query.field_selector.clone();
    let mut params = ListParams { label_selector, field_selector, limit: Some(PAGE), ..ListParams::default() };
    loop {
        let request = client.request::<Value>(query.collection()?.list(&params).map_err(Failure::bad_request)?);
        let mut page = timeout(PAGE_TIMEOUT, request).await.map_err(|_| Failure::transient("the list timed out"))??;
        let objects = page.get_mut("items").and_then(Value::as_array_mut);
        objects.ok_or_else(|| Failure::transient("the list has no items"))?.drain(..).for_each(&mut each);
        params.continue_token =
            page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        if params.continue_token.is_none() {
            return event::version(&page).ok_or_else(|| Failure::transient("the list has no version"));
        }
    }
}

async fn fill(client: &Client, cache: &Cache) -> Result<(), Failure> {
    let mut items = Vec::new();
    let version = list(client, &cache.query, |object| items.push(cache.item(object))).await?;
    cache.replace_all(items, version);
    Ok(())
}

/// Follows one watch to its end.
async fn follow(client: &Client, cache: &Cache) -> Result<(), Failure> {
    let length = (cache.max_staleness / 3).clamp(Duration::from_secs(1), Duration::from_secs(60));
    let request = watch_request(&cache.query, cache.version(), length)?;
    let events = async {
        let mut events = pin!(client.request_events::<Value>(request).await?);
        let opened = Instant::now();
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => cache.insert(cache.item(object)),
                WatchEvent::Deleted(object) => cache.remove(&cache.item(object)),
                WatchEvent::Bookmark(bookmark) => {
                    cache.advance(bookmark.metadata.resource_version.parse().map_err(Failure::transient)?);
                }
                WatchEvent::Error(status) => {
                    return Err(Failure::Refused { code: status.code, message: status.message });
                }
            }
        }
        // A cut connection also looks like an end.
        if opened.elapsed() < length / 2 {
            return Err(Failure::transient("the watch ended early"));
        }
        cache.in_touch(Instant::now().min(opened + length));
        Ok(())
    };
    timeout(length * 2, events).await.map_err(|_| Failure::transient("the watch stalled"))?
}

/// The version of the last change since `version`, by a watch of its own, since the cache's may have stalled.
pub async fn last_change(client: &Client, query: &Query, version: Version) -> Result<Option<Version>, Failure> {
    let request = watch_request(query, version, Duration::from_secs(1))?;
    let events = briefly(client.request_events::<Value>(request)).await?;
    let mut events = pin!(events.take_until(sleep(REPLAY)));
    let mut last = None;
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) => {
                last = event::version(&object);
            }
            WatchEvent::Bookmark(_) => {}
            WatchEvent::Error(status) => return Err(Failure::Transient(status.message)),
        }
    }
    Ok(last)
}

fn watch_request(query: &Query, since: Version, length: Duration) -> Result<Request<Vec<u8>>, Failure> {
    let params = WatchParams {
        label_selector: query.label_selector.clone(),
        field_selector: query.field_selector.clone(),
        timeout: Some(length.as_secs() as u32),
        ..WatchParams::default()
    };
    query.collection()?.watch(&params, &since.to_string()).map_err(Failure::bad_request)
}
