//! What a new Service wants.

use super::{agree, leave_named, within_limit};
use crate::admit::case::Case;
use crate::admit::draft::{Claim, Draft, Standing};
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
