//! Five requests at once for a pool of sixteen, in each shape that people have. docs/uniqueness.md has the results.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{Api, ControlPlane, Reply, addresses, eventually, in_parallel, load_balancer, source};

use crate::key;

pub const SETTINGS: &str = "{pools: [
    {name: lan, addresses: [192.0.2.1-192.0.2.16, '2001:db8::1-2001:db8::10'], namespaces: [default, other]},
    {name: limited, addresses: 198.51.100.1-198.51.100.16, namespaces: [limited], quota: {max: 2}}]}";

const RACERS: usize = 5;
const QUOTA: usize = 2;
/// Enough for a host's list to show a change.
const LAG: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain,
    NoNodePorts,
    PinnedNodePorts,
    Mixed,
    DualStackBesideIPv6,
    OneAsks,
    KeysOnOtherPorts,
    DualStackKeys,
    PairBesideInternal,
    OneRestored,
    Quota,
    Updates,
    UpdatesInTwoNamespaces,
    UpdateBesideCreates,
}

impl Shape {
    /// Those that the guards alone keep apart.
    pub const GUARDED: [Self; 5] =
        [Self::Plain, Self::NoNodePorts, Self::PinnedNodePorts, Self::Mixed, Self::DualStackBesideIPv6];
    /// The creates that take the recheck, or vipam's webhook.
    pub const RECHECKED: [Self; 6] = [
        Self::OneAsks,
        Self::KeysOnOtherPorts,
        Self::DualStackKeys,
        Self::PairBesideInternal,
        Self::OneRestored,
        Self::Quota,
    ];
    pub const UPDATES: [Self; 3] = [Self::Updates, Self::UpdatesInTwoNamespaces, Self::UpdateBesideCreates];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::GUARDED.into_iter().chain(Self::RECHECKED).chain(Self::UPDATES)
    }

    /// Makes the namespaces that the shapes need.
    pub fn prepare(api: &Api) {
        ["limited", "other"].into_iter().for_each(|name| api.create_namespace(name, json!({})));
    }

    fn is_update(self, racer: usize) -> bool {
        matches!((self, racer), (Self::Updates | Self::UpdatesInTwoNamespaces, _) | (Self::UpdateBesideCreates, 0))
    }

    fn service(self, round: usize, racer: usize) -> Value {
        let none = "spec: {allocateLoadBalancerNodePorts: false}".to_owned();
        let pinned = format!("spec: {{ports: [{{port: 80, nodePort: {}}}]}}", 30_000 + racer);
        let address = format!("192.0.2.{}", round % 16 + 1);
        let patch = match (self, racer) {
            (Self::NoNodePorts, _) | (Self::Mixed, 0 | 1) => none,
            (Self::PinnedNodePorts, _) | (Self::Mixed, 2 | 3) => pinned,
            (Self::DualStackBesideIPv6, 0..3) => "spec: {ipFamilyPolicy: RequireDualStack}".into(),
            (Self::DualStackBesideIPv6, _) => "spec: {ipFamilies: [IPv6]}".into(),
            (Self::OneAsks, 0) => format!("spec: {{loadBalancerIP: {address}}}"),
            (Self::KeysOnOtherPorts, _) => format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}-{racer}}}}}, spec: {{ports: [{{port: {}}}]}}",
                80 + racer
            ),
            (Self::DualStackKeys, _) => format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}-{racer}}}}},
                 spec: {{ipFamilyPolicy: RequireDualStack, ports: [{{port: {}}}]}}",
                80 + racer
            ),
            (Self::PairBesideInternal, 0 | 1) => format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}}}}}, spec: {{ports: [{{port: 53, protocol: {}}}]}}",
                ["TCP", "UDP"][racer]
            ),
            (Self::PairBesideInternal, _) => "spec: {type: ClusterIP}".into(),
            _ if self.is_update(racer) => "spec: {type: NodePort}".into(),
            (Self::OneRestored, 0) => format!(
                "metadata: {{annotations: {{kube-vip.io/loadbalancerIPs: {address}, vipam.io/assigned: {address}}}}},
                 spec: {{clusterIP: 10.96.0.99, ports: [{{port: 80, nodePort: 30000}}]}}"
            ),
            _ => String::new(),
        };
        let namespace = match (self, racer) {
            (Self::Quota, _) => "limited",
            (Self::UpdatesInTwoNamespaces, 0 | 1) => "other",
            _ => "default",
        };
        load_balancer(&format!("{namespace}/{}", unnumbered(&format!("{}-{round}-{racer}", self as u8))), &patch)
    }
}

/// A name that differs as `numbers` do, and has no numbered siblings.
fn unnumbered(numbers: &str) -> String {
    format!("s{}x", numbers.replace('-', "x"))
}

/// What went wrong, in words, since a rare failure may never be seen again.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    /// Rounds with a duplicate, with partners apart, or over the quota.
    pub broken: Vec<String>,
    /// Requests that failed although the rules let them in.
    pub refused: Vec<String>,
}

/// Requests that were lost with their connection, which a client must send again itself.
pub static CUT_OFF: AtomicUsize = AtomicUsize::new(0);

