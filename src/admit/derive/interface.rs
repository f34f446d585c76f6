//! Pools can lie on different networks, so kube-vip must be told on which interface to announce an address.

use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{AllocatedAddress, Context};
use crate::admit::edit::Field;
use crate::model::{Author, Denial};

/// The value for `kube-vip.io/serviceInterface`: the user's, or else that of the first address whose pool has one.
pub(crate) fn name(context: &Context, outcome: &Outcome) -> Result<Option<(String, Author)>, Denial> {
    let before = match context.edit.interface {
        Field::Set(name) | Field::Kept(name) => return Ok(Some((name.to_owned(), Author::User))),
        interface => interface.ours().copied(),
    };
    // A live address keeps its interface whatever has happened to the pools, and one that was patched away stays away.
    if outcome.keeps_addresses(context) {
        return Ok(before.map(|name| (name.to_owned(), Author::Vipam)));
    }
    for each in outcome.allocated {
        if let Some(interface) = of_address(context, each, before)? {
            return Ok(Some((interface.to_owned(), Author::Vipam)));
        }
    }
    Ok(None)
}

fn of_address<'a>(
    context: &Context<'a>,
    each: &AllocatedAddress,
    before: Option<&'a str>,
) -> Result<Option<&'a str>, Denial> {
    let Some(address) = each.item.address() else { return Ok(None) };
    let namespace = context.namespace();
    if let Some(grant) = each.grant() {
        let pools = context.view.pools()?;
        let pool = grant.pool.as_ref().and_then(|name| pools.named(name));
        return Ok(pool.and_then(|pool| pools.interface(pool, namespace)));
    }
    // The address is live. Unless its pools now say otherwise, it is announced where it is.
    let pools = match context.view.pools() {
        Ok(pools) if pools.containing(address).next().is_some() => pools,
        _ => return Ok(before),
    };
    let given: Vec<_> = pools.interfaces_at(address, namespace).collect();
    Ok(before.filter(|before| given.contains(before)).or(given.first().copied()))
}
