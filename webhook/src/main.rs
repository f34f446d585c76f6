//! Serves the vipam policy module as an admission webhook. It holds no address logic.

mod admission;
mod args;
mod claims;
mod cluster;
mod lock;
mod metrics;
mod policy;
mod registration;
mod server;
#[cfg(test)]
mod simulation;
mod turns;

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::args::Args;
use crate::claims::Store;
use crate::cluster::Cluster;
use crate::metrics::Metrics;
use crate::policy::Policy;
use crate::registration::Repairer;
use crate::server::{reload, routes, tls};
use crate::turns::Coordinator;

#[tokio::main]
async fn main() -> Result<()> {
    let args = Arc::new(Args::parse());
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).init();

    let client = kube::Client::try_default().await.context("cannot find a cluster")?;
    let cluster = Arc::new(Cluster::new(client.clone(), args.max_staleness));
    let metrics = Arc::new(Metrics::new());
    let policy = Arc::new(Policy::load(&args, Arc::clone(&cluster)).await?);
    let reachability = Repairer::start(&client, &args).await;
    let tls = tls::Files::new(&args);
    let certificates = axum_server::tls_rustls::RustlsConfig::from_config(tls.load()?);

    tokio::spawn(Arc::clone(&policy).warm_up());
    tokio::spawn(reload::settings(args.settings.clone(), Arc::clone(&policy), Arc::clone(&metrics)));
    tokio::spawn(reload::certificates(tls, certificates.clone(), Arc::clone(&metrics)));
    let store = Store::new(client, Arc::clone(&cluster), Arc::clone(&metrics));
    let coordinator = Coordinator::start(policy, cluster, store, args.remember);
    routes::run(&args, coordinator, metrics, reachability, certificates).await
}
