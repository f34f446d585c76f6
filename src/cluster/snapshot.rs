//! A cluster held in memory.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::lookups::{Cluster, LiveCluster};
use super::query::{Needs, ServiceQuery};
use crate::input::inventory::Inventory;
use crate::input::ip_address::{IpAddress, IpAddresses};
use crate::model::{Labels, Service, ServiceCidr, ServiceKey, ServiceType};

/// A [`Cluster`] that the caller fills, for tools and tests. Its lookups never fail.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    all: Inventory,
    /// What the field selector of `scan: exposed` would list.
    exposed: Inventory,
    ids: BTreeMap<ServiceKey, (usize, Option<usize>)>,
    namespaces: BTreeMap<String, Labels>,
    config_maps: BTreeMap<(String, String), Labels>,
    ip_addresses: IpAddresses,
    service_cidr: Option<ServiceCidr>,
}

impl Snapshot {
    /// Stores a Service in place of any with its name.
    pub fn set_service(&mut self, service: Service) {
        self.remove_service(&service.key);
        let id = self.all.next_id();
        let is_exposed = service.r#type != ServiceType::ClusterIp;
        self.ids.insert(service.key.clone(), (id, is_exposed.then(|| self.exposed.next_id())));
        self.all.add(service);
        if is_exposed {
            self.exposed.add_from(&self.all, id);
        }
    }

    /// Forgets a Service.
    pub fn remove_service(&mut self, key: &ServiceKey) {
        if let Some((id, exposed_id)) = self.ids.remove(key) {
            self.all.remove(id);
            exposed_id.into_iter().for_each(|id| self.exposed.remove(id));
        }
    }

    /// The stored Service of that name.
    pub fn service(&self, key: &ServiceKey) -> Option<&Service> {
        self.all.get(self.ids.get(key)?.0)
    }

    /// Stores a Namespace's labels.
    pub fn set_namespace(&mut self, name: &str, labels: Labels) {
        self.namespaces.insert(name.to_owned(), labels);
    }

    /// Stores a ConfigMap's data.
    pub fn set_config_map(&mut self, namespace: &str, name: &str, data: Labels) {
        self.config_maps.insert((namespace.to_owned(), name.to_owned()), data);
    }

    /// Stores further IPAddress objects.
    pub fn add_ip_addresses(&mut self, more: IpAddresses) {
        self.ip_addresses.0.extend(more.0);
    }

    /// Stores the ServiceCIDR [`ServiceCidr::DEFAULT`].
    pub fn set_service_cidr(&mut self, service_cidr: ServiceCidr) {
        self.service_cidr = Some(service_cidr);
    }

    pub(crate) fn all(&self) -> &Inventory {
        &self.all
    }

    /// The same cluster as it would be after a rebuild: with no LoadBalancer yet, and without the ConfigMap `memory`.
    pub(crate) fn rebuilt(&self, memory: Option<(&str, &str)>) -> Self {
        let mut config_maps = self.config_maps.clone();
        config_maps.retain(|(namespace, name), _| memory != Some((namespace, name)));
        let mut rebuilt = Self { namespaces: self.namespaces.clone(), config_maps, ..Self::default() };
        self.api_service().into_iter().flatten().for_each(|service| rebuilt.set_service(service));
        rebuilt
    }
}

impl Cluster for Snapshot {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        Ok(if matches!(query.0, Needs::Exposed) { &self.exposed } else { &self.all })
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        Ok(self.service(&ServiceKey { namespace: "default".into(), name: "kubernetes".into() }).cloned())
    }

    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String> {
        Ok(self.namespaces.get(name).cloned())
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Labels>, String> {
        Ok(self.config_maps.get(&(namespace.to_owned(), name.to_owned())).cloned())
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        Ok(&self.ip_addresses)
    }

    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String> {
        Ok(self.service_cidr.clone())
    }

    /// Each stored Service's ClusterIP has one, whether or not it was given.
    fn current_ip_address(&self, name: IpAddr) -> Result<Option<IpAddress>, String> {
        let parent = self.all.holders_in(name..=name).find(|(_, holder)| holder.cluster_ips.contains(&name));
        let service = parent.map(|(_, holder)| Some(holder.key.clone()));
        Ok(service
            .or_else(|| self.ip_addresses.0.get(&name).cloned())
            .map(|service| IpAddress { service, ticket: None }))
    }

    fn current_service(&self, key: &ServiceKey) -> Result<Option<Service>, String> {
        Ok(self.service(key).cloned())
    }

    fn live(&self) -> Option<&dyn LiveCluster> {
        None
    }
}
