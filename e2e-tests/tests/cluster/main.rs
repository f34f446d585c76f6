//! The built module behind a real kube-apiserver and etcd. With `POLICY_SERVER` set, Kubewarden's server hosts it
//! wherever a test is not about the webhook itself.

mod alone;
mod bad_days;
mod chart;
mod cli;
mod conditions;
mod explain;
mod lasting;
mod lifecycle;
mod manifests;
mod migration;
mod module;
mod moves;
mod pools;
mod races;
mod recheck;
mod reconciler;
mod registration;
mod replicas;
mod shapes;
mod soak;
mod starvation;
mod switching;
mod tally;
mod tenants;
mod values;
mod webhook;

use std::collections::BTreeMap;

use serde_json::Value;
use vipam_e2e::{Api, ControlPlane, addresses, source};

const LAN: &str = "pools: [{name: lan, addresses: [192.0.2.0/24, '2001:db8::/64']}]";

fn key(service: &Value) -> String {
    let part = |name: &str| service["metadata"][name].as_str().unwrap().to_owned();
    format!("{}/{}", part("namespace"), part("name"))
}

/// The address annotation of each LoadBalancer, by `namespace/name`.
fn holdings(api: &Api) -> BTreeMap<String, String> {
    api.load_balancers().iter().map(|service| (key(service), addresses(service))).collect()
}

/// How many Services hold an address that another holds too, not counting the first of each.
fn duplicates(api: &Api) -> usize {
    let holdings = holdings(api);
    holdings.len() - holdings.values().collect::<std::collections::BTreeSet<_>>().len()
}

/// Installs or upgrades the test chart, which makes one Service for each entry of `services`.
fn helm_services(plane: &ControlPlane, release: &str, services: &str) {
    let chart = source("e2e-tests/charts/services").display().to_string();
    plane.helm(&["upgrade", "--install", release, &chart, "--values=-"], &format!("services: {services}")).ok();
}
