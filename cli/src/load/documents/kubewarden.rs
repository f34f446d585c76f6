//! Kubewarden's objects, as far as vipam reads them.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use vipam::Settings;

use super::document::{Conditions, Document, read};

pub const GROUP: &str = "policies.kubewarden.io";

/// A ClusterAdmissionPolicy.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Policy {
    #[serde(skip)]
    pub origin: String,
    pub metadata: ObjectMeta,
    pub spec: PolicySpec,
    pub status: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    pub module: String,
    pub mode: String,
    pub mutating: bool,
    pub failure_policy: String,
    pub policy_server: Option<String>,
    pub match_conditions: Vec<IgnoredAny>,
    pub context_aware_resources: Vec<ObjectReference>,
    pub settings: Map<String, Value>,
    rules: Vec<RuleWithOperations>,
}

impl Policy {
    /// `None` unless `document` is one of vipam's policies, whatever it and its module are called. It may be invalid.
    pub fn of(document: &Document) -> Option<Self> {
        let policy: Self = document.is(GROUP, "ClusterAdmissionPolicy").then(|| read(&document.value))?.ok()?;
        let spec = &policy.spec;
        let resources: Vec<_> = spec.rules.iter().flat_map(|rule| rule.resources.iter().flatten()).collect();
        let is_for = |resource: &str| resources.iter().any(|each| *each == resource);
        let names_pools = |key: &String| key == "pools" || key == "configMap" || vipam::kube_vip::is_pool_key(key);
        let has_pools = spec.settings.keys().any(names_pools) && (is_for("services") || resources.is_empty());
        // `kwctl scaffold manifest` gives no settings, and the rules from the module's metadata.
        let is_scaffold = spec.settings.is_empty() && spec.mutating && is_for("services/status");
        (document.is_vipams() || has_pools || is_scaffold).then(|| Self { origin: document.origin.clone(), ..policy })
    }

    /// The ServiceAccount that its settings name, if it is the second of vipam's two policies.
    pub fn recheck_account(&self) -> Option<vipam::ServiceKey> {
        Settings::parse_lazily(&serde_json::to_string(&self.spec.settings).ok()?).ok()?.recheck_account().cloned()
    }
}
