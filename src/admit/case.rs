//! One request, with everything that stays fixed while it is decided.

use std::net::IpAddr;

use serde_json::value::RawValue;

use super::discovered::Discovered;
use crate::denial::{Denial, Unavailable};
use crate::inventory::Services;
use crate::pools::Pool;
use crate::request::Change;
use crate::sharing::{have_one_key, is_overruled};
use crate::text::nearest;
use crate::view::View;
use crate::{Family, Service, ServiceKey, names};

pub(super) struct Case<'a> {
    pub view: &'a View<'a>,
    pub discovered: &'a Discovered,
    pub uid: &'a str,
    pub object: &'a RawValue,
    pub incoming: &'a Service,
    /// The stored Service, of whatever type.
    pub previous: Option<&'a Service>,
    /// The stored Service if it is served. Only then does it hold anything by right.
    pub stored: Option<&'a Service>,
}

impl<'a> Case<'a> {
    pub fn new(change: &'a Change, view: &'a View<'a>, discovered: &'a Discovered) -> Self {
        let (incoming, previous) = (&change.incoming, change.previous.as_ref());
        Self {
            view,
            discovered,
            uid: &change.uid,
            object: change.object,
            incoming,
            previous,
            stored: previous.filter(|previous| view.settings.serves(previous)),
        }
    }

    pub fn services(&self) -> Result<Services<'a>, Denial> {
        let mut services = self.view.services()?;
        services.0.push(&self.discovered.holders);
        Ok(services)
    }

    pub fn namespace(&self) -> &'a str {
        &self.incoming.key.namespace
    }

    pub fn is_self(&self, key: &ServiceKey) -> bool {
        self.incoming.key.names(key)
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

    pub fn has_ip_address_object(&self, address: IpAddr) -> Result<bool, Denial> {
        let parent = self.view.ip_addresses()?.and_then(|objects| objects.0.get(&address));
        Ok(parent.is_some_and(|parent| !parent.as_ref().is_some_and(|key| self.is_self(key))))
    }

    /// The addresses of `family` that other Services hold under this one's sharing key.
    pub fn key_addresses(&self, family: Family) -> Result<Vec<(IpAddr, &'a Service)>, Denial> {
        let Some(key) = &self.incoming.consent.key else { return Ok(Vec::new()) };
        let partners =
            self.services()?.with_sharing_key(key).into_iter().filter(|other| have_one_key(self.incoming, other));
        Ok(self.addresses_of(partners, family))
    }

    /// The addresses of `family` that `services` hold by right, in a stable order.
    pub fn addresses_of(
        &self,
        services: impl Iterator<Item = &'a Service>,
        family: Family,
    ) -> Vec<(IpAddr, &'a Service)> {
        let mut found: Vec<_> = services
            .filter(|other| !self.is_self(&other.key) && self.view.settings.serves(other))
            .flat_map(|other| {
                let unadopted = other.status.iter().copied().filter(move |address| {
                    other.items().is_empty() && self.view.pools().is_ok_and(|pools| pools.adopts(*address, &other.key))
                });
                other.addresses().chain(unadopted).map(move |address| (address, other))
            })
            .filter(|(address, _)| Family::of(*address) == family)
            .collect();
        found.sort_by_key(|(address, other)| (*address, &other.key));
        found.dedup_by_key(|(address, _)| *address);
        found
    }

    /// The pool that `vipam.io/pool` names.
    pub fn named_pool(&self) -> Result<Option<&Pool>, Denial> {
        let Some(name) = &self.incoming.pool else { return Ok(None) };
        let pools = self.view.pools()?;
        let Some(pool) = pools.iter().find(|pool| pool.name == *name) else {
            let guess = nearest(name, pools.iter().map(|pool| pool.name.as_str())).map(str::to_owned);
            return Err(Denial::UnknownPool { name: name.clone(), guess });
        };
        if pool.reservations.contains_key(&self.incoming.key) || self.view.may_use(self.incoming, pool)? {
            Ok(Some(pool))
        } else {
            Err(Denial::PoolOutOfScope(Unavailable::OutOfScope(name.clone())))
        }
    }

    /// The stored Service, if this update has lost what vipam wrote on it: a sign that it replaces the whole object.
    pub fn replaced(&self) -> Option<&'a Service> {
        let lost = |has: fn(&Service) -> bool| self.stored.is_some_and(has) && !has(self.incoming);
        let replaces = lost(|service| service.annotation.is_some())
            || lost(|service| service.label(names::IMPLEMENTATION.0).is_some());
        self.stored.filter(|_| replaces)
    }
}
