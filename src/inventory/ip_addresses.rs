//! IPAddress objects.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;

use crate::ServiceKey;
use crate::address::lenient;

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
