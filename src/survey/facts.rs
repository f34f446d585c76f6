//! What a survey has read of the cluster, kept so that it can put questions to the engine later.

use std::collections::BTreeMap;

use crate::cluster::{Cluster, ServiceQuery};
use crate::input::inventory::Inventory;
use crate::input::ip_address::IpAddresses;
use crate::input::settings::Settings;
use crate::model::denial::{Denial, Lookup};
use crate::model::labels::Labels;
use crate::model::service::Service;

/// The answers that the cluster gave, failures included.
pub(crate) struct Facts<'a> {
    pub all: &'a Inventory,
    exposed: Result<&'a Inventory, String>,
    pub ip_addresses: Option<&'a IpAddresses>,
    api_service: Result<Option<Service>, String>,
    namespaces: BTreeMap<String, Result<Option<Labels>, String>>,
}

impl<'a> Facts<'a> {
    pub fn read(settings: &Settings, cluster: &'a dyn Cluster) -> Result<Self, Denial> {
        let all = cluster.services(&ServiceQuery { exposed_only: false }).map_err(Lookup::Services.failed())?;
        let exposed = if settings.scans_exposed_only() {
            cluster.services(&ServiceQuery { exposed_only: true })
        } else {
            Ok(all)
        };
        let mut ip_addresses = None;
        if settings.reads_ip_addresses() {
            ip_addresses = Some(cluster.ip_addresses().map_err(Lookup::IpAddresses.failed())?);
        }
        let mut namespaces = BTreeMap::new();
        if settings.reads_namespaces() {
            for service in all.iter().filter(|service| settings.serves(service)) {
                namespaces
                    .entry(service.key.namespace.clone())
                    .or_insert_with_key(|name| cluster.namespace_labels(name));
            }
        }
        Ok(Self { all, exposed, ip_addresses, api_service: cluster.api_service(), namespaces })
    }

    pub fn with_services<'b>(&'b self, all: &'b Inventory) -> Facts<'b> {
        let (api_service, namespaces) = (self.api_service.clone(), self.namespaces.clone());
        Facts { all, exposed: Ok(all), ip_addresses: self.ip_addresses, api_service, namespaces }
    }
}

impl Cluster for Facts<'_> {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        if query.exposed_only { self.exposed.clone() } else { Ok(self.all) }
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        self.api_service.clone()
    }

    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String> {
        self.namespaces.get(name).cloned().unwrap_or(Ok(None))
    }

    fn config_map(&self, _: &str, _: &str) -> Result<Option<Labels>, String> {
        Err("the survey has the pools themselves".into())
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        self.ip_addresses.ok_or_else(|| "the settings do not read them".into())
    }
}
