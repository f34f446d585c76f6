//! What is to be imported. Of a Service, only what matters is kept, since an export may have thousands.

use vipam::{Labels, Service};

use crate::documents::{Document, normalised, strings, text};

/// Those of other allocators' annotations.
const PREFIXES: [&str; 7] = [
    "metallb.io/",
    "metallb.universe.tf/",
    "lbipam.cilium.io/",
    "io.cilium/lb-ipam-",
    "purelb.io/",
    "eip.openelb.kubesphere.io/",
    "loadbalancer.harvesterhci.io/",
];

/// The endings of those that the allocators write themselves.
const NOTES: [&str; 3] = ["ip-allocated-from-pool", "allocated-by", "allocated-from"];

#[derive(Default)]
pub struct Sources {
    /// All but the Services.
    pub documents: Vec<Document>,
    pub has_services: bool,
    pub load_balancers: Vec<LoadBalancer>,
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
                continue;
            }
            self.has_services = true;
            if document.value["spec"]["type"] == "LoadBalancer" {
                self.load_balancers.push(LoadBalancer::new(document));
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
