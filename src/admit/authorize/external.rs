//! `spec.externalIPs`

use std::net::IpAddr;

use super::address::{Approach, Candidate, permit};
use crate::admit::allotment::{Allotment, concrete_addresses};
use crate::admit::context::Context;
use crate::admit::intent::within_limit;
use crate::model::denial::Denial;
use crate::model::verdict::{Grant, Reason};

/// A new entry inside a pool is a request like any other.
pub(crate) fn external_ips(context: &Context, allotments: &[Allotment]) -> Result<Vec<Grant>, Denial> {
    let mut own: Vec<IpAddr> = concrete_addresses(allotments).collect();
    let mut new = context.kept_external_ips(allotments);
    for known in context.stored.into_iter().flat_map(|stored| &stored.external_ips).chain(&own) {
        new.remove(known);
    }
    if new.is_empty() {
        return Ok(Vec::new());
    }
    let pools = context.view.pools()?;
    new.retain(|address| pools.union.contains(*address) || pools.excluded.contains(*address));
    within_limit(new.len())?;

    let mut grants = Vec::new();
    for address in new {
        let pool = permit(context, &own, &Candidate { address, approach: Approach::Request, from: None })?;
        grants.push(Grant { address, pool: pool.map(|pool| pool.name.clone()), reason: Reason::Requested });
        own.push(address);
    }
    Ok(grants)
}
