//! One admitted request, until its outcome is known.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::admission::{Request, Verdict};
use crate::cluster::{Cache, Event, State, Version, event};

/// Room for a Service with Helm's labels and some sixty ports.
const MAX_BYTES: usize = 4 << 10;

/// The module gives one Service at most this many addresses in its annotation, and as many new `externalIPs`.
const MAX_ADDRESSES: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub id: u64,
    pub namespace: String,
    pub name: String,
    /// The request has ended once this event comes with a version later than `after`.
    pub awaits: Event,
    pub after: Version,
    /// The Service as the module's list is to show it. It stands beside the stored one, never in its place, since the
    /// API server may yet refuse it.
    pub service: Box<RawValue>,
    /// The Service was too large, so `service` has only its addresses.
    pub is_outline: bool,
    /// A create that has a ClusterIP of its own can be refused before it leaves an IPAddress, and a loop under
    /// `generateName` makes a new claim with each try. Either could otherwise tie up a whole pool.
    #[serde(default)]
    pub is_doubtful: bool,
    /// How many requests it stands for. A replica that does not count them leaves 0.
    #[serde(default)]
    pub tries: usize,
    /// The IPAddresses that these requests may have made are all later than this. `None` where they prove nothing.
    #[serde(default)]
    pub marks_after: Option<Version>,
}

impl Claim {
    /// `listed` is the version of the list that the verdict was reached on.
    pub fn new(request: &Request, verdict: &Verdict, cache: &Cache, listed: Version) -> serde_json::Result<Self> {
        let admitted = verdict.mutated_object.as_ref().unwrap_or(&request.object);
        let (namespace, name) = (&request.namespace, admitted["metadata"]["name"].as_str().unwrap_or(&request.name));
        let (awaits, after) = match event::version(&request.old_object) {
            // The API server stores an update only on top of the version that admission saw.
            Some(stored) => (Event::changed(namespace, name), stored),
            None => (Event::created(namespace, name), listed),
        };

        // The rest is the client's word. A uid would also let the next request pass for an audit of this one.
        let labels = &admitted["metadata"]["labels"];
        let annotations = &admitted["metadata"]["annotations"];
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels, "annotations": annotations});
        let spec = if request.sub_resource.as_deref() == Some("status") { &request.old_object } else { admitted };
        let whole = cache.item(json!({"metadata": metadata, "spec": spec["spec"]})).json.to_string();

        let is_outline = whole.len() > MAX_BYTES;
        let service = if is_outline { outline(namespace, name, admitted, verdict).to_string() } else { whole };
        Ok(Self {
            id: fastrand::u64(..),
            namespace: namespace.clone(),
            name: name.to_owned(),
            awaits,
            after,
            service: RawValue::from_string(service)?,
            is_outline,
            is_doubtful: request.is_create()
                && (request.name.is_empty() || request.object["spec"]["clusterIP"].is_string()),
            tries: 1,
            marks_after: (awaits == Event::created(namespace, name)).then_some(after),
        })
    }

    /// Stands for the claims of a lost ledger, which may have been for any address. Only its age ends it.
    pub fn gap() -> Self {
        Self {
            id: fastrand::u64(..),
            namespace: String::new(),
            name: String::new(),
            awaits: Event::never(),
            after: 0,
            service: to_raw_value(&json!({"metadata": {}})).unwrap_or_default(),
            is_outline: true,
            is_doubtful: false,
            tries: 0,
            marks_after: None,
        }
    }

    pub fn is_gap(&self) -> bool {
        self.awaits == Event::never()
    }

    /// One claim for both this and the `earlier` one, which claims the same.
    pub fn with_earlier(self, earlier: &Self) -> Self {
        Self {
            after: earlier.after.max(self.after),
            tries: earlier.tries.saturating_add(self.tries),
            marks_after: earlier.marks_after.min(self.marks_after),
            ..self
        }
    }

    /// The version at which the watch showed the request's outcome, if it has.
    pub fn ended_at(&self, watched: &State) -> Option<Version> {
        watched.seen(self.awaits).filter(|version| *version > self.after)
    }

    /// Whether it is a try of the Service of that name.
    pub fn is_of(&self, namespace: &str, name: &str) -> bool {
        !self.name.is_empty() && self.namespace == namespace && self.name == name
    }

    /// What it takes in the Lease.
    pub fn bytes(&self) -> usize {
        const FIXED: usize = 230;
        FIXED + json!([self.namespace, self.name]).to_string().len() + self.service.get().len()
    }
}

/// A Service that holds the same addresses and shares them with nobody.
fn outline(namespace: &str, name: &str, admitted: &Value, verdict: &Verdict) -> Value {
    let annotated = admitted["metadata"]["annotations"]["kube-vip.io/loadbalancerIPs"].as_str();
    let external = verdict.audit_annotations.as_ref().and_then(|all| all.get("externalIPs")).map(String::as_str);
    let addresses = |list: &str| -> Vec<IpAddr> {
        list.split(',').filter_map(|item| item.trim().parse().ok()).take(MAX_ADDRESSES).collect()
    };
    let addresses: Vec<_> = annotated.into_iter().chain(external).flat_map(addresses).collect();
    json!({"metadata": {"namespace": namespace, "name": name}, "spec": {"externalIPs": addresses}})
}
