//! One list, kept as JSON that is ready to hand to the module.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Notify, SetOnce, watch};
use tokio::time::{Instant, timeout};

use super::event;
use super::event::{Event, Version};
use super::failure::Failure;
use super::mask::{Mask, slim};
use super::query::Query;
use crate::lock::lock;

/// A healthy watch is milliseconds behind. One that takes longer than this to catch up is replaced by a new list.
const CATCH_UP: Duration = Duration::from_millis(500);

/// A claim whose event is forgotten ends by its age, which only takes longer.
const EVENTS_KEPT: Duration = Duration::from_secs(120);

/// An object as the module will see it, and what it says about admitted requests.
pub struct Item {
    key: (String, String),
    uid: String,
    version: Version,
    pub json: Arc<str>,
    is_load_balancer: bool,
    /// The ClusterIPs of a Service that holds nothing else, as most do.
    internal: Option<Box<[IpAddr]>>,
    /// For an IPAddress, the create that made it.
    mark_of: Option<Event>,
}

/// Which Services a list has.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// All but those that have nothing but their ClusterIPs.
    Exposed,
}

/// An IPAddress that has been deleted.
struct Departed {
    made: Version,
    deleted: Version,
    is_ipv6: bool,
    seen: Instant,
}

pub struct Cache {
    pub query: Query,
    pub max_staleness: Duration,
    mask: Mask,
    /// Set when the first list has come, or failed.
    started: SetOnce<()>,
    /// How far the watch has come. It is raised only after the state has the change, and is 0 while that is in doubt.
    version: watch::Sender<Version>,
    overdue: Notify,
    state: Mutex<State>,
}

/// The items and the events under one lock, so that a claim never counts as ended while its Service is missing.
#[derive(Default)]
pub struct State {
    items: HashMap<(String, String), Item>,
    /// The JSON of the items that [`Scope::Exposed`] has, and the ClusterIPs of the others.
    exposed: HashMap<(String, String), Arc<str>>,
    hidden: HashSet<IpAddr>,
    /// The latest version at which each event was seen.
    events: HashMap<Event, (Version, Instant)>,
    departed: HashMap<Event, Vec<Departed>>,
    /// False until a new list shows that the versions here are those of the cluster's etcd.
    is_trusted: bool,
    /// When the API server last showed that the items are current.
    contact: Option<Instant>,
    failure: Option<Failure>,
}

impl Cache {
    pub fn new(query: Query, max_staleness: Duration) -> Self {
        Self {
            mask: query.mask(),
            query,
            max_staleness,
            started: SetOnce::new(),
            version: watch::Sender::default(),
            overdue: Notify::new(),
            state: Mutex::default(),
        }
    }

    pub async fn started(&self) {
        self.started.wait().await;
    }

    pub fn version(&self) -> Version {
        *self.version.borrow()
    }

    /// Waits until the watch has come as far as `version`, and returns how far it is.
    pub async fn reach(&self, version: Version) -> Result<Version, Failure> {
        let mut versions = self.version.subscribe();
        // Where watches keep failing, each list is trusted only for a moment.
        if self.version() == 0 {
            self.overdue.notify_waiters();
        }
        loop {
            if let Ok(Ok(reached)) = timeout(CATCH_UP, versions.wait_for(|reached| *reached >= version.max(1))).await {
                return Ok(*reached);
            }
            self.overdue.notify_waiters();
            if let Some(failure) = &self.state().failure {
                return Err(Failure::Transient(format!("the {} watch has been lost: {failure}", self.query.kind)));
            }
        }
    }

    /// Has the items listed anew, and lets nothing be decided on them until then.
    pub fn start_over(&self) {
        self.distrust();
        self.overdue.notify_one();
    }

    fn distrust(&self) {
        self.state().is_trusted = false;
        self.version.send_replace(0);
    }

    /// Returns when somebody has waited too long in [`Self::reach`].
    pub async fn overdue(&self) {
        self.overdue.notified().await;
    }

    /// How long ago the items were last known to be current.
    pub fn age(&self) -> Option<Duration> {
        self.state().contact.map(|at| at.elapsed())
    }

    pub fn check_fresh(&self) -> Result<(), Failure> {
        let kind = &self.query.kind;
        let age = self.age();
        let failure = self.state().failure.clone();
        let cause = failure.as_ref().map(Failure::to_string).unwrap_or_default();
        let message = match age {
            None => format!("the {kind} list has not been read yet: {cause}"),
            Some(age) if age > self.max_staleness => {
                format!("the {kind} watch has been lost for {} s: {cause}", age.as_secs())
            }
            Some(_) => return Ok(()),
        };
        // A right that it has had is more likely to come back than to have been taken away.
        Err(match failure {
            Some(Failure::Refused { code, .. }) if age.is_none() => Failure::Refused { code, message },
            _ => Failure::Transient(message),
        })
    }

