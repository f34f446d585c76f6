//! Plays rounds of a [`Shape`], and counts what goes wrong.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use vipam_e2e::{Api, ControlPlane, Reply, addresses, eventually, in_parallel, load_balancer, source};

use crate::key;
use crate::shapes::{QUOTA, RACERS, Shape, unnumbered};

/// Enough for a host's list to show a change.
const LAG: Duration = Duration::from_millis(30);
/// How long the reconciler has for a duplicate.
pub const MENDING: Duration = Duration::from_secs(3);

/// What went wrong, in words, since a rare failure may never be seen again.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    /// Rounds with a duplicate, with partners apart, or over the quota.
    pub broken: Vec<String>,
    /// For each of those with an update that the reconciler mended in time, how long it took.
    pub mended: Vec<Duration>,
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
        for racer in (0..RACERS).filter(|racer| shape.update(*racer).is_some()) {
            patiently(|| plane.api.create(&services[racer])).ok();
            sleep(LAG);
        }
        let start = Barrier::new(RACERS);
        let replies = in_parallel(RACERS, RACERS, |racer| {
            let api = &plane.servers[racer % plane.servers.len()].api;
            let service = &services[racer];
            start.wait();
            patiently(|| match shape.update(racer) {
                Some(patch) => api.patch(&key(service), patch),
                None => api.create(service),
            })
        });
        let answered = Instant::now();

        let stored: Vec<_> = replies.iter().map(|reply| reply.succeeded().then(|| reply.body.clone())).collect();
        if is_broken(shape, &stored) {
            let lists: Vec<_> = stored.iter().flatten().map(held).collect();
            self.broken.push(format!("{shape:?}, round {round}: {lists:?}"));
            while shape.update(0).is_some() && answered.elapsed() < MENDING {
                let now = stored.iter().map(|each| Some(plane.api.service(&key(each.as_ref()?)).ok()));
                if !is_broken(shape, &now.collect::<Vec<_>>()) {
                    self.mended.push(answered.elapsed());
                    break;
                }
                sleep(LAG);
            }
        }
        for (racer, reply) in replies.iter().enumerate().filter(|(_, reply)| !reply.succeeded()) {
            let has_lost = |is_so: bool| is_so && matches!(reply.code, 400 | 409 | 422);
            let is_lawful = match shape {
                Shape::OneAsks => reply.code == 400 && reply.message().contains("is held by"),
                Shape::Quota | Shape::TeamQuota => has_lost(stored.iter().flatten().count() >= QUOTA),
                Shape::TwoAddresses | Shape::ExternalIps => has_lost(racer < 2 && stored[1 - racer].is_some()),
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

/// The addresses in its annotation and its `externalIPs`.
fn held(service: &Value) -> BTreeSet<String> {
    if service["spec"]["type"] != "LoadBalancer" {
        return BTreeSet::new();
    }
    let annotation = addresses(service);
    assert!(!annotation.is_empty(), "{} has no address", key(service));
    let external = service["spec"]["externalIPs"].as_array().into_iter().flatten().filter_map(Value::as_str);
    annotation.split(',').chain(external).map(String::from).collect()
}

/// `stored` has each racer's Service, unless that was refused.
fn is_broken(shape: Shape, stored: &[Option<Value>]) -> bool {
    let mut lists: Vec<_> = stored.iter().map(|service| service.as_ref().map(held)).collect();
    if let [Some(first), Some(second), ..] = &lists[..]
        && shape.has_partners()
    {
        if first != second {
            return true;
        }
        lists.remove(0);
    }
    let all: Vec<_> = lists.iter().flatten().flatten().collect();
    let has_quota = matches!(shape, Shape::Quota | Shape::TeamQuota);
    BTreeSet::from_iter(&all).len() < all.len() || (has_quota && stored.iter().flatten().count() > QUOTA)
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
