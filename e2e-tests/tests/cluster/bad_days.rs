//! The webhook's claims when the API server, its etcd or the Lease let it down.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::Method;
use serde_json::{Value, json};
use vipam_e2e::{Api, ControlPlane, Fleet, HostKind, Lab, Reply, eventually, in_parallel, load_balancer};

use crate::duplicates;
use crate::replicas::{ASCENDING, LEASE, metric};
use crate::tally::patiently;
use crate::webhook::{given, review};

/// Without guards and in a fixed order, only the claims keep two requests apart.
const UNGUARDED: &str = "{order: ascending, raceGuard: off, pools: [{name: lan, addresses: 192.0.2.0/24}]}";

fn two_replicas(flags: &str, settings: &str) -> Fleet {
    Fleet::on(ControlPlane::start(1), HostKind::webhook(flags), 2, settings)
}

/// Asks each replica three times at once, and returns the addresses given. None of it is ever stored.
fn six_at_once(clients: &[Api], round: &str) -> Vec<String> {
    let start = Barrier::new(6);
    let answers = in_parallel(6, 6, |racer| {
        start.wait();
        given(&clients[racer % 2], &format!("{round}-{racer}x"), false)
    });
    answers.iter().filter_map(Value::as_str).map(String::from).collect()
}

fn clients(fleet: &Fleet) -> Vec<Api> {
    fleet.replicas.iter().map(|replica| replica.client(fleet)).collect()
}

#[track_caller]
fn assert_distinct(mut addresses: Vec<String>) {
    addresses.sort();
    assert!(addresses.windows(2).all(|pair| pair[0] != pair[1]), "{addresses:?}");
}

#[test]
fn no_replica_decides_alone_while_an_api_server_restarts() {
    let mut fleet = two_replicas("--remember=600", UNGUARDED);
    let clients = clients(&fleet);
    let mut addresses = Vec::new();
    for restart in 0..4 {
        fleet.plane.servers[0].process.restart();
        // Every other time, a replica starts in the same moment.
        if restart % 2 == 1 {
            fleet.replicas[0].process.restart();
        }
        let mut round = 0;
        eventually("all six get an address", || {
            round += 1;
            let given = six_at_once(&clients, &format!("r{restart}x{round}"));
            addresses.extend(given.clone());
            (given.len() == 6).then_some(())
        });
    }
    assert_distinct(addresses);
    assert!(fleet.replicas.iter().all(|replica| !replica.process.log().contains("only the guards keep")));
}

#[test]
fn a_replica_that_has_shared_claims_waits_for_its_right_and_only_a_new_one_does_without() {
    let mut lab = Lab::install(ControlPlane::start(1), HostKind::webhook("--max-staleness=3"), ASCENDING);
    let client = lab.host.client(&lab);
    let binding = lab.kubectl("get rolebinding -n vipam vipam-webhook-claims -o json", "").ok();
    lab.kubectl("delete rolebinding -n vipam vipam-webhook-claims", "").ok();
    eventually("it is unready", || {
        lab.host.health.get("/readyz").message().contains("cannot share claims").then_some(())
    });
    let deferred = lab.api.create(&load_balancer("default/web", ""));
    assert!(deferred.code == 429 && deferred.message().contains("forbidden"), "{deferred:?}");
    lab.vipam("doctor", "").exits(1).says("cannot share claims").says("cannot agree with the webhook's other replicas");

    lab.host.process.restart();
    lab.host.wait_until_ready();
    in_parallel(3, 3, |number| patiently(|| lab.api.create(&load_balancer(&format!("default/s{number}"), ""))).ok());
    assert_eq!((duplicates(&lab.api), metric(&lab.host, "claims_shared")), (0, 0));
    assert!(lab.host.process.log().contains("only the guards keep"));

    assert_eq!(given(&client, "unfinished", false), "192.0.2.4");
    lab.kubectl("create -f -", &binding).ok();
    eventually("it shares again", || (metric(&lab.host, "claims_shared") == 1).then_some(()));
    assert!(lab.api.get(LEASE).ok().to_string().contains("unfinished"));
}

