//! Random creates of every shape, whose steps interleave in any order, with a list of Services that never catches up.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::{Bakery, Manifest, lb};

const QUOTA: usize = 2;
const SHAPES: [&str; 7] = ["plain", "asks", "key", "partner", "restored", "dual", "internal"];

fn manifest(number: usize, (namespace, shape, last): (&str, &str, u8)) -> Manifest {
    let plain = lb(&format!("{namespace}/s{number}x")).ports(&format!("8{number}"));
    let address = format!("192.0.2.{last}");
    match shape {
        "asks" => plain.field(&address),
        "key" => plain.sharing(&format!("k{number}")),
        "partner" => plain.sharing("common"),
        "restored" => plain.exported(&address).spec(&format!("clusterIPs: [10.96.0.{}]", 10 + number)),
        "dual" => plain.sharing(&format!("k{number}")).families("RequireDualStack"),
        "internal" => plain.spec("type: ClusterIP"),
        _ => plain,
    }
}

enum Step {
    Draw(String),
    Recheck,
    Store,
}

/// Each turn names the racer that takes its next step.
fn run(has_quota: bool, racers: Vec<Manifest>, turns: Vec<usize>) {
    let quota = if has_quota { format!("quota: {{max: {QUOTA}}}") } else { String::new() };
    let bakery = Bakery::new(&format!(
        "pools: [{{name: lan, addresses: [192.0.2.1-192.0.2.4, '2001:db8::1-2001:db8::4'], {quota}}}]"
    ));
    let steps = |service: Manifest| {
        let draws = service.cluster_ips().into_iter().map(Step::Draw);
        (service, draws.chain([Step::Recheck, Step::Store]).collect::<Vec<_>>().into_iter())
    };
    let mut flying: Vec<_> = racers.iter().filter_map(|racer| bakery.mutate(racer)).map(steps).collect();
    for turn in turns.into_iter().chain([0; 32]) {
        let Some(index) = turn.checked_rem(flying.len()) else { break };
        let (service, steps) = &mut flying[index];
        let ending = match steps.next().unwrap() {
            Step::Draw(cluster_ip) if !bakery.draw(service, &cluster_ip) => false,
            Step::Recheck if bakery.recheck(service).is_err() => false,
            Step::Store => true,
            _ => continue,
        };
        bakery.end(&flying.remove(index).0, ending);
    }

    let world = bakery.world.borrow();
    let simulator = world.simulator();
    assert!(!world.services.is_empty(), "all were refused");
    assert!(simulator.duplicates().is_empty(), "{:?}", world.services);
    assert!(simulator.quotas().iter().all(|usage| usage.used <= QUOTA), "{:?}", world.services);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), failure_persistence: None, cases: ProptestConfig::default().cases * 4, ..ProptestConfig::default() })]

    #[test]
    fn no_schedule_of_creates_gives_a_duplicate_or_overshoots_a_quota(
        has_quota: bool,
        shapes in prop::collection::vec((select(&["a", "b"][..]), select(&SHAPES[..]), 1..5u8), 2..7),
        turns in prop::collection::vec(0..60usize, 0..24),
    ) {
        run(has_quota, shapes.into_iter().enumerate().map(|(number, shape)| manifest(number, shape)).collect(), turns);
    }
}
