//! The verdict for Kubewarden's audit scanner, which replays stored Services as creates.

use super::case::Case;
use crate::Admission;
use crate::denial::Denial;
use crate::sharing::{Terms, exclusive_addresses};

/// A client can send a uid of its own, so the listed Service must vouch for it and have the same addresses.
pub(super) fn is_replay(case: &Case) -> Result<bool, Denial> {
    let service = case.incoming;
    if case.previous.is_some() || service.uid.is_none() {
        return Ok(false);
    }
    let mut listed =
        case.services()?.load_balancers_in(case.namespace()).into_iter().filter(|other| case.is_self(&other.key));
    Ok(listed.any(|own| own.uid == service.uid && own.has_same_addresses(service) && case.view.settings.serves(own)))
}

pub(super) fn verdict(case: &Case) -> Result<Admission, Denial> {
    let (service, pools) = (case.incoming, case.view.pools()?);
    for address in exclusive_addresses(service, pools) {
        for holder in case.other_holders(address)? {
            let terms = Terms::between(case.view.settings, pools, address, [service, holder]);
            if let Some(obstacle) = terms.obstacle(service, holder) {
                return Err(Denial::Held { address, holder: holder.key.clone(), obstacle });
            }
        }
    }
    Ok(Admission::default())
}
