//! ARP and neighbour discovery do not cross a router, so only this machine's own networks can be asked.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use pnet_datalink::{MacAddr, NetworkInterface};

/// The time between two requests, which makes 500 a second.
pub const PAUSE: Duration = Duration::from_millis(2);

pub type Heard = BTreeMap<IpAddr, BTreeSet<MacAddr>>;

/// An Ethernet or Wi-Fi interface that is up.
pub struct Link {
    pub interface: NetworkInterface,
    pub mac: MacAddr,
}

impl Link {
    pub fn all() -> Vec<Self> {
        let usable = pnet_datalink::interfaces().into_iter().filter(|it| it.is_up() && it.is_broadcast());
        usable
            .filter_map(|interface| Some(Self { mac: interface.mac.filter(|mac| !mac.is_zero())?, interface }))
            .collect()
    }

    /// This machine's address on the network of `address`. A /32 that kube-vip has added is no network.
    pub fn source_for(&self, address: IpAddr) -> Option<IpAddr> {
        let mut networks = self.interface.ips.iter().filter(|net| net.network() != net.broadcast());
        Some(networks.find(|net| net.contains(address))?.ip())
    }

    pub fn has(&self, address: IpAddr) -> bool {
        self.interface.ips.iter().any(|net| net.ip() == address)
    }
}
