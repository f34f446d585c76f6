//! Random settings and histories, checked against a naive model. Seeded; set `PROPTEST_CASES` for a longer run.

mod contested;
mod history;
mod manifests;
mod naive;
mod ownership;
mod races;
mod recheck;
#[path = "../support/mod.rs"]
mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vipam::names::{ASSIGNED, POOL, REASSIGN, SHARING_KEY};

use crate::history::{Config, Step, Wish};
use crate::naive::addresses;
use crate::support::{Manifest, Outcome, World};

/// Checks one admitted or denied request, and that the result, admitted again, stays as it is.
fn apply(world: &mut World, config: &Config, sent: &Manifest, asks: bool) -> Outcome {
    let key = sent.key();
    let before = world.services.get(&key).cloned();
    let could_be_served = naive::has_free_address(world, config, sent);
    if before.is_none() {
        admitted_twice(world, sent);
    }
    let outcome = world.replace(sent.clone());

    if let Some(denial) = &outcome.denial {
        let leaves = sent.annotation(REASSIGN).is_some();
        assert!(!(denial.starts_with("no IPv4 address is free") && could_be_served && !leaves), "not full: {denial}");
        return outcome;
    }
    if let Some(before) = before.filter(|before| !asks && !addresses(before).is_empty()) {
        assert_eq!(outcome.service.addresses(), before.addresses(), "moved unasked");
    }
    let stored = world.services[&key].clone();
    if !addresses(&stored).is_empty() {
        world.review(&stored, Some(&stored)).untouched();
    }
    outcome
}

fn settles(world: &mut World, sent: &Manifest, first: &Outcome) {
    if first.denial.is_some() || addresses(&first.service).is_empty() {
        return;
    }
    let again = world.replace(sent.clone());
    if again.denial.is_none() {
        assert_eq!(again.service.addresses(), first.service.addresses(), "moved when applied again");
        let third = world.replace(sent.clone());
        assert_eq!(third.admitted().service.0["metadata"], again.service.0["metadata"]);
        assert_eq!(third.service.load_balancer_ip(), again.service.load_balancer_ip());
    }
}

/// Races single-stack Services that may not share, or that may and want one port. The other shapes
/// are in `races.rs`.
fn race(world: &mut World, config: &Config, wishes: &[Wish]) {
    let may_share = |racer: &Manifest| {
        let granted = world.review(racer, None).service;
        let asked = granted.addresses().is_some() && granted.annotation(ASSIGNED).is_none_or(str::is_empty);
        let pooled = |pool: &history::PoolConfig| {
            (pool.first..=pool.last).any(|last| granted.addresses() == Some(&history::address(last)))
        };
        let sharing = if config.pools.iter().any(pooled) { config.sharing } else { "key" };
        sharing == "ports" || (sharing == "key" && (asked || racer.annotation(SHARING_KEY).is_some()))
    };
    let racers = wishes
        .iter()
        .enumerate()
        .map(|(index, wish)| wish.manifest(&format!("r{index}")).families("SingleStack").ports("80"));
    let mut racers: Vec<_> = racers.filter(|racer| !world.services.contains_key(&racer.key())).collect();
    let kind = racers.first().is_some_and(may_share);
    racers.retain(|racer| may_share(racer) == kind);
    world.race(racers);
}

/// A second pass of admission, as after another webhook, may only mark a copied `spec.loadBalancerIP` as the user's.
fn admitted_twice(world: &World, sent: &Manifest) {
    let first = world.review(sent, None);
    if first.denial.is_none() && !addresses(&first.service).is_empty() {
        let again = world.review(&first.service, None).admitted().service.clone();
        assert!(
            again == first.service || again == first.service.clone().annotate(ASSIGNED, ""),
            "{} {}",
            first.service.0,
            again.0
        );
    }
}

fn run(mut config: Config, steps: Vec<Step>) {
    let mut world = World::new(&config.settings());
    let mut unshared = config.unshared();
    for step in steps {
        let existing = |index: usize| world.services.values().nth(index % world.services.len().max(1)).cloned();
        match step {
            Step::Apply(name, wish) => {
                let sent = wish.manifest(&format!("s{name}"));
                let stored = world.services.get(&sent.key());
                let same_terms = stored.is_some_and(|stored| {
                    stored.annotation(POOL) == sent.annotation(POOL)
                        && stored.0["spec"]["ipFamilyPolicy"] == sent.0["spec"]["ipFamilyPolicy"]
                        && stored.0["spec"]["type"] == "LoadBalancer"
                });
                let outcome = apply(&mut world, &config, &sent, !same_terms || wish.asks());
                settles(&mut world, &sent, &outcome);
            }
            Step::Patch(index, edit) => {
                if let Some(stored) = existing(index) {
                    let asks = edit.asks() || stored.0["spec"]["type"] != "LoadBalancer";
                    apply(&mut world, &config, &edit.apply(stored), asks);
                }
            }
            Step::Delete(index) => existing(index).into_iter().for_each(|stored| world.delete(&stored.key())),
            Step::EditPools(edited) => {
                config = config.with_pools_of(edited);
                world.configure(&config.settings());
                unshared = &unshared & &config.unshared();
            }
            Step::Race(wishes) => race(&mut world, &config, &wishes),
        }
        naive::assert_no_duplicates(&world, &config, &unshared);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_history_keeps_the_promises(config in history::config(), steps in prop::collection::vec(history::step(), 1..40)) {
        run(config, steps);
    }
}
