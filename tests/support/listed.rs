use std::cell::OnceCell;
use std::net::IpAddr;

use serde_json::{Value, json};
use vipam::{Cluster, Inventory, IpAddress, IpAddresses, Labels, Service, ServiceCidr, ServiceKey, ServiceQuery};

use super::World;

/// The world as the module sees it, with its Services as one JSON list that has only the fields it asks for.
pub struct Listed<'a>(pub &'a World, pub OnceCell<Inventory>);

impl Cluster for Listed<'_> {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        self.0.services(query)?;
        let all = self.0.listed().values().map(|service| &service.0);
        let items: Vec<_> = all
            .filter(|service| query.field_selector().is_none() || service["spec"]["type"] != "ClusterIP")
            .map(masked)
            .collect();
        let inventory = Inventory::from_list(json!({"items": items}).to_string().into())?;
        Ok(self.1.get_or_init(|| inventory))
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        self.0.api_service()
    }

    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String> {
        self.0.namespace_labels(name)
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Labels>, String> {
        self.0.config_map(namespace, name)
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        self.0.ip_addresses()
    }

    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String> {
        self.0.service_cidr()
    }

    fn current_ip_address(&self, name: IpAddr) -> Result<Option<IpAddress>, String> {
        self.0.current_ip_address(name)
    }

    fn current_service(&self, key: &ServiceKey) -> Result<Option<Service>, String> {
        self.0.current_service(key)
    }

    fn live(&self) -> Option<&dyn vipam::LiveCluster> {
        None
    }
}

/// Kubewarden's field masks never prune `metadata`.
fn masked(service: &Value) -> Value {
    let mut pruned = prune(service, ServiceQuery::FIELD_MASKS);
    pruned["metadata"] = service["metadata"].clone();
    pruned
}

/// Keeps the dotted `paths`, which pass through lists.
fn prune(value: &Value, paths: &[&str]) -> Value {
    let field = |(name, field): (&String, &Value)| {
        if paths.contains(&name.as_str()) {
            return Some((name.clone(), field.clone()));
        }
        let below: Vec<_> =
            paths.iter().filter_map(|path| path.strip_prefix(name.as_str())?.strip_prefix('.')).collect();
        if below.is_empty() { None } else { Some((name.clone(), prune(field, &below))) }
    };
    match value {
        Value::Array(items) => items.iter().map(|item| prune(item, paths)).collect(),
        Value::Object(fields) => fields.iter().filter_map(field).collect(),
        other => other.clone(),
    }
}
