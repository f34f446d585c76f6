//! The four ways in which a manifest names an address. Each gives way to those before it:
//!
//! 1. the address annotation, since that is what kube-vip reads;
//! 2. `spec.loadBalancerIP`;
//! 3. the peers' annotations, which can add to that field but must not contradict it;
//! 4. `spec.externalIPs`.
//!
//! A value that was overruled comes into force when the one before it goes. One that the Service has had all along,
//! without vipam ever following or overruling it, asks for nothing.

use std::net::IpAddr;

use super::result::{Fill, Intent, ManagedBy, RequestedAddress, within_limit};
use crate::admit::common::allocated::Origin;
use crate::admit::common::context::Context;
use crate::admit::common::families;
use crate::admit::common::named_pool::NamedPool;
use crate::admit::edit::Field;
use crate::model::address::{Family, Item};
use crate::model::reply::{Denial, PassedOver, Warning};
use crate::model::service::{FamilyPolicy, PeerValue, Service, names};

/// `intent` has the items of the annotation, or those that the Service holds.
pub(crate) fn follow(context: &Context, intent: &mut Intent) -> Result<(), Denial> {
    let in_status = intent.addresses.iter().filter(|wanted| wanted.is_held).map(|wanted| &wanted.item);
    let held = context.stored.into_iter().flat_map(Service::items).chain(in_status).cloned().collect();
    let mut naming = Naming { context, intent, held, may_return: context.edit.withdraws_request() };
    naming.annotation();
    naming.field()?;
    naming.peers()?;
    naming.external_ips()?;
    naming.drop_stray_family();
    Ok(())
}

struct Naming<'a> {
    context: &'a Context<'a>,
    intent: &'a mut Intent,
    /// What the Service had before this request.
    held: Vec<Item>,
    /// Whether a request that was overruled can come into force.
    may_return: bool,
}

