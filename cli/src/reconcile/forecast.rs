//! What `vipam reconcile` would achieve, with the engine in the place of the policy. It does no I/O.

use std::net::IpAddr;

use anyhow::Result;
use serde_json::Value;
use vipam::{Service, ServiceKey, names};

use super::args::Repairs;
use super::observed::Observed;
use super::task::{Action, MAX_ROUNDS, Task};
use super::tasks;
use crate::common::Common;
use crate::documents::text;
use vipam::simulator::Simulator;

/// What the policy would make of one task's patch.
pub enum Prediction {
    /// The Service as it would be stored.
    Changes(Value),
    Fails(String),
    /// It has nothing to add, and nothing is wrong with that.
    Needless,
}

pub fn predict(simulator: &Simulator, task: &Task) -> Prediction {
    if let Action::Report { advice, .. } = &task.action {
        return Prediction::Fails(advice.clone());
    }
    let stored = &simulator.object(&task.key);
    let mut sent = stored.clone();
    json_patch::merge(&mut sent, &task.action.patch(stored));
    if !task.action.needs_the_policy() {
        return Prediction::Changes(sent);
    }
    let admission = match simulator.review(&sent, Some(stored)) {
        Ok(admission) => admission,
        Err(refusal) => return Prediction::Fails(refusal.message),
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
    pub simulator: Simulator,
    /// The tasks of every round that would succeed, each with its Service's address annotation afterwards.
    pub done: Vec<(Task, Option<String>)>,
    /// The tasks of the last round that would fail, each with the cause.
    pub failed: Vec<(Task, String)>,
}

impl Forecast {
    pub fn new(simulator: &Simulator, repairs: &Repairs, common: &Common) -> Result<Self> {
        let (mut simulator, mut observed) = (simulator.clone(), Observed::default());
        let (mut done, mut failed) = (Vec::new(), Vec::new());
        for _ in 0..MAX_ROUNDS {
            failed.clear();
            let before = done.len();
            for task in tasks::list(&simulator, repairs, common, &observed)? {
                match predict(&simulator, &task) {
                    Prediction::Changes(result) => {
                        let new = gained(&parse(&simulator.object(&task.key))?, &parse(&result)?);
                        observed.granted.extend(new.into_iter().map(|address| (task.key.clone(), address)));
                        simulator.store(&result)?;
                        done.push((task, text(&result["metadata"]["annotations"][names::ADDRESSES])));
                    }
                    Prediction::Fails(cause) => failed.push((task, cause)),
                    Prediction::Needless => {}
                }
            }
            if done.len() == before {
                break;
            }
        }
        Ok(Self { simulator, done, failed })
    }

    pub fn yields(&self, service: &ServiceKey, address: IpAddr) -> bool {
        let is_it = |task: &Task| matches!(task.action, Action::Yield { address: left, .. } if left == address);
        self.done.iter().any(|(task, _)| task.key == *service && is_it(task))
    }

    /// Why `service` would not catch up.
    pub fn failure_to_catch_up(&self, service: &ServiceKey) -> Option<&str> {
        self.failure(service, |action| !matches!(action, Action::Report { .. }))
    }

    /// Why `service` would not leave `address`.
    pub fn failure_to_yield(&self, service: &ServiceKey, address: IpAddr) -> Option<&str> {
        self.failure(service, |action| action.disputed_address() == Some(address))
    }

    fn failure(&self, service: &ServiceKey, is_meant: impl Fn(&Action) -> bool) -> Option<&str> {
        self.failed.iter().find(|(task, _)| task.key == *service && is_meant(&task.action)).map(|(_, cause)| &**cause)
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
