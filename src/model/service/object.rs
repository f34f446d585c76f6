//! A Service, reduced to what decides its address.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use super::labels::Labels;
use super::name_list::{NameList, NameSet};
use super::names;
use super::peer::{PeerAnnotations, Peers};
use super::port::{Port, ServicePort};
use crate::model::address::{AddressList, Family, Item};
use crate::model::text::bare;

/// A Service's namespace and name. The name is empty while `generateName` has yet to be applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServiceKey {
    /// `metadata.namespace`
    pub namespace: String,
    /// `metadata.name`
    pub name: String,
}

impl ServiceKey {
    /// Reads `namespace/name`.
    pub fn parse(text: &str) -> Option<Self> {
        let (namespace, name) = text.trim().split_once('/')?;
        let is_valid = !namespace.is_empty() && !name.is_empty() && !name.contains('/');
        is_valid.then(|| Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(clippy::enum_variant_names, reason = "they are Kubernetes' names")]
pub(crate) enum FamilyPolicy {
    SingleStack,
    PreferDualStack,
    RequireDualStack,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum ServiceType {
    #[default]
    ClusterIp,
    LoadBalancer,
    /// NodePort or ExternalName.
    Other,
}

/// Whom a Service agrees to share an address with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Consent<'a> {
    pub key: Option<&'a str>,
    /// The other namespaces in which the key counts.
    pub namespaces: NameList<'a>,
}

/// Something that is no address, in one of vipam's annotations that list addresses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UnreadableValue {
    pub annotation: &'static str,
    pub value: String,
}

/// Which LoadBalancers vipam serves, and whose annotations on them it reads.
#[derive(Clone, Debug)]
pub(crate) struct Coverage {
    pub classes: Vec<String>,
    pub classless: bool,
    pub peers: Peers,
}

impl Coverage {
    pub fn serve(&self, service: &Service) -> bool {
        let is_ours = match service.class.as_deref() {
            None => self.classless,
            Some(class) => (class == "default" && self.classless) || self.classes.iter().any(|name| name == class),
        };
        service.is_load_balancer() && !service.ignored && is_ours
    }
}

/// The parts of a Service that bear on addresses.
#[derive(Clone, Debug, Default)]
pub struct Service {
    pub(crate) key: ServiceKey,
    pub(crate) uid: Option<String>,
    pub(crate) terminating: bool,
    pub(crate) labels: Labels,

    pub(crate) r#type: ServiceType,
    pub(crate) class: Option<String>,
    pub(crate) ignored: bool,

    /// `kube-vip.io/loadbalancerIPs`, which the code calls "the annotation".
    pub(crate) annotation: Option<AddressList>,
    /// `vipam.io/assigned`. Present but empty, it pins the addresses.
    pub(crate) assigned: Option<BTreeSet<IpAddr>>,
    /// `vipam.io/written`, which only `ownership/record.rs` parses.
    pub(crate) record: Option<String>,
    pub(crate) load_balancer_ip: Option<Item>,
    pub(crate) status: Vec<IpAddr>,
    /// `kube-vip.io/requestedIP`, where kube-vip notes what it got from DHCP.
    pub(crate) dhcp_addresses: Vec<IpAddr>,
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
    /// In the order of its keys. It is only compared, and a map would take several times the memory.
    pub(crate) selector: Box<[(String, String)]>,

    pub(crate) pool: Option<String>,
    pub(crate) reassign: Option<BTreeSet<IpAddr>>,
    pub(crate) sharing_key: Option<String>,
    pub(crate) share_with: Option<String>,
    pub(crate) replaces: NameSet,
    pub(crate) lease: Option<String>,
    pub(crate) interface: Option<String>,
    pub(crate) unreadable: Vec<UnreadableValue>,
    pub(crate) peer: PeerAnnotations,
    /// The names of its other annotations.
    pub(crate) unread_annotations: Vec<String>,
}

impl Service {
    /// Its namespace and name.
    pub fn key(&self) -> &ServiceKey {
        &self.key
    }

    /// Its `loadBalancerClass`.
    pub fn class(&self) -> Option<&str> {
        self.class.as_deref()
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

    /// Its address annotation as it is written.
    pub fn annotation(&self) -> Option<&str> {
        Some(&self.annotation.as_ref()?.text)
    }

    /// Whether it has `kube-vip.io/ignore: "true"`.
    pub fn is_ignored(&self) -> bool {
        self.ignored
    }

    /// Its ClusterIPs, possibly with repeats.
    pub fn cluster_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.cluster_ips.iter().copied()
    }

