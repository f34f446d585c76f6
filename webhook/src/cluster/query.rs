//! What the module asks the cluster.

use std::collections::BTreeSet;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::{Request, Resource};
use serde::Deserialize;

use super::failure::Failure;
use super::mask::Mask;

/// The webhook's `contextAwareResources`: group, version, kind and plural.
const KINDS: [(&str, &str, &str, &str); 5] = [
    ("", "v1", "Service", "services"),
    ("", "v1", "Namespace", "namespaces"),
    ("", "v1", "ConfigMap", "configmaps"),
    ("networking.k8s.io", "v1", "IPAddress", "ipaddresses"),
    ("networking.k8s.io", "v1", "ServiceCIDR", "servicecidrs"),
];

/// The payload of any of the `kubernetes` host calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    pub field_masks: Option<BTreeSet<String>>,
    pub disable_cache: bool,
}

impl Query {
    /// As in Kubernetes, the empty name stands for all namespaces.
    pub fn services_in(namespace: &str) -> Self {
        let namespace = (!namespace.is_empty()).then(|| namespace.into());
        Self { api_version: "v1".into(), kind: "Service".into(), namespace, ..Self::default() }
    }

    pub fn ip_addresses() -> Self {
        Self {
            api_version: "networking.k8s.io/v1".into(),
            kind: "IPAddress".into(),
            field_masks: Some(["spec.parentRef".into()].into()),
            ..Self::default()
        }
    }

    /// Kubewarden's words, which the module looks for.
    pub fn not_found(&self) -> Failure {
        let Self { api_version, kind, name, namespace, .. } = self;
        let message = format!("Cannot find {api_version}/{kind} named '{name}' inside of namespace '{namespace:?}'");
        Failure::Refused { code: 404, message }
    }

    pub fn is_for_services(&self) -> bool {
        self.kind == "Service"
    }

    pub fn mask(&self) -> Mask {
        Mask::new(self.field_masks.iter().flatten())
    }

    pub fn collection(&self) -> Result<Request, Failure> {
        let Self { api_version, kind, namespace, .. } = self;
        let mut resources = KINDS.iter().map(|(group, version, kind, plural)| {
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
        });
        match resources.find(|resource| resource.api_version == *api_version && resource.kind == *kind) {
            Some(resource) => Ok(Request::new(DynamicObject::url_path(&resource, namespace.as_deref()))),
            None => Err(Failure::bad_request(format!(
                "Policy has not been granted access to Kubernetes {api_version}/{kind} resources."
            ))),
        }
    }
}
