//! An object from a file can be of any kind, and may not be valid. So it stays JSON until a command knows what it needs of it.

use std::net::IpAddr;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::{ComponentCondition as Condition, NodeAddress};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error};
use serde_json::{Value, json};
use serde_path_to_error::Track;
use vipam::{Labels, Service};

/// One object, and the file that it came from.
#[derive(Clone, Debug)]
pub struct Document {
    pub origin: String,
    pub value: Value,
}

impl Document {
    /// Whether it is of `kind` in the API group `group`, of any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        is_of_kind(&self.value, group, kind)
    }

    pub fn is_gateway(&self) -> bool {
        self.is("gateway.networking.k8s.io", "Gateway")
    }

    pub fn is_load_balancer(&self) -> bool {
        self.at("/spec/type") == "LoadBalancer"
    }

    /// Whether it is a Pod, or has a template for Pods.
    pub fn is_workload(&self) -> bool {
        self.is("", "Pod") || self.at("/spec/template").is_object()
    }

    /// Whether it has the label of vipam's chart.
    pub fn is_vipams(&self) -> bool {
        self.at("/metadata/labels/app.kubernetes.io~1name") == "vipam"
    }

    /// Whether that annotation is true.
    pub fn is_marked(&self, annotation: &str) -> bool {
        is_true(&self.at("/metadata/annotations")[annotation]) == Some(true)
    }

    /// The data of a ConfigMap.
    pub fn data(&self) -> Labels {
        strings(self.at("/data"))
    }

    /// The part at a JSON pointer, or null.
    pub fn at(&self, pointer: &str) -> &Value {
        self.value.pointer(pointer).unwrap_or(&Value::Null)
    }

    pub fn spec<T: DeserializeOwned + Default>(&self) -> Result<T> {
        let spec = read::<Option<T>>(self.at("/spec"));
        Ok(spec
            .with_context(|| format!("{}: cannot read the spec of {}", self.origin, self.title()))?
            .unwrap_or_default())
    }

    /// Those of `all` that are of that group and kind, each with its spec.
    pub fn specs<'a, T: DeserializeOwned + Default>(all: &'a [Self], of: (&str, &str)) -> Result<Vec<(&'a Self, T)>> {
        all.iter().filter(|each| each.is(of.0, of.1)).map(|each| Ok((each, each.spec()?))).collect()
    }

    /// Its API version and kind, for a message.
    pub fn kind(&self) -> String {
        let part = |name: &str| text(&self.value[name]).unwrap_or_else(|| "missing".into());
        format!("{} (apiVersion {})", part("kind"), part("apiVersion"))
    }

    /// Whether it says what it is. Settings and Helm values do not.
    pub fn has_kind(&self) -> bool {
        self.value["kind"].is_string()
    }

    pub fn name(&self) -> String {
        text(&self.value["metadata"]["name"]).unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<String> {
        text(&self.value["metadata"]["namespace"]).filter(|namespace| !namespace.is_empty())
    }

    /// With one, an exported manifest would be taken for an audit.
    pub fn without_uid(mut self) -> Self {
        if let Some(Value::Object(metadata)) = self.value.get_mut("metadata") {
            metadata.remove("uid");
        }
        self
    }

    /// The addresses of a Node.
    pub fn node_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let addresses: Vec<NodeAddress> = read(self.at("/status/addresses")).unwrap_or_default();
        addresses.into_iter().filter_map(|each| each.address.parse().ok())
    }

    /// Its kind, namespace and name, or where it has none its file, for a message.
    pub fn title(&self) -> String {
        match (self.value["kind"].as_str(), self.namespace()) {
            (None, _) => self.origin.clone(),
            (Some(kind), None) => format!("{kind} {}", self.name()),
            (Some(kind), Some(namespace)) => format!("{kind} {namespace}/{}", self.name()),
        }
    }
}

/// A status with conditions. Those of every kind have the type, status and message that a `ComponentCondition` has.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Conditions {
    conditions: Vec<Condition>,
}

impl Conditions {
    pub fn find(&self, type_: &str, status: bool) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.type_ == type_ && is_true(&it.status.as_str().into()) == Some(status))
    }
}

/// Reads `value` as people write it: null is absent, and a number or a boolean passes for text.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T> {
    let (mut without_nulls, mut track) = (json!({}), Track::new());
    json_patch::merge(&mut without_nulls, value);
    let result = serde_saphyr::with_deserializer_from_str(&without_nulls.to_string(), |deserializer| {
        T::deserialize(serde_path_to_error::Deserializer::new(deserializer, &mut track))
    });
    result.map_err(|_| anyhow!("{} has a value of the wrong type", track.path()))
}

/// A boolean or a number that may stand in quotes.
#[derive(Clone, Copy, Default)]
pub struct Scalar<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Scalar<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_saphyr::from_str(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// The metadata of an object that an API server has stored.
pub fn metadata(object: &Value) -> ObjectMeta {
    ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default()
}

pub fn is_of_kind(value: &Value, group: &str, kind: &str) -> bool {
    let api_version = value["apiVersion"].as_str().unwrap_or_default();
    value["kind"] == kind && api_version.rsplit_once('/').map_or("", |(group, _)| group) == group
}

pub fn regex(pattern: &'static str) -> regex::Regex {
    regex::Regex::new(pattern).expect("the program's own patterns are valid")
}

/// A scalar as text, whatever type YAML took it for.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A boolean as Go programs and YAML 1.1 read it.
pub fn is_true(value: &Value) -> Option<bool> {
    match text(value)?.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" | "yes" => Some(true),
        "false" | "f" | "0" | "no" => Some(false),
        _ => None,
    }
}

/// The parts of text that is split by commas or line ends.
pub fn split(list: &str) -> impl Iterator<Item = String> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned)
}

/// The items of a list, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a map, with their values as text.
pub fn strings(value: &Value) -> Labels {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value).unwrap_or_default())).collect()
}

/// A Service with its namespace filled in, and with the types that YAML's guessing or stray quotes got wrong put right.
pub fn normalised(document: Document, default_namespace: &str) -> Value {
    let namespace = document.namespace().unwrap_or_else(|| default_namespace.to_owned());
    let mut service = document.value;
    if let Some(Value::Object(metadata)) = service.get_mut("metadata") {
        metadata.insert("namespace".into(), namespace.into());
        metadata.get_mut("name").into_iter().for_each(|name| *name = text(name).into());
    }
    for map in ["/metadata/labels", "/metadata/annotations", "/spec/selector"] {
        for value in
            service.pointer_mut(map).and_then(Value::as_object_mut).into_iter().flat_map(|map| map.values_mut())
        {
            *value = text(value).map_or_else(|| if value.is_null() { "".into() } else { value.clone() }, Value::from);
        }
    }
    let ports = items(&service["spec"]["ports"]).len();
    let in_ports =
        (0..ports).flat_map(|index| ["port", "nodePort"].map(|field| format!("/spec/ports/{index}/{field}")));
    for pointer in in_ports.chain(["/spec/healthCheckNodePort".into(), "/spec/allocateLoadBalancerNodePorts".into()]) {
        if let Some(value) = service.pointer_mut(&pointer)
            && let Some(unquoted) = value.as_str().and_then(|text| serde_json::from_str(text).ok())
        {
            *value = unquoted;
        }
    }
    service
}

/// The engine's reading of a Service object.
pub fn parse_service(object: &Value) -> serde_json::Result<Service> {
    Service::from_json(&object.to_string())
}
