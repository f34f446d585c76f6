//! What `vipam reconcile` would achieve, with the engine in the place of the policy. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::Result;
use serde_json::Value;
use vipam::{Service, ServiceKey, Verdict, names};

use super::args::Repairs;
use super::observed::Observed;
use super::task::{Action, MAX_ROUNDS, Task};
use super::tasks;
use crate::common::Common;
use crate::world::World;

/// What the policy would make of one task's patch.
pub enum Prediction {
    /// The Service as it would be stored.
    Changes(Value),
    Fails(String),
    /// It has nothing to add, and nothing is wrong with that.
    Needless,
}

pub fn predict(world: &World, task: &Task) -> Prediction {
    if let Action::Report { advice, .. } = &task.action {
        return Prediction::Fails(advice.clone());
    }
    let stored = &world.object(&task.key);
    let mut sent = stored.clone();
    json_patch::merge(&mut sent, &task.action.patch(stored));
    let admission = match world.review(&task.key.to_string(), &sent, Some(stored)) {
        Verdict::Admit(admission) => admission,
        Verdict::Deny(denial) => return Prediction::Fails(denial),
    };
    let result = admission.object.unwrap_or(sent);
    let has_annotation = !result["metadata"]["annotations"][names::ADDRESSES].is_null();
    if has_annotation && task.action.has_effect(stored, &result) {
        Prediction::Changes(result)
    } else if !admission.warnings.is_empty() {
        Prediction::Fails(admission.warnings.join("; "))
    } else if !has_annotation {
        Prediction::Fails("spec.loadBalancerIP is not an address; correct or remove it".into())
    } else {
        Prediction::Needless
    }
}

/// A whole run.
pub struct Forecast {
    /// The cluster afterwards.
    pub world: World,
    /// Each Service that would leave a disputed address, with that address.
    yielded: BTreeSet<(ServiceKey, IpAddr)>,
    /// Why the tasks of the last round would fail.
    failures: BTreeMap<ServiceKey, Vec<(Action, String)>>,
}

impl Forecast {
    pub fn new(world: &World, repairs: &Repairs, common: &Common) -> Result<Self> {
        let mut forecast = Self { world: world.clone(), yielded: BTreeSet::new(), failures: BTreeMap::new() };
        let mut observed = Observed::default();
        for _ in 0..MAX_ROUNDS {
            forecast.failures.clear();
            let mut has_changed = false;
            for task in tasks::list(&forecast.world, repairs, common, &observed)? {
                match predict(&forecast.world, &task) {
                    Prediction::Changes(result) => {
                        let new = gained(&parse(&forecast.world.object(&task.key))?, &parse(&result)?);
                        observed.granted.extend(new.into_iter().map(|address| (task.key.clone(), address)));
                        if let Action::Yield { address, .. } = task.action {
                            forecast.yielded.insert((task.key, address));
                        }
                        forecast.world.store(&result)?;
                        has_changed = true;
                    }
                    Prediction::Fails(cause) => {
                        forecast.failures.entry(task.key).or_default().push((task.action, cause))
                    }
                    Prediction::Needless => {}
                }
            }
            if !has_changed {
                break;
            }
        }
        Ok(forecast)
    }

    pub fn yields(&self, service: &ServiceKey, address: IpAddr) -> bool {
        self.yielded.contains(&(service.clone(), address))
    }

    /// Why `service` would not catch up.
    pub fn failure_to_catch_up(&self, service: &ServiceKey) -> Option<&str> {
        let mut failures = self.failures.get(service)?.iter();
        failures.find(|(action, _)| !matches!(action, Action::Report { .. })).map(|(_, cause)| cause.as_str())
    }

    /// Why `service` would not leave `address`.
    pub fn failure_to_yield(&self, service: &ServiceKey, address: IpAddr) -> Option<&str> {
        let mut failures = self.failures.get(service)?.iter();
        failures.find(|(action, _)| action.disputed_address() == Some(address)).map(|(_, cause)| cause.as_str())
    }
}

pub fn parse(object: &Value) -> Result<Service> {
    Ok(Service::from_json(&object.to_string())?)
}

pub fn has(service: &Service, address: IpAddr) -> bool {
    service.addresses().any(|own| own == address) || service.status().contains(&address)
}

pub fn gained(before: &Service, after: &Service) -> Vec<IpAddr> {
    after.addresses().filter(|address| !has(before, *address)).collect()
}
