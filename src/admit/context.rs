//! One request, with everything that stays fixed while it is decided.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::allotment::{Allotment, concrete_addresses};
use super::discovered::Discovered;
use crate::cluster::View;
use crate::input::inventory::Services;
use crate::input::request::Change;
use crate::model::address::Family;
use crate::model::denial::Denial;
use crate::model::lease::lease_of_address;
use crate::model::names;
use crate::model::ownership::{Author, Authored, Written};
use crate::model::peer::{PeerAnnotations, PeerValue, Peers};
use crate::model::service::{Consent, Service, ServiceKey};
use crate::model::sharing::{have_one_key, is_overruled};

#[derive(Clone)]
pub(crate) struct Context<'a> {
    pub view: &'a View<'a>,
    pub uid: &'a str,
    /// The Service as the request has it.
    pub incoming: &'a Service,
    /// The old object of an update, of whatever type.
    pub previous: Option<&'a Service>,
    /// The old object if vipam serves it. Only then does it hold anything by right.
    pub stored: Option<&'a Service>,
    /// What vipam wrote on `stored`.
    pub ours_on_stored: Written,
    /// What `incoming` shows vipam to have written, if it is an export. Empty for a manifest that a person wrote.
    pub ours_on_incoming: Written,
    discovered: Option<&'a Discovered>,
}

impl<'a> Context<'a> {
    pub fn new(change: &'a Change, view: &'a View<'a>) -> Self {
        let incoming = &change.incoming;
        let previous = change.previous.as_ref();
        let stored = previous.filter(|previous| view.settings.serves(previous));
        let ours_on_stored = stored.map(|stored| Written::on_stored(stored, view)).unwrap_or_default();
        let has_own_history = match stored {
            None => view.settings.serves(incoming),
            Some(stored) => has_other_history(incoming, stored),
        };
        let ours_on_incoming = if has_own_history { Written::on_manifest(incoming, view) } else { Written::default() };
        Self { view, uid: &change.uid, incoming, previous, stored, ours_on_stored, ours_on_incoming, discovered: None }
    }

    pub fn knowing(&self, discovered: &'a Discovered) -> Self {
        Self { discovered: Some(discovered), ..self.clone() }
    }

