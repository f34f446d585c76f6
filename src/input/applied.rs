//! Reads the traces that applying a manifest leaves on a Service.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::address::MAX_PER_SERVICE;
use crate::model::{Applied, Port, Service, names};

#[derive(Deserialize, Default)]
#[serde(default)]
struct Object {
    metadata: Metadata,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    annotations: Option<Annotations>,
    managed_fields: Option<Vec<Manager>>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
}

/// An entry of `managedFields`. It has the names of the fields that one client has set, but not their values.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    manager: String,
    operation: String,
    fields_v1: Owned,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Owned {
    #[serde(rename = "f:metadata")]
    metadata: OwnedMetadata,
    #[serde(rename = "f:spec")]
    spec: OwnedSpec,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct OwnedSpec {
    #[serde(rename = "f:loadBalancerIP")]
    load_balancer_ip: Option<IgnoredAny>,
    #[serde(rename = "f:externalIPs")]
    external_ips: Option<IgnoredAny>,
    /// Under keys such as `k:{"port":80,"protocol":"TCP"}`.
    #[serde(rename = "f:ports")]
    ports: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct OwnedMetadata {
    #[serde(rename = "f:annotations")]
    annotations: BTreeMap<String, IgnoredAny>,
}

impl Applied {
    /// `json` is what `service` was read from. A trace that cannot be read counts as none.
    ///
    /// An exported manifest is passed over, since it says itself which of its values are vipam's.
    pub fn read(json: &str, service: &Service) -> Self {
        let Object { metadata } = serde_json::from_str(json).unwrap_or_default();
        let mut applied = Self::default();
        if let Some(json) = metadata.annotations.and_then(|annotations| annotations.last_applied)
            && let Ok(manifest) = Service::from_json(&json)
            && !manifest.has_marks_of_vipam()
        {
            applied.add_manifest(&manifest, service);
            applied.may_blank_field = json.contains(r#""loadBalancerIP":"""#);
        }
        for manager in metadata.managed_fields.iter().flatten() {
            applied.owned_node_ports.get_or_insert_default().extend(manager.ports_with_node_port());
            applied.has_assigned |= manager.has_annotation(&[names::ASSIGNED]);
            applied.has_annotation |= manager.has_annotation(&[names::ADDRESSES]);
            applied.has_providers_field |= manager.manager == names::PROVIDER && manager.has_field();
            if manager.applies_manifests() && !manager.has_annotation(&[names::ASSIGNED, names::WRITTEN]) {
                applied.add_manager(manager, service);
            }
        }
        applied
    }

    fn add_manifest(&mut self, manifest: &Service, service: &Service) {
        let items = manifest.annotation.iter().flat_map(|list| &list.items).take(MAX_PER_SERVICE);
        self.items.extend(items.filter(|item| service.has_item(item)).cloned());
        self.has_field |= manifest.load_balancer_ip.is_some() && manifest.load_balancer_ip == service.load_balancer_ip;
        self.external_ips.extend(&manifest.external_ips);
        self.has_external_ips |= !manifest.external_ips.is_empty();
        self.has_peer_addresses |= !manifest.peer.addresses.is_empty();
        self.has_pool |= manifest.pool.is_some() || !manifest.peer.pools.is_empty();
        self.has_any_field |= manifest.load_balancer_ip.is_some();
        self.has_annotation |= manifest.annotation.is_some();
        self.node_ports.extend(manifest.node_ports());
        self.has_cluster_ip |= manifest.has_cluster_ip;
        self.has_lease |= manifest.lease.is_some() && manifest.lease == service.lease;
        self.has_interface |= manifest.interface.is_some() && manifest.interface == service.interface;
    }

    fn add_manager(&mut self, manager: &Manager, service: &Service) {
        if manager.has_annotation(&[names::ADDRESSES]) {
            self.items = service.items().iter().take(MAX_PER_SERVICE).cloned().collect();
        }
        let has_value = manager.has_field() && service.load_balancer_ip.is_some();
        self.has_field |= has_value;
        self.has_any_field |= has_value;
        self.owns_blank_field |= manager.has_field() && !has_value;
        self.may_blank_field |= manager.operation != "Apply";
        self.has_external_ips |= manager.fields_v1.spec.external_ips.is_some();
        self.has_peer_addresses |= manager.has_annotation(names::PEER_ADDRESSES);
        self.has_pool |= manager.has_annotation(&[names::POOL]) || manager.has_annotation(names::PEER_POOL);
        self.has_lease |= manager.has_annotation(&[names::LEASE]);
        self.has_interface |= manager.has_annotation(&[names::INTERFACE]);
    }
}

impl Manager {
    /// Helm 3 sends patches, as one-off commands do. But it sends its manifest's values again with every upgrade.
    fn applies_manifests(&self) -> bool {
        self.operation == "Apply" || self.manager.starts_with("helm")
    }

    fn has_field(&self) -> bool {
        self.fields_v1.spec.load_balancer_ip.is_some()
    }

    fn ports_with_node_port(&self) -> impl Iterator<Item = Port> {
        let ports = self.fields_v1.spec.ports.iter().filter(|(_, fields)| fields.contains_key("f:nodePort"));
        ports.filter_map(|(key, _)| serde_json::from_str(key.strip_prefix("k:")?).ok())
    }

    fn has_annotation(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.fields_v1.metadata.annotations.contains_key(&format!("f:{key}")))
    }
}
