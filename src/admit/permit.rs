//! Whether a Service may have one particular address.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::case::Case;
use super::draft::{Draft, Standing};
use crate::denial::{Denial, Unavailable};
use crate::pools::Pool;
use crate::settings::OutsidePools;
use crate::sharing::Terms;
use crate::{Family, Service};

pub(super) struct Permit<'a> {
    pub address: IpAddr,
    /// The user named this address.
    pub asked: bool,
    /// The only pool that it may come from.
    pub from: Option<&'a Pool>,
}

/// Returns the pool that grants the address, or `None` if it is outside all pools and that is allowed.
pub(super) fn permit<'a>(case: &'a Case, draft: &Draft, request: &Permit<'a>) -> Result<Option<&'a Pool>, Denial> {
    let address = request.address;
    if address.is_unspecified() {
        return dhcp_pool(case, address);
    }
    let pool = granting_pool(case, draft, request)?;
    holders_agree(case, address, pool, request.asked).map(|()| pool)
}

/// The half of [`permit`] that is about whoever has the address now.
pub(super) fn holders_agree(case: &Case, address: IpAddr, pool: Option<&Pool>, asked: bool) -> Result<(), Denial> {
    let pools = case.view.pools()?;
    let packs = pool.is_some_and(|pool| pools.packs(pool, case.namespace()));
    let terms = Terms { settings: case.view.settings, pools, address, asked, packs };
    for holder in case.other_holders(address)? {
        if let Some(obstacle) = terms.obstacle(case.incoming, holder) {
            return Err(Denial::Held { address, holder: holder.key.clone(), obstacle });
        }
    }
    if case.has_ip_address_object(address)? {
        return Err(Denial::HeldByIpAddress(address));
    }
    if case.discovered.in_flight.contains(&address) {
        return Err(Denial::InFlight(address));
    }
    Ok(())
}

fn dhcp_pool<'a>(case: &'a Case, placeholder: IpAddr) -> Result<Option<&'a Pool>, Denial> {
    for pool in case.view.pools()?.iter().filter(|pool| !pool.dhcp.is_empty() && !pool.draining) {
        if case.view.may_use(case.incoming, pool)? {
            return Ok(Some(pool));
        }
    }
    outside_pools(case, placeholder)
}

fn outside_pools<'a>(case: &Case, address: IpAddr) -> Result<Option<&'a Pool>, Denial> {
    match case.view.options().outside_pools {
        OutsidePools::Reject => Err(Denial::OutsidePools(address.to_string())),
        OutsidePools::Allow | OutsidePools::Warn => Ok(None),
    }
}

fn granting_pool<'a>(case: &'a Case, draft: &Draft, request: &Permit<'a>) -> Result<Option<&'a Pool>, Denial> {
    let (pools, address) = (case.view.pools()?, request.address);
    let owners = pools.reserved_for(address);
    if pools.excluded.contains(address) {
        return Err(Denial::Excluded(address));
    }
    if !owners.is_empty() && !owners.contains(&case.incoming.key) {
        return Err(Denial::Reserved { address, owners: owners.to_vec() });
    }
    let candidates: Vec<_> = match request.from {
        Some(pool) if pool.contains(address) => vec![pool],
        Some(pool) => return Err(Denial::NotInNamedPool { address, pool: pool.name.clone() }),
        None => pools.containing(address).collect(),
    };
    let mut refusals = Vec::new();
    for pool in candidates {
        // A reservation is the administrator's word, so it needs neither scope nor quota.
        let reserved = pool.reservations.get(&case.incoming.key).is_some_and(|own| own.contains(&address));
        let refusal = if !reserved && !case.view.may_use(case.incoming, pool)? {
            Some(Unavailable::OutOfScope(pool.name.clone()))
        } else if pool.draining {
            Some(Unavailable::Draining(pool.name.clone()))
        } else if reserved {
            None
        } else {
            Allowance::of(case, draft, pool, Family::of(address))?.refusal(Some(address))
        };
        match refusal {
            None => return Ok(Some(pool)),
            Some(refusal) => refusals.push(refusal),
        }
    }
    if refusals.is_empty() {
        outside_pools(case, address)
    } else {
        Err(Denial::NotPermitted { address, pools: refusals })
    }
}

/// What a tenant already holds of one family in one pool, against the pool's quota.
pub(super) struct Allowance<'a> {
    pool: &'a Pool,
    used: BTreeSet<IpAddr>,
}

impl<'a> Allowance<'a> {
    pub fn of(case: &Case, draft: &Draft, pool: &'a Pool, family: Family) -> Result<Self, Denial> {
        let Some(quota) = &pool.quota else { return Ok(Self { pool, used: BTreeSet::new() }) };
        let same_tenant = |other: &&Service| {
            let same_label =
                quota.per_label.as_ref().is_none_or(|key| other.label(&key.0) == case.incoming.label(&key.0));
            // Served or not: an ignored Service could come back and adopt its status address.
            same_label && !case.is_self(&other.key)
        };
        let others = case.services()?.load_balancers_in(case.namespace()).into_iter().filter(same_tenant);
        let theirs = others.flat_map(Service::in_use);

        let settled = draft.claims.iter().filter(|claim| claim.standing != Standing::Unchecked);
        let stale: BTreeSet<_> = super::write::stale_external_ips(case, draft).collect();
        let wanted: BTreeSet<_> = case.incoming.external_ips.iter().collect();
        let kept_external = case
            .stored
            .into_iter()
            .flat_map(|stored| &stored.external_ips)
            .filter(|each| wanted.contains(each) && !stale.contains(each));
        let own = settled
            .filter_map(|claim| claim.item.concrete())
            .chain(kept_external.copied())
            .chain(draft.external_grants.iter().map(|grant| grant.address));

        let counts = |address: &IpAddr| Family::of(*address) == family && pool.addresses.contains(*address);
        Ok(Self { pool, used: theirs.chain(own).filter(counts).collect() })
    }

    /// Why the tenant may not take `address`, or with `None` any further one.
    pub fn refusal(&self, address: Option<IpAddr>) -> Option<Unavailable> {
        let (max, used) = (self.pool.quota.as_ref()?.max, self.used.len());
        let counted = address.is_some_and(|address| self.used.contains(&address));
        (used >= max && !counted).then(|| Unavailable::AtQuota { pool: self.pool.name.clone(), max, used })
    }
}