    /// Those of its annotation, or else those that another allocator put in its status.
    pub fn live_addresses(&self) -> BTreeSet<IpAddr> {
        if self.items().is_empty() { self.status.iter().copied().collect() } else { self.addresses().collect() }
    }

    /// The addresses in its status.
    pub fn status(&self) -> &[IpAddr] {
        &self.status
    }

    /// The addresses that it names in another allocator's annotation.
    pub fn peer_addresses(&self) -> Vec<IpAddr> {
        self.peer.addresses.iter().flat_map(|value| value.items()).filter_map(|item| item.concrete()).collect()
    }

    /// Whether its annotation leaves an address to DHCP or DNS, so that only kube-vip knows it.
    pub fn has_dynamic_address(&self) -> bool {
        self.items().iter().any(|item| item.concrete().is_none())
    }

    /// Whether vipam chose `address` for it.
    pub fn was_assigned(&self, address: IpAddr) -> bool {
        self.assigned.as_ref().is_some_and(|assigned| assigned.contains(&address))
    }

    /// Whether its `vipam.io/replaces` names `other`, and that is in its own namespace.
    pub fn replaces(&self, other: &ServiceKey) -> bool {
        self.key.namespace == other.namespace && (self.replaces.contains(&other.name) || self.names_in_full(other))
    }

    /// The Services of its own namespace that its `vipam.io/replaces` names.
    pub fn replaces_here(&self) -> impl Iterator<Item = ServiceKey> {
        let namespace = &self.key.namespace;
        let key =
            |name| ServiceKey::parse(name).unwrap_or(ServiceKey { namespace: namespace.clone(), name: name.into() });
        self.replaces.iter().map(key).filter(move |other| other.namespace == *namespace)
    }

    /// The Services of other namespaces that its `vipam.io/replaces` names.
    pub fn replaces_elsewhere(&self) -> impl Iterator<Item = ServiceKey> {
        self.replaces.iter().filter_map(ServiceKey::parse).filter(|other| other.namespace != self.key.namespace)
    }

    /// Whether its `vipam.io/replaces` has `other` as `namespace/name`.
    pub(crate) fn names_in_full(&self, other: &ServiceKey) -> bool {
        !self.replaces.is_empty() && self.replaces.contains(&format!("{}/{}", other.namespace, other.name))
    }

    /// Whether it says that vipam has written to it, as an exported manifest does.
    pub(crate) fn has_marks_of_vipam(&self) -> bool {
        self.record.is_some() || self.items().iter().any(|item| self.has_assigned(item))
    }

    pub(crate) fn has_assigned(&self, item: &Item) -> bool {
        item.address().is_some_and(|address| self.was_assigned(address))
    }

    /// Its nodePorts, the one for health checks included.
    pub fn node_ports(&self) -> impl Iterator<Item = i32> {
        self.ports.iter().filter_map(|each| each.node_port).chain(self.health_check_node_port)
    }

    /// What kube-vip reads: the annotation, or failing that `spec.loadBalancerIP`.
    pub(crate) fn items(&self) -> &[Item] {
        self.annotation.as_ref().map_or(self.load_balancer_ip.as_slice(), |list| &list.items)
    }

    pub(crate) fn has_item(&self, item: &Item) -> bool {
        self.annotation.as_ref().map_or(self.load_balancer_ip.as_ref() == Some(item), |list| list.has(item))
    }

    /// Whether an empty `vipam.io/assigned` says that the addresses are the user's for good.
    pub(crate) fn is_pinned(&self) -> bool {
        self.assigned.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// Whether its type is LoadBalancer.
    pub fn is_load_balancer(&self) -> bool {
        self.r#type == ServiceType::LoadBalancer
    }

    /// Whether it has a lease name beside Local traffic. kube-vip refuses that, and before v1.1.2 it exits.
    pub fn has_lease_with_local_traffic(&self) -> bool {
        self.local_traffic && self.lease.is_some()
    }

    /// The addresses at which it takes traffic from outside.
    pub(crate) fn in_use(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses().chain(self.status.iter().chain(&self.external_ips).copied())
    }

    /// Every address that it keeps others from, possibly with repeats.
    pub(crate) fn holdings(&self) -> impl Iterator<Item = IpAddr> {
        self.holdings_with(&self.dhcp_addresses)
    }

    fn holdings_with<'a>(&'a self, dhcp_addresses: &'a [IpAddr]) -> impl Iterator<Item = IpAddr> {
        let named = self.items().iter().chain(&self.load_balancer_ip).filter_map(Item::holding);
        // These fields survive a change of type, but mean nothing then.
        let as_load_balancer =
            self.is_load_balancer().then(|| named.chain(self.status.iter().chain(dhcp_addresses).copied()));
        as_load_balancer.into_iter().flatten().chain(self.external_ips.iter().chain(&self.cluster_ips).copied())
    }

