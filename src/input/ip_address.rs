//! IPAddress objects.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use memchr::memmem;
use serde::Deserialize;

use crate::model::address::lenient;
use crate::model::{ServiceKey, Ticket};

/// A `networking.k8s.io/v1` IPAddress.
#[derive(Clone, Debug)]
pub struct IpAddress {
    /// The Service that it was made for, if any.
    pub(crate) service: Option<ServiceKey>,
    pub(crate) ticket: Option<Ticket>,
}

impl IpAddress {
    /// Reads an IPAddress as the API server writes it.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let object: Object = serde_json::from_str(json)?;
        Ok(Self { service: object.service(), ticket: object.ticket() })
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
        let objects = serde_json::from_str::<List>(json)?.items.into_iter();
        Ok(Self(objects.filter_map(|object| Some((lenient(&object.metadata.name)?, object.service()))).collect()))
    }

    /// The addresses in `range` whose objects were not made for the Service `own`.
    pub(crate) fn of_others(
        &self,
        range: RangeInclusive<IpAddr>,
        own: Option<&ServiceKey>,
    ) -> impl Iterator<Item = IpAddr> {
        let others = self
            .0
            .range(range)
            .filter(move |(_, service)| !service.as_ref().zip(own).is_some_and(|(key, own)| own.names(key)));
        others.map(|(address, _)| *address)
    }
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    spec: Option<Spec>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: Option<String>,
    creation_timestamp: Option<String>,
    labels: Option<KnownLabels>,
}

#[derive(Deserialize)]
struct KnownLabels {
    #[serde(rename = "ipaddress.kubernetes.io/managed-by")]
    managed_by: Option<String>,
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

impl Object {
    fn service(&self) -> Option<ServiceKey> {
        let Reference { resource, namespace, name } = self.spec.as_ref()?.parent_ref.as_ref()?;
        (resource == "services").then(|| ServiceKey { namespace: namespace.clone(), name: name.clone() })
    }

    fn ticket(&self) -> Option<Ticket> {
        let metadata = &self.metadata;
        let manager = metadata.labels.as_ref().and_then(|labels| labels.managed_by.as_deref());
        Some(Ticket {
            number: metadata.resource_version.as_ref()?.parse().ok()?,
            drawn: humantime::parse_rfc3339(metadata.creation_timestamp.as_ref()?).ok()?,
            cluster_ip: lenient(&metadata.name)?,
            service: self.service()?,
            is_allocated: manager == Some("ipallocator.k8s.io"),
        })
    }
}

/// What the recheck reads of an IPAddressList.
pub(crate) struct RecentTickets {
    pub tickets: Vec<Ticket>,
    /// How many items the list has in all.
    pub listed: usize,
}

impl RecentTickets {
    /// The tickets that were drawn at `since` or later.
    ///
    /// The list has an item for every Service of the cluster, so only the times are looked at, and the recent items parsed.
    pub fn read(list: &[u8], since: SystemTime) -> Self {
        const KEY: &[u8] = br#""creationTimestamp""#;
        // The API server's times are in UTC and sort as text.
        let since = humantime::format_rfc3339_seconds(since.max(SystemTime::UNIX_EPOCH)).to_string();
        let is_recent = |key: &usize| {
            let value = list[key + KEY.len()..].splitn(2, |byte| *byte == b'"').nth(1);
            value.is_some_and(|value| value >= since.as_bytes())
        };
        let ticket = |key: usize| {
            let metadata = memmem::rfind(&list[..key], br#""metadata""#)?;
            let next = memmem::find(&list[key + KEY.len()..], KEY).map_or(list.len(), |at| key + KEY.len() + at);
            let item = [b"{", &list[metadata..next]].concat();
            Object::deserialize(&mut serde_json::Deserializer::from_str(str::from_utf8(&item).ok()?)).ok()?.ticket()
        };
        let keys: Vec<_> = memmem::find_iter(list, KEY).collect();
        Self { listed: keys.len(), tickets: keys.into_iter().filter(is_recent).filter_map(ticket).collect() }
    }
}