    /// The list, followed by the `further` objects.
    pub fn list<'a>(&self, scope: Scope, further: impl FnOnce(&State) -> Vec<&'a str>) -> Vec<u8> {
        let Query { api_version, kind, .. } = &self.query;
        let mut json = format!(r#"{{"apiVersion":"{api_version}","kind":"{kind}List","metadata":{{}},"items":["#);
        let state = self.state();
        let mut objects: Vec<&str> = match scope {
            Scope::All => state.items.values().map(|item| &*item.json).collect(),
            Scope::Exposed => state.exposed.values().map(Arc::as_ref).collect(),
        };
        objects.extend(further(&state));
        json.reserve(objects.iter().map(|object| object.len() + 1).sum::<usize>() + 2);
        for (index, object) in objects.into_iter().enumerate() {
            json.extend([if index == 0 { "" } else { "," }, object]);
        }
        json.push_str("]}");
        json.into_bytes()
    }

    pub fn item(&self, mut object: Value) -> Item {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default().to_owned();
        let key = (field("namespace"), field("name"));
        let uid = field("uid");
        let version = event::version(&object).unwrap_or(0);
        let is_load_balancer = event::is_load_balancer(&object);
        let spec = &object["spec"];
        let is_internal = spec["type"] == "ClusterIP" && spec["externalIPs"].is_null();
        let cluster_ips = spec["clusterIPs"].as_array().into_iter().flatten();
        let internal = is_internal.then(|| cluster_ips.filter_map(|each| each.as_str()?.parse().ok()).collect());
        let mark_of = Event::marked_by(&object);
        self.mask.apply(&mut object);
        slim(&mut object);
        Item { key, uid, version, json: object.to_string().into(), is_load_balancer, internal, mark_of }
    }

    pub fn replace_all(&self, items: Vec<Item>, version: Version) {
        let mut state = self.state();
        // Later versions than the list's are another etcd's.
        state.events.retain(|_, (seen, _)| *seen <= version);
        state.departed.clear();
        state.is_trusted = true;
        items.iter().for_each(|item| state.observe(item));
        (state.items, state.exposed, state.hidden) = Default::default();
        items.into_iter().for_each(|item| state.put(item));
        drop(state);
        self.advance(version);
        self.in_touch(Instant::now());
        self.started.set(()).ok();
    }

    pub fn insert(&self, item: Item) {
        let mut state = self.state();
        let version = item.version;
        state.observe(&item);
        state.put(item);
        drop(state);
        self.advance(version);
    }

    pub fn remove(&self, item: &Item) {
        let mut state = self.state();
        state.observe(item);
        if let Some(Item { mark_of: Some(create), version, .. }) = state.take(&item.key) {
            let departed = Departed {
                made: version,
                deleted: item.version,
                is_ipv6: item.key.1.contains(':'),
                seen: Instant::now(),
            };
            state.departed.entry(create).or_default().push(departed);
        }
        drop(state);
        self.advance(item.version);
    }

    pub fn advance(&self, version: Version) {
        let state = self.state();
        if state.is_trusted {
            self.version.send_replace(version);
        }
    }

    /// Notes that the items were current `at` that time.
    pub fn in_touch(&self, at: Instant) {
        let mut state = self.state();
        (state.contact, state.failure) = (Some(at), None);
        state.events.retain(|_, (_, seen)| seen.elapsed() < EVENTS_KEPT);
        state.departed.retain(|_, marks| {
            marks.retain(|mark| mark.seen.elapsed() < EVENTS_KEPT);
            !marks.is_empty()
        });
    }

    /// Returns whether this differs from the failure before it. The API server may come back on another etcd.
    pub fn failed(&self, failure: &Failure) -> bool {
        self.distrust();
        let before = self.state().failure.replace(failure.clone());
        self.started.set(()).ok();
        before.as_ref() != Some(failure)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    /// The JSON of that object.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&str> {
        Some(&self.items.get(&(namespace.to_owned(), name.to_owned()))?.json)
    }

    fn put(&mut self, item: Item) {
        self.take(&item.key);
        match &item.internal {
            Some(cluster_ips) => self.hidden.extend(cluster_ips),
            None => _ = self.exposed.insert(item.key.clone(), Arc::clone(&item.json)),
        }
        self.items.insert(item.key.clone(), item);
    }

    fn take(&mut self, key: &(String, String)) -> Option<Item> {
        let item = self.items.remove(key)?;
        self.exposed.remove(key);
        item.internal.iter().flatten().for_each(|cluster_ip| _ = self.hidden.remove(cluster_ip));
        Some(item)
    }

    /// Whether a Service that [`Scope::Exposed`] leaves out holds one of `addresses`.
    pub fn hides_any(&self, addresses: &[IpAddr]) -> bool {
        addresses.iter().any(|address| self.hidden.contains(address))
    }

    /// The version at which `event` was last seen.
    pub fn seen(&self, event: Event) -> Option<Version> {
        self.events.get(&event).filter(|_| self.is_trusted).map(|(version, _)| *version)
    }

    /// The version at which the last IPAddress went that `create` made `after` that one, if there was one for each try.
    ///
    /// The API server makes one for each family before it validates a create, and deletes them if it refuses that.
    pub fn come_and_gone(&self, create: Event, after: Version, tries: usize) -> Option<Version> {
        let departed = self.departed.get(&create).filter(|_| self.is_trusted)?.iter().filter(|mark| mark.made > after);
        let (ipv6, ipv4): (Vec<_>, Vec<_>) = departed.clone().partition(|mark| mark.is_ipv6);
        let remains = |item: &Item| item.mark_of == Some(create) && item.version > after;
        if ipv4.len().max(ipv6.len()) < tries || self.items.values().any(remains) {
            return None;
        }
        departed.map(|mark| mark.deleted).max()
    }

    /// Only LoadBalancers count, because every replica's watch has those whatever its field selector.
    fn observe(&mut self, item: &Item) {
        if !item.is_load_balancer {
            return;
        }
        let (namespace, name) = &item.key;
        let mut events = vec![Event::changed(namespace, name)];
        if self.items.get(&item.key).is_none_or(|known| known.uid != item.uid) {
            events.push(Event::created(namespace, name));
        }
        self.events.extend(events.into_iter().map(|event| (event, (item.version, Instant::now()))));
    }
}
