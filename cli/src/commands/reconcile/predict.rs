//! What one task's patch would do, with the engine in the place of the policy.

use std::net::IpAddr;

use serde_json::Value;
use vipam::{Service, Simulator};

use super::task::{Action, Task};
use crate::load::documents::parse_service;

/// What the policy would make of one task's patch.
pub enum Prediction {
    /// The Service as it would be stored.
    Changes(Value),
    Fails(String),
    /// The policy has nothing to add, and nothing is wrong with that.
    Needless,
}

pub fn predict(simulator: &Simulator, task: &Task) -> Prediction {
    if let Action::Report { advice, .. } = &task.action {
        return Prediction::Fails(advice.clone());
    }
    let stored = &simulator.object(&task.key);
    let mut sent = stored.clone();
    json_patch::merge(&mut sent, &task.patch(stored));
    if !task.action.needs_the_policy() {
        return Prediction::Changes(sent);
    }
    let admission = match simulator.review(&sent, Some(stored)) {
        Ok(admission) => admission,
        Err(refusal) => return Prediction::Fails(refusal.message),
    };
    let result = admission.object.unwrap_or(sent);
    let has_annotation = parse_service(&result).is_ok_and(|service| service.annotation().is_some());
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

pub fn has(service: &Service, address: IpAddr) -> bool {
    service.addresses().any(|own| own == address) || service.status().contains(&address)
}

pub fn gained(before: &Service, after: &Service) -> Vec<IpAddr> {
    after.addresses().filter(|address| !has(before, *address)).collect()
}
