//! Who holds what, indexed so that a decision parses only the Services that it reaches.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use memchr::memmem;

use super::held::HeldBySpan;
use super::index::{Id, Index};
use super::scan;
use super::scan::{Field, Mention};
use crate::model::address::{AddressSet, Span, lenient_list};
use crate::model::{Peers, Service, ServiceKey};

/// A listed Service that names more addresses than this is crowded. No honest one comes near it.
pub(super) const CROWD: usize = 128;

/// The Services of a cluster.
///
/// One name may occur more than once: a host can list a change that it has just admitted beside the stored Service.
/// The indexes may name too many Services, so each lookup checks what they lead to.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// Bytes, because checking all of them for UTF-8 would be a large part of a decision.
    list: Vec<u8>,
    /// A removed Service leaves a hole.
    listed: Vec<Option<Listed>>,
    /// Where the crowded Services stand in the list. They are in no index, since a few of them would fill the module's
    /// memory; see [`Self::thin_out`].
    crowded: Vec<Range<usize>>,
    by_address: Index<IpAddr>,
    by_node_port: Index<i32>,
    by_namespace: Groups,
    by_sharing_key: Groups,
    held: HeldBySpan,
}

#[derive(Clone, Debug)]
struct Listed {
    /// Where it stands in [`Inventory::list`], until it is needed.
    text: Range<usize>,
    parsed: OnceLock<Arc<Parsed>>,
}

#[derive(Clone, Debug)]
struct Parsed {
    service: Service,
    /// Whether it holds every address that it is indexed under. One that could not be read is taken to.
    holds_all: bool,
}

impl Parsed {
    fn new(json: &[u8]) -> Arc<Self> {
        let unreadable =
            || Service { key: ServiceKey { namespace: "?".into(), name: "unreadable".into() }, ..Service::default() };
        Arc::new(match parse(json) {
            Ok(service) => Self { service, holds_all: false },
            Err(_) => Self { service: unreadable(), holds_all: true },
        })
    }
}

#[derive(Clone, Debug, Default)]
struct Groups(BTreeMap<String, Vec<Id>>);

impl Groups {
    fn add(&mut self, key: &str, id: Id) {
        match self.0.get_mut(key) {
            Some(ids) if ids.last() == Some(&id) => {}
            Some(ids) => ids.push(id),
            None => _ = self.0.insert(key.to_owned(), vec![id]),
        }
    }

    fn get(&self, key: &str) -> impl Iterator<Item = Id> + use<'_> {
        self.0.get(key).into_iter().flatten().copied()
    }
}

impl Inventory {
    /// Indexes a ServiceList.
    pub fn from_list(list: Vec<u8>) -> Result<Self, String> {
        let mut inventory = Self::default();
        let mut unclear = Vec::new();
        let note = |text: Range<usize>, mentions: Option<&[Mention]>| match mentions {
            None => unclear.push(text),
            Some(mentions) if mentions.iter().map(Mention::addresses).sum::<usize>() > CROWD => {
                inventory.crowded.push(text);
            }
            Some(mentions) => inventory.add_unread(text, mentions),
        };
        scan::items(&list, note).ok_or("it is not a whole list of items")?;
        for text in unclear {
            let service = parse(&list[text.clone()])?;
            if service.entries() > CROWD {
                inventory.crowded.push(text);
            } else {
                inventory.add(service);
            }
        }
        Ok(Self { list, ..inventory })
    }

    pub(crate) fn has_crowded(&self) -> bool {
        !self.crowded.is_empty()
    }

    /// The crowded Services, each cut down to its first addresses and those that `matter`. `whole` stays as it is.
    pub(crate) fn thin_out(&self, whole: Option<&ServiceKey>, matter: impl Fn(IpAddr) -> bool) -> Result<Self, String> {
        let mut thinned = Self::default();
        for text in &self.crowded {
            let mut service = parse(&self.list[text.clone()])?;
            if whole != Some(&service.key) {
                service.thin_out(CROWD, &matter);
            }
            thinned.add(service);
        }
        Ok(thinned)
    }

    fn add_unread(&mut self, text: Range<usize>, mentions: &[Mention]) {
        let id = self.next_id();
        let load_balancer = mentions.iter().any(Mention::is_load_balancer);
        for mention in mentions {
            match mention.field {
                Field::Addresses => mention.strings().for_each(|list| self.by_address.add(id, lenient_list(list))),
                Field::NodePort => self.by_node_port.add(id, mention.number()),
                Field::Namespace if load_balancer => mention.strings().for_each(|name| self.by_namespace.add(name, id)),
                Field::SharingKey => mention.strings().for_each(|key| self.by_sharing_key.add(key.trim(), id)),
                Field::Namespace | Field::Type => {}
            }
        }
        self.listed.push(Some(Listed { text, parsed: OnceLock::new() }));
    }

