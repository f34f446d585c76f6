//! What each step is given, and what it answers.

use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use vipam::{Service, Simulator};

use crate::load::traffic::Traffic;

/// What the user's rights keep out of the simulator, each with the API server's refusal.
#[derive(Default)]
pub struct Sight {
    /// The simulator then has vipam's default classes and no pool.
    pub lacks_settings: Option<String>,
    pub lacks_other_namespaces: Option<String>,
}

pub struct Subject<'a> {
    pub service: &'a Service,
    pub object: v1::Service,
    pub simulator: &'a Simulator,
    pub traffic: &'a Traffic,
    pub sight: &'a Sight,
}

impl<'a> Subject<'a> {
    pub fn new(service: &'a Service, simulator: &'a Simulator, traffic: &'a Traffic, sight: &'a Sight) -> Self {
        let object = Deserialize::deserialize(simulator.object(service.key())).unwrap_or_default();
        Self { service, object, simulator, traffic, sight }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object.annotations().get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_served(&self) -> bool {
        self.simulator.settings().serves(self.service)
    }

    /// Whether its status has an address or a hostname.
    pub fn is_published(&self) -> bool {
        let ingress = self.object.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
        ingress.is_some_and(|all| !all.is_empty())
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    Broken,
    Skipped,
}

#[derive(Clone, Serialize)]
pub struct Step {
    /// A short name that stays the same across releases.
    pub step: &'static str,
    pub state: State,
    pub text: String,
    pub remedy: Option<String>,
}

impl Step {
    pub fn ok(step: &'static str, text: impl Into<String>) -> Self {
        Self { step, state: State::Ok, text: text.into(), remedy: None }
    }

    pub fn skipped(step: &'static str, why: impl Into<String>) -> Self {
        Self { state: State::Skipped, ..Self::ok(step, why) }
    }

    pub fn broken(step: &'static str, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { step, state: State::Broken, text: text.into(), remedy: Some(remedy.into()) }
    }
}
