//! What the steps of the resolver work on.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result};
use serde_json::Value;
use vipam::{Service, ServiceKey, Simulator};

use super::lock::Lock;
use crate::load::documents::{Document, Packed, parse_service};
use crate::load::repository::pins::Pin;
use crate::load::repository::{Repository, pins, refusal};

pub struct Inputs<'a> {
    /// The settings without the lock.
    pub settings: &'a Value,
    pub old: &'a Lock,
    pub repository: &'a Repository,
    pub purpose: Purpose<'a>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Every Service is to get an entry.
    Lock { prunes: bool, sees_git: bool },
    /// Each Service keeps what another allocator has given it, or would give it on request.
    Import {
        /// Whether that allocator lets two Services share where vipam needs a reservation for both.
        are_partners: &'a dyn Fn(&ServiceKey, &ServiceKey) -> bool,
    },
}

/// A served Service, in Git or in the cluster or in both.
pub struct Candidate {
    /// As its manifest has it, if there is one.
    pub service: Service,
    pub manifest: Option<Value>,
    /// What it holds in the cluster.
    pub live: BTreeSet<IpAddr>,
    /// What its manifest asks for. Without one, what it holds and was not assigned.
    pub requested: Vec<IpAddr>,
}

/// The new lock, and what is to be said beside it.
#[derive(Default)]
pub struct Resolution {
    pub lock: Lock,
    /// With any of these, the lock is of no use.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

pub struct State<'a> {
    pub inputs: &'a Inputs<'a>,
    /// The cluster as it runs, under the settings without the lock.
    pub running: Simulator,
    pub candidates: BTreeMap<ServiceKey, Candidate>,
    /// The candidates, those with a manifest last and in its order.
    pub order: Vec<ServiceKey>,
    /// The repository's, and those of the Services in it that vipam does not serve.
    pub pins: BTreeMap<IpAddr, Vec<Pin>>,
}

impl<'a> State<'a> {
    pub fn gather(
        inputs: &'a Inputs,
        mut running: Simulator,
        errors: &mut Vec<String>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let stored = running.served().filter(|service| !service.is_terminating()).map(|service| {
            let live = service.live_addresses();
            let requested = live.iter().copied().filter(|address| !service.was_assigned(*address)).collect();
            (service.key().clone(), Candidate { service: service.clone(), manifest: None, live, requested })
        });
        let mut candidates: BTreeMap<_, _> = stored.collect();
        let (mut pins, mut positions) = (inputs.repository.pins.clone(), BTreeMap::new());
        let is_import = matches!(inputs.purpose, Purpose::Import { .. });

        for (position, document) in
            inputs.repository.services.iter().map(Packed::unpack).map(Document::without_uid).enumerate()
        {
            let context = || format!("{}: {}", document.origin, document.title());
            let service = parse_service(&document.value).with_context(context)?;
            let (key, is_stored) = (service.key().clone(), running.service(service.key()).is_some());
            if !running.settings().serves(&service) {
                pins::find(&document, true).into_iter().for_each(|(at, pin)| pins.entry(at).or_default().push(pin));
                candidates.remove(&key);
                if !is_stored {
                    running.store(&document.value)?;
                }
            } else if let Some(reason) = refusal(&document.value) {
                errors.push(format!("{key}: {reason}"));
            } else if key.name.is_empty() {
                warnings.push(format!("{}: a Service with generateName can have no reservation", document.origin));
            } else if !(is_import && is_stored) {
                let requested = running.requested(&service);
                let held = candidates.remove(&key).map(|earlier| earlier.live).unwrap_or_default();
                let live = if is_import { requested.iter().copied().collect() } else { held };
                positions.insert(key.clone(), position);
                candidates.insert(key, Candidate { service, manifest: Some(document.value), live, requested });
            }
        }
        pins.retain(|address, _| running.is_pooled(*address));
        let mut order: Vec<_> = candidates.keys().cloned().collect();
        order.sort_by_key(|key| positions.get(key));
        Ok(Self { inputs, running, candidates, order, pins })
    }

    pub fn in_order(&self) -> impl Iterator<Item = (&ServiceKey, &Candidate)> {
        self.order.iter().map(|key| (key, &self.candidates[key]))
    }

    /// Why a reservation of `address` would have no effect, whoever it is for.
    pub fn unfit(&self, address: IpAddr) -> Option<&'static str> {
        if !self.running.is_pooled(address) {
            Some("is in no pool")
        } else if self.running.is_draining(address) {
            Some("is in a draining pool")
        } else if self.running.is_excluded(address) {
            Some("is excluded")
        } else {
            None
        }
    }
}

pub fn left_out(key: &ServiceKey, address: IpAddr, why: &str) -> String {
    format!("{key} gets no reservation of {address}, which {why}")
}
