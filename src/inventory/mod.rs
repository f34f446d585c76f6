//! Who holds what, indexed so that a decision parses only the Services that it reaches.

mod index;
mod ip_addresses;
mod scan;
mod tokens;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

use self::index::Index;
pub use self::ip_addresses::IpAddresses;
use self::scan::{Field, Mention};
use crate::address::{AddressSet, lenient_list};
use crate::{Service, ServiceKey};

/// A position in [`Inventory::entries`].
type Id = usize;

/// The Services of a cluster.
///
/// One name may occur more than once: a host can list a change that it has just admitted beside the stored Service.
/// The indexes may name too many Services, so each lookup checks what they lead to.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// Bytes, because checking all of them for UTF-8 would be a large part of a decision.
    list: Vec<u8>,
    /// A removed Service leaves a hole.
    entries: Vec<Option<Entry>>,
    by_address: Index<IpAddr>,
    by_node_port: Index<i32>,
    by_namespace: Groups,
    by_sharing_key: Groups,
}

#[derive(Clone, Debug)]
struct Entry {
    /// Where it stands in [`Inventory::list`], until it is needed.
    text: Range<usize>,
    parsed: OnceLock<Box<Parsed>>,
}

#[derive(Clone, Debug)]
struct Parsed {
    service: Service,
    /// `None` if it could not be read. It then holds whatever it mentions.
    claims: Option<AddressSet>,
}

impl Parsed {
    fn new(service: Option<Service>) -> Box<Self> {
        let claims = service.as_ref().map(|service| service.claims().collect());
        let unreadable =
            || Service { key: ServiceKey { namespace: "?".into(), name: "unreadable".into() }, ..Service::default() };
        Box::new(Self { service: service.unwrap_or_else(unreadable), claims })
    }
}

#[derive(Clone, Debug, Default)]
struct Groups(BTreeMap<String, Vec<Id>>);

impl Groups {
    fn add(&mut self, key: &str, id: Id) {
        match self.0.get_mut(key) {
            Some(ids) => ids.extend((ids.last() != Some(&id)).then_some(id)),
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
        let (mut inventory, mut unclear) = (Self::default(), Vec::new());
        let note = |text, mentions: Option<&[Mention]>| match mentions {
            Some(mentions) => inventory.add_unread(text, mentions),
            None => unclear.push(text),
        };
        scan::items(&list, note).ok_or("it is not a whole list of items")?;
        for text in unclear {
            inventory.add(parse(&list[text])?);
        }
        Ok(Self { list, ..inventory })
    }

    fn add_unread(&mut self, text: Range<usize>, mentions: &[Mention]) {
        let (id, load_balancer) = (self.next_id(), mentions.iter().any(Mention::is_load_balancer));
        for mention in mentions {
            match mention.field {
                Field::Addresses => mention.strings().for_each(|list| self.by_address.add(id, lenient_list(list))),
                Field::NodePort => self.by_node_port.add(id, mention.number()),
                Field::Namespace if load_balancer => mention.strings().for_each(|name| self.by_namespace.add(name, id)),
                Field::SharingKey => mention.strings().for_each(|key| self.by_sharing_key.add(key.trim(), id)),
                Field::Namespace | Field::Type => {}
            }
        }
        self.entries.push(Some(Entry { text, parsed: OnceLock::new() }));
    }

    pub(crate) fn add(&mut self, service: Service) {
        let id = self.next_id();
        self.by_address.add(id, service.claims());
        self.by_node_port.add(id, service.node_ports());
        self.by_namespace.add(&service.key.namespace, id);
        service.consent.key.iter().for_each(|key| self.by_sharing_key.add(key, id));
        self.entries.push(Some(Entry { text: 0..0, parsed: Parsed::new(Some(service)).into() }));
    }

    /// The position that the next Service will have, to pass to [`Self::get`] and [`Self::remove`].
    pub(crate) fn next_id(&self) -> Id {
        self.entries.len()
    }

    pub(crate) fn remove(&mut self, id: Id) {
        self.entries[id] = None;
    }

    pub(crate) fn get(&self, id: Id) -> Option<&Service> {
        self.parsed(id).map(|parsed| &parsed.service)
    }

    fn parsed(&self, id: Id) -> Option<&Parsed> {
        let entry = self.entries[id].as_ref()?;
        Some(entry.parsed.get_or_init(|| Parsed::new(parse(&self.list[entry.text.clone()]).ok())))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Service> {
        (0..self.next_id()).filter_map(|id| self.get(id))
    }

    pub(crate) fn load_balancers_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Service> {
        self.by_namespace
            .get(namespace)
            .filter_map(|id| self.get(id))
            .filter(move |each| each.load_balancer && each.key.namespace == namespace)
    }

    pub(crate) fn with_sharing_key<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Service> {
        self.by_sharing_key
            .get(key)
            .filter_map(|id| self.get(id))
            .filter(move |each| each.consent.key.as_deref() == Some(key))
    }

    /// Each address in `range` with each of its holders, in ascending order.
    pub(crate) fn holders_in(&self, range: RangeInclusive<IpAddr>) -> impl Iterator<Item = (IpAddr, &Service)> {
        let mut found: Vec<_> = self.by_address.within(range).collect();
        found.sort_unstable();
        found.dedup();
        found.into_iter().filter_map(|(address, id)| {
            let Parsed { service, claims } = self.parsed(id)?;
            claims.as_ref().is_none_or(|claims| claims.contains(address)).then_some((address, service))
        })
    }

    /// In the order of their names, so that messages do not depend on the order of the host's list.
    pub(crate) fn holders(&self, address: IpAddr) -> Vec<&Service> {
        let mut holders: Vec<_> = self.holders_in(address..=address).map(|(_, holder)| holder).collect();
        holders.sort_by_key(|holder| &holder.key);
        holders
    }

    pub(crate) fn with_node_port_in(&self, range: RangeInclusive<i32>) -> impl Iterator<Item = &Service> {
        let entries = self.by_node_port.within(range);
        entries.filter_map(|(port, id)| self.get(id).filter(|service| service.node_ports().any(|own| own == port)))
    }

    pub(crate) fn has_node_port_in(&self, range: RangeInclusive<i32>) -> bool {
        self.with_node_port_in(range).next().is_some()
    }
}

fn parse(json: &[u8]) -> Result<Service, String> {
    Service::from_json(str::from_utf8(json).map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}
