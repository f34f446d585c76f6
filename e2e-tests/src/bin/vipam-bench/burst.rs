//! 500 creates from 16 clients, until every Service has its address.

use std::time::Duration;

use vipam_e2e::{Api, HostKind, MetalLb, eventually, has_status, in_parallel};

use crate::rig::{Rig, routed};
use crate::workload::{new_service, settings};
use crate::{table, timed};

const CREATES: usize = 500;
const ROUNDS: usize = 5;

/// The time until all have their address.
fn burst(api: &Api, host: Option<usize>, all_served: impl Fn()) -> Duration {
    let create = |number: usize| {
        let service = routed(new_service("default", &format!("burst-{number}x")), host);
        assert!((0..100).any(|_| api.create(&service).succeeded()), "a create keeps failing");
    };
    let time = timed(|| {
        in_parallel(16, CREATES, create);
        all_served();
    });
    in_parallel(16, CREATES, |number| api.delete(&format!("default/burst-{number}x")).ok());
    time
}

/// Polls the last Service before it lists them all, so that waiting takes little from the controller.
fn wait_for_statuses(api: &Api) {
    let last = format!("default/burst-{}x", CREATES - 1);
    eventually("MetalLB reaches the last", || has_status(&api.service(&last).body).then_some(()));
    eventually("MetalLB has served all", || api.load_balancers().iter().all(has_status).then_some(()));
}

pub fn measure(rig: &Rig, kinds: &[HostKind], metallb: Option<&MetalLb>) {
    let api = &rig.plane.api;
    let mut cases: Vec<(String, Box<dyn Fn() -> Duration>)> =
        vec![("bare create".into(), Box::new(|| burst(api, None, || {})))];
    for kind in kinds {
        let modules: &[_] = match kind {
            HostKind::PolicyServer(..) => &[("vipam", true), ("vipam", false)],
            HostKind::Webhook(_) => &[("vipam", false), ("accept", false)],
        };
        for &(module, rechecks) in modules {
            let name = format!("{}, {module}{}", kind.name(), if rechecks { ", with the recheck" } else { "" });
            let sample = move || {
                let hosts = rig.hosts([(kind, module, settings("auto"))]);
                rig.register(&[(&hosts[0], rechecks)]);
                burst(api, Some(0), || {})
            };
            cases.push((name, Box::new(sample)));
        }
    }
    if let Some(metallb) = metallb {
        let sample = || {
            let _controller = metallb.start(&rig.plane, None);
            burst(api, None, || wait_for_statuses(api))
        };
        cases.push(("MetalLB's controller".into(), Box::new(sample)));
    }

    // The cases take turns, so that drift hits them alike.
    let rounds = [(); ROUNDS].map(|()| cases.iter().map(|(_, sample)| sample()).collect::<Vec<_>>());
    let rate = |(index, (name, _)): (usize, &(String, _))| {
        let mut times = rounds.each_ref().map(|round| round[index]);
        times.sort();
        (name.clone(), CREATES as f64 / times[ROUNDS / 2].as_secs_f64())
    };
    let rates: Vec<_> = cases.iter().enumerate().map(rate).collect();
    let metallb = metallb.and(rates.last()).map(|(_, rate)| *rate);

    let row = |(name, rate): &(String, f64)| {
        let against_metallb = metallb.map_or("not measured".into(), |theirs| format!("{:.2}", rate / theirs));
        vec![name.to_string(), format!("{rate:.0}"), format!("{:.2}", rate / rates[0].1), against_metallb]
    };
    table(&["A burst of 500", "a second", "times bare", "times MetalLB"], rates.iter().map(row));
}
