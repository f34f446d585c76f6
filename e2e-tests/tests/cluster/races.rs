//! Many clients at once.

use std::time::{Duration, Instant};

use serde_json::json;
use vipam_e2e::{
    Api, ControlPlane, Fleet, HostKind, Lab, Recheck, SlowWebhook, eventually, in_parallel, load_balancer,
};

use crate::replicas::through_faults;
use crate::shapes::{RACERS, SETTINGS, Shape};
use crate::tally::{MENDING, NUMBERED, Tally, UNNUMBERED, patiently};
use crate::{duplicates, holdings};

/// 16 clients create 200 Services in 254 addresses. Returns how many retries each needed.
fn burst(api: &Api) -> Vec<usize> {
    let retries = in_parallel(16, 200, |number| {
        let stored = |attempt: &usize| {
            std::thread::sleep(Duration::from_millis(10) * *attempt as u32);
            let reply = api.create(&load_balancer(&format!("default/s{number}"), ""));
            let is_race =
                ["is already allocated", "is being given out"].iter().any(|text| reply.message().contains(text));
            assert!(reply.succeeded() || is_race, "{reply:?}");
            reply.succeeded()
        };
        (0..100).find(stored).expect("a retry succeeds")
    });
    println!("{} needed a retry, {} duplicates", retries.iter().filter(|count| **count > 0).count(), duplicates(api));
    assert!(holdings(api).values().all(|address| address.starts_with("192.0.2.")));
    retries
}

/// A host that, like Kubewarden without the recheck, does nothing to keep requests apart.
fn forgetful(settings: &str) -> Lab {
    let lab = Lab::install(ControlPlane::start(1), HostKind::from_environment("--remember=0"), settings);
    Recheck::unregister(&lab);
    lab
}

#[test]
fn the_guard_alone_prevents_duplicates() {
    let lab = forgetful("cidr-global: 192.0.2.0/24");
    burst(&lab.api);
    assert_eq!(duplicates(&lab.api), 0);
}

#[test]
fn without_the_guard_the_same_run_finds_duplicates() {
    let lab = forgetful("{raceGuard: off, order: ascending, cidr-global: 192.0.2.0/24}");
    burst(&lab.api);
    assert!(duplicates(&lab.api) > 0);
}

#[test]
fn one_webhook_replica_needs_no_retry_even_in_ascending_order() {
    let settings = "{order: ascending, pools: [{name: lan, addresses: 192.0.2.0/24}]}";
    let lab = Lab::install(ControlPlane::start(1), HostKind::webhook(""), settings);
    assert_eq!(burst(&lab.api), [0; 200]);
    assert_eq!(duplicates(&lab.api), 0);
}

#[test]
fn the_guards_keep_every_plain_shape_apart_and_a_numbered_chart_installs_the_first_time() {
    // In a fixed order, every round is a race for one address.
    let mut lab = forgetful(&SETTINGS.replacen('{', "{order: ascending, ", 1));
    Shape::prepare(&lab.api);
    for shape in Shape::GUARDED.into_iter().chain([Shape::Moves]) {
        let tally = Tally::of(&lab, shape, 5);
        assert!(tally.broken.is_empty() && !tally.refused.is_empty(), "{shape:?}: {tally:?}");
    }
    lab.configure(SETTINGS);
    Recheck::unregister(&lab);
    assert_eq!(Tally::of_chart(&lab, NUMBERED, 5), Tally::default());
}

const ROUNDS: usize = 100;

fn print(host: &str, case: &str, rounds: usize, tally: &Tally) {
    let [broken, refused] = [&tally.broken, &tally.refused].map(Vec::len);
    let left = broken - tally.mended.len();
    let slowest = tally.mended.iter().max().map_or(String::new(), |time| format!(" (the slowest took {time:.1?})"));
    println!(
        "| {host} | {case} | {rounds} rounds | {broken} with a duplicate or over quota | {left} left after {MENDING:?}{slowest} | {refused} refused |"
    );
}

fn measure(host: &str, plane: &ControlPlane, shape: Shape) -> Tally {
    let tally = Tally::of(plane, shape, ROUNDS);
    print(host, &format!("{shape:?}"), ROUNDS, &tally);
    let allowed = if Shape::UNGUARDED.contains(&shape) { tally.mended.len() } else { 0 };
    assert_eq!(tally.broken.len(), allowed, "{:?}", tally.broken);
    tally
}

fn measure_charts(host: &str, plane: &ControlPlane) {
    let [numbered, unnumbered] = [NUMBERED, UNNUMBERED].map(|names| Tally::of_chart(plane, names, ROUNDS));
    print(host, "numbered chart", ROUNDS, &numbered);
    print(host, "unnumbered chart", ROUNDS, &unnumbered);
    assert_eq!((numbered.broken, unnumbered.broken), (Vec::new(), Vec::new()));
}

/// Has the memory show that every address of the pool `lan` has had a holder, as it soon does in a small pool.
fn use_up_the_memory(api: &Api) {
    let record = || api.get("/api/v1/namespaces/vipam/configmaps/vipam-memory").body["data"]["holders"].to_string();
    let keys: Vec<_> = (0..16).map(|number| format!("default/past{number}x")).collect();
    for key in &keys {
        let service = load_balancer(key, "spec: {ipFamilyPolicy: RequireDualStack}");
        eventually("it is stored", || patiently(|| api.create(&service)).succeeded().then_some(()));
    }
    eventually("all are recorded", || (record().matches(" -").count() == 32).then_some(()));
    keys.iter().for_each(|key| _ = api.delete(key).ok());
    eventually("all are released", || (!record().contains(" -")).then_some(()));
    // Hosts keep the ConfigMap for five seconds.
    std::thread::sleep(Duration::from_secs(6));
}

