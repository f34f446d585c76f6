//! An update must keep what the Service holds, so the later stages need a few facts about the stored Service. They get
//! them from here, and never see that Service itself.

use std::net::IpAddr;
use std::sync::LazyLock;

use crate::model::sharing::asks_to_replace;
use crate::model::{AddressList, Item, Service, ServicePort, ServiceType};

/// Stands in for the stored Service of a create.
static NOTHING: LazyLock<Service> = LazyLock::new(Service::default);

/// What the Service had before the request. It held addresses by right only if vipam served it.
pub(crate) struct Held<'a> {
    /// What kube-vip announces for it.
    pub items: &'a [Item],
    pub annotation: Option<&'a AddressList>,
    pub load_balancer_ip: Option<&'a Item>,
    pub status: &'a [IpAddr],
    pub lease: Option<&'a String>,
    pub is_pinned: bool,
    /// The type and the ports count whether or not the Service was served.
    pub r#type: ServiceType,
    pub ports: &'a [ServicePort],
    pub(super) served: &'a Service,
    pub(super) previous: &'a Service,
}

impl<'a> Held<'a> {
    pub(super) fn of(served: Option<&'a Service>, previous: Option<&'a Service>) -> Self {
        let [served, previous] = [served, previous].map(|service| service.unwrap_or(&NOTHING));
        Self {
            items: served.items(),
            annotation: served.annotation.as_ref(),
            load_balancer_ip: served.load_balancer_ip.as_ref(),
            status: &served.status,
            lease: served.lease.as_ref(),
            is_pinned: served.is_pinned(),
            r#type: previous.r#type,
            ports: &previous.ports,
            served,
            previous,
        }
    }

    pub fn has(&self, item: &Item) -> bool {
        self.served.has_item(item)
    }

    pub fn is_assigned(&self, item: &Item) -> bool {
        self.served.has_assigned(item)
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.served.addresses()
    }

    /// With those in its status and its `externalIPs`.
    pub fn in_use(&self) -> impl Iterator<Item = IpAddr> {
        self.served.in_use()
    }

    /// Also those from a time when another class served it.
    pub fn addresses_of_any_class(&self) -> impl Iterator<Item = IpAddr> {
        self.previous.addresses()
    }

    pub fn health_check_node_port(&self) -> Option<i32> {
        self.previous.health_check_node_port
    }

    pub fn replaces(&self, other: &Service) -> bool {
        asks_to_replace(self.served, other)
    }
}