    pub fn namespace(&self) -> &'a str {
        &self.incoming.key.namespace
    }

    pub fn peers(&self) -> Peers {
        self.view.settings.coverage.peers
    }

    pub fn consent(&self) -> Consent<'a> {
        self.incoming.consent(self.peers())
    }

    /// The peers' annotations in the request, as far as the settings honour them.
    pub fn peer(&self) -> &'a PeerAnnotations {
        self.incoming.peer(self.peers())
    }

    pub fn new_peer_addresses(&self) -> Vec<&'a PeerValue> {
        self.peer().new_addresses(self.settled_peer())
    }

    pub fn new_peer_pools(&self) -> Vec<&'a PeerValue> {
        self.peer().new_pools(self.settled_peer())
    }

    /// The peers' annotations that ask for nothing any more, because the Service has had an address beside them.
    fn settled_peer(&self) -> &'a PeerAnnotations {
        match self.stored {
            Some(stored) if !stored.is_pending() => &stored.peer,
            _ => PeerAnnotations::NONE,
        }
    }

    pub fn is_self(&self, key: &ServiceKey) -> bool {
        self.incoming.key.names(key)
    }

    /// The listed Services, and those that were discovered.
    pub fn services(&self) -> Result<Services<'a>, Denial> {
        let mut services = self.view.services()?;
        services.0.extend(self.discovered.map(|discovered| &discovered.holders));
        Ok(services)
    }

    pub fn has_discovered(&self, key: &ServiceKey) -> bool {
        self.discovered.is_some_and(|discovered| discovered.has_holder(key))
    }

    /// The addresses that were discovered to be on their way to another Service.
    pub fn in_flight(&self) -> impl Iterator<Item = IpAddr> {
        self.discovered.into_iter().flat_map(|discovered| &discovered.in_flight).copied()
    }

    pub fn other_holders(&self, address: IpAddr) -> Result<Vec<&'a Service>, Denial> {
        let mut holders = self.services()?.holders(address);
        holders.retain(|holder| !self.is_self(&holder.key));
        if !holders.is_empty() {
            let pools = self.view.pools()?;
            holders.retain(|holder| !is_overruled(holder, address, pools));
        }
        Ok(holders)
    }

    /// The addresses of `family` that other Services hold under this one's sharing key.
    pub fn key_addresses(&self, family: Family) -> Result<Vec<(IpAddr, &'a Service)>, Denial> {
        let Some(key) = self.consent().key else { return Ok(Vec::new()) };
        let mut partners = self.services()?.with_sharing_key(key);
        partners.retain(|other| have_one_key(self.incoming, other, self.peers()));
        self.addresses_of(partners, family)
    }

    /// The addresses of `family` that `services` hold by right, each once and with one holder, in a stable order.
    pub fn addresses_of(
        &self,
        services: Vec<&'a Service>,
        family: Family,
    ) -> Result<Vec<(IpAddr, &'a Service)>, Denial> {
        let mut found = Vec::new();
        for other in services {
            if self.is_self(&other.key) || !self.view.settings.serves(other) {
                continue;
            }
            found.extend(other.addresses().map(|address| (address, other)));
            // It has yet to adopt what another allocator left in its status.
            if other.items().is_empty() {
                let pools = self.view.pools()?;
                let adoptable = other.status.iter().filter(|address| pools.adopts(**address, &other.key));
                found.extend(adoptable.map(|address| (*address, other)));
            }
        }
        found.retain(|(address, _)| Family::of(*address) == family);
        found.sort_by_key(|(address, other)| (*address, &other.key));
        found.dedup_by_key(|(address, _)| *address);
        Ok(found)
    }

    /// The entries of `spec.externalIPs` in the request that are the user's.
    pub fn users_external_ips(&self) -> BTreeSet<IpAddr> {
        let mut entries: BTreeSet<_> = self.incoming.external_ips.iter().copied().collect();
        let stored_entries: BTreeSet<_> =
            self.stored.into_iter().flat_map(|stored| &stored.external_ips).copied().collect();
        entries.retain(|entry| {
            let written = if stored_entries.contains(entry) { &self.ours_on_stored } else { &self.ours_on_incoming };
            !written.external_ips.contains(entry)
        });
        entries
    }

    /// The user's entries that stay beside `entries`. Where the list mirrors the addresses, a new entry that only
    /// repeats a refused request goes with that request.
    pub fn kept_external_ips(&self, allotments: &[Allotment]) -> BTreeSet<IpAddr> {
        let mut kept = self.users_external_ips();
        if self.view.options().write_external_ips {
            for requested in self.incoming.addresses() {
                let is_new = self.stored.is_none_or(|stored| !stored.external_ips.contains(&requested));
                if is_new && concrete_addresses(allotments).all(|granted| granted != requested) {
                    kept.remove(&requested);
                }
            }
        }
        kept
    }

    /// The lease name that the Service has before vipam derives one.
    pub fn lease(&self) -> Option<Authored<'a>> {
        let lease = self.authored(|service| &service.lease, |written| &written.lease)?;
        // A key's own lease name is vipam's wherever it turns up, as in an export that is applied again and again.
        let is_of_key = self.consent().key.is_some()
            && self
                .incoming
                .addresses()
                .any(|address| lease.value.rsplit('/').next() == Some(&lease_of_address(address)));
        Some(if is_of_key { Authored { author: Author::Vipam, ..lease } } else { lease })
    }

    /// The interface that the Service has before vipam derives one.
    pub fn interface(&self) -> Option<Authored<'a>> {
        self.authored(|service| &service.interface, |written| &written.interface)
    }

    /// An annotation that either side may write, with its author:
    ///
    /// - as stored, or dropped by a replace: the stored value, whoever wrote it;
    /// - named as vipam's by an export: that asks for nothing, so the stored value again;
    /// - edited: the user's.
    fn authored(
        &self,
        on: fn(&Service) -> &Option<String>,
        ours: fn(&Written) -> &Option<String>,
    ) -> Option<Authored<'a>> {
        let authored = |value: &'a Option<String>, written| {
            let author = if value == ours(written) { Author::Vipam } else { Author::User };
            Some(Authored { value: value.as_deref()?, author })
        };
        let sent = on(self.incoming);
        let Some(stored) = self.stored else { return authored(sent, &self.ours_on_incoming) };
        let keeps_stored = match sent {
            None => self.is_replace(stored),
            Some(_) => sent == on(stored) || sent == ours(&self.ours_on_incoming),
        };
        if keeps_stored { authored(on(stored), &self.ours_on_stored) } else { authored(sent, &self.ours_on_incoming) }
    }

    /// Whether the update has lost what vipam wrote: a sign that it replaces the whole object.
    fn is_replace(&self, stored: &Service) -> bool {
        let label = names::IMPLEMENTATION.0;
        (stored.annotation.is_some() && self.incoming.annotation.is_none())
            || (stored.label(label).is_some() && self.incoming.label(label).is_none())
    }
}

/// Whether an update comes from an export of some other state of the Service. One that carries the stored record and
/// assigned addresses along is an edit instead, and what it changes is the user's.
fn has_other_history(incoming: &Service, stored: &Service) -> bool {
    let is_leftover = |item| incoming.has_assigned(item) && !stored.items().contains(item);
    // A manifest that a person wrote lacks the record too, but it has no assigned address either.
    let is_from_vipam = incoming.record.is_some() || incoming.items().iter().any(|item| incoming.has_assigned(item));
    (is_from_vipam && incoming.record != stored.record) || incoming.items().iter().any(is_leftover)
}
