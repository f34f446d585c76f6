//! Reads a Service from JSON, borrowing where it can and skipping what it does not need.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::ops::Deref;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::model::address::{AddressList, Family, Item, lenient, lenient_list};
use crate::model::{
    FamilyPolicy, Labels, NameSet, PeerAnnotations, PeerValue, Port, Protocol, Service, ServiceKey, ServicePort,
    ServiceType, UnreadableValue, names,
};

/// What is read of other Services, besides their metadata.
pub(crate) const FIELD_MASKS: &[&str] = &[
    "spec.clusterIPs",
    "spec.externalIPs",
    "spec.externalTrafficPolicy",
    "spec.healthCheckNodePort",
    "spec.loadBalancerClass",
    "spec.loadBalancerIP",
    "spec.ports.nodePort",
    "spec.ports.port",
    "spec.ports.protocol",
    "spec.selector",
    "spec.type",
    "status.loadBalancer.ingress.ip",
];

/// What `vipam reconcile` writes to `vipam.io/reassign` to have missing families filled, and to leave no address.
const NO_ADDRESS: &str = "none";

/// How many other annotations are looked through for a misspelt name. No honest Service comes near it.
const MAX_UNREAD_ANNOTATIONS: usize = 64;

impl Service {
    /// Reads a Service as the API server writes it.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        Wire::parse(json)?.into_service()
    }

    /// What a write to `services/status` would leave: the metadata that was `sent`, and the rest as it is `stored`.
    pub(crate) fn from_status_write(sent: &str, stored: &str) -> serde_json::Result<Self> {
        Wire::parse(stored)?.with_metadata_of(Wire::parse(sent)?).into_service()
    }
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Blank text counts as absent.
fn owned(text: Option<Text>) -> Option<String> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn addresses<'a>(texts: &'a Option<Vec<Text>>) -> impl Iterator<Item = IpAddr> + 'a {
    texts.iter().flatten().filter_map(|text| lenient(text))
}

/// A Service whose larger parts are read one by one, so that an error can name its part.
#[derive(Deserialize)]
struct Wire<'a> {
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    spec: Option<Spec<'a>>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Spec<'a> {
    r#type: Option<Text<'a>>,
    load_balancer_class: Option<Text<'a>>,
    #[serde(rename = "loadBalancerIP")]
    load_balancer_ip: Option<Text<'a>>,
    #[serde(rename = "externalIPs")]
    external_ips: Option<Vec<Text<'a>>>,
    #[serde(rename = "clusterIP")]
    cluster_ip: Option<Text<'a>>,
    #[serde(rename = "clusterIPs")]
    cluster_ips: Option<Vec<Text<'a>>>,
    ip_families: Option<Vec<Family>>,
    ip_family_policy: Option<Text<'a>>,
    ports: Option<&'a RawValue>,
    health_check_node_port: Option<i32>,
    allocate_load_balancer_node_ports: Option<bool>,
    external_traffic_policy: Option<Text<'a>>,
    selector: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WirePort {
    name: Option<String>,
    port: Option<i32>,
    protocol: Option<Protocol>,
    node_port: Option<i32>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Metadata<'a> {
    namespace: Option<String>,
    name: Option<String>,
    uid: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
    labels: Option<Labels>,
    annotations: Option<Annotations<'a>>,
}

/// The values of kube-vip's, vipam's and the peers' annotations, and the names of the others.
#[derive(Default)]
struct Annotations<'a> {
    known: Vec<(Text<'a>, Text<'a>)>,
    others: Vec<Text<'a>>,
}

