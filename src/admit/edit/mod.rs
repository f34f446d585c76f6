//! A request shows only two whole Services, the stored one and the new one. It does not say what the user changed, and
//! much of both is vipam's own writing. This stage works that out once. No later stage reads the stored Service.

mod comparison;
mod held;
mod result;

use std::collections::BTreeSet;

use self::comparison::Comparison;
use self::held::Held;
pub(crate) use self::result::{ExternalIps, Families, Field, Kind, Origin, Traffic};
use crate::cluster::View;
use crate::input::request::Change;
use crate::model::ownership::{Applied, Conventions, Notes, Traces, Written, older_services};
use crate::model::reply::{Warning, near_misses};
use crate::model::sharing::{Obstacle, Terms, introduced_obstacle, select_the_same_pods};
use crate::model::{AddressList, Item, PeerAnnotations, PeerValue, Service, UnreadableValue};

/// Whether vipam serves the Service, or has to clean up after it because it stops being a LoadBalancer.
pub(crate) fn concerns_vipam(change: &Change, view: &View) -> bool {
    let leaves = |previous: &Service| {
        view.settings.serves(previous) && !previous.terminating && !change.incoming.is_load_balancer()
    };
    view.settings.serves(&change.incoming) || change.previous.as_ref().is_some_and(leaves)
}

pub(crate) struct Edit<'a> {
    pub kind: Kind,
    /// There is no old object. An update can also be of [`Kind::Create`], if it makes the Service served.
    pub is_create: bool,
    pub was_served: bool,
    pub is_terminating: bool,
    pub held: Held<'a>,
    /// If it is `Kept`, only the items that the manifest has.
    pub annotation: Field<AddressList>,
    pub load_balancer_ip: Field<&'a Item>,
    pub external_ips: ExternalIps,
    /// What a replace drops of these two is `Carried`: vipam puts it back, and that makes it vipam's.
    pub lease: Field<&'a str>,
    pub interface: Field<&'a str>,
    pub traffic: Traffic,
    pub families: Families,
    /// The peers' lists of addresses that the Service did not have beside its address.
    pub new_peer_addresses: Vec<&'a PeerValue>,
    /// The same for their names of pools.
    pub new_peer_pools: Vec<&'a PeerValue>,
    /// Whether the Service has no address, or only ones in its status that it is leaving.
    pub starts_afresh: bool,
    /// The trace of the manifest before this one.
    applied_before: &'a Applied,
    comparison: Comparison<'a>,
}

impl<'a> Edit<'a> {
    pub fn of(change: &'a Change, traces: &'a Traces, view: &View) -> Self {
        let (incoming, previous) = (&change.incoming, change.previous.as_ref());
        let stored = previous.filter(|previous| view.settings.serves(previous));
        let peers = view.settings.coverage.peers;
        let comparison = Comparison::new(incoming, stored, traces, peers, view);
        let (held, annotation) = (Held::of(stored, previous), comparison.annotation());

        // A Service that leaves the addresses which another allocator put in its status asks for what a new one would.
        let leaves_status = incoming.reassign.iter().flatten().any(|left| held.status.contains(left));
        let starts_afresh = held.items.is_empty() && (held.status.is_empty() || leaves_status);
        let peer_before = if starts_afresh { PeerAnnotations::NONE } else { &held.served.peer };
        // `vipam.io/pool` and the user's address annotation each keep the peers' pools from counting, until they go.
        let frees_peer_pool = (incoming.pool.is_none() && held.served.pool.is_some())
            || (comparison.notes().overruled_pool && annotation == Field::Dropped);
        let pools_before = if frees_peer_pool { PeerAnnotations::NONE } else { peer_before };
        Self {
            kind: comparison.kind,
            is_create: previous.is_none(),
            was_served: stored.is_some(),
            is_terminating: held.previous.terminating,
            annotation,
            load_balancer_ip: comparison.load_balancer_ip(),
            external_ips: comparison.external_ips(),
            lease: comparison.lease(),
            interface: comparison.interface(),
            traffic: comparison.traffic(),
            families: comparison.families(held.previous),
            new_peer_addresses: incoming.peer(peers).new_addresses(peer_before),
            new_peer_pools: incoming.peer(peers).new_pools(pools_before),
            starts_afresh,
            held,
            applied_before: &traces.stored,
            comparison,
        }
    }

    /// What the manifest behind the request is known to have.
    pub fn applied(&self) -> &Applied {
        self.comparison.applied
    }

    pub fn notes(&self) -> &Notes {
        self.comparison.notes()
    }

    /// How an item came into the annotation, if the request leaves that as it is or is the first to have one.
    pub fn origin(&self, item: &Item) -> Origin {
        match self.held.items {
            [] => self.comparison.origin_of_sent(item),
            _ => self.comparison.origin_of_held(self.held.served, item),
        }
    }

    /// Whether the request has `item` only because it is an old export, or says to leave it.
    pub fn is_leftover(&self, item: &Item) -> bool {
        self.comparison.is_leftover(item)
    }

