//! Serves the vipam policy module as an admission webhook. It holds no address logic.

mod args;
mod cache;
mod cluster;
mod host;
mod mask;
mod metrics;
mod policy;
mod recent;
mod reload;
mod review;
mod server;
mod tls;
mod watch;

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::args::Args;
use crate::cluster::Cluster;
use crate::policy::Policy;

#[tokio::main]
async fn main() -> Result<()> {
    let args = Arc::new(Args::parse());
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).init();

    let client = kube::Client::try_default().await.context("cannot find a cluster")?;
    let policy = Arc::new(Policy::load(&args, Cluster::new(client, &args)).await?);
    let tls = tls::Files::new(&args);
    let certificates = axum_server::tls_rustls::RustlsConfig::from_config(tls.load()?);

    tokio::spawn(Arc::clone(&policy).warm_up());
    tokio::spawn(reload::settings(args.settings.clone(), Arc::clone(&policy)));
    tokio::spawn(reload::certificates(tls, certificates.clone(), Arc::clone(&policy)));
    server::run(&args, policy, certificates).await
}
