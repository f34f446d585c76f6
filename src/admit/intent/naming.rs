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
use crate::admit::common::{Context, NamedPool, families};
use crate::admit::edit::{Field, Origin};
use crate::model::{Denial, Family, FamilyPolicy, Item, PassedOver, PeerValue, Warning, names};

/// `intent` has the items of the annotation, or those that the Service holds.
pub(crate) fn follow(context: &Context, intent: &mut Intent) -> Result<(), Denial> {
    let in_status = intent.addresses.iter().filter(|each| each.is_held).map(|each| &each.item);
    let held = context.edit.held.items.iter().chain(in_status).cloned().collect();
    let mut naming = Naming { context, intent, held, earlier_way_is_gone: context.edit.withdraws_request() };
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
    /// Whether the request removes something that may have overruled a later way.
    earlier_way_is_gone: bool,
}

/// What vipam has done so far with the value of a peer's annotation.
#[derive(Clone, Copy, PartialEq)]
enum History {
    New,
    Overruled,
    Followed,
    /// The Service had it before vipam came, or it was refused.
    NeverFollowed,
}

impl Naming<'_> {
    fn annotation(&mut self) {
        let edit = self.context.edit;
        for each in &mut self.intent.addresses {
            each.is_named = match &edit.annotation {
                Field::Set(_) => each.origin == Origin::Typed,
                Field::Kept(list) => each.origin == Origin::Typed || list.has(&each.item),
                _ => false,
            };
        }
        // A manifest that only repeats what vipam assigned may go dual stack in the same step.
        let repeats_assigned =
            matches!(edit.annotation, Field::Kept(_)) && edit.held.items.iter().any(|item| edit.held.is_assigned(item));
        let all = &self.intent.addresses;
        if !all.is_empty() && all.iter().all(|each| each.origin == Origin::Typed) && !repeats_assigned {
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
            // The field has disagreed with the annotation all along.
            _ => {}
        }
        Ok(())
    }

    fn peers(&mut self) -> Result<(), Denial> {
        let edit = self.context.edit;
        let mut first = edit.annotation.users().map(|_| names::ADDRESSES);
        for value in &self.context.peer().addresses {
            let (items, history) = (value.items(), self.history(value));
            let addresses = items.iter().filter_map(Item::address);
            // The field comes before an old value that contradicts it. A new one is denied.
            let field = edit.load_balancer_ip.users().filter(|field| contradicts(&items, field));
            match (history, first.or(field.filter(|_| history != History::New).map(|_| names::FIELD))) {
                // What a refused value overruled must not take its place unasked.
                (History::NeverFollowed, _) => self.earlier_way_is_gone = false,
                (History::Overruled, Some(_)) => self.intent.overruled.extend(addresses),
                (History::New | History::Followed, Some(winner)) => {
                    self.intent.overruled.extend(addresses);
                    if !items.iter().all(|item| self.intent.has(item)) {
                        self.pass_over(value.annotation, value.text.clone(), PassedOver::Overruled(winner));
                    }
                }
                (History::New, None) => first = self.request_from_peer(value)?,
                (History::Overruled, None) if self.earlier_way_is_gone => first = self.request_from_peer(value)?,
                (History::Overruled | History::Followed, None) => {
                    self.intent.overruled.extend(addresses.filter(|_| history == History::Overruled));
                    items.iter().for_each(|item| self.name(item));
                    first = Some(value.annotation);
                }
            }
        }
        Ok(())
    }

    fn history(&self, value: &PeerValue) -> History {
        let is_new = self.context.edit.new_peer_addresses.iter().any(|new| new.annotation == value.annotation);
        match value.items() {
            _ if is_new => History::New,
            items if items.iter().filter_map(Item::address).any(|each| self.was_overruled(each)) => History::Overruled,
            items if items.iter().any(|item| self.held.contains(item)) => History::Followed,
            _ => History::NeverFollowed,
        }
    }

    fn was_overruled(&self, address: IpAddr) -> bool {
        self.context.edit.notes().overruled.contains(&address)
    }

    fn holds(&self, address: IpAddr) -> bool {
        self.held.contains(&Item::Address(address))
    }

    /// Returns the name of the annotation if it asks for anything. A peer gives addresses only from its pools, so one that
    /// is in none has been left over from another network.
    fn request_from_peer(&mut self, value: &PeerValue) -> Result<Option<&'static str>, Denial> {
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
        Ok((!items.is_empty()).then_some(value.annotation))
    }

    /// Envoy Gateway puts a Gateway's addresses only there. Others list further addresses there, which reach the nodes
    /// by some other way. So an entry takes the place only of an address that the user had asked for.
    fn external_ips(&mut self) -> Result<(), Denial> {
        let (edit, entries) = (self.context.edit, self.entries_that_ask()?);
        if entries.is_empty() || self.intent.addresses.iter().any(|each| each.is_named) {
            self.intent.overruled.extend(entries);
            return Ok(());
        }
        let (wanted, outside_named_pool) = self.by_named_pool(entries);
        self.intent.overruled.extend(outside_named_pool);
        // For a family that is missing, a reservation or a partner comes before these.
        let is_new = |entry: &IpAddr| edit.external_ips.new.contains(entry);
        self.intent.external_ips = wanted.iter().copied().filter(|entry| edit.starts_afresh || is_new(entry)).collect();

        if self.entries_replace_address(&wanted) {
            within_limit(wanted.len())?;
            self.request(&wanted.into_iter().map(Item::Address).collect::<Vec<_>>());
            return Ok(());
        }
        for entry in wanted {
            self.intent.overruled.extend(self.was_overruled(entry).then_some(entry));
            let item = &Item::Address(entry);
            if edit.was_served && is_new(&entry) { self.pin(item) } else { self.name(item) }
        }
        Ok(())
    }

    /// The user's entries of `spec.externalIPs`, but for those that were never followed and those in no pool.
    fn entries_that_ask(&self) -> Result<Vec<IpAddr>, Denial> {
        let edit = self.context.edit;
        let is_known = |entry: &IpAddr| self.was_overruled(*entry) || self.holds(*entry);
        let mut entries: Vec<_> = edit.external_ips.users.iter().copied().collect();
        entries.retain(|entry| edit.starts_afresh || edit.external_ips.new.contains(entry) || is_known(entry));
        if !entries.iter().all(is_known) {
            let pools = self.context.view.pools()?;
            entries.retain(|entry| pools.union.contains(*entry) || self.holds(*entry));
        }
        Ok(entries)
    }

    /// Parts `entries` into those that the Service's `vipam.io/pool` allows, and the others.
    fn by_named_pool(&self, entries: Vec<IpAddr>) -> (Vec<IpAddr>, Vec<IpAddr>) {
        let edit = self.context.edit;
        if !edit.external_ips.is_edited && !edit.names_another_pool() && entries.iter().all(|it| self.holds(*it)) {
            return (entries, Vec::new());
        }
        // A pool that cannot be followed is no reason to deny here, and allows none.
        let named = NamedPool::of(self.context);
        let is_allowed = |entry: &IpAddr| named.as_ref().is_ok_and(|it| it.is_none_or(|it| it.pool.contains(*entry)));
        entries.into_iter().partition(is_allowed)
    }

    fn entries_replace_address(&self, entries: &[IpAddr]) -> bool {
        let edit = self.context.edit;
        match edit.external_ips.is_edited {
            _ if edit.starts_afresh => false,
            true if edit.was_requested() || edit.leaves_named_pool() => true,
            _ => self.earlier_way_is_gone && entries.iter().any(|entry| self.was_overruled(*entry)),
        }
    }

    /// A single-stack Service has an address of the other family only while its manifest names it, or names none.
    fn drop_stray_family(&mut self) {
        let context = self.context;
        let asks_anew = matches!(context.edit.load_balancer_ip, Field::Set(_))
            || !context.edit.new_peer_addresses.is_empty()
            || context.edit.external_ips.is_edited;
        let has_named = self.intent.addresses.iter().any(|each| each.is_named);
        if asks_anew && has_named && context.edit.families.policy == FamilyPolicy::SingleStack {
            let is_stray = |family: Family| families::primary(context).is_ok_and(|own| own != family);
            self.intent.addresses.retain(|each| {
                each.is_named || each.origin != Origin::Copied || !each.item.family().is_some_and(is_stray)
            });
        }
    }

    /// Puts `items` in the place of the requested addresses of their families. The order of the families stays.
    fn request(&mut self, items: &[Item]) {
        if items.is_empty() {
            return;
        }
        let named = |item: &Item| RequestedAddress {
            item: item.clone(),
            origin: Origin::Copied,
            is_held: self.held.contains(item),
            is_named: true,
        };
        let mut new: Vec<_> = items.iter().map(named).collect();
        for old in std::mem::take(&mut self.intent.addresses) {
            if items.iter().any(|item| item.family().is_some_and(|family| old.item.may_be_of(family))) {
                self.intent.addresses.extend(new.extract_if(.., |each| each.item.family() == old.item.family()));
            } else {
                self.intent.addresses.push(old);
            }
        }
        self.intent.addresses.extend(new);

        self.intent.take_over();
    }

    fn name(&mut self, item: &Item) {
        self.intent.addresses.iter_mut().filter(|each| each.item == *item).for_each(|each| each.is_named = true);
    }

    /// Like [`Self::name`], and an address that vipam assigned counts as requested from now on.
    fn pin(&mut self, item: &Item) {
        self.name(item);
        let held = self.intent.addresses.iter_mut().filter(|each| each.is_held);
        for each in held.filter(|each| each.item == *item && each.origin == Origin::Assigned) {
            each.origin = Origin::Copied;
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
