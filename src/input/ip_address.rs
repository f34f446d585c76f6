//! IPAddress objects.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::model::address::lenient;
use crate::model::service::ServiceKey;

/// A `networking.k8s.io/v1` IPAddress.
#[derive(Clone, Debug)]
pub struct IpAddress {
    /// The Service that it was made for, if any.
    pub(crate) service: Option<ServiceKey>,
}

impl IpAddress {
    /// Reads an IPAddress as the API server writes it.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        Ok(Self { service: serde_json::from_str::<Object>(json)?.service() })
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

impl Object {
    fn service(self) -> Option<ServiceKey> {
        let Reference { resource, namespace, name } = self.spec?.parent_ref?;
        (resource == "services").then_some(ServiceKey { namespace, name })
    }
}
