//! Picks up changed settings and certificates. What fails to load leaves the old in force.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum_server::tls_rustls::RustlsConfig;

use super::tls;
use crate::metrics::Metrics;
use crate::policy::Policy;

/// Files are compared, not watched, because the kubelet swaps a mounted folder's symlink rather than its files.
const INTERVAL: Duration = Duration::from_secs(1);

pub async fn settings(path: PathBuf, policy: Arc<Policy>, metrics: Arc<Metrics>) {
    let mut changes = Changes::new(vec![path.clone()]);
    loop {
        changes.next().await;
        let result = policy.reload_settings(&path).await;
        if result.is_ok() {
            tokio::spawn(Arc::clone(&policy).warm_up());
        }
        report("settings", result, &metrics);
    }
}

pub async fn certificates(files: tls::Files, serving: RustlsConfig, metrics: Arc<Metrics>) {
    let mut changes = Changes::new(files.paths());
    loop {
        changes.next().await;
        report("certificates", files.load().map(|config| serving.reload_from_config(config)), &metrics);
    }
}

fn report(what: &'static str, result: Result<()>, metrics: &Metrics) {
    metrics.loaded(what, result.is_ok());
    match result {
        Ok(()) => tracing::info!(what, "loaded"),
        Err(error) => tracing::error!(what, error = format!("{error:#}"), "kept the old ones"),
    }
}

struct Changes {
    paths: Vec<PathBuf>,
    /// Empty at first, so that a change since start-up is not missed.
    contents: Vec<Option<Vec<u8>>>,
}

impl Changes {
    fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths, contents: Vec::new() }
    }

    async fn next(&mut self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let contents: Vec<_> = self.paths.iter().map(|path| std::fs::read(path).ok()).collect();
            if contents != self.contents {
                self.contents = contents;
                return;
            }
        }
    }
}
