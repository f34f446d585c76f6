//! The same value in a request can be the user's new request, the user's old one, or something that vipam wrote and the client
//! only sends back. Each function here tells those apart for one field. Its cases are tried from the top down.

use std::collections::BTreeSet;

use super::result::{ExternalIps, Families, Field, Kind, Origin, Traffic};
use crate::model::address::{AddressList, Family, Item, MAX_PER_SERVICE};
use crate::model::ownership::{Applied, Conventions, Notes, Traces, Written, older_services};
use crate::model::service::{FamilyPolicy, Peers, Service, lease_of_address};

pub(super) struct Comparison<'a> {
    pub kind: Kind,
    pub incoming: &'a Service,
    pub stored: Option<&'a Service>,
    pub peers: Peers,
    pub applied: &'a Applied,
    keeps_annotation: bool,
    /// Whether the manifest before this one had `spec.loadBalancerIP`.
    had_field: bool,
    pub ours_on_stored: Written,
    /// What the request shows vipam to have written, if it is an export. Empty for a manifest that a person wrote.
    ours_on_incoming: Written,
    our_items_on_stored: BTreeSet<Item>,
    our_items_on_incoming: BTreeSet<Item>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        incoming: &'a Service,
        stored: Option<&'a Service>,
        traces: &'a Traces,
        peers: Peers,
        conventions: &dyn Conventions,
    ) -> Self {
        let kind = kind(incoming, stored);
        let ours_on_stored = stored.map_or_else(Written::default, |stored| {
            older_services::corrected(Written::on_stored(stored, conventions), stored, incoming, traces)
        });
        let ours_on_incoming = match kind {
            Kind::Restore | Kind::Export => Written::on_manifest(incoming, conventions),
            Kind::Create | Kind::Edit | Kind::Replace => Written::default(),
        };
        let keeps_annotation = stored.is_some_and(|stored| stored.annotation == incoming.annotation);
        Self {
            kind,
            incoming,
            stored,
            peers,
            applied: &traces.incoming,
            keeps_annotation,
            had_field: traces.stored.has_field,
            our_items_on_stored: ours_on_stored.addresses.iter().cloned().collect(),
            our_items_on_incoming: ours_on_incoming.addresses.iter().cloned().collect(),
            ours_on_stored,
            ours_on_incoming,
        }
    }

    pub fn notes(&self) -> &Notes {
        if self.stored.is_some() { &self.ours_on_stored.notes } else { &self.ours_on_incoming.notes }
    }

    /// A server-side apply takes all of vipam's annotations along when it removes the last one of its own.
    fn drops_annotation(&self) -> bool {
        self.incoming.annotation.is_none() && self.stored.is_some_and(|stored| stored.annotation.is_some())
    }

    /// Whether `item` is only a leftover in a manifest that is applied again: it was once assigned, or is to be left.
    pub fn is_leftover(&self, item: &Item) -> bool {
        let is_to_be_left =
            self.incoming.reassign.as_ref().zip(item.address()).is_some_and(|(all, own)| all.contains(&own));
        (self.incoming.has_assigned(item) || is_to_be_left) && !self.stored.is_some_and(|stored| stored.has_item(item))
    }

    /// The origin of an item that the request has, and the stored Service has not.
    pub fn origin_of_sent(&self, item: &Item) -> Origin {
        match item {
            _ if self.incoming.has_assigned(item) => Origin::Assigned,
            _ if self.our_items_on_incoming.contains(item) => Origin::Copied,
            _ => Origin::Typed,
        }
    }

    /// The origin of an item that `stored` has, unless the request edits the annotation.
    pub fn origin_of_held(&self, stored: &Service, item: &Item) -> Origin {
        let incoming = self.incoming;
        // `vipam.io/assigned` is the user's to edit, but says nothing about an address that the request does not list.
        let is_marked_anew = incoming.is_pinned() || (incoming.assigned.is_some() && self.keeps_annotation);
        let is_assigned = if is_marked_anew { incoming } else { stored }.has_assigned(item);
        match &incoming.annotation {
            // A replace leaves no trace, so this is the only chance to note that the manifest names the item.
            Some(list) if is_assigned && self.kind == Kind::Replace && list.has(item) => Origin::Typed,
            _ if is_assigned => Origin::Assigned,
            // Whoever wrote the annotation first, it is vipam that puts it back.
            None => Origin::Copied,
            Some(_) if incoming.is_pinned() && !stored.is_pinned() => Origin::Typed,
            Some(_) if stored.annotation.is_none() || self.our_items_on_stored.contains(item) => Origin::Copied,
            Some(_) => Origin::Typed,
        }
    }

    pub fn annotation(&self) -> Field<AddressList> {
        let is_users = |item: &Item| self.origin_of_sent(item) == Origin::Typed && !self.is_leftover(item);
        match (self.incoming.annotation.clone(), self.stored.filter(|stored| !stored.items().is_empty())) {
            (None, _) => missing(self.drops_annotation()),
            (Some(sent), None) if sent.items.iter().any(is_users) => Field::Set(sent),
            (Some(sent), None) => Field::Exported(sent),
            (Some(sent), Some(stored)) if self.keeps_annotation => {
                self.part_in_manifest(stored, &sent).map_or(Field::Carried(sent), Field::Kept)
            }
            (Some(sent), Some(stored)) if self.is_exported_copy(stored, &sent) => Field::Exported(sent),
            (Some(sent), Some(stored)) if self.has_exported_items(stored, &sent) => Field::Exported(sent),
            // The manifest is as it was before vipam added a family to the annotation.
            (Some(sent), _) if self.notes().extended.as_ref() == Some(&sent.text) => Field::Kept(sent),
            // Even a list of the same addresses is an edit if it is reordered, cut short or spelt anew.
            (Some(sent), _) => Field::Set(sent),
        }
    }

    /// The items of an unchanged annotation that the user's manifest has.
    fn part_in_manifest(&self, stored: &Service, sent: &AddressList) -> Option<AddressList> {
        let is_in_manifest = |item: &&Item| {
            self.kind == Kind::Replace
                || self.applied.items.contains(item)
                || self.origin_of_held(stored, item) == Origin::Typed
        };
        AddressList::of(sent.items.iter().filter(is_in_manifest).cloned().collect())
    }

    /// Whether `sent` is vipam's copy of what another field of the export said. Then it is that field which counts.
    fn is_exported_copy(&self, stored: &Service, sent: &AddressList) -> bool {
        let peer = self.incoming.peer(self.peers);
        let has_source = !peer.addresses.is_empty()
            || !peer.pools.is_empty()
            || self.incoming.pool.is_some()
            || self.incoming.load_balancer_ip.is_some()
            || !self.external_ips().users.is_empty();
        let has_lost_family = stored.items().iter().all(|item| sent.has(item));
        (has_source || has_lost_family) && self.ours_on_incoming.addresses == sent.items
    }

    /// Whether `sent` differs from the stored annotation only by addresses that vipam had assigned to the export.
    fn has_exported_items(&self, stored: &Service, sent: &AddressList) -> bool {
        let is_from_export = |item: &Item| {
            self.is_leftover(item) || (self.incoming.assigned != stored.assigned && self.incoming.has_assigned(item))
        };
        sent.items.len() <= MAX_PER_SERVICE
            && sent.items.iter().any(is_from_export)
            && sent.items.iter().all(|item| is_from_export(item) || stored.has_item(item))
    }

    pub fn load_balancer_ip(&self) -> Field<&'a Item> {
        let before = self.stored.and_then(|stored| stored.load_balancer_ip.as_ref());
        let was_ours = self.ours_on_stored.load_balancer_ip.is_some();
        let was_assigned = |item| self.stored.is_some_and(|stored| stored.has_assigned(item));
        let is_in_manifest = self.kind == Kind::Replace || self.applied.has_field;
        let is_blank_in_manifest = self.applied.may_blank_field && !self.had_field;
        match (self.incoming.load_balancer_ip.as_ref(), before) {
            // A chart that renders `loadBalancerIP: ""` says nothing about vipam's value there.
            (None, Some(before)) if is_blank_in_manifest && was_ours && was_assigned(before) => Field::Carried(before),
            (None, _) => missing(before.is_some()),
            (Some(sent), Some(before)) if sent == before && was_ours && !is_in_manifest => Field::Carried(sent),
            (Some(sent), Some(before)) if sent == before => Field::Kept(sent),
            (Some(sent), _) if self.ours_on_incoming.load_balancer_ip.as_ref() == Some(sent) => Field::Exported(sent),
            // A backup's record can say that an assigned address was the user's value of the field.
            (Some(sent), _) if self.stored.is_some() && self.is_leftover(sent) => Field::Exported(sent),
            (Some(sent), _) => Field::Set(sent),
        }
    }

    pub fn external_ips(&self) -> ExternalIps {
        let before: BTreeSet<_> = self.stored.into_iter().flat_map(|stored| &stored.external_ips).copied().collect();
        let mut users: BTreeSet<_> = self.incoming.external_ips.iter().copied().collect();
        // A manifest's list is sent whole, so vipam's entries stand in it only if that has not just happened.
        let is_from_manifest = match self.kind {
            Kind::Replace => true,
            Kind::Edit => {
                self.applied.has_external_ips
                    && self.applied.external_ips.is_empty()
                    && (users != before || users == self.ours_on_stored.external_ips)
            }
            Kind::Create | Kind::Restore | Kind::Export => false,
        };
        users.retain(|entry| {
            let ours = if before.contains(entry) { &self.ours_on_stored } else { &self.ours_on_incoming };
            is_from_manifest || self.applied.external_ips.contains(entry) || !ours.external_ips.contains(entry)
        });
        ExternalIps { new: &users - &before, is_edited: users != &before - &self.ours_on_stored.external_ips, users }
    }

    pub fn lease(&self) -> Field<&'a str> {
        match self.derived(|service| &service.lease, |ours| &ours.lease, self.applied.has_lease) {
            // An export that is applied again and again need have no record to say so.
            Field::Set(name) | Field::Kept(name) if self.is_known_lease(name) => Field::Exported(name),
            lease => lease,
        }
    }

    /// Whether `name` is vipam's wherever it turns up: a key's own, or the one that vipam removed.
    fn is_known_lease(&self, name: &str) -> bool {
        let is_of = |address| name.rsplit('/').next() == Some(&lease_of_address(address));
        let is_of_key = self.incoming.consent(self.peers).key.is_some() && self.incoming.addresses().any(is_of);
        is_of_key || self.notes().removed_lease.as_deref() == Some(name)
    }

    pub fn interface(&self) -> Field<&'a str> {
        self.derived(|service| &service.interface, |ours| &ours.interface, self.applied.has_interface)
    }

    /// An annotation that vipam derives from the addresses, unless the user writes it.
    fn derived(
        &self,
        on: fn(&Service) -> &Option<String>,
        ours: fn(&Written) -> &Option<String>,
        is_applied: bool,
    ) -> Field<&'a str> {
        let before = self.stored.and_then(|stored| on(stored).as_deref());
        let was_ours = ours(&self.ours_on_stored).is_some();
        let put_back = before.map_or(Field::Absent, Field::Carried);
        match on(self.incoming).as_deref() {
            None if self.kind == Kind::Replace || (was_ours && self.drops_annotation()) => put_back,
            None => missing(before.is_some()),
            Some(sent) if before == Some(sent) && was_ours && !is_applied && self.kind != Kind::Replace => {
                Field::Carried(sent)
            }
            Some(sent) if before == Some(sent) => Field::Kept(sent),
            Some(sent) if ours(&self.ours_on_incoming).is_none() => Field::Set(sent),
            Some(sent) if self.stored.is_none() => Field::Exported(sent),
            Some(_) => put_back,
        }
    }

    pub fn traffic(&self) -> Traffic {
        match (self.stored.is_some_and(|stored| stored.local_traffic), self.incoming.local_traffic) {
            (false, false) => Traffic::Cluster,
            (false, true) => Traffic::ToLocal,
            (true, true) => Traffic::Local,
            (true, false) => Traffic::BackToCluster,
        }
    }

    /// The API server keeps the families of the `previous` Service, of whatever type, if the request has none.
    pub fn families(&self, previous: &Service) -> Families {
        let both = || [self.incoming, previous].into_iter();
        let of_cluster_ip = || both().find_map(|service| service.cluster_ips.first().copied().map(Family::of));
        Families {
            policy: both().find_map(|service| service.family_policy).unwrap_or(FamilyPolicy::SingleStack),
            policy_before: self.stored.and_then(|stored| stored.family_policy),
            primary: both().find_map(|service| service.families.first().copied()).or_else(of_cluster_ip),
        }
    }
}

fn missing<T>(was_there: bool) -> Field<T> {
    if was_there { Field::Dropped } else { Field::Absent }
}

fn kind(incoming: &Service, stored: Option<&Service>) -> Kind {
    let has_marks = incoming.has_marks_of_vipam();
    let has_old_address =
        |stored: &Service| incoming.items().iter().any(|item| incoming.has_assigned(item) && !stored.has_item(item));
    match stored {
        None if has_marks || incoming.assigned.is_some() || incoming.is_labelled() => Kind::Restore,
        None => Kind::Create,
        Some(stored) if has_marks && (incoming.record != stored.record || has_old_address(stored)) => Kind::Export,
        // The request carries the stored record and assigned addresses along, so what it changes is the user's.
        Some(_) if has_marks => Kind::Edit,
        // A patch carries the uid along, whatever else it drops.
        Some(stored) if incoming.uid.is_none() && stored.is_labelled() && !incoming.is_labelled() => Kind::Replace,
        Some(_) => Kind::Edit,
    }
}
