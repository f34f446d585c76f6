//! A Service can name a pool in vipam's annotation or in MetalLB's, and may not be allowed to use it.

use std::net::IpAddr;

use super::context::Context;
use crate::model::text::nearest;
use crate::model::{Denial, Pool, names};

#[derive(Clone, Copy)]
pub(crate) struct NamedPool<'a> {
    pub pool: &'a Pool,
    /// The annotation that names it.
    pub annotation: &'static str,
}

impl<'a> NamedPool<'a> {
    /// The pool of `vipam.io/pool`, or else that of MetalLB's annotation.
    pub fn of(context: &Context<'a>) -> Result<Option<Self>, Denial> {
        match Self::in_our_annotation(context)? {
            Some(named) => Ok(Some(named)),
            None => Self::in_peer_annotation(context),
        }
    }

    pub fn in_our_annotation(context: &Context<'a>) -> Result<Option<Self>, Denial> {
        let Some(name) = &context.incoming.pool else { return Ok(None) };
        let pools = context.view.pools()?;
        let Some(pool) = pools.named(name) else {
            let guess = nearest(name, pools.iter().map(|pool| pool.name.as_str())).map(str::to_owned);
            return Err(Denial::UnknownPool { name: name.clone(), guess });
        };
        Self::first_usable(context, names::POOL, &[pool]).map(Some)
    }

    pub fn lacks(self, address: IpAddr) -> Denial {
        Denial::NotInNamedPool { address, pool: self.pool.name.clone(), annotation: self.annotation }
    }

    fn in_peer_annotation(context: &Context<'a>) -> Result<Option<Self>, Denial> {
        let new = context.edit.new_peer_pools.iter().copied().map(|value| (value, true));
        for (value, is_new) in new.chain(context.peer().pools.iter().map(|value| (value, false))) {
            let pools = context.view.pools()?;
            let Some(pool) = pools.named(&value.text) else { continue };
            // A name that has been there all along, and was never followed, asks for nothing now.
            let is_followed = context.edit.held.in_use().any(|own| pool.contains(own));
            if is_new || is_followed {
                // A MetalLB pool with several selectors is imported as one pool for each.
                let parts: Vec<_> = [pool].into_iter().chain(pools.copies_of(pool)).collect();
                return Self::first_usable(context, value.annotation, &parts).map(Some);
            }
        }
        Ok(None)
    }

    fn first_usable(context: &Context, annotation: &'static str, pools: &[&'a Pool]) -> Result<Self, Denial> {
        for &pool in pools {
            let has_reservation = context.view.pools()?.reserved_in(pool, &context.incoming.key).next().is_some();
            if has_reservation || context.view.may_use(context.incoming, pool)? {
                return Ok(Self { pool, annotation });
            }
        }
        Err(Denial::PoolOutOfScope { pool: pools[0].name.clone(), annotation })
    }
}
