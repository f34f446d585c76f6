//! Squares the lock with the addresses that charts and controllers will ask for.
//!
//! A pin does not show the name of its Service. A reservation for another Service, or for only one of two that share the
//! address, would get that Service denied. A Service that asks for its address needs no reservation, since `onRequest`
//! keeps the address free for it. So an entry stays only where it cannot be in the way.

use std::collections::BTreeMap;
use std::net::IpAddr;

use vipam::{ServiceKey, listed};

use super::state::{Resolution, State};
use crate::load::documents::strings;
use crate::load::repository::pins::Pin;

/// Helm puts this on every object of a release.
const RELEASE_NAME: &str = "meta.helm.sh/release-name";

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    /// The Service has the name of the pin's object in a label or an annotation.
    Own,
    Possible,
    Other,
}

#[derive(PartialEq)]
enum Verdict {
    Keep,
    /// `onRequest` takes the place of the entry.
    Drop,
    Conflict,
}

/// One address that is reserved for one Service.
struct Entry<'a> {
    state: &'a State<'a>,
    owner: &'a ServiceKey,
    address: IpAddr,
    /// The Service's labels and annotations, if it is known.
    metadata: Vec<(String, String)>,
}

pub fn square(state: &State, result: &mut Resolution) {
    if state.pins.is_empty() {
        return;
    }
    let before = result.lock.owners();
    for (&address, owners) in &before {
        for owner in owners.iter().filter(|owner| Entry::new(state, owner, address).is_being_left(&before)) {
            result
                .warnings
                .push(format!("the pin of {owner} has changed; lock with --cluster once it has left {address}"));
            result.lock.remove(owner, address);
            result.lock.on_request.insert(address.to_string());
        }
    }

    let in_lock = result.lock.owners();
    for (&address, pins) in &state.pins {
        let in_settings = state.running.owners(address);
        let owners = in_lock.get(&address).map_or(in_settings, Vec::as_slice);
        let entries: Vec<_> = owners.iter().map(|owner| Entry::new(state, owner, address)).collect();
        let verdicts = |pin| entries.iter().map(move |entry| entry.verdict(pin, pins.len()));
        // Sharers in several namespaces may have nothing but their reservations to let them.
        let is_one_namespace = owners.iter().all(|owner| owner.namespace == owners[0].namespace);

        if let Some(pin) = pins.iter().find(|pin| !owners.is_empty() && verdicts(pin).all(|it| it == Verdict::Conflict))
        {
            result.errors.push(format!(
                "{} asks for {address}, which is locked for {}; give one of them another address",
                pin.title,
                listed(owners)
            ));
        } else if let Some([one, other]) = rivals(pins).filter(|_| is_one_namespace) {
            result
                .errors
                .push(format!("{} and {} both ask for {address}, in different namespaces", one.title, other.title));
        } else if is_one_namespace && pins.iter().any(|pin| verdicts(pin).all(|verdict| verdict == Verdict::Drop)) {
            owners.iter().for_each(|owner| result.lock.remove(owner, address));
        }
    }
}

/// Two releases whose Services could not share the address.
fn rivals(pins: &[Pin]) -> Option<[&Pin; 2]> {
    let mut closed =
        pins.iter().filter(|pin| pin.is_release && pin.namespace.is_some() && !pin.invites_other_namespaces);
    let first = closed.next()?;
    Some([first, closed.find(|other| other.namespace != first.namespace)?])
}

impl<'a> Entry<'a> {
    fn new(state: &'a State, owner: &'a ServiceKey, address: IpAddr) -> Self {
        let manifest = state.candidates.get(owner).and_then(|candidate| candidate.manifest.clone());
        let object = manifest.unwrap_or_else(|| state.running.object(owner));
        let metadata = ["labels", "annotations"].iter().flat_map(|map| strings(&object["metadata"][map])).collect();
        Self { state, owner, address, metadata }
    }

    fn has_manifest(&self) -> bool {
        self.state.candidates.get(self.owner).is_some_and(|candidate| candidate.manifest.is_some())
    }

    /// Whether the Service asks for the address by itself. If it is not in sight, the last lock shows that something did.
    fn is_requested(&self) -> bool {
        match self.state.candidates.get(self.owner) {
            Some(candidate) => candidate.requested.contains(&self.address),
            None => self.state.inputs.old.has_on_request(self.address),
        }
    }

    fn is_in_namespace_of(&self, pin: &Pin) -> bool {
        pin.namespace.as_ref().is_none_or(|namespace| *namespace == self.owner.namespace)
    }

    fn relation(&self, pin: &Pin) -> Relation {
        let is_from_helm = self.metadata.iter().any(|(key, _)| key == RELEASE_NAME);
        let has_its_name = !pin.name.is_empty() && self.metadata.iter().any(|(_, value)| *value == pin.name);
        let is_named = has_its_name && (self.is_in_namespace_of(pin) || !self.has_manifest());
        // A release can have a controller make a Service elsewhere, so its namespace counts only against an old entry.
        let is_new = self.is_requested() && !self.state.inputs.old.has(self.owner, self.address);
        match pin {
            _ if is_named && (self.is_requested() || !self.has_manifest()) => Relation::Own,
            _ if self.has_manifest() => Relation::Other,
            Pin { is_release: true, .. } if is_from_helm || !(self.is_in_namespace_of(pin) || is_new) => {
                Relation::Other
            }
            _ => Relation::Possible,
        }
    }

    /// `pins` is the number of pins that name the address.
    fn verdict(&self, pin: &Pin, pins: usize) -> Verdict {
        let is_unambiguous = pins == 1 && !pin.is_one_of_several && (self.is_in_namespace_of(pin) || !pin.is_release);
        let may_share = self.is_in_namespace_of(pin) || pin.invites_other_namespaces;
        match self.relation(pin) {
            Relation::Other if self.is_requested() && may_share => Verdict::Drop,
            Relation::Other => Verdict::Conflict,
            _ if self.has_manifest() || is_unambiguous || !self.is_requested() => Verdict::Keep,
            _ => Verdict::Drop,
        }
    }

    /// Whether its chart no longer pins the address, and pins another that no Service of that chart has yet.
    fn is_being_left(&self, owners: &BTreeMap<IpAddr, Vec<ServiceKey>>) -> bool {
        let was_pinned = self.state.inputs.old.has_on_request(self.address);
        let is_its_pin = |pin: &Pin| match self.relation(pin) {
            Relation::Own => true,
            Relation::Possible => was_pinned,
            Relation::Other => false,
        };
        let is_unclaimed = |address: IpAddr, pin: &Pin| {
            let mut owners = owners.get(&address).into_iter().flatten();
            owners.all(|owner| Entry::new(self.state, owner, address).relation(pin) == Relation::Other)
        };
        let pins = &self.state.pins;
        !self.has_manifest()
            && self.is_requested()
            && pins.get(&self.address).into_iter().flatten().all(|pin| self.relation(pin) == Relation::Other)
            && pins.iter().any(|(address, pins)| {
                address.is_ipv4() == self.address.is_ipv4()
                    && pins.iter().any(|pin| is_its_pin(pin) && is_unclaimed(*address, pin))
            })
    }
}
