//! 500 creates from 16 clients, until every Service has its address.

use vipam_e2e::{Api, HostKind, MetalLb, eventually, has_status, in_parallel};

use crate::rig::{Rig, routed};
use crate::workload::{new_service, settings};
use crate::{table, timed};

const CREATES: usize = 500;
const ROUNDS: usize = 3;

/// Services a second, as the median of the rounds.
fn rate(api: &Api, host: Option<usize>, all_served: impl Fn()) -> f64 {
    let create = |number: usize| {
        let service = routed(new_service("default", &format!("burst-{number}")), host);
        assert!((0..100).any(|_| api.create(&service).succeeded()), "a create keeps failing");
    };
    let mut times = [(); ROUNDS].map(|()| {
        let time = timed(|| {
            in_parallel(16, CREATES, create);
            all_served();
        });
        in_parallel(16, CREATES, |number| api.delete(&format!("default/burst-{number}")).ok());
        std::thread::sleep(std::time::Duration::from_secs(2));
        time
    });
    times.sort();
    CREATES as f64 / times[ROUNDS / 2].as_secs_f64()
}

/// Polls the last Service before it lists them all, so that waiting takes little from the controller.
fn wait_for_statuses(api: &Api) {
    let last = format!("default/burst-{}", CREATES - 1);
    eventually("MetalLB reaches the last", || has_status(&api.service(&last).body).then_some(()));
    eventually("MetalLB has served all", || api.load_balancers().iter().all(has_status).then_some(()));
}

pub fn measure(rig: &Rig, kinds: &[HostKind], metallb: Option<&MetalLb>) {
    let api = &rig.plane.api;
    let metallb = metallb.map(|metallb| {
        let _controller = metallb.start(&rig.plane, None);
        rate(api, None, || wait_for_statuses(api))
    });
    let mut rates = vec![("bare create".to_owned(), rate(api, None, || {}))];
    for kind in kinds {
        let cases: &[_] = match kind {
            HostKind::PolicyServer(..) => {
                &[("vipam", true), ("vipam", false), ("guard_floor", true), ("guard_floor", false)]
            }
            HostKind::Webhook(_) => &[("vipam", false), ("accept", false)],
        };
        for &(module, rechecks) in cases {
            let hosts = rig.hosts([(kind, module, settings("all"))]);
            rig.register(&[(&hosts[0], rechecks)]);
            let name = format!("{}, {module}{}", kind.name(), if rechecks { ", with the recheck" } else { "" });
            rates.push((name, rate(api, Some(0), || {})));
        }
    }
    rates.extend(metallb.map(|rate| ("MetalLB's controller".to_owned(), rate)));

    let row = |(name, rate): &(String, f64)| {
        let against_metallb = metallb.map_or("not measured".into(), |theirs| format!("{:.2}", rate / theirs));
        vec![name.to_string(), format!("{rate:.0}"), format!("{:.2}", rate / rates[0].1), against_metallb]
    };
    table(&["A burst of 500", "a second", "times bare", "times MetalLB"], rates.iter().map(row));
}
