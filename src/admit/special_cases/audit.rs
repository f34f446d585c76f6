//! The verdict for Kubewarden's audit scanner, which replays stored Services as creates.

use crate::admit::common::Context;
use crate::model::sharing::{conflict, exclusive_addresses};
use crate::model::{Denial, Service};

/// A client can send a uid of its own, so the listed Service must vouch for it and have the same addresses.
pub(crate) fn is_replay(context: &Context) -> Result<bool, Denial> {
    let service = context.incoming;
    if !context.edit.is_create || service.uid.is_none() {
        return Ok(false);
    }
    let vouches = |listed: &Service| {
        context.is_self(&listed.key)
            && listed.uid == service.uid
            && listed.has_same_addresses(service)
            && context.view.settings.serves(listed)
    };
    Ok(context.services()?.load_balancers_in(context.namespace()).into_iter().any(vouches))
}

/// Denies a duplicate, and nothing else.
pub(crate) fn check(context: &Context) -> Result<(), Denial> {
    let service = context.incoming;
    let pools = context.view.pools()?;
    for address in exclusive_addresses(service, pools) {
        for holder in context.other_holders(address)? {
            if let Some(obstacle) = conflict(&context.view.settings.coverage, pools, address, [service, holder]) {
                return Err(Denial::Held { address, holder: holder.key.clone(), obstacle });
            }
        }
    }
    Ok(())
}
