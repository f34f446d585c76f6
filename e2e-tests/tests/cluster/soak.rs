//! Two API servers and two webhook replicas under load, while things break.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use vipam_e2e::{Api, Fleet, Reply, addresses, eventually, in_parallel, load_balancer};

use crate::holdings;

const CLIENTS: usize = 32;
/// A killed API server leaks the nodePorts of its creates in flight for minutes. So after this many refusals, a client
/// takes another name.
const MAX_REFUSALS: usize = 10;

/// The time during which a Service certainly held an address.
struct MemoryEntry {
    address: String,
    from: Instant,
    until: Option<Instant>,
}

#[derive(Default)]
struct Ledger {
    entries: Mutex<BTreeMap<String, MemoryEntry>>,
    live: Mutex<Vec<String>>,
    created: AtomicUsize,
    guard_refusals: AtomicUsize,
    changed: AtomicUsize,
    /// Clients wait while this is held for writing.
    pause: RwLock<()>,
}

impl Ledger {
    /// Tries either API server until one gives a final answer, or the guard has refused many times.
    fn persist(&self, apis: &[Api], random: &mut fastrand::Rng, send: impl Fn(&Api) -> Reply) -> Reply {
        let mut refusals = 0;
        let reply = eventually("a request gets through", || {
            let _running = self.pause.read().unwrap();
            let reply = send(&apis[random.usize(..apis.len())]);
            refusals += usize::from(reply.message().contains("already allocated"));
            (reply.succeeded() || [404, 409].contains(&reply.code) || refusals == MAX_REFUSALS).then_some(reply)
        });
        self.guard_refusals.fetch_add(refusals.min(1), Ordering::Relaxed);
        reply
    }

    fn client_turn(&self, apis: &[Api], random: &mut fastrand::Rng, mut key: String) {
        // A second port gets a random nodePort, which can lie on some address's guard number.
        let ports =
            if random.bool() { "" } else { "spec: {ports: [{name: http, port: 80}, {name: https, port: 443}]}" };
        while self.persist(apis, random, |api| api.create(&load_balancer(&key, ports))).code == 422 {
            key.push('x');
        }
        let manifest = load_balancer(&key, ports);
        let address = addresses(&self.persist(apis, random, |api| api.service(&key)).ok());
        assert!(!address.is_empty(), "{key} has no address");
        self.entries
            .lock()
            .unwrap()
            .insert(key.clone(), MemoryEntry { address: address.clone(), from: Instant::now(), until: None });
        self.created.fetch_add(1, Ordering::Relaxed);

        if random.u8(..10) == 0 {
            let replaced = self.persist(apis, random, |api| api.replace(&manifest));
            self.changed
                .fetch_add((replaced.succeeded() && addresses(&replaced.body) != address).into(), Ordering::Relaxed);
        }
        let mut live = self.live.lock().unwrap();
        live.push(key);
        if random.u8(..10) < 4 {
            let index = random.usize(..live.len());
            let doomed = live.swap_remove(index);
            drop(live);
            self.entries.lock().unwrap().get_mut(&doomed).unwrap().until = Some(Instant::now());
            self.persist(apis, random, |api| api.delete(&doomed));
        }
    }

    fn wait_for(&self, count: usize) {
        eventually("the load advances", || (self.created.load(Ordering::Relaxed) >= count).then_some(()));
    }

    /// Counts overlaps, so a duplicate that a later delete removed is not missed.
    fn duplicates(&self) -> usize {
        let entries = self.entries.lock().unwrap();
        let mut sorted: Vec<_> = entries.values().collect();
        sorted.sort_by_key(|entry| (&entry.address, entry.from));
        sorted
            .windows(2)
            .filter(|pair| pair[0].address == pair[1].address && pair[0].until.is_none_or(|until| until > pair[1].from))
            .count()
    }
}

fn soak(creates: usize, pool: &str, stall: Duration) {
    let seed = std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse::<u64>().unwrap());
    let Fleet { replicas, networks, balancer, plane, .. } = &mut Fleet::start(2, &format!("cidr-global: {pool}"));
    let network = &networks[0];

    let (ledger, apis) = (Ledger::default(), plane.servers.iter().map(|server| server.api.clone()).collect::<Vec<_>>());
    scope(|scope| {
        scope.spawn(|| {
            in_parallel(CLIENTS, creates, |number| {
                ledger.client_turn(
                    &apis,
                    &mut fastrand::Rng::with_seed(seed << 32 | number as u64),
                    format!("default/s{number}"),
                );
            })
        });
        ledger.wait_for(creates / 5);
        network.set_stalled(true);
        sleep(stall);
        network.set_stalled(false);

        ledger.wait_for(creates * 2 / 5);
        replicas[1].process.restart();
        replicas[1].wait_until_ready();
        balancer.cut_connections();

        ledger.wait_for(creates * 3 / 5);
        plane.servers[1].process.kill();
        ledger.wait_for(creates * 7 / 10);
        // A starting API server must rewrite the nodePort allocator once, and under this load it never gets its turn.
        let _paused = ledger.pause.write().unwrap();
        plane.servers[1].process.restart();
        plane.servers[1].wait_until_ready();
        balancer.cut_connections();
    });

    let stored = holdings(&plane.api);
    let moved = stored
        .iter()
        .filter(|(key, address)| {
            ledger.entries.lock().unwrap().get(*key).is_some_and(|entry| entry.address != **address)
        })
        .count();
    let (duplicates, changed) =
        (ledger.duplicates().max(crate::duplicates(&plane.api)), moved + ledger.changed.load(Ordering::Relaxed));
    let refusals = ledger.guard_refusals.load(Ordering::Relaxed);
    println!(
        "seed {seed}: {creates} creates, {} left, {refusals} refused by the guard, {duplicates} duplicates, {changed} changed",
        stored.len()
    );
    assert!(
        replicas.iter().all(|replica| replica.process.log().contains("\"mutated\"")),
        "one replica did all the work"
    );
    assert_eq!((duplicates, changed), (0, 0));
}

#[test]
fn short() {
    soak(600, "198.18.0.0/22", Duration::from_secs(2));
}

#[test]
#[ignore = "the full soak runs under `make soak`"]
fn full() {
    soak(2_000, "198.18.0.0/21", Duration::from_secs(10));
}
