//! An admission webhook fails out of sight, so these metrics show what it answers and whether it can.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Label = [(&'static str, &'static str); 1];

pub struct Metrics {
    registry: Registry,
    reviews: Family<Label, Counter>,
    denials: Family<[(&'static str, String); 1], Counter>,
    duration: Histogram,
    loaded: Family<Label, Gauge>,
    ready: Gauge,
    claims: Gauge,
    claims_shared: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let (reviews, loaded, ready) = <(Family<Label, Counter>, Family<Label, Gauge>, Gauge)>::default();
        let duration = Histogram::new(exponential_buckets(0.000_5, 2.0, 15));
        let mut registry = Registry::with_prefix("vipam_webhook");
        registry.register("reviews", "Reviews by result", reviews.clone());
        let denials = Family::default();
        registry.register("denials", "Denials by reason", denials.clone());
        registry.register("review_duration_seconds", "The time that reviews took", duration.clone());
        registry.register("files_valid", "Whether the settings or certificates on disk are in use", loaded.clone());
        registry.register("ready", "Whether the caches are synced and fresh", ready.clone());
        let (claims, claims_shared) = <(Gauge, Gauge)>::default();
        registry.register("claims", "Admitted requests whose outcome is not known yet", claims.clone());
        registry.register("claims_shared", "Whether claims are shared with the other replicas", claims_shared.clone());
        Self { registry, reviews, denials, duration, loaded, ready, claims, claims_shared }
    }

    pub fn claims(&self, count: usize) {
        self.claims.set(count as i64);
    }

    pub fn claims_shared(&self, shared: bool) {
        self.claims_shared.set(shared.into());
    }

    pub fn reviewed(&self, result: &'static str, took: Duration) {
        self.reviews.get_or_create(&[("result", result)]).inc();
        self.duration.observe(took.as_secs_f64());
    }

    pub fn denied(&self, reason: &str) {
        self.denials.get_or_create(&[("reason", reason.to_owned())]).inc();
    }

    pub fn loaded(&self, what: &'static str, succeeded: bool) {
        self.loaded.get_or_create(&[("what", what)]).set(succeeded.into());
    }

    pub fn render(&self, ready: bool) -> String {
        self.ready.set(ready.into());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text).unwrap_or_default()
    }
}
