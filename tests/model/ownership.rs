//! Random histories of creates, edits, replaces, type changes and restores, against a notebook of what the user wrote.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Manifest, Outcome, World, lb};

const ANNOTATION: &str = "/metadata/annotations/kube-vip.io~1loadbalancerIPs";
const LEASE: &str = "/metadata/annotations/kube-vip.io~1leaseName";
const INTERFACE: &str = "/metadata/annotations/kube-vip.io~1serviceInterface";
const KEY: &str = "/metadata/annotations/vipam.io~1sharing-key";
const POOL: &str = "/metadata/annotations/vipam.io~1pool";
const FIELD: &str = "/spec/loadBalancerIP";
const EXTERNAL_IPS: &str = "/spec/externalIPs";
const TRAFFIC: &str = "/spec/externalTrafficPolicy";
const SELECTOR: &str = "/spec/selector";
const FAMILIES: &str = "/spec/ipFamilyPolicy";
const TYPE: &str = "/spec/type";

const WRITABLE: [&str; 5] = [ANNOTATION, FIELD, EXTERNAL_IPS, LEASE, INTERFACE];

/// The user sets the value at a JSON pointer, or with null removes it.
type Edit = (&'static str, Value);

fn edit() -> impl Strategy<Value = Edit> {
    let of = |pointer: &'static str, values: Value| {
        select(values.as_array().unwrap().clone()).prop_map(move |value| (pointer, value))
    };
    prop_oneof![
        of(ANNOTATION, json!(["192.0.2.1", "192.0.2.2", "198.51.100.1"])),
        of(FIELD, json!(["192.0.2.1", "192.0.2.2", "198.51.100.1", null])),
        of(EXTERNAL_IPS, json!([["192.0.2.1"], ["203.0.113.1"]])),
        of(LEASE, json!(["mine", "kubevip-s0", "vipam-192-0-2-9", null])),
        of(INTERFACE, json!(["eth0", "eth1", "bond0", null])),
        of(KEY, json!(["k", null])),
        of(POOL, json!(["one", "two"])),
        of(TRAFFIC, json!(["Local", "Cluster"])),
        of(SELECTOR, json!([{"app": "a"}, {"app": "b"}])),
        of(FAMILIES, json!(["SingleStack", "PreferDualStack"])),
        of(TYPE, json!(["ClusterIP", "LoadBalancer"])),
    ]
}

fn edited(service: &Manifest, (pointer, value): &Edit) -> Manifest {
    let nest = |value, key: &str| json!({key.replace("~1", "/"): value});
    service.clone().merge(pointer[1..].rsplit('/').fold(value.clone(), nest))
}

fn at(service: &Manifest, pointer: &str) -> Value {
    service.0.pointer(pointer).cloned().unwrap_or_default()
}

#[derive(Clone, Debug)]
enum Step {
    /// Creates the Service from a manifest with these values, or replaces it.
    Apply(u8, Vec<Edit>),
    Patch(u8, Edit),
    /// Deletes the Service, and creates it again from what `kubectl get` showed.
    Restore(u8),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => (0..3u8, prop::collection::vec(edit(), 0..3)).prop_map(|(number, edits)| Step::Apply(number, edits)),
        8 => (0..3u8, edit()).prop_map(|(number, edit)| Step::Patch(number, edit)),
        1 => (0..3u8).prop_map(Step::Restore),
    ]
}

