//! The addresses that the settings keep for a Service.

use std::net::IpAddr;

use crate::admit::common::{Context, NamedPool};
use crate::model::{Denial, Pool};

/// The `wanted` ones, each with its pool: those of the first pool that reserves any, or else those of the top level.
pub(crate) fn reserved<'a>(
    context: &Context<'a>,
    named: Option<NamedPool>,
    wanted: impl Fn(IpAddr) -> bool,
) -> Result<Vec<(IpAddr, &'a Pool)>, Denial> {
    let pools = context.view.pools()?;
    let service = context.incoming;
    let open = || pools.iter().filter(|pool| !pool.draining && named.is_none_or(|named| named.pool.name == pool.name));
    let reserved_by = |pool: Option<&'a String>| {
        let there = pools.reservations.of(&service.key).iter().filter(move |each| each.pool.as_ref() == pool);
        there.map(|each| each.address).filter(|address| wanted(*address))
    };
    let mut found = Vec::new();
    for pool in open() {
        found.extend(reserved_by(Some(&pool.name)).map(|address| (address, pool)));
        if !found.is_empty() {
            return Ok(found);
        }
    }
    for address in reserved_by(None) {
        // Where pools overlap, the Service's own has the right interface.
        let containing: Vec<_> = open().filter(|pool| pool.contains(address)).collect();
        let own = containing.iter().find(|pool| context.view.may_use(service, pool).unwrap_or(false));
        found.extend(own.or(containing.first()).map(|pool| (address, *pool)));
    }
    Ok(found)
}
