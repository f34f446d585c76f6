//! Random histories of one Service's manifest, under each way to apply it, against the four rules.
//!
//! What a manifest names is found by creating it in a cluster that lacks the Service.

use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use vipam::names::{ADDRESSES, ASSIGNED, INTERFACE, LEASE, POOL};

use crate::support::{Manifest, Outcome, Release, Tool, World, lb};

const KEY: &str = "shop/web";
const TAKEN: &str = "192.0.2.9";
const POOLS: [(&str, [&str; 2]); 2] = [("lan", ["192.0.2.", "2001:db8::"]), ("public", ["203.0.113.", "2001:db8:1::"])];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Annotation,
    Field,
    Peer(&'static str),
    ExternalIps,
}

#[derive(Clone, Copy, Debug)]
enum Address {
    These(&'static str),
    /// What the Service has when the manifest is written.
    Current,
    FirstOfCurrent,
}

#[derive(Clone, Debug)]
struct Draft {
    requests: Vec<(Way, Address)>,
    pool: Option<(&'static str, &'static str)>,
    families: &'static str,
    extra: &'static str,
}

fn draft() -> impl Strategy<Value = Draft> {
    let peers = ["metallb.io/loadBalancerIPs", "lbipam.cilium.io/ips"].map(Way::Peer);
    let way = select([&[Way::Annotation, Way::Annotation, Way::Field, Way::ExternalIps][..], &peers].concat());
    let these = ["192.0.2.1", "192.0.2.5", "192.0.2.6", "203.0.113.5", "2001:db8::5", "192.0.2.5,2001:db8::6", TAKEN];
    let address = prop_oneof![4 => select(these.to_vec()).prop_map(Address::These), 1 => Just(Address::Current), 1 => Just(Address::FirstOfCurrent)];
    let pool = (select(&[POOL, "metallb.io/address-pool"][..]), select(&["lan", "public"][..]));
    let families = select(&["SingleStack", "SingleStack", "SingleStack", "PreferDualStack", "RequireDualStack"][..]);
    let extra = select(&["", "", "", "", "port", "local", "lease", "interface", "key", "label", "internal"][..]);
    (prop::collection::vec((way, address), 0..3), weighted(0.25, pool), families, extra)
        .prop_map(|(requests, pool, families, extra)| Draft { requests, pool, families, extra })
}

impl Draft {
    fn manifest(&self, current: &[String]) -> Manifest {
        self.written_over(lb(KEY), current)
    }

