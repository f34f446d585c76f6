//! The claims that are open, and how far a watch must have come to do without the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::claim::Claim;
use crate::admission::Request;
use crate::cluster::{State, Version};

/// Above this, the namespace with the most claims gets no more. The rest of the room is for the others.
const CROWDED_BYTES: usize = 128 << 10;

/// An object's annotations may have 256 KiB in all.
const FULL_BYTES: usize = 240 << 10;

/// The tries of one name do not see each other, so no quota limits what they claim together. A namespace's doubtful
/// claims have the same limit.
const MAX_TRIES: usize = 4;

/// Their names fit in what [`FULL_BYTES`] leaves.
const MAX_GIVING_WAY: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// A list of Services that has come this far shows the outcome of every claim that was dropped.
    floor: Version,
    claims: Vec<Arc<Claim>>,
    /// Every claim that was dropped for its IPAddresses had ended by this version. No list need come so far.
    #[serde(default)]
    marks_floor: Version,
    #[serde(default)]
    pub giving_way: Option<GivingWay>,
    /// Whether every replica's claims are in it.
    #[serde(skip)]
    pub is_shared: bool,
}

/// Namespaces that get no new claim, since their unfinished ones have kept another namespace waiting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GivingWay {
    /// The id changes whenever somebody is kept waiting again.
    pub id: u64,
    namespaces: BTreeSet<String>,
}

impl Ledger {
    pub fn floor(&self) -> Version {
        self.floor
    }

    /// A version by which every claim that was dropped had ended.
    pub fn past(&self) -> Version {
        self.floor.max(self.marks_floor)
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().map(Arc::as_ref)
    }

    /// The claims that `request` must reckon with beside the `watched` Services.
    ///
    /// A request never sees an earlier try of its own. If a guard refused that try, the retry would step past its nodePort,
    /// and so past what keeps it off the winner's address.
    pub fn open_for(&self, request: &Request, watched: &State) -> Vec<&Claim> {
        self.claims()
            .filter(|claim| !claim.is_of(&request.namespace, &request.name) && claim.ended_at(watched).is_none())
            .collect()
    }

    /// Drops each claim for which `outcome` knows a version that shows it, and raises the floor to that.
    pub fn drop_ended(&mut self, outcome: impl Fn(&Claim) -> Option<Version>) {
        self.claims.retain(|claim| {
            let version = outcome(claim);
            self.floor = self.floor.max(version.unwrap_or(0));
            version.is_none()
        });
    }

    /// Drops the claims of each name for which as many IPAddresses have come and gone as creates were admitted.
    pub fn drop_refused(&mut self, ip_addresses: &State) {
        let refusal = |claim: &Claim| {
            let same = || self.claims().filter(|other| other.is_of(&claim.namespace, &claim.name));
            let after = same().map(|each| each.marks_after).min().flatten()?;
            ip_addresses.come_and_gone(claim.awaits, after, same().map(|each| each.tries).sum())
        };
        let refused: BTreeMap<_, _> = self.claims().filter_map(|claim| Some((claim.id, refusal(claim)?))).collect();
        self.marks_floor = refused.values().copied().fold(self.marks_floor, Version::max);
        self.claims.retain(|claim| !refused.contains_key(&claim.id));
    }

    /// Lowers the floors to the cluster's `current` version. They can only be higher in a copy of another etcd's keys.
    pub fn rebase(&mut self, current: Version) {
        self.floor = self.floor.min(current);
        self.marks_floor = self.marks_floor.min(current);
    }

    /// Notes that claims may have been lost.
    pub fn add_gap(&mut self) {
        self.claims.retain(|claim| !claim.is_gap());
        self.claims.push(Claim::gap().into());
    }

    /// Whether another replica has noted a loss since it was the `earlier` one.
    pub fn has_new_gap(&self, earlier: &Self) -> bool {
        self.claims().any(|claim| claim.is_gap() && !earlier.has(claim))
    }

