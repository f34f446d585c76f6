//! The objects that the engine looks at, from files or from a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use vipam::survey::Survey;
use vipam::{IpAddresses, Request, Service, ServiceCidr, ServiceKey, Settings, Snapshot, Verdict};

use crate::cluster::{Cluster, Kind};
use crate::common::Common;
use crate::console::Console;
use crate::documents::{Document, normalised, strings};
use crate::{files, installation, output};

#[derive(Clone)]
pub struct World {
    pub settings: Settings,
    pub snapshot: Snapshot,
    /// Each Service whole.
    pub objects: BTreeMap<ServiceKey, Value>,
    ip_addresses: Vec<Value>,
}

impl World {
    pub fn new(settings: Settings) -> Self {
        Self { settings, snapshot: Snapshot::default(), objects: BTreeMap::new(), ip_addresses: Vec::new() }
    }

    pub async fn load(cluster: Option<&Cluster>, paths: &[PathBuf], common: &Common) -> Result<Self> {
        let _progress = output::progress("Reading", None);
        let mut world = Self::new(installation::settings(cluster, common).await?);
        if let Some(cluster) = cluster {
            world.read_surroundings(cluster).await?;
            world.add(cluster.all(Kind::SERVICE).await?)?;
        }
        let stored = files::read(paths, &common.console)?;
        // Skipping these would make every address look free.
        if let Some(Document { origin, .. }) = stored.iter().find(|document| !document.value["kind"].is_string()) {
            bail!("{origin} holds something that is no Kubernetes object; use `kubectl get services -A -o yaml`");
        }
        world.add_files(stored, &common.console)?;
        Ok(world)
    }

    /// Reads what the pools depend on besides Services.
    pub async fn read_surroundings(&mut self, cluster: &Cluster) -> Result<()> {
        if let Some((namespace, name)) = self.settings.config_map() {
            self.add(cluster.get(Kind::CONFIG_MAP, Some(namespace), name).await?)?;
        }
        if self.settings.reads_ip_addresses() {
            self.add(cluster.all(Kind::IP_ADDRESS).await?)?;
        }
        Ok(())
    }

    /// Reads what only a decision depends on.
    pub async fn read_namespaces(&mut self, cluster: &Cluster) -> Result<()> {
        if self.settings.reads_namespaces() { self.add(cluster.all(Kind::NAMESPACE).await?) } else { Ok(()) }
    }

    /// Like [`Self::add`], but warns of what looks like a Service with a mistake in its kind.
    pub fn add_files(&mut self, documents: Vec<Document>, console: &Console) -> Result<()> {
        for document in documents.iter().filter(|document| !document.is("", "Service")) {
            if document.value["spec"]["type"] == "LoadBalancer" || !document.value.is_object() {
                let (origin, name, kind) = (&document.origin, document.name(), document.kind());
                console.note("warning", &format!("{origin}: skipped {name:?}, whose kind is {kind}"));
            }
        }
        self.add(documents)
    }

    /// Skips kinds that do not matter.
    pub fn add(&mut self, documents: impl IntoIterator<Item = Document>) -> Result<()> {
        let known = self.ip_addresses.len();
        for document in documents {
            if document.is("", "Service") {
                let context = format!("{}: Service {}", document.origin, document.name());
                self.store(normalised(document, "default")).context(context)?;
            } else if document.is("", "Namespace") {
                let mut labels = strings(&document.value["metadata"]["labels"]);
                labels.insert("kubernetes.io/metadata.name".into(), document.name());
                self.snapshot.set_namespace(&document.name(), labels);
            } else if document.is("", "ConfigMap") {
                let namespace = document.namespace().unwrap_or_else(|| "default".into());
                self.snapshot.set_config_map(&namespace, &document.name(), strings(&document.value["data"]));
            } else if document.is("networking.k8s.io", "IPAddress") {
                self.ip_addresses.push(document.value);
            } else if document.is("networking.k8s.io", "ServiceCIDR") && document.name() == ServiceCidr::DEFAULT {
                let parsed = ServiceCidr::from_json(&document.value.to_string());
                self.snapshot.set_service_cidr(parsed.with_context(|| format!("{}: ServiceCIDR", document.origin))?);
            }
        }
        if self.ip_addresses.len() > known {
            let list = json!({"items": self.ip_addresses}).to_string();
            self.snapshot.set_ip_addresses(IpAddresses::from_list(&list).context("an IPAddress is malformed")?);
        }
        Ok(())
    }

    pub fn store(&mut self, object: Value) -> Result<()> {
        let service = Service::from_json(&object.to_string())?;
        self.objects.insert(service.key().clone(), object);
        self.snapshot.set_service(service);
        Ok(())
    }

    pub fn survey(&self) -> Result<Survey<'_>> {
        Survey::new(&self.settings, &self.snapshot).map_err(|cause| anyhow!(cause))
    }

    /// What the policy would answer.
    pub fn review(&self, uid: &str, object: &Value, old: Option<&Value>) -> Verdict {
        let operation = if old.is_some() { "UPDATE" } else { "CREATE" };
        let request = json!({"uid": uid, "operation": operation, "object": object, "oldObject": old});
        vipam::admit(&Request::parse(&request.to_string()), &self.settings, &self.snapshot)
    }

    /// Sorts older Services first. RFC 3339 times in UTC sort as text.
    pub fn age<'a>(&'a self, key: &'a ServiceKey) -> (Option<&'a str>, &'a ServiceKey) {
        (self.objects.get(key).and_then(|object| object["metadata"]["creationTimestamp"].as_str()), key)
    }
}
