//! Which IP families a Service wants. The request need not say, so this may have to look at the cluster.

use std::net::IpAddr;

use super::allocated::AllocatedAddress;
use super::context::Context;
use crate::model::{Denial, Family, FamilyPolicy, Reason, ServiceCidr};

pub(crate) fn primary(context: &Context) -> Result<Family, Denial> {
    if let Some(family) = context.edit.families.primary.or(context.view.options().cluster_families.first().copied()) {
        return Ok(family);
    }
    // The guard reads the ServiceCIDR in any case.
    if context.view.settings.guards_cluster_ips()
        && let Some(band) = context.view.service_cidr().ok().flatten().and_then(ServiceCidr::primary)
    {
        return Ok(band.family);
    }
    if let Some(address) = context.view.api_address()? {
        return Ok(Family::of(address));
    }
    let offered = |family| context.view.pools().map(|pools| pools.iter().any(|pool| pool.offers(family)));
    Ok(if offered(Family::IPv6)? && !offered(Family::IPv4)? { Family::IPv6 } else { Family::IPv4 })
}

/// Primary first.
pub(crate) fn wanted(context: &Context) -> Result<Vec<Family>, Denial> {
    let primary = primary(context)?;
    let both = match context.edit.families.policy {
        FamilyPolicy::SingleStack => false,
        FamilyPolicy::PreferDualStack => context.view.options().cluster_families.len() != 1,
        FamilyPolicy::RequireDualStack => true,
    };
    Ok(if both { vec![primary, primary.other()] } else { vec![primary] })
}

/// The addresses whose family the Service lacks, among those that the request names or leaves without a family.
pub(crate) fn lacking(context: &Context, allocated: &[AllocatedAddress]) -> Vec<IpAddr> {
    let narrows = context.edit.families.policy_before > Some(context.edit.families.policy);
    let is_named = |each: &AllocatedAddress| {
        each.grant().is_some_and(|grant| matches!(grant.reason, Reason::Requested | Reason::Restored))
    };
    let concerned = allocated.iter().filter(|each| narrows || is_named(each));
    let mut addresses: Vec<_> = concerned.filter_map(|each| each.item.concrete()).collect();
    // A warning is not worth a denial, so what cannot be looked up is let be.
    addresses.retain(|address| wanted(context).is_ok_and(|wanted| !wanted.contains(&Family::of(*address))));
    addresses
}
