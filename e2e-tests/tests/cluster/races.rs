//! Many clients at once.

use std::time::Duration;

use vipam_e2e::{Api, ControlPlane, HostKind, Lab, in_parallel, load_balancer};

use crate::{duplicates, holdings};

/// 16 clients create 200 Services in 254 addresses. Returns how many retries each needed.
fn burst(api: &Api) -> Vec<usize> {
    let retries = in_parallel(16, 200, |number| {
        let stored = |attempt: &usize| {
            std::thread::sleep(Duration::from_millis(10) * *attempt as u32);
            let reply = api.create(&load_balancer(&format!("default/s{number}"), ""));
            assert!(reply.succeeded() || reply.message().contains("provided port is already allocated"), "{reply:?}");
            reply.succeeded()
        };
        (0..100).find(stored).expect("a retry succeeds")
    });
    println!("{} needed a retry, {} duplicates", retries.iter().filter(|count| **count > 0).count(), duplicates(api));
    assert!(holdings(api).values().all(|address| address.starts_with("192.0.2.")));
    retries
}

/// A host that, like Kubewarden, does nothing to keep requests apart.
fn forgetful(keys: &str) -> Lab {
    let settings = format!("{{pools: [{{name: lan, addresses: 192.0.2.0/24}}], {keys}}}");
    Lab::install(ControlPlane::start(1), HostKind::from_environment("--remember=0"), &settings)
}

#[test]
fn the_guard_alone_prevents_duplicates() {
    let lab = forgetful("");
    burst(&lab.api);
    assert_eq!(duplicates(&lab.api), 0);
}

#[test]
fn without_the_guard_the_same_run_finds_duplicates() {
    let lab = forgetful("raceGuard: off, order: ascending");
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