impl<'a> Annotations<'a> {
    fn take(&mut self, key: &str) -> Option<Text<'a>> {
        let index = self.known.iter().position(|(each, _)| &**each == key)?;
        Some(self.known.remove(index).1)
    }

    /// An annotation that lists addresses, DHCP placeholders included. The first thing in it that is none is noted.
    fn take_addresses(&mut self, key: &'static str, unreadable: &mut Vec<UnreadableValue>) -> Option<BTreeSet<IpAddr>> {
        let text = self.take(key)?;
        let mut addresses = BTreeSet::new();
        let mut odd = None;
        for item in text.split(',').map(str::trim) {
            match item.parse() {
                Ok(address) => _ = addresses.insert(address),
                Err(_) if item.is_empty() || item == NO_ADDRESS => {}
                Err(_) => _ = odd.get_or_insert(item),
            }
        }
        unreadable.extend(odd.map(|value| UnreadableValue { annotation: key, value: value.to_owned() }));
        Some(addresses)
    }

    fn take_spellings(&mut self, spellings: &[&'static str]) -> Vec<PeerValue> {
        let value = |&annotation| Some(PeerValue { annotation, text: owned(self.take(annotation))? });
        spellings.iter().filter_map(value).collect()
    }

    fn take_peers(&mut self) -> PeerAnnotations {
        let first = |values: Vec<PeerValue>| Some(values.into_iter().next()?.text);
        PeerAnnotations {
            addresses: self.take_spellings(names::PEER_ADDRESSES),
            pools: self.take_spellings(names::PEER_POOL),
            sharing_key: first(self.take_spellings(names::PEER_SHARING_KEY)),
            share_with: first(self.take_spellings(names::PEER_SHARE_WITH)),
        }
    }

    /// The names of those that were not taken.
    fn rest(self) -> Vec<String> {
        let names = self.known.into_iter().map(|(name, _)| name).chain(self.others);
        names.take(MAX_UNREAD_ANNOTATIONS).map(|name| name.to_owned()).collect()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Annotations<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Annotations<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of annotations")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(key) = map.next_key::<Text>()? {
            if names::bears_on_addresses(&key) {
                self.known.push((key, map.next_value::<Option<Text>>()?.unwrap_or_default()));
            } else {
                self.others.push(key);
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Status {
    load_balancer: Option<LoadBalancerStatus>,
}

#[derive(Deserialize)]
struct LoadBalancerStatus {
    ingress: Option<Vec<Ingress>>,
}

#[derive(Deserialize)]
struct Ingress {
    ip: Option<String>,
}

/// Reads one part. Its errors name it.
fn read<'a, T: Deserialize<'a> + Default>(path: &str, part: Option<&'a RawValue>) -> serde_json::Result<T> {
    let parsed = part.map_or_else(|| Ok(T::default()), |part| serde_json::from_str(part.get()));
    parsed.map_err(|error| without_position(&format!("{path}: "), &error))
}

/// A line and column in JSON that the user never saw would only mislead.
fn without_position(prefix: &str, error: &serde_json::Error) -> serde_json::Error {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    serde::de::Error::custom(format_args!("{prefix}{cause}"))
}

impl<'a> Wire<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map_err(|error| without_position("", &error))
    }

    pub fn with_metadata_of(self, other: Self) -> Self {
        Self { metadata: other.metadata, ..self }
    }

    pub fn into_service(self) -> serde_json::Result<Service> {
        let spec = self.spec.unwrap_or_default();
        let metadata: Metadata = read("metadata", self.metadata)?;
        let status: Status = read("status", self.status)?;
        let ports: Vec<WirePort> = read("spec.ports", spec.ports)?;
        let mut annotations = metadata.annotations.unwrap_or_default();
        let ingress = status.load_balancer.and_then(|status| status.ingress).unwrap_or_default();
        let cluster_ips = || spec.cluster_ip.iter().chain(spec.cluster_ips.iter().flatten());
        let mut unreadable = Vec::new();
        let set = |node_port: Option<i32>| node_port.filter(|number| *number != 0);

        Ok(Service {
            key: ServiceKey {
                namespace: metadata.namespace.unwrap_or_default(),
                name: metadata.name.unwrap_or_default(),
            },
            uid: metadata.uid,
            terminating: metadata.deletion_timestamp.is_some(),
            labels: metadata.labels.unwrap_or_default(),

            r#type: match spec.r#type.as_deref() {
                None | Some("" | "ClusterIP") => ServiceType::ClusterIp,
                Some("LoadBalancer") => ServiceType::LoadBalancer,
                Some(_) => ServiceType::Other,
            },
            class: owned(spec.load_balancer_class),
            ignored: annotations.take(names::IGNORE).as_deref() == Some("true"),

            annotation: annotations.take(names::ADDRESSES).and_then(|text| AddressList::parse(&text)),
            assigned: annotations.take_addresses(names::ASSIGNED, &mut unreadable),
            record: owned(annotations.take(names::WRITTEN)),
            load_balancer_ip: owned(spec.load_balancer_ip).map(|text| Item::parse(&text)),
            status: ingress.iter().filter_map(|each| lenient(each.ip.as_deref()?)).collect(),
            dhcp_addresses: annotations
                .take(names::DHCP_ADDRESS)
                .map_or_else(Vec::new, |text| lenient_list(&text).collect()),
            external_ips: addresses(&spec.external_ips).collect(),
            cluster_ips: cluster_ips().filter_map(|text| lenient(text)).collect(),
            has_cluster_ip: cluster_ips().any(|text| !text.is_empty()),

            families: spec.ip_families.unwrap_or_default(),
            family_policy: match spec.ip_family_policy.as_deref() {
                Some("SingleStack") => Some(FamilyPolicy::SingleStack),
                Some("PreferDualStack") => Some(FamilyPolicy::PreferDualStack),
                Some("RequireDualStack") => Some(FamilyPolicy::RequireDualStack),
                _ => None,
            },
            ports: ports
                .into_iter()
                .map(|each| ServicePort {
                    name: each.name.unwrap_or_default(),
                    port: Port { number: each.port.unwrap_or(0), protocol: each.protocol.unwrap_or_default() },
                    node_port: set(each.node_port),
                })
                .collect(),
            health_check_node_port: set(spec.health_check_node_port),
            forgoes_node_ports: spec.allocate_load_balancer_node_ports == Some(false),
            local_traffic: spec.external_traffic_policy.as_deref() == Some("Local"),
            selector: read::<Labels>("spec.selector", spec.selector)?.into_iter().collect(),

            pool: owned(annotations.take(names::POOL)),
            reassign: annotations.take_addresses(names::REASSIGN, &mut unreadable),
            sharing_key: owned(annotations.take(names::SHARING_KEY)),
            share_with: owned(annotations.take(names::SHARE_WITH)),
            replaces: NameSet::parse(owned(annotations.take(names::REPLACES)).as_deref().unwrap_or_default()),
            lease: owned(annotations.take(names::LEASE)),
            interface: owned(annotations.take(names::INTERFACE)),
            unreadable,
            peer: annotations.take_peers(),
            unread_annotations: annotations.rest(),
        })
    }
}
