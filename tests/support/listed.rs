use std::cell::RefCell;
use std::net::IpAddr;

use serde_json::{Value, json};
use vipam::{
    Cluster, Inventory, IpAddress, IpAddresses, Labels, Service, ServiceCidr, ServiceKey, ServiceLists, ServiceQuery,
};

use super::World;

/// The world as the module sees it, with its Services as JSON lists that have only the fields it asks for.
pub struct Listed<'a> {
    world: &'a World,
    services: ServiceLists,
    /// The lists that were made: `addresses`, `exposed` or `all`.
    pub lists: RefCell<Vec<&'static str>>,
}

impl<'a> Listed<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, services: ServiceLists::default(), lists: RefCell::default() }
    }

    fn list(&self, selector: Option<&str>, masks: &[&str]) -> Vec<u8> {
        let of_every_type = if masks == ServiceQuery::FIELD_MASKS { "all" } else { "addresses" };
        self.lists.borrow_mut().push(selector.map_or(of_every_type, |_| "exposed"));
        let all = self.world.listed().values().map(|service| &service.0);
        let selected = all.filter(|service| selector.is_none() || service["spec"]["type"] != "ClusterIP");
        json!({"items": selected.map(|service| masked(service, masks)).collect::<Value>()}).to_string().into()
    }
}

impl Cluster for Listed<'_> {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        self.world.services(query)?;
        self.services.read(query, |selector, masks| Ok(self.list(selector, masks)))
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        self.world.api_service()
    }

    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String> {
        self.world.namespace_labels(name)
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Labels>, String> {
        self.world.config_map(namespace, name)
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        self.world.ip_addresses()
    }

    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String> {
        self.world.service_cidr()
    }

    fn current_ip_address(&self, name: IpAddr) -> Result<Option<IpAddress>, String> {
        self.world.current_ip_address(name)
    }

    fn current_service(&self, key: &ServiceKey) -> Result<Option<Service>, String> {
        self.world.current_service(key)
    }

    fn live(&self) -> Option<&dyn vipam::LiveCluster> {
        None
    }
}

/// Kubewarden's field masks never prune `metadata`.
fn masked(service: &Value, masks: &[&str]) -> Value {
    let mut pruned = prune(service, masks);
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
