//! Replicas of the webhook, deciding as one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{ControlPlane, Fleet, Host, HostKind, Lab, Proxy, eventually, in_parallel, load_balancer};

use crate::shapes::{self, Shape};
use crate::tally::{CUT_OFF, Tally, patiently};
use crate::webhook::given;

pub const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/vipam/leases/vipam-webhook-claims";
pub const ASCENDING: &str = "{order: ascending, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.4}]}";

pub fn metric(host: &Host, name: &str) -> u64 {
    let metrics = host.health.get("/metrics");
    let prefix = format!("vipam_webhook_{name} ");
    metrics.message().lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or(0)
}

/// Breaks each replica in some way, and mends it.
fn wreak_havoc(replicas: &mut [Host], networks: &[Proxy]) {
    let pause = || sleep(Duration::from_secs(2));
    pause();
    replicas[0].process.restart();
    replicas[0].wait_until_ready();
    for network in networks {
        network.stall_open_connections();
        pause();
    }
    networks[1].set_stalled(true);
    sleep(Duration::from_secs(10));
    networks.iter().for_each(|network| network.set_stalled(false));
    for replica in replicas {
        replica.process.terminate();
        assert!(replica.process.wait());
        replica.process.restart();
        replica.wait_until_ready();
    }
    pause();
}

/// Plays every shape in turn, for at least `rounds` and until the faults are over. Returns the rounds played.
pub fn through_faults(fleet: &mut Fleet, rounds: usize) -> (usize, Vec<Tally>) {
    Shape::prepare(&fleet.api);
    let (Fleet { replicas, networks, balancer, plane, .. }, is_over) = (fleet, AtomicBool::new(false));
    let mut tallies: Vec<_> = Shape::all().map(|_| Tally::default()).collect();
    let played = scope(|scope| {
        let load = scope.spawn(|| {
            let rounds = (0..1_000).take_while(|round| *round < rounds || !is_over.load(Ordering::Relaxed));
            let play = |round: &usize| {
                for (shape, tally) in Shape::all().zip(&mut tallies) {
                    tally.play(plane, shape, *round);
                    // An API server keeps one connection, and so one replica, until it is cut.
                    balancer.cut_connections();
                    sleep(Duration::from_millis(20));
                }
            };
            rounds.inspect(play).count()
        });
        wreak_havoc(replicas, networks);
        is_over.store(true, Ordering::Relaxed);
        load.join().unwrap()
    });
    println!("{played} rounds; {} requests lost their connection and were sent again", CUT_OFF.load(Ordering::Relaxed));
    assert!(replicas.iter().all(|replica| replica.process.log().contains("\"mutated\"")), "a replica did nothing");
    (played, tallies)
}

#[test]
fn three_replicas_give_no_duplicate_and_no_refusal_through_a_kill_a_stall_and_a_rollout() {
    let (_, tallies) = through_faults(&mut Fleet::start(3, shapes::SETTINGS), 3);
    assert_eq!(tallies, Shape::all().map(|_| Tally::default()).collect::<Vec<_>>());
}

#[test]
fn a_claim_holds_on_every_replica_until_the_slowest_watch_has_passed_it() {
    let fleet = Fleet::start(2, &ASCENDING.replace("order", "raceGuard: off, order"));
    let [first, second] = [0, 1].map(|index| fleet.replicas[index].client(&fleet));
    let version = || fleet.api.get(LEASE).ok()["metadata"]["resourceVersion"].clone();
    assert!(fleet.replicas.iter().all(|replica| metric(replica, "claims_shared") == 1));

    let untouched = version();
    assert_eq!([given(&first, "a", true), given(&second, "b", true)], ["192.0.2.1"; 2]);
    assert_eq!(version(), untouched, "a dry run wrote");
    assert_eq!([given(&first, "a", false), given(&second, "b", false)], ["192.0.2.1", "192.0.2.2"]);

    // Both are stored late, as after a slow webhook, and the second replica's watch does not show it.
    fleet.kubectl("delete mutatingwebhookconfiguration vipam-webhook", "").ok();
    sleep(Duration::from_secs(6));
    assert_eq!(given(&first, "c", true), "192.0.2.3");
    fleet.networks[1].stall_open_connections();
    for (name, address) in [("default/a", "192.0.2.1"), ("default/b", "192.0.2.2")] {
        fleet.api.create(&load_balancer(name, &format!("spec: {{loadBalancerIP: {address}}}"))).ok();
    }
    eventually("the claims are dropped", || (metric(&fleet.replicas[0], "claims") == 0).then_some(()));
    assert_eq!(
        eventually("it gets through", || Some(given(&second, "c", false)).filter(Value::is_string)),
        "192.0.2.3"
    );
}