/// Sends a request again after a 429, ten times at most, as kubectl and Helm do.
pub fn patiently(send: impl Fn() -> Reply) -> Reply {
    let mut retries = 0;
    eventually("the request is answered", || {
        let reply = send();
        if let Some(seconds) = reply.body["details"]["retryAfterSeconds"].as_u64().filter(|_| reply.code == 429) {
            retries += 1;
            if retries <= 10 {
                sleep(Duration::from_secs(seconds));
                return None;
            }
        }
        if reply.message().contains("failed calling webhook") {
            CUT_OFF.fetch_add(1, Ordering::Relaxed);
            return None;
        }
        Some(reply)
    })
}

impl Tally {
    /// Plays one round. The requests go to the API servers in turn.
    pub fn play(&mut self, plane: &ControlPlane, shape: Shape, round: usize) {
        let services: Vec<_> = (0..RACERS).map(|racer| shape.service(round, racer)).collect();
        for racer in (0..RACERS).filter(|racer| shape.is_update(*racer)) {
            plane.api.create(&services[racer]).ok();
            sleep(LAG);
        }
        let start = Barrier::new(RACERS);
        let replies = in_parallel(RACERS, RACERS, |racer| {
            let api = &plane.servers[racer % plane.servers.len()].api;
            let service = &services[racer];
            start.wait();
            patiently(|| {
                if shape.is_update(racer) {
                    api.patch(&key(service), "spec: {type: LoadBalancer}")
                } else {
                    api.create(service)
                }
            })
        });

        let (stored, failed): (Vec<_>, Vec<_>) = replies.into_iter().partition(Reply::succeeded);
        let exposed = stored.iter().filter(|reply| reply.body["spec"]["type"] == "LoadBalancer");
        let lists: Vec<_> = exposed.map(|reply| addresses(&reply.body)).collect();
        let held: Vec<_> = lists.iter().flat_map(|list| list.split(',')).collect();
        assert!(!held.contains(&""), "a Service has no address");
        let distinct = BTreeSet::from_iter(&held).len();
        let is_broken = match shape {
            Shape::PairBesideInternal => distinct > 1,
            _ => distinct < held.len() || (shape == Shape::Quota && stored.len() > QUOTA),
        };
        if is_broken {
            self.broken.push(format!("{shape:?}, round {round}: {lists:?}"));
        }
        for reply in failed {
            let is_lawful = match shape {
                Shape::OneAsks => reply.code == 400 && reply.message().contains("is held by"),
                Shape::Quota => matches!(reply.code, 400 | 409) && stored.len() >= QUOTA,
                _ => false,
            };
            if !is_lawful {
                self.refused.push(format!("{shape:?}, round {round}: {} {}", reply.code, reply.message()));
            }
        }
        services.iter().for_each(|service| _ = plane.api.delete(&key(service)));
        clear_leaks(&plane.api);
    }

    pub fn of(plane: &ControlPlane, shape: Shape, rounds: usize) -> Self {
        let mut tally = Self::default();
        (0..rounds).for_each(|round| tally.play(plane, shape, round));
        tally
    }

    /// Installs a chart of six Services under that many release names, with ten addresses free.
    pub fn of_chart(plane: &ControlPlane, names: [&str; 6], releases: usize) -> Self {
        let others = (1..=6).map(|last| {
            load_balancer(&format!("default/old{last}"), &format!("spec: {{loadBalancerIP: 192.0.2.{last}}}"))
        });
        let others: Vec<_> = others.map(|service| patiently(|| plane.api.create(&service)).ok()).collect();
        let chart = source("e2e-tests/charts/services").display().to_string();
        let values = json!({"services": names.map(|name| (name, json!({"port": 80}))).into_iter().collect::<Value>()});
        let mut tally = Self::default();
        for release in (0..releases).map(|number| unnumbered(&number.to_string())) {
            let arguments = ["install", &release, &chart, "--values=-", "--rollback-on-failure"];
            let install = plane.helm(&arguments, &values.to_string());
            if install.code != Some(0) {
                tally.refused.push(install.stderr);
                continue;
            }
            if crate::duplicates(&plane.api) > 0 {
                tally.broken.push(format!("{release} has a duplicate"));
            }
            plane.helm(&["uninstall", &release], "").ok();
        }
        others.iter().for_each(|service| _ = plane.api.delete(&key(service)).ok());
        tally
    }
}

pub const NUMBERED: [&str; 6] = [
    "kafka-0-external",
    "kafka-1-external",
    "kafka-2-external",
    "kafka-3-external",
    "kafka-4-external",
    "kafka-5-external",
];
pub const UNNUMBERED: [&str; 6] = ["web", "api", "admin", "mail", "dns", "ssh"];

/// Does at once what the API server does within a minute, so that one round does not narrow the next one's pool.
fn clear_leaks(api: &Api) {
    const IP_ADDRESSES: &str = "/apis/networking.k8s.io/v1/ipaddresses";
    for object in api.get(IP_ADDRESSES).ok()["items"].as_array().unwrap() {
        if api.service(&key(&json!({"metadata": object["spec"]["parentRef"]}))).code == 404 {
            let path = format!("{IP_ADDRESSES}/{}", object["metadata"]["name"].as_str().unwrap());
            api.send(http::Method::DELETE, &path, "application/json", Vec::new());
        }
    }
    sleep(LAG);
}
