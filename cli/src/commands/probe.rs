//! Whether the policy is in force, and `vipam probe`.

use std::time::Duration;

use anyhow::{Result, bail};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use vipam::{Settings, names};

use crate::common::{Common, Outcome};
use crate::load::cluster::{Cluster, Kind, call};
use crate::print::safe;

/// Text that only a denial by the policy would quote back.
const TOKEN: &str = "vipam.probe";

#[derive(clap::Args)]
pub struct Args {
    /// The Service's loadBalancerClass
    #[arg(long)]
    class: Option<String>,

    /// Keep trying for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u16,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = Cluster::connect_without_retries(common).await?;
    let namespace = common.namespace.as_deref().unwrap_or(cluster.0.default_namespace());
    let class = args.class.clone().into();
    match patiently(args.wait, async || new_service(&cluster, namespace, &class).await).await {
        Ok(addresses) => {
            let sentence = safe(&format!("a new LoadBalancer in {namespace} would get {addresses}")) + "\n";
            common.print(&json!({"addresses": addresses}), |_| sentence).map(|()| Outcome::Fine)
        }
        Err(problem) => {
            common.console.note("error", &problem.to_string());
            Ok(Outcome::Findings)
        }
    }
}

/// Tries once a second, until it works or `seconds` are over.
pub async fn patiently<T>(seconds: u16, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(seconds.into());
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_secs(1)).await,
            result => return result,
        }
    }
}

/// Creates a LoadBalancer in a dry run, and returns its address annotation.
pub async fn new_service(cluster: &Cluster, namespace: &str, class: &Value) -> Result<String> {
    let spec = json!({"type": "LoadBalancer", "loadBalancerClass": class, "ports": [{"port": 80}]});
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"generateName": "vipam-probe-"}, "spec": spec});
    let params = PostParams { dry_run: true, field_manager: None };
    match call(cluster.api(Kind::SERVICE, Some(namespace)).create(&params, &serde_json::from_value(service)?)).await {
        Ok(service) => match service.annotations().get(names::ADDRESSES) {
            Some(addresses) => Ok(addresses.clone()),
            None => bail!("a new LoadBalancer in {namespace} gets no address"),
        },
        Err(error) => bail!("a new LoadBalancer in {namespace} is refused: {error:#}"),
    }
}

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
