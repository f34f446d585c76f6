//! Which of a Service's values vipam wrote. Only those are ever replaced or removed unasked.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::notes::Notes;
use crate::model::address::{Item, MAX_PER_SERVICE};
use crate::model::service::{PeerValue, Peers, Service};

/// The values on a Service that vipam wrote. All others are the user's.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Written {
    /// Items of the address annotation: assigned, copied from another field, or put back.
    pub addresses: Vec<Item>,
    pub load_balancer_ip: Option<Item>,
    pub external_ips: BTreeSet<IpAddr>,
    pub lease: Option<String>,
    pub interface: Option<String>,
    pub notes: Notes,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    User,
    Vipam,
}

/// What inference needs of today's settings.
pub(crate) trait Conventions {
    fn writes_external_ips(&self) -> bool;

    /// Whether a pool that has one of the addresses of `service` gives it `interface`.
    fn gives_interface(&self, service: &Service, interface: &str) -> bool;
}

impl Written {
    /// The items of `service`, on which vipam wrote `self`, that one of the user's values names.
    pub fn requested<'a>(&self, service: &'a Service, peers: Peers) -> Vec<&'a Item> {
        let users_field = service.load_balancer_ip.iter().filter(|_| self.load_balancer_ip.is_none());
        let in_peers = service.peer(peers).addresses.iter().flat_map(PeerValue::items);
        let elsewhere: Vec<Item> = users_field.cloned().chain(in_peers).collect();
        let external: BTreeSet<_> =
            service.external_ips.iter().filter(|entry| !self.external_ips.contains(entry)).collect();
        let is_requested = |item: &&Item| {
            (service.annotation.is_some() && !self.addresses.contains(item))
                || elsewhere.contains(item)
                || item.address().is_some_and(|address| external.contains(&address))
        };
        service.items().iter().take(MAX_PER_SERVICE).filter(is_requested).collect()
    }
}
