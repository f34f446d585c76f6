//! A Service, reduced to what decides its address.

mod wire;

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use serde::Deserialize;
pub(crate) use wire::{FIELD_MASKS, Text};

use crate::address::{AddressList, Family, Item};
use crate::text::bare;
use crate::{Labels, names};

/// A Service's namespace and name. The name is empty while `generateName` has yet to be applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServiceKey {
    /// `metadata.namespace`
    pub namespace: String,
    /// `metadata.name`
    pub name: String,
}

impl ServiceKey {
    /// Whether both name one Service. Two that wait for `generateName` do not.
    pub(crate) fn names(&self, other: &Self) -> bool {
        self == other && !self.name.is_empty()
    }
}

impl Display for ServiceKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", bare(&self.namespace), bare(&self.name))
    }
}

/// A port number with its protocol, shown as `53/UDP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port {
    pub(crate) number: i32,
    pub(crate) protocol: Protocol,
}

impl Display for Port {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.protocol.name())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Protocol {
    Udp,
    Sctp,
    /// The API server refuses an unknown protocol after admission, with a better message than ours.
    #[default]
    #[serde(other)]
    Tcp,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Sctp => "SCTP",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServicePort {
    pub name: String,
    pub port: Port,
    pub node_port: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(clippy::enum_variant_names, reason = "they are Kubernetes' names")]
pub(crate) enum FamilyPolicy {
    SingleStack,
    PreferDualStack,
    RequireDualStack,
}

/// Whom a Service agrees to share an address with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Consent {
    pub key: Option<String>,
    /// Comma-separated. It stays text, since a list of one-letter names would take ten times the memory.
    pub namespaces: Option<String>,
    pub replaces: Option<String>,
}

/// The parts of a Service that bear on addresses.
#[derive(Clone, Debug, Default)]
pub struct Service {
    pub(crate) key: ServiceKey,
    pub(crate) uid: Option<String>,
    pub(crate) terminating: bool,
    pub(crate) labels: Labels,

    pub(crate) load_balancer: bool,
    pub(crate) class: Option<String>,
    pub(crate) ignored: bool,

    pub(crate) annotation: Option<AddressList>,
    /// `vipam.io/assigned`, where present but empty has a meaning of its own.
    pub(crate) marker: Option<BTreeSet<IpAddr>>,
    pub(crate) load_balancer_ip: Option<Item>,
    pub(crate) status: Vec<IpAddr>,
    pub(crate) dhcp_leases: Vec<IpAddr>,
    pub(crate) external_ips: Vec<IpAddr>,
    pub(crate) cluster_ips: Vec<IpAddr>,
    /// Whether either ClusterIP field is set, be it to `None` or to something that is no address.
    pub(crate) has_cluster_ip: bool,

    pub(crate) families: Vec<Family>,
    pub(crate) family_policy: Option<FamilyPolicy>,
    pub(crate) ports: Vec<ServicePort>,
    pub(crate) health_check_node_port: Option<i32>,
    pub(crate) forgoes_node_ports: bool,
    pub(crate) local_traffic: bool,
    pub(crate) selector: Labels,

    pub(crate) pool: Option<String>,
    pub(crate) reassign: Option<BTreeSet<IpAddr>>,
    pub(crate) consent: Consent,
    pub(crate) lease: Option<String>,
    pub(crate) interface: Option<String>,
}

