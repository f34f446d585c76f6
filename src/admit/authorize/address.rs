//! Whether a Service may have one particular address.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::quota::QuotaUse;
use crate::admit::common::{Context, NamedPool};
use crate::input::settings::OutsidePools;
use crate::model::{Denial, Family, Pool, Terms, Unavailable};

/// How a Service comes to an address.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Approach {
    /// The user named it.
    Request,
    /// vipam had assigned it to the Service that this manifest was saved from.
    Restore,
    /// vipam proposes it.
    Assignment,
}

pub(crate) struct Candidate<'a> {
    pub address: IpAddr,
    pub approach: Approach,
    /// The only pool that it may come from.
    pub from: Option<NamedPool<'a>>,
}

/// Returns the pool that grants the address, or `None` if it is outside all pools and that is allowed.
///
/// `own` are the addresses that the Service is getting besides, which count against its quota.
pub(crate) fn permit<'a>(
    context: &Context<'a>,
    own: &[IpAddr],
    candidate: &Candidate<'a>,
) -> Result<Option<&'a Pool>, Denial> {
    if candidate.address.is_unspecified() {
        return dhcp_pool(context, candidate);
    }
    let pool = granting_pool(context, own, candidate)?;
    check_holders(context, candidate.address, pool, candidate.approach)?;
    Ok(pool)
}

/// The half of [`permit`] that is about whoever has the address now.
pub(crate) fn check_holders(
    context: &Context,
    address: IpAddr,
    pool: Option<&Pool>,
    approach: Approach,
) -> Result<(), Denial> {
    let pools = context.view.pools()?;
    let coverage = &context.view.settings.coverage;
    let packs = pool.is_some_and(|pool| pools.packs(pool, context.namespace()));
    let is_proposed = approach == Approach::Assignment && !pools.reserved_for(address).contains(&context.incoming.key);
    for holder in context.other_holders(address)? {
        let asked = match approach {
            Approach::Request => true,
            // The partner that once asked to join it may have been restored first.
            Approach::Restore => !holder.was_assigned(address),
            Approach::Assignment => false,
        };
        let terms = Terms { coverage, pools, address, asked, packs, is_proposed };
        if let Some(obstacle) = terms.obstacle(context.incoming, holder) {
            return Err(Denial::Held { address, holder: holder.key.clone(), obstacle });
        }
    }
    if let Some(objects) = context.view.ip_addresses()?
        && objects.of_others(address..=address, Some(&context.incoming.key)).next().is_some()
    {
        return Err(Denial::HeldByIpAddress(address));
    }
    if context.in_flight().any(|other| other == address) {
        return Err(Denial::InFlight(address));
    }
    Ok(())
}

fn dhcp_pool<'a>(context: &Context<'a>, candidate: &Candidate<'a>) -> Result<Option<&'a Pool>, Denial> {
    let placeholder = candidate.address;
    match candidate.from {
        Some(named) if !named.pool.contains(placeholder) => return Err(named.lacks(placeholder)),
        Some(NamedPool { pool, .. }) if pool.draining => {
            return Err(Denial::NotPermitted {
                address: placeholder,
                pools: vec![Unavailable::Draining(pool.name.clone())],
            });
        }
        Some(named) => return Ok(Some(named.pool)),
        None => {}
    }
    for pool in context.view.pools()?.containing(placeholder) {
        if !pool.draining && context.view.may_use(context.incoming, pool)? {
            return Ok(Some(pool));
        }
    }
    outside_pools(context, placeholder)
}

fn outside_pools<'a>(context: &Context, address: IpAddr) -> Result<Option<&'a Pool>, Denial> {
    match context.view.options().outside_pools {
        OutsidePools::Reject => Err(Denial::OutsidePools(address.to_string())),
        OutsidePools::Allow | OutsidePools::Warn => Ok(None),
    }
}

fn granting_pool<'a>(
    context: &Context<'a>,
    own: &[IpAddr],
    candidate: &Candidate<'a>,
) -> Result<Option<&'a Pool>, Denial> {
    let pools = context.view.pools()?;
    let address = candidate.address;
    let owners = pools.reserved_for(address);
    if pools.excluded.contains(address) {
        return Err(Denial::Excluded(address));
    }
    if !owners.is_empty() && !owners.contains(&context.incoming.key) && !is_open_to_sharers(context, address)? {
        return Err(Denial::Reserved { address, owners: owners.to_vec() });
    }
    let containing: Vec<_> = match candidate.from {
        Some(named) if named.pool.contains(address) => vec![named.pool],
        Some(named) => return Err(named.lacks(address)),
        None => pools.containing(address).collect(),
    };
    if containing.is_empty() {
        return outside_pools(context, address);
    }
    let mut refusals = Vec::new();
    for pool in containing {
        match refusal_of(context, own, pool, address)? {
            None => return Ok(Some(pool)),
            Some(refusal) => refusals.push(refusal),
        }
    }
    Err(Denial::NotPermitted { address, pools: refusals })
}

/// A lock reserves every address, and must not end sharing. So while all owners of a top-level reservation are there,
/// the usual rules decide who may join them.
pub(crate) fn is_open_to_sharers(context: &Context, address: IpAddr) -> Result<bool, Denial> {
    let pools = context.view.pools()?;
    let owners = pools.reserved_for(address);
    if !owners.iter().any(|owner| pools.reservations.is_top_level(owner, address)) {
        return Ok(false);
    }
    let holders: BTreeSet<_> = context.other_holders(address)?.into_iter().map(|holder| &holder.key).collect();
    Ok(owners.iter().all(|owner| holders.contains(owner)))
}

fn refusal_of(context: &Context, own: &[IpAddr], pool: &Pool, address: IpAddr) -> Result<Option<Unavailable>, Denial> {
    // A reservation is the administrator's word, so it needs neither scope nor quota.
    let is_reserved = context.view.pools()?.reserved_in(pool, &context.incoming.key).any(|each| each == address);
    if !is_reserved && !context.view.may_use(context.incoming, pool)? {
        return Ok(Some(Unavailable::OutOfScope(pool.name.clone())));
    }
    if pool.draining {
        return Ok(Some(Unavailable::Draining(pool.name.clone())));
    }
    if is_reserved {
        return Ok(None);
    }
    let quota = QuotaUse::of(context, own, pool, Family::of(address))?;
    Ok(if quota.counts(address) { None } else { quota.exhausted() })
}
