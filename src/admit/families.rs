//! Which IP families a Service wants. A mutating webhook sees them only if the client sent them.

use super::case::Case;
use crate::Family;
use crate::denial::Denial;
use crate::service::FamilyPolicy;

pub(super) fn policy(case: &Case) -> FamilyPolicy {
    let stored = case.previous.and_then(|previous| previous.family_policy);
    case.incoming.family_policy.or(stored).unwrap_or(FamilyPolicy::SingleStack)
}

pub(super) fn primary(case: &Case) -> Result<Family, Denial> {
    let services = || [case.incoming].into_iter().chain(case.previous);
    let stated = services()
        .find_map(|service| service.families.first().copied())
        .or_else(|| services().find_map(|service| service.cluster_ips.first().copied().map(Family::of)))
        .or_else(|| case.view.options().cluster_families.first().copied());
    if let Some(family) = stated {
        return Ok(family);
    }
    if let Some(address) = case.view.api_address()? {
        return Ok(Family::of(address));
    }
    let offered = |family| case.view.pools().map(|pools| pools.iter().any(|pool| pool.offers(family)));
    Ok(if offered(Family::IPv6)? && !offered(Family::IPv4)? { Family::IPv6 } else { Family::IPv4 })
}

/// Primary first.
pub(super) fn wanted(case: &Case) -> Result<Vec<Family>, Denial> {
    let primary = primary(case)?;
    let both = match policy(case) {
        FamilyPolicy::SingleStack => false,
        FamilyPolicy::PreferDualStack => case.view.options().cluster_families.len() != 1,
        FamilyPolicy::RequireDualStack => true,
    };
    Ok(if both { vec![primary, primary.other()] } else { vec![primary] })
}
