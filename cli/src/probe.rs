//! Whether the policy is in force.

use anyhow::{Result, bail};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use vipam::{Settings, names};

use crate::cluster::{Cluster, Kind, call};

/// Text that only a denial by the policy would quote back.
const TOKEN: &str = "vipam.probe";

/// The class to give a Service so that it is served: null for none.
pub fn served_class(settings: &Settings) -> Value {
    if settings.serves_classless() { Value::Null } else { settings.classes().next().into() }
}

/// Asks, in a dry run, to make the one Service that every cluster has into a LoadBalancer that contradicts itself.
/// The policy denies that under any settings, and asking needs no right to create anything.
pub async fn policy_answers(cluster: &Cluster, settings: &Settings) -> Result<()> {
    let patch = json!({
        "metadata": {"annotations": {names::ADDRESSES: TOKEN}},
        "spec": {"type": "LoadBalancer", "loadBalancerClass": served_class(settings), "loadBalancerIP": "192.0.2.1"},
    });
    let services = cluster.api(Kind::SERVICE, Some("default"));
    match call(services.patch("kubernetes", &PatchParams::default().dry_run(), &Patch::Merge(patch))).await {
        Err(error) if error.to_string().contains(TOKEN) => Ok(()),
        Err(error) => Err(error.context("the policy is not answering")),
        Ok(_) => bail!("the policy is not answering: a dry run that it must deny was admitted"),
    }
}