#[test]
fn a_deletion_that_the_watch_has_missed_gets_nobody_denied() {
    let fleet = Fleet::start(1, ASCENDING);
    let pinned = |key| load_balancer(key, "spec: {loadBalancerIP: 192.0.2.1}");
    fleet.api.create(&pinned("default/old")).ok();
    eventually("the claim is dropped", || (metric(&fleet.replicas[0], "claims") == 0).then_some(()));
    assert_eq!(fleet.api.create(&pinned("default/new")).code, 400);

    fleet.networks[0].stall_open_connections();
    fleet.api.delete("default/old").ok();
    patiently(|| fleet.api.create(&pinned("default/new"))).ok();
}

#[test]
fn a_retry_gets_away_from_a_replica_that_has_lost_its_api_server() {
    let mut fleet = Fleet::start(2, ASCENDING);
    fleet.plane.servers[1].process.kill();
    let mut failures = Vec::new();
    for name in ["default/a", "default/b", "default/c"] {
        // The balancer takes turns, so some of the new connections reach that replica.
        fleet.balancer.cut_connections();
        let tries = (0..4).map(|_| fleet.api.create(&load_balancer(name, "")));
        failures.extend(tries.take_while(|reply| !reply.succeeded()).map(|reply| reply.code));
        fleet.api.service(name).ok();
    }
    assert!(failures.contains(&429), "{failures:?}");
}

/// A Service that the policy admits, and that the API server refuses before it has made an IPAddress for it.
pub fn invalid(key: &str) -> Value {
    load_balancer(key, "spec: {clusterIP: Sometimes}")
}

#[test]
fn kubectl_outlasts_the_claims_of_refused_requests() {
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook(""), ASCENDING);
    ["a", "b", "c", "d"]
        .iter()
        .for_each(|name| lab.api.create(&invalid(&format!("default/{name}"))).fails("Sometimes"));
    let web = load_balancer("default/web", "");
    let deferred = lab.api.create(&web);
    assert_eq!((deferred.code, &deferred.body["details"]["retryAfterSeconds"]), (429, &json!(4)), "{deferred:?}");
    lab.api.create(&load_balancer("default/odd", "spec: {loadBalancerIP: oops!}")).fails("not a plain IP address");
    lab.kubectl("create -f -", &web.to_string()).ok();
    assert!(metric(&lab.host, "reviews_total{result=\"deferred\"}") > 1);
}

#[test]
fn a_flood_or_a_huge_service_holds_up_only_its_own_namespace() {
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook("--remember=600"), "cidr-global: 198.18.0.0/16");
    ["flood", "huge"].iter().for_each(|name| lab.api.create_namespace(name, json!({})));
    let codes = in_parallel(16, 80, |number| {
        let mut service = invalid(&format!("flood/s{number}"));
        service["metadata"]["annotations"] = json!({"vipam.io/padding": "x".repeat(2_000)});
        lab.api.create(&service).code
    });
    assert!(codes.contains(&422) && codes.contains(&429), "{codes:?}");

    let mut huge = invalid("huge/rtp");
    huge["spec"]["ports"] = (1..2_000).map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
    huge["spec"]["loadBalancerIP"] = "198.18.0.1".into();
    lab.api.create(&huge).fails("Sometimes");
    assert_eq!(lab.api.create(&load_balancer("huge/next", "")).code, 429);
    assert_eq!(lab.api.create(&load_balancer("default/asks", "spec: {loadBalancerIP: 198.18.0.1}")).code, 429);
    lab.api.create(&load_balancer(&format!("default/{}", "x".repeat(122_000)), "")).fails("must be no more than");
    lab.api.create(&load_balancer("default/web", "")).ok();
    assert!(lab.api.get(LEASE).ok()["metadata"]["annotations"].to_string().len() < 160_000);
}
