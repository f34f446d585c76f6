//! Which of a Service's values vipam wrote. Only those are ever replaced or removed unasked.
//!
//! The annotation `vipam.io/written` records them, by value, so that a user's later edit shows. Most Services need no
//! record, because the answer can be inferred; those of format 1 never have one. Only this file knows its format.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::notes::Notes;
use crate::model::address::{Item, MAX_PER_SERVICE};
use crate::model::service::{PeerValue, Peers, Service, has_generated_form};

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

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    #[serde(rename = "loadbalancerIPs", skip_serializing_if = "Vec::is_empty")]
    addresses: Vec<String>,
    #[serde(rename = "loadBalancerIP", skip_serializing_if = "Option::is_none")]
    load_balancer_ip: Option<String>,
    #[serde(rename = "externalIPs", skip_serializing_if = "Vec::is_empty")]
    external_ips: Vec<String>,
    #[serde(rename = "leaseName", skip_serializing_if = "Option::is_none")]
    lease: Option<String>,
    #[serde(rename = "serviceInterface", skip_serializing_if = "Option::is_none")]
    interface: Option<String>,
    #[serde(skip_serializing_if = "Notes::is_empty")]
    notes: Notes,
}

impl Record {
    fn of(service: &Service) -> Option<Self> {
        serde_json::from_str(service.record.as_ref()?).ok()
    }

    fn external_ips_on(&self, service: &Service) -> BTreeSet<IpAddr> {
        let named: BTreeSet<IpAddr> = self.external_ips.iter().filter_map(|text| text.parse().ok()).collect();
        service.external_ips.iter().copied().filter(|entry| named.contains(entry)).collect()
    }
}

impl Written {
    pub fn on_stored(service: &Service, conventions: &dyn Conventions) -> Self {
        Self::recorded(service).unwrap_or_else(|| Self::inferred(service, conventions))
    }

    /// What vipam wrote on the Service that `manifest` was saved from, if it was.
    pub fn on_manifest(manifest: &Service, conventions: &dyn Conventions) -> Self {
        if let Some(recorded) = Self::recorded(manifest) {
            return recorded;
        }
        let mut written = Self::inferred(manifest, conventions);
        // People write the annotation beside `spec.loadBalancerIP` too, so in a manifest that is no sign of a copy.
        if manifest.assigned.is_none() {
            written.addresses.clear();
        }
        // An edit of the export's address leaves the record, and the entries that mirrored the old one, behind.
        written.external_ips.extend(Record::of(manifest).iter().flat_map(|record| record.external_ips_on(manifest)));
        written
    }

    /// The record for `service`, on which vipam wrote `self`. `None` if inference will do.
    ///
    /// `before` is the stored Service, with what vipam wrote on that.
    pub fn record(
        &self,
        service: &Service,
        before: Option<(&Service, &Self)>,
        conventions: &dyn Conventions,
    ) -> Option<String> {
        let rests_on_settings = service.interface.is_some() || !mirrored(service).is_empty();
        let is_forced = match before {
            // The user may yet add an interface, which the policy does not see and inference would take for vipam's.
            Some((stored, _)) if stored.record.is_some() => true,
            // A Service that has done without a record gains nothing by one that repeats today's guess.
            Some((_, written)) if written == self => false,
            // What is inferred from the settings goes wrong once they change.
            _ => rests_on_settings,
        };
        if !is_forced && Self::inferred(service, conventions) == *self {
            return None;
        }
        let record = Record {
            addresses: self.addresses.iter().map(Item::to_string).collect(),
            load_balancer_ip: self.load_balancer_ip.as_ref().map(Item::to_string),
            external_ips: self.external_ips.iter().map(IpAddr::to_string).collect(),
            lease: self.lease.clone(),
            interface: self.interface.clone(),
            notes: self.notes.clone(),
        };
        serde_json::to_string(&record).ok()
    }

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

    /// The values that the record names and the Service still has.
    fn recorded(service: &Service) -> Option<Self> {
        let record = Record::of(service)?;
        // Anybody can write a record, and comparing a huge one with a huge annotation would take minutes.
        if record.addresses.len() > MAX_PER_SERVICE * 2 {
            return None;
        }
        let named: Vec<_> = record.addresses.iter().map(|text| Item::parse(text)).collect();
        // A release that knows no record has moved the Service since, and left the record behind.
        if named.iter().any(|item| !service.has_item(item))
            || assigned_items(service).iter().any(|item| !named.contains(item))
        {
            return None;
        }
        Some(Self {
            load_balancer_ip: service
                .load_balancer_ip
                .clone()
                .filter(|field| service.has_item(field) && record.load_balancer_ip == Some(field.to_string())),
            addresses: named,
            external_ips: record.external_ips_on(service),
            lease: record.lease.filter(|lease| service.lease.as_ref() == Some(lease)),
            interface: record.interface.filter(|interface| service.interface.as_ref() == Some(interface)),
            notes: record.notes,
        })
    }

    /// The best guess, from the shapes of the values.
    fn inferred(service: &Service, conventions: &dyn Conventions) -> Self {
        let mut written =
            Self { addresses: inferred_items(service), load_balancer_ip: assigned_field(service), ..Self::default() };
        let has_passed_the_policy =
            service.annotation.is_some() && (service.is_labelled() || !assigned_items(service).is_empty());
        if !has_passed_the_policy {
            return written;
        }
        if conventions.writes_external_ips() {
            written.external_ips = mirrored(service);
        }
        written.lease = service.lease.clone().filter(|lease| has_generated_form(lease, service));
        written.interface = service.interface.clone().filter(|name| conventions.gives_interface(service, name));
        written
    }
}

/// The user's annotation beside `spec.loadBalancerIP` comes with an empty `vipam.io/assigned`. So without that, an
/// annotation that has the field's value is a copy of it.
fn inferred_items(service: &Service) -> Vec<Item> {
    let Some(list) = &service.annotation else { return Vec::new() };
    if service.is_pinned() {
        return Vec::new();
    }
    if service.assigned.is_none() && service.load_balancer_ip.as_ref().is_some_and(|field| list.has(field)) {
        return list.items.clone();
    }
    let is_ours = |item: &&Item| service.has_assigned(item) || service.load_balancer_ip.as_ref() == Some(*item);
    list.items.iter().filter(is_ours).cloned().collect()
}

fn assigned_items(service: &Service) -> Vec<Item> {
    let items = service.annotation.iter().flat_map(|list| &list.items);
    items.filter(|item| service.has_assigned(item)).cloned().collect()
}

/// Any other `spec.loadBalancerIP` of vipam's is one that it put back, and comes with a record.
fn assigned_field(service: &Service) -> Option<Item> {
    service.load_balancer_ip.clone().filter(|field| service.has_assigned(field))
}

/// The entries of `spec.externalIPs` that repeat one of the Service's addresses.
fn mirrored(service: &Service) -> BTreeSet<IpAddr> {
    let addresses: BTreeSet<_> = service.addresses().collect();
    service.external_ips.iter().copied().filter(|entry| addresses.contains(entry)).collect()
}