    fn written_over(&self, base: Manifest, current: &[String]) -> Manifest {
        let mut manifest = base.families(self.families).spec("externalTrafficPolicy: Cluster, selector: {app: web}");
        for (way, address) in &self.requests {
            let addresses: Vec<&str> = match address {
                Address::These(list) => list.split(',').collect(),
                Address::Current => current.iter().map(String::as_str).collect(),
                Address::FirstOfCurrent => current.iter().map(String::as_str).take(1).collect(),
            };
            manifest = match way {
                _ if addresses.is_empty() => manifest,
                Way::Annotation => manifest.ips(&addresses.join(",")),
                Way::Field => manifest.field(addresses[0]),
                Way::Peer(annotation) => manifest.annotate(annotation, addresses.join(",")),
                Way::ExternalIps => manifest.merge(json!({"spec": {"externalIPs": addresses}})),
            };
        }
        if let Some((annotation, name)) = self.pool {
            manifest = manifest.annotate(annotation, name);
        }
        match self.extra {
            "port" => manifest.ports("80 443"),
            "local" => manifest.spec("externalTrafficPolicy: Local"),
            "lease" => manifest.annotate(LEASE, "mine"),
            "interface" => manifest.annotate(INTERFACE, "bond0"),
            "key" => manifest.sharing("alone"),
            "label" => manifest.label("team", "shop"),
            "internal" => manifest.spec("type: ClusterIP"),
            _ => manifest,
        }
    }
}

fn list(service: &Manifest, annotation: &str) -> Vec<String> {
    service.annotation(annotation).into_iter().flat_map(|text| text.split(',')).map(String::from).collect()
}

fn is_load_balancer(service: &Manifest) -> bool {
    service.0["spec"]["type"] == "LoadBalancer"
}

/// All that vipam may write.
fn written(service: &Manifest) -> Value {
    let annotations = service.0["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    let labels = service.0["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    json!([annotations, labels, service.0["spec"]["loadBalancerIP"], service.0["spec"]["externalIPs"]])
}

/// A manifest, and what a create would make of it.
#[derive(Clone)]
struct Version {
    manifest: Manifest,
    created: Outcome,
    /// The addresses that it names and would get.
    named: Vec<String>,
    pool: Option<&'static str>,
}

impl Version {
    /// Whether a create is denied, or under `onConflict: reassign` would be.
    fn is_refused(&self) -> bool {
        self.created.denial.is_some() || self.created.warnings.iter().any(|warning| warning.contains("in place of"))
    }

    fn asks_for_addresses(&self) -> bool {
        let text = self.manifest.0.to_string();
        POOLS.iter().flat_map(|(_, prefixes)| prefixes).any(|prefix| text.contains(prefix))
    }

    fn names_only_in_external_ips(&self) -> bool {
        let rest = self.manifest.clone().spec("externalIPs: null").0.to_string();
        self.named.iter().all(|address| !rest.contains(address))
    }
}

#[derive(Clone)]
struct History {
    /// The cluster without the Service.
    empty: World,
    world: World,
    release: Release,
    last: Option<Version>,
    /// Whether a manifest has named the address that the Service has.
    was_requested: bool,
}

impl History {
    fn addresses(&self) -> Vec<String> {
        let stored = self.world.services.get(KEY).filter(|stored| is_load_balancer(stored));
        stored.map(|stored| list(stored, ADDRESSES)).unwrap_or_default()
    }

    fn version(&self, draft: &Draft) -> Version {
        let manifest = draft.manifest(&self.addresses());
        let created = self.empty.review(&manifest, None);
        let mut named = list(&created.service, ADDRESSES);
        named.retain(|address| !list(&created.service, ASSIGNED).contains(address));
        named.retain(|_| created.denial.is_none() && is_load_balancer(&manifest));
        Version { manifest, created, named, pool: draft.pool.map(|(_, name)| name) }
    }

    /// Helm 3 leaves no trace of a value that the Service has already, so vipam sees a manifest without it.
    fn is_blind(&self) -> bool {
        [ADDRESSES, "loadBalancerIP", "externalIPs", LEASE].iter().any(|key| self.release.hides(key))
    }

    /// Returns whether it was admitted, and seen for what it is.
    fn apply(&mut self, version: &Version) -> bool {
        let before = self.addresses();
        let outcome = self.release.apply(&mut self.world, &version.manifest);
        if let Some(denial) = &outcome.denial {
            assert!(version.is_refused() || self.is_blind(), "a create would be admitted, but: {denial}");
            return false;
        }
        let is_seen = !self.is_blind();
        if is_seen {
            self.an_edit_decides(version, &before, &outcome);
            self.twice_is_once(version);
            self.what_it_names_is_pinned(version);
        } else {
            self.settles(version);
        }
        let stored = &self.world.services[KEY];
        let is_requested =
            |address: &String| version.named.contains(address) && !list(stored, ASSIGNED).contains(address);
        self.was_requested =
            self.addresses().iter().any(is_requested) || (self.was_requested && self.addresses() == before);
        self.last = Some(version.clone()).filter(|_| is_seen);
        is_seen
    }

    fn twice_is_once(&mut self, version: &Version) {
        let first = written(&self.world.services[KEY]);
        let again = self.release.apply(&mut self.world, &version.manifest);
        assert_eq!(written(&again.admitted().service), first, "applied again");
    }

    /// The second apply shows the value. From then on the manifest is denied as a create would be, or changes nothing.
    fn settles(&mut self, version: &Version) {
        match self.release.apply(&mut self.world, &version.manifest).denial {
            Some(denial) => assert!(version.is_refused(), "applied again: {denial}"),
            None if self.release.clone().apply(&mut self.world, &version.manifest).denial.is_none() => {
                self.twice_is_once(version)
            }
            None => assert!(version.is_refused()),
        }
    }

    fn an_edit_decides(&self, version: &Version, before: &[String], outcome: &Outcome) {
        let now = self.addresses();
        if before.is_empty() || !is_load_balancer(&version.manifest) {
            return assert!(version.named.iter().all(|address| now.contains(address)));
        }
        let Some(last) = &self.last else { return };
        for address in version.named.iter().filter(|address| !now.contains(address)) {
            // An entry of externalIPs does not take the place of an address that nobody asked for.
            assert!(version.names_only_in_external_ips(), "it names {address}, and got {now:?}");
            if !last.manifest.0["spec"]["externalIPs"].to_string().contains(address) {
                assert!(!self.was_requested, "it names {address} in place of another, and got {now:?}");
                outcome.warns(address);
            }
        }
        if version.asks_for_addresses() {
            return;
        }
        match POOLS.iter().find(|(name, _)| version.pool == Some(name) && version.pool != last.pool) {
            Some((name, prefixes)) => {
                let is_inside = |address: &String| prefixes.iter().any(|prefix| address.starts_with(prefix));
                assert!(!now.is_empty() && now.iter().all(is_inside), "it names the pool {name}, and got {now:?}");
            }
            None if version.pool.is_some() => {}
            None => {
                let is_narrowed = version.manifest.0["spec"]["ipFamilyPolicy"] == "SingleStack"
                    && last.manifest.0["spec"]["ipFamilyPolicy"] != "SingleStack";
                let is_kept = |address: &String| now.contains(address) || (is_narrowed && address.contains(':'));
                assert!(before.iter().all(is_kept), "it names nothing, and went from {before:?} to {now:?}");
            }
        }
    }

    fn what_it_names_is_pinned(&self, version: &Version) {
        let assigned = list(&self.world.services[KEY], ASSIGNED);
        for address in self.addresses() {
            let is_pinned = self.world.is_pinned(KEY, &address);
            if version.named.contains(&address) {
                assert!(is_pinned || !assigned.contains(&address), "reconcile would move {address}");
            } else if !version.asks_for_addresses() {
                assert!(!is_pinned, "nothing names {address}");
            }
        }
    }

    fn a_rollback_works(mut self, first: &Version, had: &[String]) {
        if !first.is_refused() && self.apply(first) {
            let now = self.addresses();
            let mut named = first.named.iter().filter(|address| had.contains(address));
            assert!(named.all(|address| now.contains(address)), "rolled back to {had:?}, and got {now:?}");
        }
    }
}

fn run(tool: Tool, [reassigns, writes_field, mirrors, has_interfaces]: [bool; 4], drafts: &[Draft]) -> History {
    let pool = |(name, [four, six]): (&str, [&str; 2])| json!({"name": name, "addresses": format!("{four}1-{four}9, {six}1-{six}9"), "autoAssign": name == "lan", "interface": has_interfaces.then_some(name)});
    let settings = json!({
        "order": "ascending",
        "pools": POOLS.map(pool),
        "onConflict": if reassigns { "reassign" } else { "reject" },
        "writeLoadBalancerIP": writes_field,
        "writeExternalIPs": mirrors,
    });
    let partner = lb("shop/ssh").ips("192.0.2.6").ports("22").spec("selector: {app: web}");
    let empty = World::new(&settings.to_string()).with([lb("other/holder").ips(TAKEN), partner]);
    let mut history =
        History { world: empty.clone(), empty, release: tool.release(), last: None, was_requested: false };
    for draft in drafts {
        let had = history.addresses();
        let last = history.last.clone();
        if history.apply(&history.version(draft))
            && let Some(last) = last
        {
            history.clone().a_rollback_works(&last, &had);
        }
    }
    history
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), cases: ProptestConfig::default().cases * 4, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_manifest_means_the_same_whatever_came_before_it(tool in select(&Tool::ALL[..]), settings: [bool; 4], drafts in prop::collection::vec(draft(), 1..12)) {
        run(tool, settings, &drafts);
    }

    #[test]
    fn an_edited_export_is_admitted_twice(tool in select(&Tool::ALL[..]), settings: [bool; 4], drafts in prop::collection::vec(draft(), 1..3), edit in draft()) {
        let mut history = run(Tool::Replace, settings, &drafts);
        let Some(stored) = history.world.services.get(KEY).cloned() else { return Ok(()) };
        let export = edit.written_over(stored.merge(json!({"metadata": {"managedFields": null}})), &history.addresses());
        let mut release = tool.release();
        if release.apply(&mut history.world, &export).denial.is_none() {
            let first = history.addresses();
            let again = release.apply(&mut history.world, &export);
            // An export of a copied field has no record, so its annotation shows only now.
            let annotation_wins = again.admitted().warnings.iter().any(|warning| warning.contains("comes first"));
            assert!(history.addresses() == first || (annotation_wins && export.annotation("vipam.io/written").is_none()));
        }
    }
}