    /// Those that give way already go on doing so, or two namespaces could take turns at starving a third.
    pub fn give_way(&mut self, namespace: String) {
        let earlier = self.giving_way.take().into_iter().flat_map(|earlier| earlier.namespaces);
        let namespaces = [namespace].into_iter().chain(earlier).take(MAX_GIVING_WAY).collect();
        self.giving_way = Some(GivingWay { id: fastrand::u64(..), namespaces });
    }

    /// Why `request` cannot be decided now, whatever it asks for.
    pub fn obstacle_to(&self, request: &Request) -> Option<&'static str> {
        let Request { namespace, name, .. } = request;
        // An outline shows no key, label or type, which are what the other Services of its namespace go by.
        let is_outline =
            |claim: &Claim| claim.is_outline && claim.namespace == *namespace && !claim.is_of(namespace, name);
        let gives_way = self.giving_way.as_ref().is_some_and(|giving_way| giving_way.namespaces.contains(namespace));
        if self.claims().any(Claim::is_gap) {
            Some("the Lease of claims was deleted or garbled, and the requests that it held may yet be stored")
        } else if self.claims().any(is_outline) {
            Some("a very large Service in this namespace is still being stored")
        } else if gives_way && request.may_be_stored() {
            Some("requests from this namespace that were never stored have kept another waiting, which goes first")
        } else {
            None
        }
    }

    /// Whether something was dropped or lowered since it was the `earlier` one.
    pub fn is_less_than(&self, earlier: &Self) -> bool {
        self.claims.len() < earlier.claims.len()
            || self.floor < earlier.floor
            || self.marks_floor < earlier.marks_floor
            || self.giving_way.is_some() != earlier.giving_way.is_some()
    }

    /// Returns false if there is no room for it. A retry takes the place of an earlier try that claims the same.
    pub fn add(&mut self, claim: Claim) -> bool {
        let is_same = |old: &Arc<Claim>| {
            !claim.name.is_empty() && old.awaits == claim.awaits && old.service.get() == claim.service.get()
        };
        if let Some(old) = self.claims.iter_mut().find(|old| is_same(old)) {
            *old = claim.with_earlier(old).into();
            return true;
        }
        let is_alike = |old: &&Claim| {
            old.is_of(&claim.namespace, &claim.name)
                || (old.is_doubtful && claim.is_doubtful && old.namespace == claim.namespace)
        };
        if self.claims().filter(is_alike).count() >= MAX_TRIES {
            return false;
        }
        let bytes = self.claims().map(Claim::bytes).sum::<usize>() + claim.bytes();
        if bytes > FULL_BYTES || (bytes > CROWDED_BYTES && self.has_most_claims(&claim.namespace)) {
            return false;
        }
        self.claims.push(claim.into());
        true
    }

    /// The same, had the API server refused some of the open requests.
    pub fn without(&self, is_refused: impl Fn(&Claim) -> bool) -> Self {
        let mut rest = self.clone();
        rest.claims.retain(|claim| !is_refused(claim));
        rest
    }

    /// Takes in what `other` knows.
    pub fn merge(&mut self, other: &Self) {
        self.floor = self.floor.max(other.floor);
        self.marks_floor = self.marks_floor.max(other.marks_floor);
        for claim in other.claims() {
            if !self.has(claim) && !self.add(claim.clone()) {
                self.add_gap();
            }
        }
    }

    fn has(&self, claim: &Claim) -> bool {
        self.claims().any(|own| own.id == claim.id)
    }

    fn has_most_claims(&self, namespace: &str) -> bool {
        let mut counts = BTreeMap::<&str, usize>::new();
        for claim in self.claims() {
            *counts.entry(&claim.namespace).or_default() += 1;
        }
        counts.get(namespace) == counts.values().max()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::admission::Verdict;
    use crate::cluster::Cache;
    use crate::cluster::Query;

    fn service(namespace: &str, name: &str, version: Version) -> Value {
        let annotations = json!({"kube-vip.io/loadbalancerIPs": "192.0.2.1"});
        let metadata = json!({"namespace": namespace, "name": name, "uid": name, "annotations": annotations,
            "resourceVersion": version.to_string()});
        json!({"metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}})
    }

    fn create(namespace: &str, name: &str) -> Request {
        Request {
            namespace: namespace.into(),
            name: name.into(),
            object: service(namespace, name, 0),
            ..Request::default()
        }
    }

    struct Replica {
        cache: Cache,
        ledger: Ledger,
    }

    impl Replica {
        fn new() -> Self {
            let cache = Cache::new(Query::services_in(""), Duration::MAX);
            cache.replace_all(Vec::new(), 0);
            Self { cache, ledger: Ledger::default() }
        }

        fn admit(&mut self, request: &Request) -> bool {
            self.ledger.add(Claim::new(request, &Verdict::default(), &self.cache, self.cache.version()).unwrap())
        }

        fn see(&self, service: Value) {
            self.cache.insert(self.cache.item(service));
        }

        fn open_for(&self, name: &str) -> usize {
            self.ledger.open_for(&create("a", name), &self.cache.state()).len()
        }
    }

    #[test]
    fn a_retry_neither_sees_nor_repeats_its_first_try_but_a_generated_name_sees_its_siblings() {
        let mut replica = Replica::new();
        assert!(replica.admit(&create("a", "web")) && replica.admit(&create("a", "web")));
        assert_eq!((replica.open_for("web"), replica.open_for("other")), (0, 1));
        assert!(replica.admit(&create("a", "")));
        assert_eq!(replica.open_for(""), 2);
    }

    #[test]
    fn the_tries_of_one_name_claim_only_a_few_addresses() {
        let mut replica = Replica::new();
        let mut request = create("a", "web");
        let admitted = (1..100).take_while(|last| {
            request.object["metadata"]["annotations"]["kube-vip.io/loadbalancerIPs"] = format!("192.0.2.{last}").into();
            replica.admit(&request)
        });
        assert_eq!(admitted.count(), MAX_TRIES);
    }

    #[test]
    fn a_dropped_claim_raises_the_floor_to_its_outcome() {
        let mut replica = Replica::new();
        replica.admit(&create("a", "web"));
        replica.admit(&create("a", "refused"));
        replica.see(service("a", "web", 7));
        replica.see(service("a", "unrelated", 9));
        replica.ledger.drop_ended(|claim| claim.ended_at(&replica.cache.state()));
        assert_eq!((replica.ledger.floor(), replica.open_for("other")), (7, 1));
    }

    #[test]
    fn a_change_of_an_older_service_of_that_name_does_not_end_a_create() {
        let mut replica = Replica::new();
        replica.see(service("a", "web", 3));
        replica.admit(&create("a", "web"));
        replica.see(service("a", "web", 4));
        replica.cache.remove(&replica.cache.item(service("a", "web", 5)));
        assert_eq!(replica.open_for("other"), 1);
        replica.see(service("a", "web", 6));
        assert_eq!(replica.open_for("other"), 0);
    }

    #[test]
    fn an_update_ends_with_the_next_version() {
        let mut replica = Replica::new();
        replica.admit(&Request { old_object: service("a", "web", 7), ..create("a", "web") });
        replica.see(service("a", "web", 7));
        assert_eq!(replica.open_for("other"), 1);
        replica.see(service("a", "web", 8));
        assert_eq!(replica.open_for("other"), 0);
    }

    #[test]
    fn a_huge_service_is_claimed_in_outline() {
        let mut replica = Replica::new();
        let mut request = create("a", "web");
        request.object["spec"]["ports"] = (1..20_000).map(|port| json!({"port": port})).collect();
        replica.admit(&request);
        let claim = replica.ledger.claims().next().unwrap();
        assert!(claim.is_outline && claim.bytes() < 400 && claim.service.get().contains("192.0.2.1"));
    }

    #[test]
    fn a_flood_is_stopped_while_others_still_get_in() {
        let mut replica = Replica::new();
        let flood = (0..).take_while(|number| replica.admit(&create("flood", &format!("s{number}")))).count();
        assert!((300..500).contains(&flood), "{flood}");
        assert!(replica.admit(&create("quiet", "web")));
        assert!(!replica.admit(&create("flood", "more")));

        (0..).take_while(|number| replica.admit(&create(&format!("n{number}"), "web"))).count();
        assert!(serde_json::to_string(&replica.ledger).unwrap().len() < FULL_BYTES);
    }
}
