//! One request at a time.

use std::time::Instant;

use serde_json::{Value, json};
use vipam_e2e::{Host, HostKind, MetalLb, Reply, eventually, has_status};

use crate::chart::Point;
use crate::rig::{Rig, review, routed};
use crate::workload::{new_service, settings, stored_service};
use crate::{medians, table, timed};

const METALLB_CLASS: &str = "example.com/metallb";

/// The median time that each host takes to answer `review`, sent straight to it.
fn answer_times(rig: &Rig, hosts: &[Host], review: &Value, rounds: usize) -> Vec<f64> {
    let clients: Vec<_> = hosts.iter().map(|host| host.client(&rig.plane)).collect();
    medians(hosts.len(), rounds, |case| {
        timed(|| {
            let reply = clients[case].post(hosts[case].kind.route(), review).ok();
            assert_eq!(reply["response"]["allowed"], true, "case {case}: {reply}\n{}", hosts[case].process.log());
        })
    })
}

pub fn allocation(rig: &Rig, host: &HostKind, size: usize) -> Vec<Point> {
    let mut cases = vec![
        ("accept everything", "accept", "auto"),
        ("floor", "floor", "auto"),
        ("typed first-free", "first_free", "auto"),
        ("vipam", "vipam", "auto"),
        ("floor, exposed", "floor", "exposed"),
        ("vipam, exposed", "vipam", "exposed"),
    ];
    if rig.has_candidate {
        cases.extend([("candidate", "candidate", "auto"), ("candidate, exposed", "candidate", "exposed")]);
    }
    let hosts = rig.hosts(cases.iter().map(|(_, module, scan)| (host, *module, settings(scan))));
    let times = answer_times(rig, &hosts, &review(&new_service("default", "new")), 51);
    let row = |(index, (name, _, scan)): (usize, &(&str, &str, &str))| {
        let time = times[index];
        let floor = times[if *scan == "auto" { 1 } else { 4 }];
        vec![name.to_string(), format!("{time:.2}"), format!("{:.2}", time / floor), format!("{:.1}", times[2] / time)]
    };
    table(
        &[&format!("One allocation on {}", host.name()), "ms", "times the floor", "times faster than first-free"],
        cases.iter().enumerate().map(row),
    );

    let charted: &[usize] = if matches!(host, HostKind::Webhook(_)) { &[3] } else { &[2, 3, 5] };
    charted
        .iter()
        .map(|index| Point {
            series: format!("{} on {}", cases[*index].0, host.name()),
            size,
            milliseconds: times[*index],
        })
        .collect()
}

