//! Requests of every shape, interleaved step by step with stale lists and the API server's two allocators.
//!
//! A duplicate fails the test unless it is one of the races that docs/uniqueness.md lists as open.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::history::address;
use crate::naive::addresses;
use crate::support::{Manifest, World, lb};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Assignment,
    Request(u8),
    Keyed,
    /// A NodePort Service becomes a LoadBalancer.
    Update,
    /// An exported manifest, with its own ClusterIP.
    Restore(u8),
}

#[derive(Clone, Debug)]
struct Shape {
    kind: Kind,
    first_port: u16,
    node_ports: &'static str,
    families: &'static str,
    numbered: bool,
}

impl Shape {
    /// Each has a namespace of its own, so no two may share.
    fn manifest(&self, number: usize) -> Manifest {
        let name = if self.numbered { format!("node{}", number % 16) } else { "web".into() };
        let service = lb(&format!("n{number}/{name}")).ports(&self.first_port.to_string());
        let service = match self.node_ports {
            "none" => service.spec("allocateLoadBalancerNodePorts: false"),
            "pinned" => service.spec(&format!("ports: [{{port: {}, nodePort: {}}}]", self.first_port, 30_000 + number)),
            _ => service,
        };
        match self.kind {
            Kind::Assignment | Kind::Update => service.spec(self.families),
            Kind::Keyed => service.spec(self.families).sharing("k"),
            Kind::Request(last) => service.ips(&address(last)),
            Kind::Restore(last) => service.exported(&address(last)).spec(&format!("clusterIPs: [10.96.0.{number}]")),
        }
    }

    /// The port that its ClusterIP stands for, if it may share.
    fn shared_port(&self) -> Option<u16> {
        matches!(self.kind, Kind::Request(_) | Kind::Keyed).then_some(self.first_port)
    }

    fn gets_a_cluster_ip(&self) -> bool {
        !matches!(self.kind, Kind::Update | Kind::Restore(_))
    }
}

#[derive(Clone, Debug)]
enum Step {
    Admit(Shape),
    /// The API server takes an admitted request one step further: to its ClusterIPs, or into storage.
    Advance(usize),
    CatchUp,
    Delete(usize),
    /// A stored Service leaves its address and keeps its ClusterIP.
    Leave(usize),
    RepairLeaks,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let kind = prop_oneof![
        6 => Just(Kind::Assignment),
        2 => (1..5u8).prop_map(Kind::Request),
        2 => Just(Kind::Keyed),
        1 => Just(Kind::Update),
        1 => (1..5u8).prop_map(Kind::Restore),
    ];
    let families = select(&["", "", "ipFamilies: [IPv6]", "ipFamilyPolicy: RequireDualStack"][..]);
    let shape = (kind, select(&[80, 80, 22][..]), select(&["open", "none", "pinned"][..]), families, any::<bool>())
        .prop_map(|(kind, first_port, node_ports, families, numbered)| Shape {
            kind,
            first_port,
            node_ports,
            families,
            numbered,
        });
    let step = prop_oneof![
        8 => shape.prop_map(Step::Admit),
        14 => (0..9usize).prop_map(Step::Advance),
        1 => Just(Step::CatchUp),
        1 => (0..9usize).prop_map(Step::Delete),
        1 => (0..9usize).prop_map(Step::Leave),
        1 => Just(Step::RepairLeaks),
    ];
    prop::collection::vec(step, 10..60)
}

#[derive(Debug)]
struct Racer {
    shape: Shape,
    admitted: Manifest,
    /// The numbers of the steps.
    admitted_at: usize,
    stored_at: usize,
    has_cluster_ips: bool,
    /// The LoadBalancers in its list.
    saw: Vec<String>,
}

struct Race {
    world: World,
    in_flight: Vec<Racer>,
    stored: Vec<Racer>,
    /// The steps at which a ClusterIP that racers may walk past was freed.
    freed_at: Vec<usize>,
}

