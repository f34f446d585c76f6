//! The addresses that the settings keep for a Service.

use std::net::IpAddr;

use crate::admit::context::Context;
use crate::admit::named_pool::NamedPool;
use crate::model::denial::Denial;
use crate::model::pools::Pool;

/// The `wanted` ones, each with its pool: those of the first pool that reserves any, or else those of the top level.
pub(crate) fn reserved<'a>(
    context: &Context<'a>,
    named: Option<NamedPool>,
    wanted: impl Fn(IpAddr) -> bool,
) -> Result<Vec<(IpAddr, &'a Pool)>, Denial> {
    let pools = context.view.pools()?;
    let service = context.incoming;
    let open = || pools.iter().filter(|pool| !pool.draining && named.is_none_or(|named| named.pool.name == pool.name));
    let mut found = Vec::new();
    for pool in open() {
        let own = pool.reservations.get(&service.key).into_iter().flatten();
        found.extend(own.filter(|address| wanted(**address)).map(|address| (*address, pool)));
        if !found.is_empty() {
            return Ok(found);
        }
    }
    for &address in pools.earmarked_for(&service.key).iter().filter(|address| wanted(**address)) {
        // Where pools overlap, the Service's own has the right interface.
        let containing: Vec<_> = open().filter(|pool| pool.contains(address)).collect();
        let own = containing.iter().find(|pool| context.view.may_use(service, pool).unwrap_or(false));
        found.extend(own.or(containing.first()).map(|pool| (address, *pool)));
    }
    Ok(found)
}
