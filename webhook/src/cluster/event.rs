//! The watch events that show an admitted request to have ended.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use siphasher::sip::SipHasher;

/// A resourceVersion of a Service, or of the list of them. A later one is greater.
pub type Version = u64;

pub fn version(object: &Value) -> Option<Version> {
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}

pub fn is_load_balancer(object: &Value) -> bool {
    object["spec"]["type"] == "LoadBalancer"
}

/// A digest of what happened to which Service. Replicas exchange these, so it is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Event(u64);

impl Event {
    pub fn created(namespace: &str, name: &str) -> Self {
        Self::of(["created", namespace, name])
    }

    pub fn changed(namespace: &str, name: &str) -> Self {
        Self::of(["changed", namespace, name])
    }

    /// The create for which the API server made `ip_address`, if it is one.
    pub fn marked_by(ip_address: &Value) -> Option<Self> {
        let parent = &ip_address["spec"]["parentRef"];
        let create = Self::created(parent["namespace"].as_str()?, parent["name"].as_str()?);
        (parent["resource"] == "services").then_some(create)
    }

    /// No watch shows this.
    pub fn never() -> Self {
        Self::of(["never", "", ""])
    }

    fn of(parts: [&str; 3]) -> Self {
        let mut hasher = SipHasher::new();
        hasher.write(parts.join("/").as_bytes());
        Self(hasher.finish())
    }
}
