//! Settings and Services as each release stored them. Every later release must open them.
//!
//! Each Service in the fixture has the manifest that was created, and the object that the API server then had.

use std::fs;

use serde_json::{Value, json};
use vipam::{Service, Settings};

use crate::support::{Manifest, World, yaml};

const FORMATS: [u8; 2] = [1, 2];

fn fixture(format: u8, name: &str) -> Value {
    yaml(&fs::read_to_string(format!("tests/fixtures/format-{format}/{name}")).unwrap())
}

/// The cluster, and each manifest with its stored Service.
fn cluster(format: u8) -> (World, Vec<(Manifest, Manifest)>) {
    let services = fixture(format, "services.json");
    let pair = |each: &Value| (Manifest(each["manifest"].clone()), Manifest(each["stored"].clone()));
    let pairs: Vec<_> = services.as_array().unwrap().iter().map(pair).collect();
    let world =
        World::new(&fixture(1, "settings.yaml").to_string()).with(pairs.iter().map(|(_, stored)| stored.clone()));
    (world, pairs)
}

/// All that vipam may write.
fn written(service: &Manifest) -> Value {
    let metadata = &service.0["metadata"];
    let spec = &service.0["spec"];
    let map = |value: &Value| value.as_object().cloned().unwrap_or_default();
    json!([map(&metadata["annotations"]), map(&metadata["labels"]), spec["loadBalancerIP"], spec["externalIPs"]])
}

#[test]
fn their_settings_are_valid() {
    for name in ["settings.yaml", "kube-vip.yaml", "config-map.yaml"] {
        Settings::parse(&fixture(1, name).to_string()).unwrap();
    }
}

#[test]
fn their_services_need_nothing() {
    for (world, pairs) in FORMATS.map(cluster) {
        let simulator = world.simulator();
        assert!(simulator.duplicates().is_empty() && simulator.split_leases().is_empty());
        for (_, stored) in pairs {
            world.audit(&stored.key()).admitted();
            assert_eq!(simulator.gap(&Service::from_json(&stored.0.to_string()).unwrap()), None, "{}", stored.key());
        }
    }
}

#[test]
fn a_replace_with_the_first_manifest_leaves_each_as_it_was() {
    for (world, pairs) in FORMATS.map(cluster) {
        for (manifest, stored) in pairs {
            let replaced = world.review(&manifest, Some(&stored));
            assert_eq!(written(&replaced.quietly().service), written(&stored));
        }
    }
}

#[test]
fn leaving_takes_each_back_to_its_manifest() {
    for (world, pairs) in FORMATS.map(cluster) {
        for (manifest, stored) in pairs {
            let left = world.review(&stored.clone().spec("type: ClusterIP"), Some(&stored));
            // An empty `vipam.io/assigned` goes on saying that the annotation is the user's.
            let is_pinned = stored.annotation(vipam::names::ASSIGNED) == Some("");
            let expected = if is_pinned { manifest.annotate(vipam::names::ASSIGNED, "") } else { manifest };
            assert_eq!(written(&left.without_lookups().service), written(&expected));
        }
    }
}

#[test]
fn a_backup_is_restored_with_its_addresses_in_either_order() {
    for (_, mut pairs) in FORMATS.map(cluster) {
        for _ in 0..2 {
            let mut world = World::new(&fixture(1, "settings.yaml").to_string());
            for (_, stored) in &pairs {
                world.create(stored.clone()).gets(stored.addresses().unwrap());
            }
            assert!(world.simulator().split_leases().is_empty());
            pairs.reverse();
        }
    }
}