    pub(crate) fn add(&mut self, service: Service) {
        self.add_parsed(Parsed { service, holds_all: true }.into());
    }

    /// Adds the Service that `other` has at `id`, without a copy of it.
    pub(crate) fn add_from(&mut self, other: &Self, id: Id) {
        other.parsed(id).into_iter().for_each(|parsed| self.add_parsed(Arc::clone(parsed)));
    }

    fn add_parsed(&mut self, parsed: Arc<Parsed>) {
        let id = self.next_id();
        let service = &parsed.service;
        self.held.forget(service);
        self.by_address.add(id, service.holdings());
        self.by_node_port.add(id, service.node_ports());
        if service.is_load_balancer() {
            self.by_namespace.add(&service.key.namespace, id);
        }
        service.consent(Peers::Honoured).key.into_iter().for_each(|key| self.by_sharing_key.add(key, id));
        self.listed.push(Some(Listed { text: 0..0, parsed: parsed.into() }));
    }

    /// The position that the next Service will have, to pass to [`Self::get`] and [`Self::remove`].
    pub(crate) fn next_id(&self) -> Id {
        self.listed.len()
    }

    pub(crate) fn remove(&mut self, id: Id) {
        if let Some(parsed) = self.parsed(id).cloned() {
            self.held.forget(&parsed.service);
        }
        self.listed[id] = None;
    }

    pub(crate) fn get(&self, id: Id) -> Option<&Service> {
        self.parsed(id).map(|parsed| &parsed.service)
    }

    fn parsed(&self, id: Id) -> Option<&Arc<Parsed>> {
        let listed = self.listed[id].as_ref()?;
        Some(listed.parsed.get_or_init(|| Parsed::new(&self.list[listed.text.clone()])))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Service> {
        (0..self.next_id()).filter_map(|id| self.get(id))
    }

    pub(crate) fn load_balancers_in<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Service> {
        self.by_namespace
            .get(namespace)
            .filter_map(|id| self.get(id))
            .filter(move |each| each.is_load_balancer() && each.key.namespace == namespace)
    }

    /// Of any type. It is asked for too seldom to be worth an index.
    pub(crate) fn in_namespace<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Service> {
        let finder = memmem::Finder::new(namespace);
        let may_be = move |id: &Id| {
            self.listed[*id]
                .as_ref()
                .is_some_and(|each| each.text.is_empty() || finder.find(&self.list[each.text.clone()]).is_some())
        };
        (0..self.next_id())
            .filter(may_be)
            .filter_map(|id| self.get(id))
            .filter(move |each| each.key.namespace == namespace)
    }

    pub(crate) fn with_sharing_key<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Service> {
        self.by_sharing_key
            .get(key)
            .filter_map(|id| self.get(id))
            .filter(move |each| each.consent(Peers::Honoured).key == Some(key))
    }

    /// Each address in `range` with each of its holders, in ascending order.
    pub(crate) fn holders_in(&self, range: RangeInclusive<IpAddr>) -> impl Iterator<Item = (IpAddr, &Service)> {
        let mut found: Vec<_> = self.by_address.within(range).collect();
        found.sort_unstable();
        found.dedup();
        found.into_iter().filter_map(|(address, id)| {
            let Parsed { service, holds_all } = &**self.parsed(id)?;
            (*holds_all || service.holdings().any(|held| held == address)).then_some((address, service))
        })
    }

    /// The addresses in `span` that have a holder other than `asker`.
    pub(crate) fn held_in(&self, span: Span, asker: Option<&ServiceKey>) -> AddressSet {
        let held = self.held.get_or(span, || self.holders_in(span.addresses()).collect());
        let Some(asker) = asker.filter(|asker| held.holders.contains(asker)) else { return held.addresses.clone() };
        let others = self.holders_in(span.addresses()).filter(|(_, holder)| !asker.names(&holder.key));
        others.map(|(address, _)| address).collect()
    }

    pub(crate) fn with_node_port_in(&self, range: RangeInclusive<i32>) -> impl Iterator<Item = &Service> {
        let listed = self.by_node_port.within(range);
        listed.filter_map(|(port, id)| self.get(id).filter(|service| service.node_ports().any(|own| own == port)))
    }
}

fn parse(json: &[u8]) -> Result<Service, String> {
    Service::from_json(str::from_utf8(json).map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}