    /// Whether the user asked for the address that the Service has. Otherwise vipam or another allocator chose it.
    pub fn was_requested(&self) -> bool {
        let Comparison { incoming, ours_on_stored, peers, .. } = &self.comparison;
        // A patch drops only what a manifest had, even if that was vipam's value too.
        let drops_annotation =
            self.kind == Kind::Edit && self.annotation == Field::Dropped && incoming.assigned.is_some();
        let was_in_manifest =
            drops_annotation || !self.applied_before.items.is_empty() || self.applied_before.has_field;
        let is_requested = || !ours_on_stored.requested(self.held.served, *peers).is_empty();
        self.notes().was_requested || (!self.drops_pin() && (was_in_manifest || is_requested()))
    }

    /// Whether a replace drops an empty `vipam.io/assigned` that the user had set. It is put back, and changes nothing.
    fn drops_pin(&self) -> bool {
        // vipam sets one only beside the user's `spec.loadBalancerIP`.
        let is_users = self.held.load_balancer_ip == self.comparison.ours_on_stored.load_balancer_ip.as_ref();
        self.kind == Kind::Replace && self.held.is_pinned && is_users
    }

    /// Whether `field` is one that vipam has removed for the annotation's sake, and the manifest still has.
    pub fn repeats_removed_field(&self, field: &Item) -> bool {
        match &self.notes().removed_field {
            Some(removed) => *removed == field.to_string(),
            None => self.was_served && older_services::has_lost_field(self.held.served, self.applied_before),
        }
    }

    /// Whether an update takes away something that may have come before another request.
    pub fn withdraws_request(&self) -> bool {
        let Comparison { incoming, peers, .. } = self.comparison;
        let drops_peer = !self.held.served.peer(peers).new_addresses(&incoming.peer).is_empty();
        let drops_field = self.annotation == Field::Dropped || self.load_balancer_ip == Field::Dropped;
        (drops_field && !self.drops_pin()) || self.leaves_named_pool() || drops_peer
    }

    /// Whether a peer's annotation names addresses that it did not name before, even on a Service that has none.
    pub fn adds_peer_addresses(&self) -> bool {
        let Comparison { incoming, peers, .. } = self.comparison;
        !incoming.peer(peers).new_addresses(&self.held.served.peer).is_empty()
    }

    /// Whether an update names another pool than the stored Service does.
    pub fn names_another_pool(&self) -> bool {
        match &self.comparison.incoming.pool {
            _ if !self.was_served => false,
            Some(pool) => self.held.served.pool.as_ref() != Some(pool),
            None => !self.new_peer_pools.is_empty(),
        }
    }

    /// Whether an update names no pool, or another, where the stored Service names one.
    pub fn leaves_named_pool(&self) -> bool {
        let (Comparison { incoming, peers, .. }, stored) = (&self.comparison, self.held.served);
        (stored.pool.is_some() && stored.pool != incoming.pool)
            || !stored.peer(*peers).new_pools(&incoming.peer).is_empty()
    }

    pub fn asks_nothing_new(&self) -> bool {
        self.was_served && self.comparison.incoming.asks_nothing_new(self.held.served, self.comparison.peers)
    }

    /// Whether an update can affect whom the Service may share with.
    pub fn changes_sharing_terms(&self) -> bool {
        self.was_served && self.comparison.incoming.changes_sharing_terms(self.held.served, self.comparison.peers)
    }

    pub fn has_new_consent(&self) -> bool {
        !self.was_served || self.comparison.incoming.changes_consent(self.held.served, self.comparison.peers)
    }

    /// What the update puts between the Service and another `holder` of its address.
    pub fn new_obstacle(&self, holder: &Service, terms: impl FnOnce([&Service; 2]) -> Terms<'a>) -> Option<Obstacle> {
        introduced_obstacle(&terms([self.held.served, holder]), self.held.served, self.comparison.incoming, holder)
    }

    pub fn selected_the_same_pods(&self, other: &Service) -> bool {
        select_the_same_pods(self.held.served, other)
    }

    pub fn new_unreadable_values(&self) -> impl Iterator<Item = &UnreadableValue> {
        self.comparison.incoming.unreadable.iter().filter(|value| !self.held.served.unreadable.contains(value))
    }

    pub fn new_near_misses(&self) -> Vec<Warning> {
        near_misses(self.comparison.incoming, self.comparison.stored, self.comparison.peers)
    }

    /// The request's Service with the stored addresses in place of its own. `None` if it has those already.
    pub fn with_stored_addresses(&self) -> Option<Service> {
        let (incoming, stored) = (self.comparison.incoming, self.held.served);
        let known: BTreeSet<_> = self.held.previous.external_ips.iter().collect();
        let kept = incoming.external_ips.iter().filter(|entry| known.contains(entry));
        (!incoming.has_same_addresses(stored)).then(|| Service {
            annotation: stored.annotation.clone(),
            assigned: stored.assigned.clone(),
            record: stored.record.clone(),
            load_balancer_ip: stored.load_balancer_ip.clone(),
            external_ips: kept.chain(&stored.external_ips).copied().collect(),
            ..incoming.clone()
        })
    }

    /// `vipam.io/written` for `service`, on which vipam now has written `ours`.
    pub fn record(&self, ours: &Written, service: &Service, conventions: &dyn Conventions) -> Option<String> {
        let before = self.comparison.stored.map(|stored| (stored, &self.comparison.ours_on_stored));
        ours.record(service, before, conventions)
    }
}
