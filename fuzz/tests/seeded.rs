//! The fuzz targets' entry points, on their seeds and on quick, seeded mutations of them.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Values that have the wrong type, or lie at an edge.
const STRANGE: &[&str] = &[
    "null",
    "true",
    "-1",
    "1e99",
    "[]",
    "{}",
    "[[]]",
    r#""""#,
    r#""\u001b[2J\n""#,
    r#""0.0.0.0/0""#,
    r#""::/0""#,
    r#""::""#,
    r#""255.255.255.255""#,
    r#""ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/127""#,
    r#""192.0.2.1,192.0.2.1""#,
    r#""1-1""#,
];

/// Replaces whole values, which keeps most mutants well-formed enough to get past the syntax.
fn mutate(seed: &str, edits: &[(Index, Option<&str>, Index)]) -> String {
    let mut pieces: Vec<_> = seed.split_inclusive([':', ',', '[', ']', '{', '}', '\n']).map(str::to_owned).collect();
    for (place, strange, other) in edits {
        let body = |piece: &str| piece.trim_end_matches([':', ',', '[', ']', '{', '}', '\n']).len();
        let donor = other.get(&pieces).clone();
        let piece = place.get_mut(&mut pieces);
        piece.replace_range(..body(piece), strange.map_or(&donor[..body(&donor)], |value| value));
    }
    pieces.concat()
}

fn check(target: &str, entry: fn(&[u8])) {
    let seeds: Vec<_> =
        fs::read_dir(format!("seeds/{target}")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.iter().for_each(|seed| entry(seed));
    let mut seeds: Vec<_> = seeds.iter().map(|seed| String::from_utf8_lossy(seed).into_owned()).collect();
    seeds.sort();

    let edits = prop::collection::vec((any::<Index>(), prop::option::of(select(STRANGE)), any::<Index>()), 1..3);
    let mut runner = TestRunner::new(Config {
        cases: 1_000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    });
    let test = |(seed, edits): (String, Vec<_>)| {
        entry(mutate(&seed, &edits).as_bytes());
        Ok(())
    };
    runner.run(&(select(seeds), edits), test).unwrap();
}

#[test]
fn settings() {
    check("settings", vipam_fuzz::settings);
}

#[test]
fn addresses() {
    check("addresses", vipam_fuzz::addresses);
}

#[test]
fn request() {
    check("request", vipam_fuzz::request);
}

#[test]
fn list() {
    check("list", vipam_fuzz::list);
}

#[test]
fn import() {
    check("import", vipam_fuzz::import);
}