impl Race {
    fn admit(&mut self, now: usize, shape: Shape) {
        let sent = shape.manifest(now + 2);
        if shape.kind == Kind::Update {
            assert!(self.world.finish(sent.clone().spec("type: NodePort")));
        }
        let outcome = self.world.review(&sent, self.world.services.get(&sent.key()));
        let listed = self.world.listed().values().filter(|service| !addresses(service).is_empty());
        let saw = listed.map(Manifest::key).collect();
        if outcome.denial.is_none() {
            let admitted = outcome.service;
            self.in_flight.push(Racer { shape, admitted, admitted_at: now, stored_at: 0, has_cluster_ips: false, saw });
        }
    }

    fn advance(&mut self, now: usize, mut racer: Racer) -> Result<(), String> {
        if !racer.has_cluster_ips {
            racer.has_cluster_ips = self.world.allocate_cluster_ips(&racer.admitted);
            if racer.has_cluster_ips {
                self.in_flight.push(racer);
            }
        } else if self.world.finish(racer.admitted.clone()) {
            let held = addresses(&racer.admitted);
            let mut holders = self.stored.iter().filter(|first| !addresses(&first.admitted).is_disjoint(&held));
            if let Some(first) = holders.find(|first| !self.is_open_race(first, &racer)) {
                return Err(format!("duplicate: {first:#?} {racer:#?}"));
            }
            self.stored.push(Racer { stored_at: now, ..racer });
        }
        Ok(())
    }

    fn is_open_race(&self, first: &Racer, second: &Racer) -> bool {
        if second.saw.contains(&first.admitted.key()) {
            return false;
        }
        let (one, other) = (&first.shape, &second.shape);
        let covered = if first.stored_at < second.admitted_at {
            // The second reads the address's ClusterIP, and if it may share, the one for its first port.
            one.gets_a_cluster_ip() && (one.shared_port().is_none() || one.shared_port() == other.shared_port())
        } else {
            one.gets_a_cluster_ip() && other.gets_a_cluster_ip() && one.shared_port() == other.shared_port()
        };
        let between = first.admitted_at.min(second.admitted_at)..first.admitted_at.max(second.admitted_at);
        !covered || self.freed_at.iter().any(|step| between.contains(step))
    }
}

fn run(settings: &str, steps: Vec<Step>) -> Result<(), String> {
    let pool = "{name: lan, addresses: [192.0.2.1-192.0.2.4, '2001:db8::1-2001:db8::3']}";
    let mut world = World::new(&format!("{{{settings}, pools: [{pool}]}}"));
    world.stall_list();
    let mut race = Race { world, in_flight: Vec::new(), stored: Vec::new(), freed_at: Vec::new() };
    let take = |racers: &mut Vec<Racer>, index: usize| Some(racers.remove(index.checked_rem(racers.len())?));
    let mut left = Vec::new();
    for (now, step) in steps.into_iter().enumerate() {
        match step {
            Step::Admit(shape) => race.admit(now, shape),
            Step::Advance(index) => {
                take(&mut race.in_flight, index).map_or(Ok(()), |racer| race.advance(now, racer))?
            }
            Step::CatchUp => race.world.stall_list(),
            Step::Leave(index) => {
                if let Some(racer) = take(&mut race.stored, index) {
                    race.world.patch(&racer.admitted.key(), |service| service.spec("type: ClusterIP")).admitted();
                    left.push(racer);
                }
            }
            Step::Delete(index) => {
                if let Some(racer) = take(&mut left, index) {
                    race.world.delete(&racer.admitted.key());
                    race.freed_at.push(now);
                } else if let Some(racer) = take(&mut race.stored, index) {
                    race.world.delete(&racer.admitted.key());
                }
            }
            Step::RepairLeaks => {
                race.world.unstored.retain(|_, key| race.in_flight.iter().any(|racer| racer.admitted.key() == *key));
            }
        }
    }
    Ok(())
}

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn only_the_listed_races_give_duplicates(order in select(&["spread", "random", "ascending"][..]), steps in steps()) {
        run(&format!("order: {order}"), steps).map_err(TestCaseError::fail)?;
    }
}

#[test]
fn without_the_cluster_ip_guard_the_model_finds_more() {
    let mut runner = TestRunner::new(config());
    let mut histories = (0..50).map(|_| steps().new_tree(&mut runner).unwrap().current());
    assert!(histories.any(|steps| run("clusterIPGuard: false", steps).is_err()));
}