/// From a create until the client knows the address.
pub fn creates(rig: &Rig, kinds: &[HostKind], metallb: Option<&MetalLb>) {
    let modules = |kind: &HostKind| {
        let own: &[_] = match kind {
            // Whatever lists Services gets a claim, so this floor has the write of the Lease too.
            HostKind::Webhook(_) => &[("floor", "auto")],
            HostKind::PolicyServer(..) => &[("vipam", "all"), ("guard_floor", "auto"), ("guard_floor", "exposed")],
        };
        [("vipam", "auto"), ("vipam", "exposed"), ("accept", "auto")].iter().chain(own)
    };
    let cases: Vec<_> =
        kinds.iter().flat_map(|kind| modules(kind).map(move |&(module, scan)| (kind, module, scan))).collect();
    let hosts = rig.hosts(cases.iter().map(|(kind, module, scan)| (*kind, *module, settings(scan))));
    let mut routes = Vec::new();
    for (host, &(kind, module, scan)) in hosts.iter().zip(&cases) {
        let name = format!("{}, {module}, scan: {scan}", kind.name());
        if matches!(kind, HostKind::PolicyServer(..)) && module != "accept" {
            routes.push((format!("{name}, with the recheck"), module, (host, true)));
        }
        routes.push((name, module, (host, false)));
    }
    rig.register(&routes.iter().map(|(.., route)| *route).collect::<Vec<_>>());
    let whole = rig.as_the_chart_runs_it(routes.len(), &settings("auto"));
    routes.push(("vipam-webhook, as the chart runs it".into(), "vipam", (&whole, false)));
    // With a class of its own, MetalLB leaves the other cases' Services and the stored ones alone.
    let controller = metallb.map(|metallb| metallb.start(&rig.plane, Some(METALLB_CLASS)));
    if kinds.iter().any(|kind| matches!(kind, HostKind::PolicyServer(..))) {
        rig.wait_until_services_are_old();
    }
    let api = &rig.plane.api;
    let mut changes =
        api.watch("/api/v1/namespaces/default/services?watch=true&resourceVersion=0&labelSelector=bench%3Dmetallb");

    let mut names = vec!["bare create".to_owned()];
    names.extend(routes.iter().map(|(name, ..)| name.clone()));
    names.extend(controller.as_ref().map(|_| "MetalLB's controller".to_owned()));
    let mut number = 0;
    let times = medians(names.len(), 101, |case| {
        number += 1;
        let name = format!("timed-{number}x");
        let mut service = routed(new_service("default", &name), case.checked_sub(1));
        let time = if case > routes.len() {
            service["spec"]["loadBalancerClass"] = METALLB_CLASS.into();
            service["metadata"]["labels"]["bench"] = "metallb".into();
            timed(|| {
                api.create(&service).ok();
                changes.find(|changed| changed["metadata"]["name"] == name && has_status(changed)).unwrap();
            })
        } else {
            let allocates = case > 0 && routes[case - 1].1 == "vipam";
            // The API server's repair loop can bring back the IPAddress of a deleted Service, which looks like a create.
            let is_held_up = |reply: &Reply| reply.message().contains("on its way to");
            eventually("it is stored", || {
                let (start, reply) = (Instant::now(), api.create(&service));
                if is_held_up(&reply) {
                    println!("not timed: {}", reply.message());
                    return None;
                }
                let time = start.elapsed();
                assert_eq!(reply.ok()["spec"]["loadBalancerIP"].is_string(), allocates);
                Some(time)
            })
        };
        api.delete(&format!("default/{name}")).ok();
        // Every host hears of the delete, and that must not be charged to the next case.
        std::thread::sleep(std::time::Duration::from_millis(15));
        time
    });
    let theirs = times.last().filter(|_| controller.is_some());
    let row = |(name, time): (String, &f64)| {
        let against_metallb = theirs.map_or("not measured".into(), |theirs| format!("{:.2}", time / theirs));
        vec![name, format!("{time:.2}"), format!("{:.2}", time / times[0]), against_metallb]
    };
    table(
        &["From a create to its address", "ms", "times bare", "times MetalLB"],
        names.into_iter().zip(&times).map(row),
    );
}

/// Both modules get the same settings, so the host's cost of sending them is on both sides.
pub fn without_lookup(rig: &Rig, host: &HostKind) {
    let pool =
        |number: usize| json!({"name": format!("team-{number}"), "addresses": [format!("2001:db8:{number:x}::/64")]});
    let all_settings =
        [settings("auto"), json!({"clusterIPFamilies": ["IPv6"], "pools": (0..1_000).map(pool).collect::<Value>()})];
    let hosts = rig.hosts(
        all_settings.iter().flat_map(|settings| ["accept", "vipam"].map(|module| (host, module, settings.clone()))),
    );

    let update = |object: Value| {
        let mut review = review(&object);
        (review["request"]["operation"], review["request"]["oldObject"]) = ("UPDATE".into(), stored_service(0));
        review
    };
    let mut announced = stored_service(0);
    announced["metadata"]["annotations"]["kube-vip.io/vipHost"] = "node-1".into();
    let requests = [
        ("a ClusterIP create", review(&stored_service(1))),
        ("kube-vip's update", update(announced)),
        ("a replace, which is patched", update(new_service("team-0", "release-0"))),
    ];
    let row = |(name, review): &(&str, Value)| {
        let times = answer_times(rig, &hosts, review, 301);
        let cell = |pair: &[f64]| format!("{:.2} ms, {:.2} times", pair[1], pair[1] / pair[0]);
        [name.to_string()].into_iter().chain(times.chunks(2).map(cell)).collect()
    };
    table(
        &[&format!("No lookup on {}, against accept everything", host.name()), "1 pool", "1,000 pools"],
        requests.iter().map(row),
    );
}
