//! What is to be imported. Of a Service, only what matters is kept, since an export may have thousands.

use std::collections::BTreeMap;
use std::net::IpAddr;

use vipam::{Labels, Service};

use crate::documents::{Document, normalised, strings, text};

/// Those of other allocators' annotations.
const PREFIXES: [&str; 9] = [
    "metallb.io/",
    "metallb.universe.tf/",
    "lbipam.cilium.io/",
    "io.cilium/lb-ipam-",
    "purelb.io/",
    "eip.openelb.kubesphere.io/",
    "eip.porter.kubesphere.io/",
    "node-proxy.openelb.kubesphere.io/",
    "loadbalancer.harvesterhci.io/",
];

/// The endings of those that the allocators write themselves.
const NOTES: [&str; 5] = ["ip-allocated-from-pool", "allocated-by", "allocated-from", "pool-type", "skip-ipv6-dad"];

#[derive(Default)]
pub struct Sources {
    /// All but the Services.
    pub documents: Vec<Document>,
    /// By `namespace/name`. Of two, the stored one counts, or else the later.
    pub load_balancers: BTreeMap<String, LoadBalancer>,
    /// What kustomizations would patch.
    pub patches: Vec<Document>,
    /// The addresses that something other than a Service asks for, each with what that is.
    pub pins: BTreeMap<IpAddr, String>,
}

pub struct LoadBalancer {
    /// `namespace/name`
    pub key: String,
    pub created: Option<String>,
    /// Those of other allocators.
    pub annotations: Labels,
    pub parsed: serde_json::Result<Service>,
}

impl Extend<Document> for Sources {
    fn extend<I: IntoIterator<Item = Document>>(&mut self, documents: I) {
        for document in documents {
            if !document.is("", "Service") {
                self.documents.push(document);
            } else if document.value["spec"]["type"] == "LoadBalancer" {
                let new = LoadBalancer::new(document);
                if new.created.is_some() || self.load_balancers.get(&new.key).is_none_or(|old| old.created.is_none()) {
                    self.load_balancers.insert(new.key.clone(), new);
                }
            }
        }
    }
}

impl FromIterator<Document> for Sources {
    fn from_iter<I: IntoIterator<Item = Document>>(documents: I) -> Self {
        let mut sources = Self::default();
        sources.extend(documents);
        sources
    }
}

impl LoadBalancer {
    fn new(document: Document) -> Self {
        let metadata = &document.value["metadata"];
        Self {
            key: format!("{}/{}", document.namespace().as_deref().unwrap_or("default"), document.name()),
            created: text(&metadata["creationTimestamp"]),
            annotations: strings(&metadata["annotations"])
                .into_iter()
                .filter(|(key, _)| is_other_allocators(key))
                .collect(),
            parsed: Service::from_json(&normalised(document, "default").to_string()),
        }
    }
}

fn is_other_allocators(key: &str) -> bool {
    let is_note = NOTES.iter().any(|note| key.ends_with(note)) || key.starts_with("purelb.io/announcing");
    PREFIXES.iter().any(|prefix| key.starts_with(prefix)) && !is_note
}
