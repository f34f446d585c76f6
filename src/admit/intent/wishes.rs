//! The result of this stage.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::admit::allotment::Origin;
use crate::model::address::{AddressList, Family, Item, MAX_PER_SERVICE};
use crate::model::denial::Denial;
use crate::model::names;
use crate::model::service::Service;
use crate::model::warning::Warning;

/// An item that the Service wants in its address annotation.
#[derive(Clone, Debug)]
pub(crate) struct Wish {
    pub item: Item,
    pub origin: Origin,
    /// The Service has it already.
    pub is_held: bool,
}

impl Wish {
    pub fn held(item: Item, origin: Origin) -> Self {
        Self { item, origin, is_held: true }
    }

    pub fn new(item: Item, origin: Origin) -> Self {
        Self { item, origin, is_held: false }
    }
}

/// What vipam is to add to the wishes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Completion {
    /// Nothing: the update asks for no further address.
    #[default]
    Nothing,
    /// Nothing: the user wrote the whole annotation, and that is the complete list.
    UsersList,
    /// Nothing, not even the label: another allocator's addresses are in the status.
    LeaveAlone,
    /// An address for each wanted family that has none.
    Fill,
    /// The same, but a failure is only a warning. The Service has no address, and is no worse off without one.
    FillIfPossible,
}

impl Completion {
    pub fn fills(self) -> bool {
        matches!(self, Self::Fill | Self::FillIfPossible)
    }

    /// The same after an address was taken out, which needs a substitute.
    pub fn reopened(self) -> Self {
        if self.fills() { self } else { Self::Fill }
    }

    /// `UsersList` if the user typed all of `wishes`, and else `otherwise`.
    pub fn of(wishes: &[Wish], otherwise: Self) -> Self {
        let are_all_typed = !wishes.is_empty() && wishes.iter().all(|wish| wish.origin == Origin::Typed);
        if are_all_typed { Self::UsersList } else { otherwise }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Intent {
    /// In the order of the annotation.
    pub wishes: Vec<Wish>,
    /// What the Service has or names, and is not to keep.
    pub given_up: Vec<Wish>,
    /// The addresses that `vipam.io/reassign` names. They are not to be assigned either.
    pub avoid: BTreeSet<IpAddr>,
    /// The user's `spec.externalIPs`, if the Service has no address and names none anywhere else.
    pub external_wishes: Vec<IpAddr>,
    pub completion: Completion,
    /// The annotation that the wishes were read from, so that its spelling can stay.
    pub annotation: Option<AddressList>,
    /// `spec.loadBalancerIP`, as far as it counts.
    pub field: Option<Item>,
    pub warnings: Vec<Warning>,
}

impl Intent {
    /// Returns whether there were any.
    pub fn give_up(&mut self, unwanted: impl Fn(&Wish) -> bool) -> bool {
        let before = self.given_up.len();
        self.given_up.extend(self.wishes.extract_if(.., |wish| unwanted(wish)));
        self.given_up.len() > before
    }

    /// Follows `vipam.io/reassign`, which also asks for any family that is missing.
    pub fn reassign(&mut self, incoming: &Service) {
        let Some(named) = &incoming.reassign else { return };
        self.avoid.clone_from(named);
        let left_some = self.give_up(|wish| wish.item.address().is_some_and(|address| named.contains(&address)));
        if left_some || self.completion == Completion::Nothing {
            self.completion = self.completion.reopened();
        }
    }

    /// Whether the Service gives up a live address: of `family`, or with `None` of any.
    pub fn leaves_live_address(&self, family: Option<Family>) -> bool {
        self.given_up.iter().any(|wish| wish.is_held && (family.is_none() || wish.item.family() == family))
    }
}

pub(crate) fn within_limit(count: usize) -> Result<(), Denial> {
    if count > MAX_PER_SERVICE { Err(Denial::TooManyAddresses(count)) } else { Ok(()) }
}

/// kube-vip reads only the annotation, so a field that is not in it would mislead.
pub(crate) fn require_agreement(list: &AddressList, field: Option<&Item>) -> Result<(), Denial> {
    match field {
        Some(field) if !list.items.contains(field) => Err(disagreement(list, field)),
        _ => Ok(()),
    }
}

pub(crate) fn disagreement(list: &AddressList, field: &Item) -> Denial {
    Denial::FieldsDisagree { field: field.to_string(), annotation: names::ADDRESSES, list: list.text.clone() }
}
