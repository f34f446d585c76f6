//! What a Service wants, and what it holds already.

mod create;
mod update;

use super::case::Case;
use super::draft::Draft;
use crate::address::{AddressList, Item, MAX_PER_SERVICE};
use crate::denial::Denial;

pub(super) fn of(case: &Case) -> Result<Draft, Denial> {
    case.stored.map_or_else(|| create::wish(case), |stored| update::wish(case, stored))
}

pub(super) fn within_limit(count: usize) -> Result<(), Denial> {
    if count > MAX_PER_SERVICE { Err(Denial::TooManyAddresses(count)) } else { Ok(()) }
}

fn agree(list: &AddressList, load_balancer_ip: Option<&Item>) -> Result<(), Denial> {
    match load_balancer_ip {
        Some(field) if !list.items.contains(field) => Err(disagreement(list, field)),
        _ => Ok(()),
    }
}

fn disagreement(list: &AddressList, field: &Item) -> Denial {
    Denial::FieldsDisagree { field: field.to_string(), annotation: list.text.clone() }
}

/// Follows `vipam.io/reassign`.
fn leave_named(case: &Case, draft: &mut Draft) {
    let Some(named) = &case.incoming.reassign else { return };
    draft.avoid.clone_from(named);
    let left = draft.drop_claims(|claim| claim.item.address().is_some_and(|address| named.contains(&address)));
    if left || !(draft.users_annotation || draft.left_alone) {
        draft.reopen();
    }
}