impl Naming<'_> {
    fn annotation(&mut self) {
        let edit = self.context.edit;
        let requested = &mut self.intent.addresses;
        match &edit.annotation {
            Field::Set(_) => requested.iter_mut().for_each(|wanted| wanted.is_named = wanted.origin == Origin::Typed),
            Field::Kept(list) => {
                requested
                    .iter_mut()
                    .for_each(|wanted| wanted.is_named = wanted.origin == Origin::Typed || list.has(&wanted.item));
            }
            _ => {}
        }
        // A manifest that only repeats what vipam assigned may go dual stack in the same step.
        let repeats_assigned = matches!(edit.annotation, Field::Kept(_))
            && self.context.stored.is_some_and(|stored| stored.items().iter().any(|item| stored.has_assigned(item)));
        if !requested.is_empty() && requested.iter().all(|wanted| wanted.origin == Origin::Typed) && !repeats_assigned {
            self.intent.managed_by = ManagedBy::User;
            self.intent.fill = Fill::No;
        }
    }

    fn field(&mut self) -> Result<(), Denial> {
        let edit = self.context.edit;
        let Some(&field) = edit.load_balancer_ip.users() else { return Ok(()) };
        let was_removed = edit.repeats_removed_field(field);
        match (edit.load_balancer_ip, &edit.annotation) {
            _ if self.intent.has(field) => self.pin(field),
            (Field::Set(_), Field::Set(list) | Field::Kept(list)) if !was_removed => {
                return Err(disagreement(field, names::ADDRESSES, &list.text));
            }
            (Field::Set(_), Field::Kept(_)) | (_, Field::Set(_)) => {
                self.pass_over(names::FIELD, field.to_string(), PassedOver::Overruled(names::ADDRESSES));
            }
            (Field::Set(_), _) => self.request(std::slice::from_ref(field)),
            // It has disagreed with the annotation all along.
            _ => {}
        }
        Ok(())
    }

    fn peers(&mut self) -> Result<(), Denial> {
        let edit = self.context.edit;
        let mut first = edit.annotation.users().map(|_| names::ADDRESSES);
        for value in &self.context.peer().addresses {
            let items = value.items();
            let is_new = edit.new_peer_addresses.iter().any(|new| new.annotation == value.annotation);
            let was_overruled =
                items.iter().filter_map(Item::address).any(|each| edit.notes().overruled.contains(&each));
            if !is_new && !was_overruled && !items.iter().any(|item| self.held.contains(item)) {
                // It may have been refused, and what it overruled then must not take its place unasked.
                self.may_return = false;
                continue;
            }
            let contradicted = edit.load_balancer_ip.users().filter(|field| contradicts(&items, field));
            if let Some(winner) = first.or(contradicted.filter(|_| !is_new).map(|_| names::FIELD)) {
                self.intent.overruled.extend(items.iter().filter_map(Item::address));
                if (is_new || !was_overruled) && !items.iter().all(|item| self.intent.has(item)) {
                    self.pass_over(value.annotation, value.text.clone(), PassedOver::Overruled(winner));
                }
            } else if is_new || (was_overruled && self.may_return) {
                first = self.request_from_peer(value)?.then_some(value.annotation);
            } else {
                self.intent.overruled.extend(items.iter().filter_map(Item::address).filter(|_| was_overruled));
                items.iter().for_each(|item| self.name(item));
                first = Some(value.annotation);
            }
        }
        Ok(())
    }

    /// Returns whether `value` asks for anything. A peer gives addresses only from its pools, so one that is in none
    /// has been left over from another network.
    fn request_from_peer(&mut self, value: &PeerValue) -> Result<bool, Denial> {
        let pools = self.context.view.pools()?;
        within_limit(value.items().len())?;
        let mut items = Vec::new();
        for item in value.items() {
            if item.address().is_some_and(|address| pools.containing(address).next().is_none()) {
                self.pass_over(value.annotation, item.to_string(), PassedOver::InNoPool);
            } else if !items.contains(&item) {
                items.push(item);
            }
        }
        if let Some(field) = self.context.edit.load_balancer_ip.users().filter(|field| contradicts(&items, field)) {
            return Err(disagreement(field, value.annotation, &value.text));
        }
        self.request(&items);
        Ok(!items.is_empty())
    }

    /// Envoy Gateway puts a Gateway's addresses only there. Others list further addresses there, which reach the nodes
    /// by some other way. So an entry takes the place only of an address that the user had asked for.
    fn external_ips(&mut self) -> Result<(), Denial> {
        let edit = self.context.edit;
        let entries = &edit.external_ips;
        let was_overruled = |entry: &IpAddr| edit.notes().overruled.contains(entry);
        let is_held = |entry: &IpAddr| self.held.contains(&Item::Address(*entry));
        let has_no_address = edit.starts_afresh;
        let mut live: Vec<_> = entries.users.iter().copied().collect();
        live.retain(|entry| has_no_address || entries.new.contains(entry) || was_overruled(entry) || is_held(entry));
        if live.iter().any(|entry| !is_held(entry) && !was_overruled(entry)) {
            let pools = self.context.view.pools()?;
            live.retain(|entry| pools.union.contains(*entry) || is_held(entry));
        }
        if live.is_empty() || self.intent.addresses.iter().any(|wanted| wanted.is_named) {
            self.intent.overruled.extend(live);
            return Ok(());
        }

        let is_settled = !entries.is_edited && !edit.names_another_pool() && live.iter().all(is_held);
        let wanted = if is_settled { live.clone() } else { self.in_named_pool(&live) };
        let is_redirected = entries.is_edited && (edit.was_requested() || edit.leaves_named_pool());
        // For a family that is missing, a reservation or a partner comes before these.
        self.intent.external_ips =
            wanted.iter().copied().filter(|entry| has_no_address || entries.new.contains(entry)).collect();
        if !has_no_address && (is_redirected || (self.may_return && wanted.iter().any(was_overruled))) {
            within_limit(wanted.len())?;
            self.request(&wanted.iter().copied().map(Item::Address).collect::<Vec<_>>());
        } else {
            self.intent.overruled.extend(wanted.iter().filter(|entry| was_overruled(entry)));
            for entry in &wanted {
                let item = Item::Address(*entry);
                if self.context.stored.is_some() && entries.new.contains(entry) {
                    self.pin(&item)
                } else {
                    self.name(&item)
                }
            }
        }
        self.intent.overruled.extend(live.into_iter().filter(|entry| wanted.binary_search(entry).is_err()));
        Ok(())
    }

    /// A pool that cannot be followed is no reason to deny here, and leaves none of `entries`.
    fn in_named_pool(&self, entries: &[IpAddr]) -> Vec<IpAddr> {
        let Ok(named) = NamedPool::of(self.context) else { return Vec::new() };
        entries.iter().copied().filter(|entry| named.is_none_or(|named| named.pool.contains(*entry))).collect()
    }

    /// A single-stack Service has an address of the other family only while its manifest names it, or names none.
    fn drop_stray_family(&mut self) {
        let context = self.context;
        let asks_anew = matches!(context.edit.load_balancer_ip, Field::Set(_))
            || !context.edit.new_peer_addresses.is_empty()
            || context.edit.external_ips.is_edited;
        let has_named = self.intent.addresses.iter().any(|wanted| wanted.is_named);
        if asks_anew && has_named && families::policy(context) == FamilyPolicy::SingleStack {
            let is_stray = |family: Family| families::primary(context).is_ok_and(|own| own != family);
            self.intent.addresses.retain(|wanted| {
                wanted.is_named || wanted.origin != Origin::Copied || !wanted.item.family().is_some_and(is_stray)
            });
        }
    }

    /// Puts `items` in the place of the requested addresses of their families. The order of the families stays.
    fn request(&mut self, items: &[Item]) {
        if items.is_empty() {
            return;
        }
        let wanted = |item: &Item| RequestedAddress {
            item: item.clone(),
            origin: Origin::Copied,
            is_held: self.held.contains(item),
            is_named: true,
        };
        let mut new: Vec<_> = items.iter().map(wanted).collect();
        for old in std::mem::take(&mut self.intent.addresses) {
            if items.iter().any(|item| item.family().is_some_and(|family| old.item.may_be_of(family))) {
                self.intent.addresses.extend(new.extract_if(.., |wanted| wanted.item.family() == old.item.family()));
            } else {
                self.intent.addresses.push(old);
            }
        }
        self.intent.addresses.extend(new);

        self.intent.take_over();
    }

    fn name(&mut self, item: &Item) {
        self.intent
            .addresses
            .iter_mut()
            .filter(|wanted| wanted.item == *item)
            .for_each(|wanted| wanted.is_named = true);
    }

    /// Like [`Self::name`], and an address that vipam assigned counts as requested from now on.
    fn pin(&mut self, item: &Item) {
        self.name(item);
        let requested = self.intent.addresses.iter_mut();
        for wanted in
            requested.filter(|wanted| wanted.item == *item && wanted.is_held && wanted.origin == Origin::Assigned)
        {
            wanted.origin = Origin::Copied;
        }
    }

    fn pass_over(&mut self, place: &'static str, value: String, why: PassedOver) {
        self.intent.warnings.push(Warning::PassedOver { place, value, why });
    }
}

/// Whether `items` have the family of `field`, but not that address.
fn contradicts(items: &[Item], field: &Item) -> bool {
    !items.contains(field) && field.family().is_some() && items.iter().any(|item| item.family() == field.family())
}

fn disagreement(field: &Item, annotation: &'static str, list: &str) -> Denial {
    Denial::FieldsDisagree { field: field.to_string(), annotation, list: list.to_owned() }
}
