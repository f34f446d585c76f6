//! Who holds what, indexed so that a decision never walks all Services.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::address::lenient;
use crate::service::{Listed, Text};
use crate::{Service, ServiceKey, ServiceQuery};

/// A position in [`Inventory::services`].
type Id = usize;

/// The Services of a cluster.
///
/// One name may occur more than once: a host can list a change that it has just admitted beside the stored Service.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// A removed Service leaves a hole, and the indexes skip it.
    services: Vec<Option<Service>>,
    by_address: BTreeSet<(IpAddr, Id)>,
    by_node_port: BTreeSet<(i32, Id)>,
    by_namespace: BTreeMap<String, Vec<Id>>,
    by_sharing_key: BTreeMap<String, Vec<Id>>,
}

impl Inventory {
    /// Reads a ServiceList, leaving out the Services that cannot matter to `query`.
    pub fn from_list(json: &str, query: &ServiceQuery) -> serde_json::Result<Self> {
        let mut inventory = Self::default();
        let mut deserializer = serde_json::Deserializer::from_str(json);
        deserializer.deserialize_map(ListReader { inventory: &mut inventory, query })?;
        deserializer.end().map(|()| inventory)
    }

    pub(crate) fn add(&mut self, service: Service) {
        let id = self.services.len();
        self.by_address.extend(service.claims().map(|address| (address, id)));
        self.by_node_port.extend(service.node_ports().map(|port| (port, id)));
        self.by_namespace.entry(service.key.namespace.clone()).or_default().push(id);
        if let Some(key) = &service.consent.key {
            self.by_sharing_key.entry(key.clone()).or_default().push(id);
        }
        self.services.push(Some(service));
    }

    /// Returns the position to pass to [`Self::remove`].
    pub(crate) fn next_id(&self) -> Id {
        self.services.len()
    }

    pub(crate) fn remove(&mut self, id: Id) {
        self.services[id] = None;
    }

    pub(crate) fn get(&self, id: Id) -> Option<&Service> {
        self.services[id].as_ref()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Service> {
        self.services.iter().flatten()
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Service> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flatten().filter_map(|id| self.get(*id))
    }

    pub(crate) fn with_sharing_key(&self, key: &str) -> impl Iterator<Item = &Service> + use<'_> {
        self.by_sharing_key.get(key).into_iter().flatten().filter_map(|id| self.get(*id))
    }

    /// Each address in `range` with each of its holders, in ascending order.
    pub(crate) fn holders_in(&self, range: RangeInclusive<IpAddr>) -> impl Iterator<Item = (IpAddr, &Service)> {
        let entries = self.by_address.range((*range.start(), 0)..=(*range.end(), Id::MAX));
        entries.filter_map(|(address, id)| Some((*address, self.get(*id)?)))
    }

    /// In the order of their names, so that messages do not depend on the order of the host's list.
    pub(crate) fn holders(&self, address: IpAddr) -> Vec<&Service> {
        let mut holders: Vec<_> = self.holders_in(address..=address).map(|(_, holder)| holder).collect();
        holders.sort_by_key(|holder| &holder.key);
        holders
    }

    pub(crate) fn with_node_port_in(&self, range: RangeInclusive<i32>) -> impl Iterator<Item = &Service> {
        self.by_node_port.range((*range.start(), 0)..=(*range.end(), Id::MAX)).filter_map(|(_, id)| self.get(*id))
    }

    pub(crate) fn has_node_port_in(&self, range: RangeInclusive<i32>) -> bool {
        self.with_node_port_in(range).next().is_some()
    }
}

/// Fills an inventory item by item, so that the list is never held twice.
struct ListReader<'a> {
    inventory: &'a mut Inventory,
    query: &'a ServiceQuery<'a>,
}

impl<'de> Visitor<'de> for ListReader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of Services")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let mut unused = Some(self);
        while let Some(key) = map.next_key::<Text>()? {
            match unused.take_if(|_| &*key == "items") {
                Some(reader) => map.next_value_seed(reader)?,
                None => map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        unused.map_or(Ok(()), |_| Err(M::Error::missing_field("items")))
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        while let Some(item) = items.next_element::<Listed>()? {
            if item.is_relevant(|address| self.query.concerns(address)) {
                self.inventory.add(item.into_service().map_err(S::Error::custom)?);
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for ListReader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

/// The addresses that have an IPAddress object, each with the Service that it was made for, if any.
#[derive(Clone, Debug, Default)]
pub struct IpAddresses(pub(crate) BTreeMap<IpAddr, Option<ServiceKey>>);

impl IpAddresses {
    /// The fields to ask for.
    pub const FIELD_MASKS: &'static [&'static str] = &["spec.parentRef"];

    /// Reads an IPAddressList.
    pub fn from_list(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Object>,
        }
        #[derive(Deserialize)]
        struct Object {
            metadata: Reference,
            spec: Option<Spec>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            parent_ref: Option<Reference>,
        }
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Reference {
            resource: String,
            namespace: String,
            name: String,
        }

        let entries = serde_json::from_str::<List>(json)?.items.into_iter().filter_map(|object| {
            let parent = object.spec.and_then(|spec| spec.parent_ref).filter(|parent| parent.resource == "services");
            let service = parent.map(|Reference { namespace, name, .. }| ServiceKey { namespace, name });
            Some((lenient(&object.metadata.name)?, service))
        });
        Ok(Self(entries.collect()))
    }
}
