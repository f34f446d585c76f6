//! Real replicas under seeded faults, on Tokio's paused clock. Only the API server and the module are stand-ins.
//!
//! A seed gives the same schedule each time. `SEEDS=7..8` picks others, and `RUST_LOG=vipam=debug` tells their story.

mod faults;
mod replica;
mod scale;
mod server;
mod world;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use tracing_subscriber::EnvFilter;

use self::faults::DAYS;
use self::scale::{KEYS, POOL, up_to};
use self::server::SERVICES;
use self::world::{Fate, World, service};
use crate::lock::lock;

/// The requests start, and the faults strike, within this time.
const STORM_MS: u64 = 4_000;
const RECOVERY: Duration = Duration::from_secs(90);

/// Plays `schedule`, and returns what went wrong.
fn play(seed: u64, schedule: impl AsyncFnOnce(Arc<World>)) -> Option<String> {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::start(fastrand::usize(2..=3)).await;
        if timeout(RECOVERY, schedule(Arc::clone(&world))).await.is_err() {
            world.find("a request was never answered".into());
        }
        lock(&world.finding).take().map(|finding| format!("seed {seed}: {finding}"))
    })
}

fn check(seeds: Range<u64>, schedule: impl AsyncFn(Arc<World>)) {
    tracing_subscriber::fmt()
        .without_time()
        .with_env_filter(EnvFilter::from_default_env())
        .with_test_writer()
        .try_init()
        .ok();
    let chosen = std::env::var("SEEDS").ok().map(|text| {
        let (first, end) = text.split_once("..").expect("SEEDS is a range");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let findings: Vec<_> = chosen.unwrap_or(seeds).filter_map(|seed| play(seed, &schedule)).collect();
    assert!(findings.is_empty(), "{} went wrong: {:#?}", findings.len(), &findings[..findings.len().min(5)]);
}

async fn until_stored(world: &World, key: &str) {
    while !world.request(key, Fate::Stored).await {
        sleep(world.any_replica().coordinator.retry_after()).await;
    }
}

/// Sends one Service in one of the ways that people and controllers do.
async fn client(world: &World, key: &str) {
    sleep(up_to(STORM_MS)).await;
    match fastrand::u8(..8) {
        0 => _ = world.request(key, Fate::RefusedEarly).await,
        1 => _ = world.request(key, Fate::RefusedLate).await,
        2 => _ = tokio::join!(biased; world.request(key, Fate::RefusedLate), world.request(key, Fate::Stored)),
        3 => _ = world.etcd().put(SERVICES, key, service(key, "ClusterIP")),
        4 => {
            world.request(key, Fate::Stored).await;
            world.delete(key);
        }
        _ => {}
    }
    until_stored(world, key).await;
}

async fn bad_day(world: Arc<World>) {
    let day = fastrand::choice(DAYS).unwrap();
    let faults = (0..fastrand::usize(1..=4)).map(async |_| {
        sleep(up_to(STORM_MS)).await;
        fastrand::choice(day).unwrap().strike(&world);
    });
    tokio::join!(biased; join_all(faults), join_all(KEYS.map(|key| client(&world, key))));
    while world.replicas().iter().any(|replica| replica.coordinator.readiness().is_err()) {
        sleep(Duration::from_secs(1)).await;
    }
}

#[test]
fn no_address_is_given_twice_and_every_request_is_answered_once_the_faults_stop() {
    check(0..2_000, bad_day);
}

/// Another namespace retries as many Services as the pool has addresses, for ever.
async fn starvation(world: &World, fate: Fate) {
    let greedy = (0..POOL).map(async |number| {
        loop {
            world.request(&format!("greedy/s{number}"), fate).await;
            sleep(up_to(1_000)).await;
        }
    });
    let modest = async {
        sleep(Duration::from_secs(3)).await;
        until_stored(world, "modest/web").await;
    };
    tokio::select! {
        biased;
        () = modest => {}
        _ = join_all(greedy) => unreachable!(),
    }
}

#[test]
fn no_namespace_starves_another() {
    for fate in [Fate::RefusedLate, Fate::RefusedEarly] {
        check(0..50, async |world| starvation(&world, fate).await);
    }
}

#[test]
fn the_ip_address_of_an_earlier_service_of_another_type_ends_no_claim() {
    check(0..50, async |world| {
        world.refuse_another_type(KEYS[0]);
        sleep(Duration::from_secs(1)).await;
        join_all(KEYS.map(|key| until_stored(&world, key))).await;
    });
}
