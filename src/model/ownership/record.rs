//! A value does not show who wrote it, so vipam notes its own in the annotation `vipam.io/written`. Only this file knows
//! the format:
//!
//! ```yaml
//! vipam.io/written: '{"loadbalancerIPs":["192.0.2.14"],"loadBalancerIP":"192.0.2.14","serviceInterface":"eth1"}'
//! ```
//!
//! It names values and not fields, so that a user's later edit shows. It is `{}` if no value is vipam's, and has
//! [`Notes`] under `notes`. An update that drops it gets it back. It is left out wherever [`inferred`] gives the same
//! answer, which is so for most Services, and it is ignored once it no longer fits the addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::notes::Notes;
use super::older_services::{assigned_items, inferred, mirrored};
use super::written::{Conventions, Written};
use crate::model::address::{Item, MAX_PER_SERVICE};
use crate::model::service::Service;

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
        Self::recorded(service).unwrap_or_else(|| inferred(service, conventions))
    }

    /// What vipam wrote on the Service that `manifest` was saved from, if it was.
    pub fn on_manifest(manifest: &Service, conventions: &dyn Conventions) -> Self {
        if let Some(recorded) = Self::recorded(manifest) {
            return recorded;
        }
        let mut written = inferred(manifest, conventions);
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
        if !is_forced && inferred(service, conventions) == *self {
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
}
