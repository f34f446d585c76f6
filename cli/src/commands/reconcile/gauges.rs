//! The controller's health endpoints and Prometheus gauges.

use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use vipam::{Gap, Simulator};

/// 0.0.0.0 includes IPv6, as it does for the webhook.
pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let wide = if address.ip().is_unspecified() { (Ipv6Addr::UNSPECIFIED, address.port()).into() } else { address };
    TcpListener::bind(&[wide, address][..]).await.with_context(|| format!("cannot listen on {address}"))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct PoolLabels {
    pool: String,
    family: String,
}

type PerPool = Family<PoolLabels, Gauge<f64, AtomicU64>>;

#[derive(Default)]
pub struct Gauges {
    pub leader: Gauge,
    /// The Services have been listed.
    pub ready: AtomicBool,
    /// The figures below are current. Those of a standby are not, and zeros would read as good news.
    has_figures: AtomicBool,
    size: PerPool,
    used: PerPool,
    free: PerPool,
    pending: Gauge,
    duplicates: Gauge,
}

impl Gauges {
    pub fn update(&self, simulator: &Simulator) {
        [&self.size, &self.used, &self.free].into_iter().for_each(Family::clear);
        for usage in simulator.usage() {
            let labels = PoolLabels { pool: usage.pool.to_owned(), family: usage.family.to_string() };
            for (gauge, count) in [(&self.size, usage.size), (&self.used, usage.used), (&self.free, usage.free)] {
                gauge.get_or_create(&labels).set(count as f64);
            }
        }
        self.pending
            .set(simulator.served().filter(|service| simulator.gap(service) == Some(Gap::Pending)).count() as i64);
        self.duplicates.set(simulator.duplicates().len() as i64);
        self.has_figures.store(true, Ordering::Relaxed);
    }

    pub fn step_down(&self) {
        self.leader.set(0);
        self.has_figures.store(false, Ordering::Relaxed);
    }

    pub fn routes(self: Arc<Self>) -> Router {
        let ready = async |State(gauges): State<Arc<Self>>| {
            if gauges.ready.load(Ordering::Relaxed) {
                (StatusCode::OK, "ok")
            } else {
                (StatusCode::SERVICE_UNAVAILABLE, "starting")
            }
        };
        let metrics = async |State(gauges): State<Arc<Self>>| {
            ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], gauges.render())
        };
        Router::new()
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .with_state(self)
    }

    fn render(&self) -> String {
        let mut registry = Registry::with_prefix("vipam");
        registry.register("leader", "Whether this replica is the one at work", self.leader.clone());
        if self.has_figures.load(Ordering::Relaxed) {
            registry.register("pool_size", "Addresses in the pool", self.size.clone());
            registry.register("pool_used", "Addresses that are held", self.used.clone());
            registry.register("pool_free", "Addresses that can still be assigned", self.free.clone());
            registry.register("pending_services", "Served Services without an address", self.pending.clone());
            registry.register(
                "duplicates",
                "Pairs of Services on one address against the sharing rules",
                self.duplicates.clone(),
            );
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map(|()| text).unwrap_or_default()
    }
}
