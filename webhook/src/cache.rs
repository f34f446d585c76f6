//! One list, kept as JSON that is ready to hand to the module.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::Value;
use tokio::sync::SetOnce;

use crate::cluster::Query;
use crate::mask::{Mask, slim};
use crate::recent::{Identity, Recent};
use crate::review::Request;

/// An object as the module will see it.
pub struct Item {
    pub identity: Identity,
    pub json: Box<str>,
}

pub struct Cache {
    pub query: Query,
    pub max_staleness: Duration,
    mask: Mask,
    /// Set when the first list has come, or failed.
    started: SetOnce<()>,
    /// One lock, so that a Service is never missing both from the items and from the recent ones.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    items: HashMap<(String, String), Box<str>>,
    recent: Recent,
    /// When the API server last showed that the items are current.
    contact: Option<Instant>,
    error: String,
}

impl Cache {
    pub fn new(query: Query, max_staleness: Duration) -> Self {
        Self { mask: query.mask(), query, max_staleness, started: SetOnce::new(), state: Mutex::default() }
    }

    pub async fn started(&self) {
        self.started.wait().await;
    }

    pub fn check_fresh(&self) -> Result<()> {
        let (state, kind) = (self.state(), &self.query.kind);
        match state.contact.map(|at| at.elapsed()) {
            None => bail!("the {kind} list has not been read yet: {}", state.error),
            Some(age) if age > self.max_staleness => {
                bail!("the {kind} watch has been lost for {} s: {}", age.as_secs(), state.error)
            }
            Some(_) => Ok(()),
        }
    }

    /// The list as `request` should see it.
    pub fn list(&self, request: &Request) -> Result<Vec<u8>> {
        self.check_fresh()?;
        let Query { api_version, kind, .. } = &self.query;
        let mut json = format!(r#"{{"apiVersion":"{api_version}","kind":"{kind}List","metadata":{{}},"items":["#);
        let State { items, recent, .. } = &*self.state();
        json.reserve(items.values().map(|item| item.len() + 1).sum::<usize>() + (1 << 16));
        for (index, item) in items.values().map(|item| &**item).chain(recent.shown_to(request)).enumerate() {
            json.extend([if index == 0 { "" } else { "," }, item]);
        }
        json.push_str("]}");
        Ok(json.into_bytes())
    }

    pub fn remember(&self, request: &Request, admitted: &Value, time: Duration) {
        let mut object = admitted.clone();
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.insert("namespace".into(), request.namespace.clone().into());
            // A uid would let the next request pass for the audit of a Service that may never be stored.
            metadata.remove("uid");
        }
        let item = self.item(object);
        self.state().recent.add(item, request.old_object.resource_version(), time);
    }

    pub fn item(&self, mut object: Value) -> Item {
        let mut identity = Identity::of(&object);
        self.mask.apply(&mut object);
        slim(&mut object);
        identity.annotations = object["metadata"]["annotations"].to_string();
        Item { identity, json: object.to_string().into() }
    }

    pub fn replace_all(&self, items: Vec<Item>) {
        let mut state = self.state();
        state.items.clear();
        items.into_iter().for_each(|item| state.insert(item));
        state.in_touch();
        self.started.set(()).ok();
    }

    pub fn insert(&self, item: Item) {
        self.state().insert(item);
    }

    pub fn remove(&self, object: &Value) {
        let Identity { namespace, name, .. } = Identity::of(object);
        self.state().items.remove(&(namespace, name));
    }

    pub fn in_touch(&self) {
        self.state().in_touch();
    }

    pub fn failed(&self, error: String) {
        self.state().error = error;
        self.started.set(()).ok();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn in_touch(&mut self) {
        self.recent.expire(*self.contact.insert(Instant::now()));
    }

    fn insert(&mut self, Item { identity, json }: Item) {
        self.recent.observed(&identity);
        self.items.insert((identity.namespace, identity.name), json);
    }
}
