//! Remembers what is held in a range, since many pools and many decisions ask about the same one.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::model::{AddressSet, Service, ServiceKey, Span};

#[derive(Debug)]
pub(super) struct Held {
    pub addresses: AddressSet,
    pub holders: BTreeSet<ServiceKey>,
}

impl<'a> FromIterator<(IpAddr, &'a Service)> for Held {
    fn from_iter<I: IntoIterator<Item = (IpAddr, &'a Service)>>(holdings: I) -> Self {
        let (addresses, holders): (Vec<_>, _) =
            holdings.into_iter().map(|(address, holder)| (address, holder.key.clone())).unzip();
        Self { addresses: addresses.into_iter().collect(), holders }
    }
}

#[derive(Debug, Default)]
pub(super) struct HeldBySpan(Mutex<BTreeMap<Span, Arc<Held>>>);

impl HeldBySpan {
    /// Ranges that overlap keep their holders' names many times over, so no more are remembered beyond this many names.
    const MOST_NAMES: usize = 30_000;
    const MOST_SPANS: usize = 256;

    pub fn get_or(&self, span: Span, find: impl FnOnce() -> Held) -> Arc<Held> {
        let mut known = self.known();
        if let Some(held) = known.get(&span) {
            return Arc::clone(held);
        }
        let held = Arc::new(find());
        let names = || known.values().map(|held| held.holders.len()).sum::<usize>();
        if known.len() < Self::MOST_SPANS && names() < Self::MOST_NAMES {
            known.insert(span, Arc::clone(&held));
        }
        held
    }

    /// Forgets the ranges that `service` has an address in.
    pub fn forget(&mut self, service: &Service) {
        self.known().retain(|span, _| !service.holdings().any(|address| span.addresses().contains(&address)));
    }

    fn known(&self) -> MutexGuard<'_, BTreeMap<Span, Arc<Held>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for HeldBySpan {
    fn clone(&self) -> Self {
        Self(self.known().clone().into())
    }
}