    /// Whether it has `address` only in `kube-vip.io/requestedIP`, and kube-vip would not ask DHCP for it.
    pub(crate) fn only_notes(&self, address: IpAddr) -> bool {
        if !self.dhcp_addresses.contains(&address) || self.holdings_with(&[]).any(|held| held == address) {
            return false;
        }
        let family = Family::of(address);
        let uses_dhcp = !self.ignored && self.items().contains(&Item::Address(family.dhcp()));
        // kube-vip refuses more than two values, and reads the last of each family.
        let last_of_family = self.dhcp_addresses.iter().rfind(|noted| Family::of(**noted) == family);
        !(uses_dhcp && self.dhcp_addresses.len() <= 2 && last_of_family == Some(&address))
    }

    /// How many entries its address fields have in all.
    pub(crate) fn entries(&self) -> usize {
        self.items().len() + self.status.len() + self.dhcp_addresses.len() + self.external_ips.len()
    }

    /// Cuts each address field down to its `first` entries and, once each, the later addresses that `matter`.
    pub(crate) fn thin_out(&mut self, first: usize, matter: impl Fn(IpAddr) -> bool) {
        fn cut<T>(entries: &mut Vec<T>, first: usize, address_that_matters: impl Fn(&T) -> Option<IpAddr>) {
            let mut position = 0;
            let mut seen = BTreeSet::new();
            entries.retain(|entry| {
                position += 1;
                position <= first || address_that_matters(entry).is_some_and(|address| seen.insert(address))
            });
            entries.shrink_to_fit();
        }
        if let Some(list) = &mut self.annotation {
            cut(&mut list.items, first, |item| item.holding().filter(|address| matter(*address)));
        }
        for addresses in [&mut self.status, &mut self.dhcp_addresses, &mut self.external_ips] {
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

    /// vipam's own annotations come before a peer's.
    pub(crate) fn consent(&self, peers: Peers) -> Consent<'_> {
        let peer = self.peer(peers);
        let namespaces = self.share_with.as_deref().or(peer.share_with.as_deref());
        Consent {
            key: self.sharing_key.as_deref().or(peer.sharing_key.as_deref()),
            namespaces: NameList(namespaces.unwrap_or_default()),
        }
    }

    pub(crate) fn peer(&self, peers: Peers) -> &PeerAnnotations {
        if peers == Peers::Honoured { &self.peer } else { PeerAnnotations::NONE }
    }

    /// Whether both belong to one owner. KubeVirt tenants can have a namespace in common.
    pub(crate) fn has_same_owner(&self, other: &Self) -> bool {
        self.key.namespace == other.key.namespace
            && self.label(names::TENANT_CLUSTER) == other.label(names::TENANT_CLUSTER)
    }

    pub(crate) fn is_labelled(&self) -> bool {
        let (key, value) = names::IMPLEMENTATION;
        self.label(key) == Some(value) && self.label(names::LEGACY_LABEL).is_none()
    }

    pub(crate) fn has_same_addresses(&self, other: &Self) -> bool {
        self.annotation == other.annotation
            && self.assigned == other.assigned
            && self.load_balancer_ip == other.load_balancer_ip
            && self.external_ips == other.external_ips
    }

    /// Whether it equals `stored` in every field whose change calls for a decision.
    ///
    /// The interface is not among them: an edit of it harms nobody, and must pass while the policy is down.
    pub(crate) fn asks_nothing_new(&self, stored: &Self, peers: Peers) -> bool {
        (self.r#type, &self.class, self.ignored) == (stored.r#type, &stored.class, stored.ignored)
            && (self.family_policy, &self.pool, &self.lease) == (stored.family_policy, &stored.pool, &stored.lease)
            && (&self.reassign, &self.record, &self.unreadable)
                == (&stored.reassign, &stored.record, &stored.unreadable)
            && self.has_same_addresses(stored)
            && self.peer(peers).asks_the_same_as(stored.peer(peers))
            && !self.changes_sharing_terms(stored, peers)
    }

    /// Whether the change from `stored` can affect whom it may share with.
    pub(crate) fn changes_sharing_terms(&self, stored: &Self, peers: Peers) -> bool {
        !self.ports().is_subset(&stored.ports())
            || self.local_traffic != stored.local_traffic
            || (self.local_traffic && self.selector != stored.selector)
            || self.changes_consent(stored, peers)
            || !self.has_same_owner(stored)
    }

    pub(crate) fn changes_consent(&self, stored: &Self, peers: Peers) -> bool {
        self.consent(peers) != stored.consent(peers) || self.replaces != stored.replaces
    }
}
