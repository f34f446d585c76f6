//! What a request does to the stored Service, worked out once. The stages match on it, and compare nothing themselves.

mod comparison;
mod result;

use self::comparison::Comparison;
pub(crate) use self::result::{ExternalIps, Field, Kind, Traffic};
use super::common::allocated::Origin;
use crate::cluster::View;
use crate::input::request::Change;
use crate::model::address::{AddressList, Item};
use crate::model::ownership::{Applied, Conventions, Notes, Traces, Written};
use crate::model::service::{PeerAnnotations, PeerValue, Service};

pub(crate) struct Edit<'a> {
    pub kind: Kind,
    /// If it is `Kept`, only the items that the manifest has.
    pub annotation: Field<AddressList>,
    pub load_balancer_ip: Field<&'a Item>,
    pub external_ips: ExternalIps,
    /// What a replace drops of these two is `Carried`: vipam puts it back, and that makes it vipam's.
    pub lease: Field<&'a str>,
    pub interface: Field<&'a str>,
    pub traffic: Traffic,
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
        let incoming = &change.incoming;
        let stored = change.previous.as_ref().filter(|previous| view.settings.serves(previous));
        let peers = view.settings.coverage.peers;
        let comparison = Comparison::new(incoming, stored, traces, peers, view);

        // One that leaves the addresses which another allocator put in its status asks for what a new one would.
        let leaves_status = |stored: &Service| {
            stored.items().is_empty() && incoming.reassign.iter().flatten().any(|left| stored.status.contains(left))
        };
        let settled = stored.filter(|stored| !stored.is_pending() && !leaves_status(stored));
        let settled_peer = settled.map_or(PeerAnnotations::NONE, |stored| &stored.peer);
        // `vipam.io/pool` and the user's address annotation each keep the peers' pools from counting, until they go.
        let annotation = comparison.annotation();
        let frees_peer_pool = (incoming.pool.is_none() && stored.is_some_and(|stored| stored.pool.is_some()))
            || (comparison.notes().overruled_pool && annotation == Field::Dropped);
        Self {
            kind: comparison.kind,
            annotation,
            load_balancer_ip: comparison.load_balancer_ip(),
            external_ips: comparison.external_ips(),
            lease: comparison.lease(),
            interface: comparison.interface(),
            traffic: comparison.traffic(),
            new_peer_addresses: incoming.peer(peers).new_addresses(settled_peer),
            new_peer_pools: incoming.peer(peers).new_pools(if frees_peer_pool {
                PeerAnnotations::NONE
            } else {
                settled_peer
            }),
            starts_afresh: settled.is_none(),
            applied_before: &traces.stored,
            comparison,
        }
    }

    /// The old object, if vipam serves it.
    pub fn stored(&self) -> Option<&'a Service> {
        self.comparison.stored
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
        match self.stored() {
            Some(stored) if !stored.items().is_empty() => self.comparison.origin_of_held(stored, item),
            _ => self.comparison.origin_of_sent(item),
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
        let is_requested = |stored| !ours_on_stored.requested(stored, *peers).is_empty();
        self.notes().was_requested
            || (!self.drops_pin() && (was_in_manifest || self.stored().is_some_and(is_requested)))
    }

    /// Whether a replace drops an empty `vipam.io/assigned` that the user had set. It is put back, and changes nothing.
    fn drops_pin(&self) -> bool {
        // vipam sets one only beside the user's `spec.loadBalancerIP`.
        let is_users = |stored: &Service| stored.load_balancer_ip == self.comparison.ours_on_stored.load_balancer_ip;
        self.kind == Kind::Replace && self.stored().is_some_and(|stored| stored.is_pinned() && is_users(stored))
    }

    /// Whether `field` is one that vipam has removed for the annotation's sake, and the manifest still has.
    pub fn repeats_removed_field(&self, field: &Item) -> bool {
        match &self.notes().removed_field {
            Some(removed) => *removed == field.to_string(),
            // Earlier releases took no note.
            None => {
                self.applied_before.has_any_field
                    && self.stored().is_some_and(|stored| stored.load_balancer_ip.is_none())
            }
        }
    }

    /// Whether an update takes away something that may have come before another request.
    pub fn withdraws_request(&self) -> bool {
        let Comparison { incoming, peers, .. } = self.comparison;
        let drops_peer = |stored: &Service| !stored.peer(peers).new_addresses(&incoming.peer).is_empty();
        let drops_field = self.annotation == Field::Dropped || self.load_balancer_ip == Field::Dropped;
        (drops_field && !self.drops_pin()) || self.leaves_named_pool() || self.stored().is_some_and(drops_peer)
    }

    /// Whether an update names another pool than the stored Service does.
    pub fn names_another_pool(&self) -> bool {
        let Some(stored) = self.stored() else { return false };
        match &self.comparison.incoming.pool {
            Some(pool) => stored.pool.as_ref() != Some(pool),
            None => !self.new_peer_pools.is_empty(),
        }
    }

    /// Whether an update names no pool, or another, where the stored Service names one.
    pub fn leaves_named_pool(&self) -> bool {
        let Comparison { incoming, peers, .. } = self.comparison;
        self.stored().is_some_and(|stored| {
            (stored.pool.is_some() && stored.pool != incoming.pool)
                || !stored.peer(peers).new_pools(&incoming.peer).is_empty()
        })
    }

    /// `vipam.io/written` for `service`, on which vipam now has written `ours`.
    pub fn record(&self, ours: &Written, service: &Service, conventions: &dyn Conventions) -> Option<String> {
        ours.record(service, self.stored().map(|stored| (stored, &self.comparison.ours_on_stored)), conventions)
    }
}
