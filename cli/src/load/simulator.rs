//! Every command must see the same cluster as the policy does, so this one loader fills the simulator for all of them.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use vipam::{IpAddresses, ServiceCidr, Simulator};

use super::cluster::{Cluster, Kind};
use super::documents::{Document, Packed, normalised, strings};
use super::settings::Values;
use super::{files, installation};
use crate::common::Common;
use crate::print::{Console, output};

/// Under the settings of `--settings`, or else the installed ones. `exports` are the files of `--services`.
pub async fn simulator(cluster: Option<&Cluster>, exports: &[PathBuf], common: &Common) -> Result<Simulator> {
    simulator_under(&mut installation::values(cluster, common).await?, cluster, exports, common).await
}

/// Also adds the memory to `values`, as the chart would.
pub async fn simulator_under(
    values: &mut Values,
    cluster: Option<&Cluster>,
    exports: &[PathBuf],
    common: &Common,
) -> Result<Simulator> {
    let (console, _progress) = (&common.console, output::progress("Reading", None));
    let mut exported = Vec::new();
    for path in exports {
        let documents = files::export(path, console)?;
        if documents.is_empty() {
            console.note("warning", &format!("{} is empty, so no address in it counts as taken", files::origin(path)));
        }
        exported.extend(documents);
    }
    let mut simulator = without_services(values, cluster, &exported, console).await?;
    if let Some(cluster) = cluster {
        add(&mut simulator, cluster.all(Kind::SERVICE).await?)?;
    }
    for document in exported.into_iter().map(|packed| packed.unpack()) {
        // Skipping these would make every address look free.
        ensure!(
            document.has_kind(),
            "{} holds something that is no Kubernetes object; use `kubectl get services -A -o yaml`",
            document.origin
        );
        add_from_file(&mut simulator, document, console)?;
    }
    Ok(simulator)
}

/// The settings, and all that they refer to in the cluster. `exported` is searched only for the chart's memory.
pub async fn without_services(
    values: &mut Values,
    cluster: Option<&Cluster>,
    exported: &[Packed],
    console: &Console,
) -> Result<Simulator> {
    if values.lacks_the_charts_memory() {
        match charts_memory(cluster, exported).await {
            Some(memory) => values.settings["memory"] = memory,
            None if values.remember == Some(true) => {
                console.note("warning", "the memory is left out: add --cluster, or its ConfigMap to --services");
            }
            None => {}
        }
    }

    let mut simulator = Simulator::new(values.parse()?);
    if let Some(cluster) = cluster {
        surroundings(&mut simulator, cluster).await?;
        if let Err(error) = memory(&mut simulator, cluster).await {
            console.note("warning", &format!("the memory is left out: {error:#}"));
        }
    }
    Ok(simulator)
}

/// Its name depends on the release, which a values file does not show.
async fn charts_memory(cluster: Option<&Cluster>, exported: &[Packed]) -> Option<Value> {
    if let Some(cluster) = cluster {
        return installation::installed_values(cluster).await.ok()?.settings.get("memory").cloned();
    }
    let mut candidates = exported.iter().filter(|each| each.mentions(r#""holders""#)).map(Packed::unpack);
    let found = candidates.find(|each| each.is("", "ConfigMap") && each.name().ends_with("-memory"))?;
    Some(json!({"namespace": found.namespace().as_deref().unwrap_or("default"), "name": found.name()}))
}

/// Reads what the pools depend on besides Services.
pub async fn surroundings(simulator: &mut Simulator, cluster: &Cluster) -> Result<()> {
    if let Some((namespace, name)) = simulator.settings().config_map() {
        let found = cluster.get(Kind::CONFIG_MAP, Some(namespace), name).await?;
        add(simulator, found)?;
    }
    if simulator.settings().reads_ip_addresses() {
        add(simulator, cluster.all(Kind::IP_ADDRESS).await?)?;
    }
    Ok(())
}

pub async fn memory(simulator: &mut Simulator, cluster: &Cluster) -> Result<()> {
    let Some((namespace, name)) = simulator.settings().memory() else { return Ok(()) };
    let found = cluster.get(Kind::CONFIG_MAP, Some(namespace), name).await?;
    add(simulator, found)
}

/// Only a decision depends on them, so a report needs no right to list them.
pub async fn namespaces(simulator: &mut Simulator, cluster: &Cluster) -> Result<()> {
    if simulator.settings().reads_namespaces() { add(simulator, cluster.all(Kind::NAMESPACE).await?) } else { Ok(()) }
}

pub fn require_pools(simulator: &Simulator) -> Result<()> {
    simulator.pool_error().map_or(Ok(()), |cause| Err(anyhow!("{cause}")))
}

/// Warns of what looks like a Service with a mistake in its kind.
pub fn add_from_file(simulator: &mut Simulator, document: Document, console: &Console) -> Result<()> {
    let looks_like_one = document.is_load_balancer() || !document.value.is_object();
    if looks_like_one && !document.is("", "Service") {
        let (origin, name, kind) = (&document.origin, document.name(), document.kind());
        console.note("warning", &format!("{origin}: skipped {name:?}, whose kind is {kind}"));
    }
    add(simulator, [document])
}

/// Skips the kinds that no decision looks at.
pub fn add(simulator: &mut Simulator, documents: impl IntoIterator<Item = Document>) -> Result<()> {
    for document in documents {
        let (name, context) = (document.name(), format!("{}: {}", document.origin, document.title()));
        let value = &document.value;
        if document.is("", "Service") {
            simulator.store(&normalised(document, "default")).context(context)?;
        } else if document.is("", "Namespace") {
            simulator.set_namespace(&name, strings(document.at("/metadata/labels")));
        } else if document.is("", "ConfigMap") {
            let namespace = document.namespace().unwrap_or_else(|| "default".into());
            simulator.set_config_map(&namespace, &name, document.data());
        } else if document.is("networking.k8s.io", "IPAddress") {
            simulator
                .snapshot_mut()
                .add_ip_addresses(IpAddresses::from_list(&json!({"items": [value]}).to_string()).context(context)?);
        } else if document.is("networking.k8s.io", "ServiceCIDR") && name == ServiceCidr::DEFAULT {
            simulator.snapshot_mut().set_service_cidr(ServiceCidr::from_json(&value.to_string()).context(context)?);
        }
    }
    Ok(())
}