impl Service {
    /// Reads a Service as the API server writes it.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        wire::Wire::parse(json)?.into_service()
    }

    /// What a write to `services/status` would leave: the metadata that was `sent`, and the rest as it is `stored`.
    pub(crate) fn from_status_write(sent: &str, stored: &str) -> serde_json::Result<Self> {
        wire::Wire::parse(stored)?.with_metadata_of(wire::Wire::parse(sent)?).into_service()
    }

    /// Its namespace and name.
    pub fn key(&self) -> &ServiceKey {
        &self.key
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.terminating
    }

    /// Its ports, in order.
    pub fn ports(&self) -> BTreeSet<Port> {
        self.ports.iter().map(|each| each.port).collect()
    }

    /// The concrete addresses that kube-vip announces for it.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.items().iter().filter_map(Item::concrete)
    }

    /// The addresses in its status.
    pub fn status(&self) -> &[IpAddr] {
        &self.status
    }

    /// Whether its annotation leaves an address to DHCP or DNS, so that only kube-vip knows it.
    pub fn has_dynamic_address(&self) -> bool {
        self.items().iter().any(|item| item.concrete().is_none())
    }

    /// Whether vipam chose `address` for it.
    pub fn was_assigned(&self, address: IpAddr) -> bool {
        self.marker.as_ref().is_some_and(|marker| marker.contains(&address))
    }

    /// Its nodePorts, the one for health checks included.
    pub fn node_ports(&self) -> impl Iterator<Item = i32> {
        self.ports.iter().filter_map(|each| each.node_port).chain(self.health_check_node_port)
    }

    /// What kube-vip reads: the annotation, or failing that `spec.loadBalancerIP`.
    pub(crate) fn items(&self) -> &[Item] {
        self.annotation.as_ref().map_or(self.load_balancer_ip.as_slice(), |list| &list.items)
    }

    /// Whether an empty `vipam.io/assigned` says that the addresses are the user's for good.
    pub(crate) fn is_pinned(&self) -> bool {
        self.marker.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// Whether the user wrote the address annotation, so that vipam may not edit it.
    pub(crate) fn owns_annotation(&self) -> bool {
        self.annotation.is_some() && self.marker.as_ref().map_or(self.load_balancer_ip.is_none(), BTreeSet::is_empty)
    }

    /// The addresses at which it takes traffic from outside.
    pub(crate) fn in_use(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses().chain(self.status.iter().chain(&self.external_ips).copied())
    }

    /// Every address that it keeps others from, possibly with repeats.
    pub(crate) fn claims(&self) -> impl Iterator<Item = IpAddr> {
        let written = self.items().iter().chain(&self.load_balancer_ip).filter_map(Item::claim);
        let announced = written.chain(self.status.iter().chain(&self.dhcp_leases).copied());
        announced.filter(|_| self.load_balancer).chain(self.external_ips.iter().chain(&self.cluster_ips).copied())
    }

    /// Whether it claims `address` only in `kube-vip.io/requestedIP`, and kube-vip would not ask DHCP for it.
    pub(crate) fn only_notes(&self, address: IpAddr) -> bool {
        let family = Family::of(address);
        // kube-vip refuses more than two values, and reads the last of each family.
        let is_read = self.dhcp_leases.len() <= 2
            && self.dhcp_leases.iter().rfind(|lease| Family::of(**lease) == family) == Some(&address);
        let is_used = is_read && !self.ignored && self.items().contains(&Item::Address(family.dhcp()));
        let count = |addresses: &mut dyn Iterator<Item = IpAddr>| addresses.filter(|each| *each == address).count();
        let notes = count(&mut self.dhcp_leases.iter().copied());
        self.load_balancer && !is_used && notes > 0 && notes == count(&mut self.claims())
    }

    /// How many entries its address fields have in all.
    pub(crate) fn entries(&self) -> usize {
        self.items().len() + self.status.len() + self.dhcp_leases.len() + self.external_ips.len()
    }

    /// Cuts each address field down to its `first` entries and, once each, the later addresses that `matter`.
    pub(crate) fn thin_out(&mut self, first: usize, matter: impl Fn(IpAddr) -> bool) {
        fn cut<T>(entries: &mut Vec<T>, first: usize, address_that_matters: impl Fn(&T) -> Option<IpAddr>) {
            let (mut position, mut seen) = (0, BTreeSet::new());
            entries.retain(|entry| {
                position += 1;
                position <= first || address_that_matters(entry).is_some_and(|address| seen.insert(address))
            });
            entries.shrink_to_fit();
        }
        if let Some(list) = &mut self.annotation {
            cut(&mut list.items, first, |item| item.claim().filter(|address| matter(*address)));
        }
        for addresses in [&mut self.status, &mut self.dhcp_leases, &mut self.external_ips] {
            cut(addresses, first, |address| matter(*address).then_some(*address));
        }
    }

    /// The port that stands for it where a guard has room for only one.
    pub(crate) fn first_port(&self) -> Option<Port> {
        self.ports.first().map(|each| each.port)
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Whether both belong to one owner. KubeVirt tenants can have a namespace in common.
    pub(crate) fn is_neighbour_of(&self, other: &Self) -> bool {
        self.key.namespace == other.key.namespace
            && self.label(names::TENANT_CLUSTER) == other.label(names::TENANT_CLUSTER)
    }

    pub(crate) fn is_labelled(&self) -> bool {
        let (key, value) = names::IMPLEMENTATION;
        self.label(key) == Some(value) && self.label(names::LEGACY_LABEL).is_none()
    }

    pub(crate) fn has_same_addresses(&self, other: &Self) -> bool {
        self.annotation == other.annotation
            && self.marker == other.marker
            && self.load_balancer_ip == other.load_balancer_ip
            && self.external_ips == other.external_ips
    }

    /// Whether it equals `stored` in every field that a decision depends on.
    pub(crate) fn asks_nothing_new(&self, stored: &Self) -> bool {
        (self.load_balancer, &self.class, self.ignored) == (stored.load_balancer, &stored.class, stored.ignored)
            && (self.family_policy, &self.pool, &self.lease) == (stored.family_policy, &stored.pool, &stored.lease)
            && self.reassign == stored.reassign
            && self.has_same_addresses(stored)
            && !self.changes_sharing_terms(stored)
    }

    /// Whether the change from `stored` can affect whom it may share with.
    pub(crate) fn changes_sharing_terms(&self, stored: &Self) -> bool {
        !self.ports().is_subset(&stored.ports())
            || self.local_traffic != stored.local_traffic
            || (self.local_traffic && self.selector != stored.selector)
            || self.consent != stored.consent
            || !self.is_neighbour_of(stored)
    }
}
