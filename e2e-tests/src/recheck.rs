//! The chart's second policy, registered as Kubewarden's controller would do it.

use serde_json::{Value, json};

use crate::control_plane::url;
use crate::{ControlPlane, source};

pub struct Recheck {
    /// Of its ClusterAdmissionPolicy.
    pub spec: Value,
    /// Its ClusterRole and the binding.
    rights: Vec<Value>,
}

impl Recheck {
    pub const ROUTE: &str = "/validate/recheck";

    /// For a policy-server that runs as `vipam/vipam-webhook`, as every host in a lab does.
    pub fn of(plane: &ControlPlane, settings: &Value) -> Self {
        let values = json!({"module": "m", "settings": settings, "kubewarden": {"namespace": "vipam", "serviceAccount": "vipam-webhook"}});
        let chart = source("deploy/helm/vipam").display().to_string();
        let text = plane.helm(&["template", "vipam", &chart, "--values=-"], &values.to_string()).ok();
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        objects.retain(|object| object["metadata"]["labels"]["app.kubernetes.io/component"] == "recheck");
        let (mut policies, rights): (Vec<_>, _) =
            objects.into_iter().partition(|object| object["kind"] == "ClusterAdmissionPolicy");
        Self { spec: policies[0]["spec"].take(), rights }
    }

    /// Sends it the creates, at a policy-server on `port`.
    pub fn register(mut self, plane: &ControlPlane, port: u16) {
        let mut webhook = json!({
            "name": "recheck.vipam.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": url(port) + Self::ROUTE, "caBundle": plane.pki.ca_bundle()},
        });
        for key in ["rules", "matchConditions", "failurePolicy", "timeoutSeconds"] {
            webhook[key] = self.spec[key].take();
        }
        self.rights.push(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "recheck"}, "webhooks": [webhook],
        }));
        plane
            .kubectl("apply -f -", &json!({"apiVersion": "v1", "kind": "List", "items": self.rights}).to_string())
            .ok();
    }

    pub fn unregister(plane: &ControlPlane) {
        plane.kubectl("delete validatingwebhookconfiguration recheck --ignore-not-found", "").ok();
    }
}
