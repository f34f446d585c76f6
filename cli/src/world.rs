//! The objects that the engine looks at, from files or from a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use vipam::survey::Survey;
use vipam::{
    Cluster as _, IpAddresses, Memory, Request, Service, ServiceCidr, ServiceKey, Settings, Snapshot, Verdict,
};

use crate::cluster::{Cluster, Kind};
use crate::common::Common;
use crate::console::Console;
use crate::documents::{Document, items, normalised, strings, text};
use crate::files::{self, Content};
use crate::{installation, output};

#[derive(Clone)]
pub struct World {
    pub settings: Settings,
    pub snapshot: Snapshot,
    objects: BTreeMap<ServiceKey, Arc<Object>>,
    ip_addresses: Vec<Value>,
}

/// A Service whole. As text, it takes a tenth of the memory.
struct Object {
    json: Box<str>,
    created: Option<String>,
}

impl World {
    pub fn new(settings: Settings) -> Self {
        Self { settings, snapshot: Snapshot::default(), objects: BTreeMap::new(), ip_addresses: Vec::new() }
    }

    pub async fn load(cluster: Option<&Cluster>, paths: &[PathBuf], common: &Common) -> Result<Self> {
        Self::load_under(installation::settings(cluster, common).await?, cluster, paths, common).await
    }

    pub async fn load_under(
        settings: Settings,
        cluster: Option<&Cluster>,
        paths: &[PathBuf],
        common: &Common,
    ) -> Result<Self> {
        let _progress = output::progress("Reading", None);
        let mut world = Self::new(settings);
        if let Some(cluster) = cluster {
            world.read_surroundings(cluster).await?;
            // The chart adds the memory by itself, so a values file does not name it.
            if world.settings.memory().is_none()
                && !common.settings.is_empty()
                && let Ok(installed) = installation::installed_settings(cluster).await
            {
                world.settings.share_memory_with(&installed);
            }
            if let Err(error) = world.read_memory(cluster).await {
                common.console.note("warning", &format!("the memory is left out: {error:#}"));
            }
            world.add(cluster.all(Kind::SERVICE).await?)?;
        }
        for file in files::read(paths, Content::Export, &common.console)? {
            let origin = files::origin(&file.path);
            if file.documents.is_empty() {
                common.console.note("warning", &format!("{origin} is empty, so no address in it counts as taken"));
            }
            for document in file.documents.into_iter().map(|packed| packed.unpack()) {
                // Skipping these would make every address look free.
                if !document.has_kind() {
                    bail!(
                        "{origin} holds something that is no Kubernetes object; use `kubectl get services -A -o yaml`"
                    );
                }
                world.add_from_file(document, &common.console)?;
            }
        }
        world.finish_adding()?;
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

    pub async fn read_memory(&mut self, cluster: &Cluster) -> Result<()> {
        let Some((namespace, name)) = self.settings.memory() else { return Ok(()) };
        self.add(cluster.get(Kind::CONFIG_MAP, Some(namespace), name).await?)
    }

    /// Reads what only a decision depends on.
    pub async fn read_namespaces(&mut self, cluster: &Cluster) -> Result<()> {
        if self.settings.reads_namespaces() { self.add(cluster.all(Kind::NAMESPACE).await?) } else { Ok(()) }
    }

    /// Warns of what looks like a Service with a mistake in its kind. [`Self::finish_adding`] must follow.
    pub fn add_from_file(&mut self, document: Document, console: &Console) -> Result<()> {
        let looks_like_one = document.value["spec"]["type"] == "LoadBalancer" || !document.value.is_object();
        if looks_like_one && !document.is("", "Service") {
            let (origin, name, kind) = (&document.origin, document.name(), document.kind());
            console.note("warning", &format!("{origin}: skipped {name:?}, whose kind is {kind}"));
        }
        self.add_one(document)
    }

    pub fn finish_adding(&mut self) -> Result<()> {
        let list = json!({"items": self.ip_addresses}).to_string();
        self.snapshot.set_ip_addresses(IpAddresses::from_list(&list).context("an IPAddress is malformed")?);
        Ok(())
    }

    pub fn add(&mut self, documents: impl IntoIterator<Item = Document>) -> Result<()> {
        documents.into_iter().try_for_each(|document| self.add_one(document))?;
        self.finish_adding()
    }

    /// Skips kinds that do not matter.
    fn add_one(&mut self, document: Document) -> Result<()> {
        if document.is("", "Service") {
            let context = format!("{}: Service {}", document.origin, document.name());
            self.store(&normalised(document, "default")).context(context)?;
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
        Ok(())
    }

    pub fn store(&mut self, object: &Value) -> Result<()> {
        let json: Box<str> = object.to_string().as_str().into();
        let (service, created) = (Service::from_json(&json)?, text(&object["metadata"]["creationTimestamp"]));
        self.objects.insert(service.key().clone(), Object { json, created }.into());
        self.snapshot.set_service(service);
        Ok(())
    }

    /// Stores an admitted manifest in the place of `old`.
    pub fn store_over(&mut self, mut object: Value, old: Option<&Value>) -> Result<()> {
        old.into_iter().for_each(|old| keep_server_fields(&mut object, old));
        self.store(&object)
    }

    pub fn memory(&self) -> Memory {
        let data =
            self.settings.memory().and_then(|(namespace, name)| self.snapshot.config_map(namespace, name).ok()?);
        Memory::from_data(&data.unwrap_or_default())
    }

    /// The Service of that name whole, or null.
    pub fn object(&self, key: &ServiceKey) -> Value {
        self.objects.get(key).and_then(|object| serde_json::from_str(&object.json).ok()).unwrap_or_default()
    }

    /// In the order of their names.
    pub fn services(&self) -> impl Iterator<Item = &Service> {
        self.objects.keys().filter_map(|key| self.snapshot.service(key))
    }

    pub fn survey(&self) -> Result<Survey<'_>> {
        self.survey_under(&self.settings)
    }

    pub fn survey_under<'a>(&'a self, settings: &'a Settings) -> Result<Survey<'a>> {
        Survey::new(settings, &self.snapshot).map_err(|cause| anyhow!(cause))
    }

    /// What the policy would answer.
    pub fn review(&self, uid: &str, object: &Value, old: Option<&Value>) -> Verdict {
        let operation = if old.is_some() { "UPDATE" } else { "CREATE" };
        let request = json!({"uid": uid, "operation": operation, "object": object, "oldObject": old});
        vipam::admit(&Request::parse(&request.to_string()), &self.settings, &self.snapshot)
    }

    /// Sorts older Services first. RFC 3339 times in UTC sort as text.
    pub fn age<'a>(&'a self, key: &'a ServiceKey) -> (Option<&'a str>, &'a ServiceKey) {
        (self.objects.get(key).and_then(|object| object.created.as_deref()), key)
    }
}

/// What the API server keeps through an update that does not mention it.
fn keep_server_fields(stored: &mut Value, old: &Value) {
    stored["status"] = old["status"].clone();
    let Some(Value::Object(spec)) = stored.get_mut("spec") else { return };
    for field in ["clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"] {
        spec.entry(field).or_insert_with(|| old["spec"][field].clone());
    }
    for port in
        spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
    {
        let before = items(&old["spec"]["ports"]).iter().find(|before| before.get("name") == port.get("name"));
        port.entry("nodePort").or_insert_with(|| before.map_or(Value::Null, |before| before["nodePort"].clone()));
    }
}
