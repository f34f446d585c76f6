//! Every stage needs the request and the cluster, and no lookup may be made twice. This carries both.

use std::net::IpAddr;

use crate::admit::edit::Edit;
use crate::admit::race::discovered::Discovered;
use crate::cluster::View;
use crate::input::inventory::Services;
use crate::input::request::Change;
use crate::model::sharing::{have_one_key, is_overruled};
use crate::model::{Consent, Denial, Family, PeerAnnotations, Peers, Service, ServiceKey};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub view: &'a View<'a>,
    pub uid: &'a str,
    pub is_dry_run: bool,
    /// The Service as the request has it.
    pub incoming: &'a Service,
    pub edit: &'a Edit<'a>,
    discovered: Option<&'a Discovered>,
}

impl<'a> Context<'a> {
    pub fn new(change: &'a Change, edit: &'a Edit<'a>, view: &'a View<'a>) -> Self {
        let Change { uid, incoming, is_dry_run, .. } = change;
        Self { view, uid, is_dry_run: *is_dry_run, incoming, edit, discovered: None }
    }

    pub fn knowing(&self, discovered: &'a Discovered) -> Self {
        Self { discovered: Some(discovered), ..*self }
    }

    pub fn seeing(&self, view: &'a View<'a>) -> Self {
        Self { view, ..*self }
    }

    pub fn about(&self, incoming: &'a Service) -> Self {
        Self { incoming, ..*self }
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
            // The other Service has yet to adopt what another allocator left in its status.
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
}
