//! Who holds what, indexed so that a decision never walks all Services.

mod ip_addresses;
mod scan;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

pub use self::ip_addresses::IpAddresses;
use self::scan::{Field, Mention};
use crate::address::{AddressSet, lenient_list};
use crate::{Service, ServiceKey, ServiceQuery};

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
    by_address: BTreeSet<(IpAddr, Id)>,
    by_node_port: BTreeSet<(i32, Id)>,
    by_namespace: Index,
    by_sharing_key: Index,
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
struct Index(BTreeMap<String, Vec<Id>>);

impl Index {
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
    /// Indexes a ServiceList, leaving out the Services that cannot matter to `query`.
    pub fn from_list(list: Vec<u8>, query: &ServiceQuery) -> Result<Self, String> {
        let (mut inventory, mut addresses, mut node_ports, mut unclear) =
            (Self::default(), Vec::new(), Vec::new(), Vec::new());
        let note = |text: Range<usize>, mentions: Option<&[Mention]>| {
            let Some(mentions) = mentions else { return unclear.push(text) };
            let (id, before, mut exposed) = (inventory.next_id(), addresses.len() + node_ports.len(), false);
            for mention in mentions {
                match mention.field {
                    Field::Addresses => {
                        let relevant =
                            mention.strings().flat_map(lenient_list).filter(|address| query.concerns(*address));
                        addresses.extend(relevant.map(|address| (address, id)));
                    }
                    Field::NodePort => node_ports.extend(mention.number().map(|port| (port, id))),
                    Field::Type => exposed |= mention.is(r#""LoadBalancer""#),
                    Field::Namespace | Field::SharingKey => {}
                }
            }
            if exposed || addresses.len() + node_ports.len() > before {
                inventory.add_unread(text, mentions);
            }
        };
        scan::items(&list, note).ok_or("it is not a whole list of items")?;
        (inventory.by_address, inventory.by_node_port) =
            (addresses.into_iter().collect(), node_ports.into_iter().collect());
        for text in unclear {
            inventory.add(parse(&list[text])?);
        }
        Ok(Self { list, ..inventory })
    }

    fn add_unread(&mut self, text: Range<usize>, mentions: &[Mention]) {
        let id = self.next_id();
        for mention in mentions {
            match mention.field {
                Field::Namespace => mention.strings().for_each(|namespace| self.by_namespace.add(namespace, id)),
                Field::SharingKey => mention.strings().for_each(|key| self.by_sharing_key.add(key.trim(), id)),
                _ => {}
            }
        }
        self.entries.push(Some(Entry { text, parsed: OnceLock::new() }));
    }

    pub(crate) fn add(&mut self, service: Service) {
        let id = self.next_id();
        self.by_address.extend(service.claims().map(|address| (address, id)));
        self.by_node_port.extend(service.node_ports().map(|port| (port, id)));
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

    pub(crate) fn in_namespace<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Service> {
        self.by_namespace
            .get(namespace)
            .filter_map(|id| self.get(id))
            .filter(move |each| each.key.namespace == namespace)
    }

    pub(crate) fn with_sharing_key<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Service> {
        self.by_sharing_key
            .get(key)
            .filter_map(|id| self.get(id))
            .filter(move |each| each.consent.key.as_deref() == Some(key))
    }

    /// Each address in `range` with each of its holders, in ascending order.
    pub(crate) fn holders_in(&self, range: RangeInclusive<IpAddr>) -> impl Iterator<Item = (IpAddr, &Service)> {
        self.by_address.range((*range.start(), 0)..=(*range.end(), Id::MAX)).filter_map(|&(address, id)| {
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
        let entries = self.by_node_port.range((*range.start(), 0)..=(*range.end(), Id::MAX));
        entries.filter_map(|&(port, id)| self.get(id).filter(|service| service.node_ports().any(|own| own == port)))
    }

    pub(crate) fn has_node_port_in(&self, range: RangeInclusive<i32>) -> bool {
        self.with_node_port_in(range).next().is_some()
    }
}

fn parse(json: &[u8]) -> Result<Service, String> {
    Service::from_json(str::from_utf8(json).map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}
