use std::cell::OnceCell;
use std::net::IpAddr;

use serde_json::json;
use vipam::{Cluster, Inventory, IpAddress, IpAddresses, Labels, Service, ServiceCidr, ServiceKey, ServiceQuery};

use super::World;

/// The world as the module sees it, with its Services as one JSON list.
pub struct Listed<'a>(pub &'a World, pub OnceCell<Inventory>);

impl Cluster for Listed<'_> {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        self.0.services(query)?;
        let all = self.0.listed().values().map(|service| &service.0);
        let items: Vec<_> =
            all.filter(|service| query.field_selector().is_none() || service["spec"]["type"] != "ClusterIP").collect();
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
}