fn has_policy_server() -> bool {
    let found = HostKind::policy_server().is_some();
    if !found {
        println!("NOT MEASURED: Kubewarden. Set POLICY_SERVER to its policy-server binary.");
    }
    found
}

fn on_kubewarden(workers: usize, settings: &str) -> Option<Lab> {
    has_policy_server().then_some(())?;
    let lab = Lab::install(ControlPlane::start(1), HostKind::policy_server_with(workers), settings);
    Shape::prepare(&lab.api);
    Some(lab)
}

/// This and the following print the figures of docs/uniqueness.md.
#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_kubewarden_with_the_defaults() {
    let Some(lab) = on_kubewarden(2, SETTINGS) else { return };
    measure("policy-server, empty memory", &lab, Shape::Plain);
    let _reconciler = lab.start_reconciler();
    use_up_the_memory(&lab.api);
    Shape::all().for_each(|shape| _ = measure("policy-server", &lab, shape));
    measure_charts("policy-server", &lab);
}

/// Sharing keys meet most often. Their rate in 100 rounds varies by a quarter with the keys' names, so this takes more.
#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_kubewarden_how_often_sharing_keys_are_refused() {
    const MANY: usize = 10 * ROUNDS;
    let Some(lab) = on_kubewarden(2, SETTINGS) else { return };
    let _reconciler = lab.start_reconciler();
    use_up_the_memory(&lab.api);
    for shape in [Shape::DualStackKeys, Shape::KeysOnBothProtocols, Shape::KeysOnOtherPorts] {
        let tally = Tally::of(&lab, shape, MANY);
        print("policy-server", &format!("{shape:?}"), MANY, &tally);
        assert!(tally.broken.is_empty(), "{:?}", tally.broken);
        assert!(tally.refused.len() * 100 <= MANY * RACERS * 15, "{shape:?} is refused more than 15 times in 100");
    }
}

#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_kubewarden_with_the_module_alone() {
    if !has_policy_server() {
        return;
    }
    let lab = crate::alone::lab(Some(&SETTINGS.replace("memory: {namespace: vipam, name: vipam-memory}, ", "")));
    for shape in Shape::GUARDED.into_iter().chain(Shape::RECHECKED) {
        let tally = Tally::of(&lab, shape, ROUNDS);
        print("the module alone", &format!("{shape:?}"), ROUNDS, &tally);
        assert!(tally.broken.is_empty() || !Shape::GUARDED_ALONE.contains(&shape), "{:?}", tally.broken);
    }
}

/// In a fixed order, all five updates want one address.
#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_kubewarden_how_fast_duplicates_are_mended() {
    let Some(lab) = on_kubewarden(2, &SETTINGS.replacen('{', "{order: ascending, ", 1)) else { return };
    let _reconciler = lab.start_reconciler();
    measure("policy-server, ascending", &lab, Shape::TurnsInTwoNamespaces);
}

#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_kubewarden_beside_a_slow_webhook() {
    for workers in [2, 8] {
        let Some(lab) = on_kubewarden(workers, SETTINGS) else { return };
        let _reconciler = lab.start_reconciler();
        let _slow = SlowWebhook::register(&lab, Duration::from_millis(500), json!({}));
        let host = format!("{workers} workers, a webhook of 0.5 s");
        let refused = measure(&host, &lab, Shape::Plain).refused;
        let timeouts = refused.iter().filter(|refusal| refusal.contains("on its way to")).count();
        println!("{host}: {timeouts} of those refusals were for the wait, and the rest for a common address");
        assert_eq!(measure(&host, &lab, Shape::Locked), Tally::default());
    }
}

#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_kubewarden_after_an_outage_of_the_api_server() {
    let Some(mut lab) = on_kubewarden(2, SETTINGS) else { return };
    let service = load_balancer("default/web", "");
    for seconds in [0, 10, 30, 60] {
        lab.api.create(&service).ok();
        lab.api.delete("default/web").ok();
        lab.plane.servers[0].interrupt(Duration::from_secs(seconds));
        let ready = Instant::now();
        let mut last_refusal = Duration::ZERO;
        while ready.elapsed() < Duration::from_secs(20) + last_refusal {
            if !(lab.api.create(&service).succeeded() && lab.api.delete("default/web").succeeded()) {
                last_refusal = ready.elapsed();
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        println!("after an outage of {seconds} s, creates were refused for {last_refusal:.1?}");
    }
}

#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_the_webhook() {
    let mut fleet = Fleet::start(3, SETTINGS);
    let _reconciler = fleet.start_reconciler();
    let (rounds, tallies) = through_faults(&mut fleet, ROUNDS);
    Shape::all().zip(&tallies).for_each(|(shape, tally)| print("three replicas", &format!("{shape:?}"), rounds, tally));
    measure_charts("three replicas", &fleet);
    assert!(tallies.iter().all(|tally| *tally == Tally::default()), "{tallies:?}");
}
