//! `reservations`, in a pool or at the top level, and `onRequest`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::{Value, json};

use super::entries::{Addresses, Entries};
use super::read::{Reader, Setting, section};
use crate::model::address::MAX_PER_SERVICE;
use crate::model::{AddressesByOwner, ServiceKey, TopLevel};

section! {
    struct TopLevelSettings {
        /// From namespace/name to the addresses that are kept for that Service, in whichever pool.
        "reservations" => reservations: AddressesByOwner = AddressesByOwner::new(),
        /// Addresses that are never assigned, but may be asked for.
        "onRequest" => on_request: Entries = Entries::default(),
    }
}

impl From<TopLevelSettings> for TopLevel {
    fn from(settings: TopLevelSettings) -> Self {
        Self { reservations: settings.reservations, on_request: settings.on_request.set() }
    }
}

impl Setting for AddressesByOwner {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        // Null is how a later values file takes an entry out.
        let entries = reader.object(value)?.iter().filter(|(_, addresses)| !addresses.is_null());
        let read = |(owner, addresses): (&String, _)| reader.at(owner, |reader| reservation(owner, addresses, reader));
        Some(entries.filter_map(read).collect())
    }

    fn schema() -> Value {
        let mut schema = BTreeMap::<String, Addresses>::schema();
        schema["additionalProperties"]["type"] = json!(["array", "string", "null"]);
        schema["propertyNames"] = json!({"pattern": "^[^/]+/[^/]+$"});
        schema
    }
}

fn reservation(owner: &str, value: &Value, reader: &mut Reader) -> Option<(ServiceKey, Vec<IpAddr>)> {
    let Addresses(entries) = Addresses::read(value, reader)?;
    let owner = ServiceKey::parse(owner).or_else(|| reader.refuse("the key must be namespace/name"))?;
    let mut addresses =
        entries.singles().or_else(|| reader.refuse("expected single addresses, not a range or DHCP"))?;
    addresses.sort_unstable();
    addresses.dedup();
    if addresses.len() > MAX_PER_SERVICE {
        return reader.refuse(format_args!("more than {MAX_PER_SERVICE} addresses for one Service"));
    }
    Some((owner, addresses))
}
