//! The Services that are to have an entry.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result};
use serde_json::Value;
use vipam::{Service, ServiceKey};

use super::remarks::Remarks;
use crate::claims;
use crate::documents::{Document, Packed};
use crate::repository::refusal;
use crate::world::World;

/// A served Service, in Git or in the cluster or in both.
pub struct Candidate {
    /// As its manifest has it, if there is one.
    pub service: Service,
    pub manifest: Option<Value>,
    /// What it holds in the cluster.
    pub live: BTreeSet<IpAddr>,
}

impl Candidate {
    pub fn key(&self) -> &ServiceKey {
        self.service.key()
    }
}

/// Those with a manifest come last, in its order. The other Services among `manifests` go into `world`.
pub fn gather(manifests: &[Packed], world: &mut World, remarks: &mut Remarks) -> Result<Vec<Candidate>> {
    let mut latest = BTreeMap::new();
    for (position, document) in manifests.iter().map(Packed::unpack).map(Document::without_uid).enumerate() {
        let context = || format!("{}: {}", document.origin, document.title());
        let service = Service::from_json(&document.value.to_string()).with_context(context)?;
        match (world.settings.serves(&service), refusal(&document.value)) {
            (true, Some(reason)) => remarks.deny(service.key(), reason),
            (true, None) if service.key().name.is_empty() => {
                remarks.warn(format!("{}: a Service with generateName cannot be locked", document.origin));
            }
            _ => _ = latest.insert(service.key().clone(), (position, service, document.value)),
        }
    }

    let is_live = |service: &&Service| world.settings.serves(service) && !service.is_terminating();
    let stored = || world.services().filter(is_live);
    let mut live: BTreeMap<_, _> = stored().map(|service| (service.key().clone(), held(service))).collect();
    let mut candidate = |service: Service, manifest| Candidate {
        live: live.remove(service.key()).unwrap_or_default(),
        service,
        manifest,
    };
    let only_stored = stored().filter(|service| !latest.contains_key(service.key()));
    let mut candidates: Vec<_> = only_stored.map(|service| candidate(service.clone(), None)).collect();

    let mut in_order: Vec<_> = latest.into_values().collect();
    in_order.sort_by_key(|(position, ..)| *position);
    for (_, service, manifest) in in_order {
        if world.settings.serves(&service) {
            candidates.push(candidate(service, Some(manifest)));
        } else if world.snapshot.service(service.key()).is_none() {
            world.store(&manifest)?;
        }
    }
    Ok(candidates)
}

/// After a move, the status has the old address for a moment.
fn held(service: &Service) -> BTreeSet<IpAddr> {
    if service.addresses().next().is_some() { service.addresses().collect() } else { claims::addresses(service) }
}
