//! What a new Service wants.

use super::case::Case;
use super::draft::{Claim, Draft, Standing};
use crate::address::{AddressList, Item, MAX_PER_SERVICE};
use crate::denial::Denial;

pub(super) fn wish(case: &Case) -> Result<Draft, Denial> {
    let incoming = case.incoming;
    if let Some(list) = &incoming.annotation {
        within_limit(list.items.len())?;
        agree(list, incoming.load_balancer_ip.as_ref())?;
    }
    let claim = |item| {
        let claim = Claim::of(incoming, item, Standing::Unchecked);
        Claim { assigned: claim.assigned && incoming.annotation.is_some(), ..claim }
    };
    let claims: Vec<_> = incoming.items().iter().map(claim).collect();
    let users_annotation = incoming.annotation.is_some() && !claims.iter().any(|claim| claim.assigned);
    let mut draft = Draft {
        claims,
        typed: incoming.annotation.clone(),
        users_annotation,
        load_balancer_ip: incoming.load_balancer_ip.clone(),
        fill: !users_annotation,
        ..Draft::default()
    };
    leave_named(case, &mut draft);
    Ok(draft)
}

pub(super) fn within_limit(count: usize) -> Result<(), Denial> {
    if count > MAX_PER_SERVICE { Err(Denial::TooManyAddresses(count)) } else { Ok(()) }
}

pub(super) fn agree(list: &AddressList, load_balancer_ip: Option<&Item>) -> Result<(), Denial> {
    match load_balancer_ip {
        Some(field) if !list.items.contains(field) => Err(disagreement(list, field)),
        _ => Ok(()),
    }
}

pub(super) fn disagreement(list: &AddressList, field: &Item) -> Denial {
    Denial::FieldsDisagree { field: field.to_string(), annotation: list.text.clone() }
}

/// Follows `vipam.io/reassign`.
pub(super) fn leave_named(case: &Case, draft: &mut Draft) {
    let Some(named) = &case.incoming.reassign else { return };
    draft.avoid.clone_from(named);
    let left = draft.drop_claims(|claim| claim.item.address().is_some_and(|address| named.contains(&address)));
    if left || !(draft.users_annotation || draft.left_alone) {
        draft.reopen();
    }
}
