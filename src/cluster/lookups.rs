//! What the engine may ask about the world.

use std::net::IpAddr;
use std::time::Duration;

use super::query::ServiceQuery;
use crate::input::inventory::Inventory;
use crate::input::ip_address::{IpAddress, IpAddresses};
use crate::model::{Labels, Service, ServiceCidr, ServiceKey};

/// A read-only view of a cluster.
///
/// The engine asks only for what the settings and the request need, and but for the recheck, for each thing once. `Ok(None)`
/// means that the object does not exist. An error is the cause as text, and is never taken for an empty cluster.
pub trait Cluster {
    /// Every Service, or at least those that `query` needs.
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String>;

    /// The Service `default/kubernetes`, whose address shows the cluster's primary family.
    fn api_service(&self) -> Result<Option<Service>, String>;

    /// The labels of a Namespace.
    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String>;

    /// The data of a ConfigMap.
    fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Labels>, String>;

    /// Every `networking.k8s.io/v1` IPAddress.
    fn ip_addresses(&self) -> Result<&IpAddresses, String>;

    /// The ServiceCIDR [`ServiceCidr::DEFAULT`].
    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String>;

    /// The IPAddress of that name as it is now, never from a cache.
    fn current_ip_address(&self, name: IpAddr) -> Result<Option<IpAddress>, String>;

    /// The Service of that name as it is now, never from a cache.
    fn current_service(&self, key: &ServiceKey) -> Result<Option<Service>, String>;

    /// `None` for a cluster that stands still, in which no other create can be in flight.
    fn live(&self) -> Option<&dyn LiveCluster>;
}

/// What the recheck needs in order to wait for other creates.
pub trait LiveCluster {
    /// Whether the ServiceAccount `account` may list and watch IPAddresses.
    fn may_watch_ip_addresses(&self, account: &ServiceKey) -> Result<bool, String>;

    /// The IPAddressList in JSON, as the watch of that number has it by now. The first use of a number opens its watch.
    fn ip_address_list(&self, watch: u8) -> Result<Vec<u8>, String>;

    /// The time since the request arrived.
    fn elapsed(&self) -> Duration;

    /// Lets that much time pass.
    fn sleep(&self, time: Duration);
}