#[test]
fn a_lost_ledger_is_not_taken_for_an_empty_one() {
    let fleet = two_replicas("--remember=4", UNGUARDED);
    let clients = clients(&fleet);
    let annotated =
        |text: Value| fleet.api.merge(LEASE, &json!({"metadata": {"annotations": {"vipam.io/claims": text}}}));
    let losses: [&dyn Fn() -> _; 3] = [&|| annotated("{".into()), &|| annotated(Value::Null), &|| {
        fleet.api.send(Method::DELETE, LEASE, "application/json", Vec::new())
    }];
    for lose in losses {
        // The second replica has not read this claim yet.
        assert!(given(&clients[0], "unfinished", false).is_string());
        lose().ok();
        let refusal = review(&clients[1], load_balancer("default/next", ""), false)["status"].take();
        assert!(refusal["code"] == 429 && refusal.to_string().contains("deleted or garbled"), "{refusal}");
        eventually("the claim is back", || fleet.api.get(LEASE).body.to_string().contains("unfinished").then_some(()));
        // Each replica times the gap by its own clock.
        for client in &clients {
            eventually("it decides again", || given(client, "next", true).is_string().then_some(()));
        }
    }
}

#[test]
fn it_recovers_by_itself_on_an_etcd_with_lower_revisions() {
    let mut fleet = two_replicas("", UNGUARDED);
    let version = |service: Value| service["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
    let old = version(fleet.api.create(&load_balancer("default/old", "")).ok());
    eventually("the floor is raised", || {
        fleet.api.get(LEASE).ok().to_string().contains(&format!(":{old},")).then_some(())
    });

    fleet.plane.move_to_fresh_etcd();
    let create = |number| patiently(|| fleet.api.create(&load_balancer(&format!("default/new{number}x"), ""))).ok();
    assert!(in_parallel(6, 6, create).into_iter().all(|service| version(service) < old));
    assert_eq!(duplicates(&fleet.api), 0);
    fleet.replicas.iter_mut().for_each(|replica| replica.wait_until_ready());
    assert_distinct(six_at_once(&clients(&fleet), "later"));
}

#[test]
fn a_small_service_range_gets_nobody_refused() {
    let plane = ControlPlane::with_service_range(1, "10.96.0.0/26");
    let lab = Lab::install(plane, HostKind::webhook(""), "cidr-global: 192.0.2.0/27");
    for round in 0..20 {
        let key = |number| format!("default/r{round}x{number}x");
        let kind = |number: usize| if number.is_multiple_of(2) { "" } else { "spec: {type: ClusterIP}" };
        in_parallel(12, 12, |number| lab.api.create(&load_balancer(&key(number), kind(number))).ok());
        assert_eq!(duplicates(&lab.api), 0);
        in_parallel(12, 12, |number| lab.api.delete(&key(number)).ok());
    }
}

#[test]
fn types_that_change_under_churn_are_never_denied() {
    let fleet = Fleet::start(2, "{scan: exposed, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.16}]}");
    // The API server frees a nodePort only after its watches have shown the address to be free.
    let too_early = AtomicUsize::new(0);
    let send = |request: &dyn Fn() -> Reply| {
        let reply = eventually("the nodePort is free", || {
            let reply = patiently(request);
            let is_early = reply.message().contains("port is already allocated");
            too_early.fetch_add(is_early.into(), Ordering::Relaxed);
            (!is_early).then_some(reply)
        });
        reply.ok();
    };
    in_parallel(8, 8, |client| {
        let api = &fleet.servers[client % 2].api;
        let key = format!("default/c{client}x");
        for _ in 0..13 {
            send(&|| api.create(&load_balancer(&key, "")));
            send(&|| api.patch(&key, "spec: {type: ClusterIP}"));
            send(&|| api.patch(&key, "spec: {type: LoadBalancer}"));
            assert_eq!(duplicates(api), 0);
            api.delete(&key).ok();
        }
    });
    println!("{too_early:?} of 208 met the nodePort of an address's last holder");
}
