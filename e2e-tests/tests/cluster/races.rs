//! Many clients at once.

use std::time::Duration;

use vipam_e2e::{Api, ControlPlane, Fleet, HostKind, Lab, Recheck, in_parallel, load_balancer};

use crate::replicas::through_faults;
use crate::shapes::{NUMBERED, SETTINGS, Shape, Tally, UNNUMBERED};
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
    for shape in Shape::GUARDED {
        let tally = Tally::of(&lab, shape, 5);
        assert!(tally.broken.is_empty() && !tally.refused.is_empty(), "{shape:?}: {tally:?}");
    }
    lab.configure(SETTINGS);
    assert_eq!(Tally::of_chart(&lab, NUMBERED, 5), Tally::default());
}

const ROUNDS: usize = 100;

fn print(host: &str, case: &str, rounds: usize, tally: &Tally) {
    let [broken, refused] = [&tally.broken, &tally.refused].map(Vec::len);
    println!("| {host} | {case} | {rounds} rounds | {broken} with a duplicate or over quota | {refused} refused |");
}

fn measure_charts(host: &str, plane: &ControlPlane) {
    let [numbered, unnumbered] = [NUMBERED, UNNUMBERED].map(|names| Tally::of_chart(plane, names, ROUNDS));
    print(host, "numbered chart", ROUNDS, &numbered);
    print(host, "unnumbered chart", ROUNDS, &unnumbered);
    assert_eq!((numbered, unnumbered.broken), (Tally::default(), Vec::new()));
}

/// This and the next print the table of docs/uniqueness.md.
#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_kubewarden() {
    let Some(kind) = HostKind::policy_server() else {
        return println!("NOT MEASURED: Kubewarden. Set POLICY_SERVER to its policy-server binary.");
    };
    let lab = Lab::install(ControlPlane::start(1), kind, SETTINGS);
    Shape::prepare(&lab.api);
    for shape in Shape::all() {
        let tally = Tally::of(&lab, shape, ROUNDS);
        print("policy-server", &format!("{shape:?}"), ROUNDS, &tally);
        assert!(tally.broken.is_empty() || Shape::UPDATES.contains(&shape), "{:?}", tally.broken);
    }
    measure_charts("policy-server", &lab);
    Recheck::unregister(&lab);
    for shape in Shape::RECHECKED {
        print("without the recheck", &format!("{shape:?}"), ROUNDS, &Tally::of(&lab, shape, ROUNDS));
    }
}

#[test]
#[ignore = "the full measurement runs under `make races`"]
fn measure_on_the_webhook() {
    let mut fleet = Fleet::start(3, SETTINGS);
    let (rounds, tallies) = through_faults(&mut fleet, ROUNDS);
    Shape::all().zip(&tallies).for_each(|(shape, tally)| print("three replicas", &format!("{shape:?}"), rounds, tally));
    measure_charts("three replicas", &fleet);
    assert!(tallies.iter().all(|tally| *tally == Tally::default()), "{tallies:?}");
}
