//! What the engine may ask about the world.

use std::net::IpAddr;
use std::time::Duration;

use crate::input::inventory::Inventory;
use crate::input::ip_address::{IpAddress, IpAddresses};
use crate::input::service::FIELD_MASKS;
use crate::model::labels::Labels;
use crate::model::service::{Service, ServiceKey};
use crate::model::service_cidr::ServiceCidr;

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

    /// The ServiceCIDR [`ServiceCidr::DEFAULT`]. Without it the ClusterIP guard does nothing, and needs neither of the
    /// next two.
    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String> {
        Ok(None)
    }

    /// The IPAddress of that name as it is now, never from a cache.
    fn current_ip_address(&self, _name: IpAddr) -> Result<Option<IpAddress>, String> {
        Err("this host cannot read it".into())
    }

    /// The Service of that name as it is now, never from a cache.
    fn current_service(&self, _key: &ServiceKey) -> Result<Option<Service>, String> {
        Err("this host cannot read it".into())
    }

    /// Whether the ServiceAccount `account` may list and watch IPAddresses. Without that the recheck does nothing.
    fn may_watch_ip_addresses(&self, _account: &ServiceKey) -> Result<bool, String> {
        Ok(false)
    }

    /// The IPAddressList in JSON, as the watch of that number has it by now. The first use of a number opens its watch.
    fn ip_address_list(&self, _watch: u8) -> Result<Vec<u8>, String> {
        Err("this host cannot read it".into())
    }

    /// The time since the request arrived. Only the recheck asks, and only if it may watch IPAddresses.
    fn elapsed(&self) -> Duration {
        Duration::ZERO
    }

    /// Lets that much time pass.
    fn sleep(&self, _time: Duration) {}
}

/// Which Services a decision needs.
#[derive(Debug)]
pub struct ServiceQuery {
    pub(crate) exposed_only: bool,
}

impl ServiceQuery {
    /// The fields to ask for. They never vary, because Kubewarden opens a watch for each distinct list.
    pub const FIELD_MASKS: &'static [&'static str] = FIELD_MASKS;

    /// The field selector to list with.
    pub fn field_selector(&self) -> Option<&'static str> {
        if self.exposed_only { Some("spec.type!=ClusterIP") } else { None }
    }
}