struct History {
    world: World,
    /// By Service and pointer, the values that the user wrote where nothing equal stood.
    notebook: BTreeMap<(String, &'static str), Value>,
}

impl History {
    /// Sends `sent`, in which the user has made `edits`.
    fn send(&mut self, sent: Manifest, edits: &[Edit]) -> Outcome {
        let key = sent.key();
        let before = self.world.services.get(&sent.key()).cloned();
        let outcome = self.world.replace(sent.clone());
        if outcome.denial.is_some() {
            return outcome;
        }
        for (pointer, _) in edits.iter().filter(|(pointer, _)| WRITABLE.contains(pointer)) {
            let mut value = at(&sent, pointer);
            let old = before.as_ref().map(|before| at(before, pointer)).unwrap_or_default();
            // An edit of the interface does not reach the policy, so one that is undone leaves no trace.
            let record = sent.annotation("vipam.io/written").unwrap_or_default();
            if *pointer == INTERFACE && record.contains(&format!(r#""serviceInterface":{value}"#)) {
                self.notebook.remove(&(key.clone(), INTERFACE));
            } else if record.split_once(r#""notes""#).is_some_and(|(_, notes)| notes.contains(&format!(":{value}"))) {
                // It looks just like the last manifest, applied again.
                self.notebook.remove(&(key.clone(), *pointer));
            } else if value != old {
                if let (Some(entries), Some(old)) = (value.as_array_mut(), old.as_array()) {
                    entries.retain(|entry| !old.contains(entry));
                }
                self.notebook.insert((key.clone(), *pointer), value);
            }
        }
        // What the request itself leaves out, the user has removed.
        self.notebook.retain(|(name, pointer), _| *name != key || !at(&sent, pointer).is_null());
        // An edited annotation wins over the field, which kube-vip would no longer read.
        if edits.iter().any(|(pointer, _)| *pointer == ANNOTATION) && at(&outcome.service, FIELD).is_null() {
            self.notebook.remove(&(key.clone(), FIELD));
        }

        let stored = &outcome.service;
        let is_refused_by_kube_vip =
            at(stored, TYPE) == "LoadBalancer" && at(stored, TRAFFIC) == "Local" && !at(stored, LEASE).is_null();
        assert!(!is_refused_by_kube_vip, "kube-vip refuses {}", stored.0);
        for ((_, pointer), written) in self.notebook.iter().filter(|((name, _), _)| *name == key) {
            let now = at(stored, pointer);
            let is_kept = match (written.as_array(), now.as_array()) {
                (Some(entries), Some(kept)) => entries.iter().all(|entry| kept.contains(entry)),
                _ => now == *written,
            };
            assert!(is_kept, "the user wrote {written} at {pointer}: {}", stored.0);
        }
        outcome
    }

    fn patch(&mut self, stored: &Manifest, edit: &Edit) {
        let first = self.send(edited(stored, edit), std::slice::from_ref(edit));
        if first.denial.is_some() {
            return;
        }
        let now = self.world.services[&stored.key()].clone();
        let reverse = self.world.review(&edited(&now, &(edit.0, at(stored, edit.0))), Some(&now));
        if let Some(denial) = reverse.denial {
            assert!(is_excused(stored, edit, &denial), "the reverse of {edit:?} on {} is denied: {denial}", stored.0);
        }
    }

    fn restore(&mut self, stored: &Manifest) {
        self.world.delete(&stored.key());
        let backup = stored.clone().merge(json!({"metadata": {"uid": null}}));
        let outcome = self.send(backup, &[]);
        if outcome.denial.is_some() {
            self.notebook.retain(|(name, _), _| *name != stored.key());
        }
    }
}

/// Some states can be stayed in but not entered, so the way back to them is closed.
fn is_excused(stored: &Manifest, (pointer, _): &Edit, denial: &str) -> bool {
    // Sharers' selectors differ only for a while.
    let had_other_selector = denial.contains("select the same pods");
    // Coming back is checked as a create: a key must lead to its address, and the address must be in the named pool.
    let is_checked_anew = [TYPE, ANNOTATION, FIELD].contains(pointer)
        && (denial.contains("cannot join") || denial.contains("is not in the pool") || denial.contains("is held by"))
        && [KEY, POOL].iter().any(|other| !at(stored, other).is_null());
    had_other_selector || is_checked_anew
}

fn run(mirrors: bool, steps: Vec<Step>) {
    let pools = "[{name: one, addresses: [192.0.2.1-192.0.2.9, '2001:db8::/64'], interface: eth0},
                  {name: two, addresses: [198.51.100.1-198.51.100.9, '2001:db8:1::/64'], interface: eth1}]";
    let world = World::new(&format!("{{order: ascending, writeExternalIPs: {mirrors}, pools: {pools}}}"));
    let mut history = History { world, notebook: BTreeMap::new() };
    for step in steps {
        let stored = |number: u8| history.world.services.get(&format!("a/s{number}")).cloned();
        match step {
            Step::Apply(number, edits) => {
                let plain = lb(&format!("a/s{number}")).ports(&format!("8{number}")).families("SingleStack");
                let plain = plain.spec("selector: {app: a}, externalTrafficPolicy: Cluster");
                history.send(edits.iter().fold(plain, |service, edit| edited(&service, edit)), &edits);
            }
            Step::Patch(number, edit) => stored(number).into_iter().for_each(|stored| history.patch(&stored, &edit)),
            Step::Restore(number) => stored(number).into_iter().for_each(|stored| history.restore(&stored)),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn kube_vip_accepts_every_state_the_users_values_stay_and_edits_can_be_undone(
        mirrors: bool,
        steps in prop::collection::vec(step(), 1..40),
    ) {
        run(mirrors, steps);
    }
}
