//! The second, validating policy, which lets the earlier of two racing creates through and refuses the later.
//!
//! When it is called, every create in flight has left an IPAddress, and those are in one order. So they serve as the
//! tickets of Lamport's bakery: a create waits until each earlier one is stored or gone, and is then checked against them.

mod line;
mod signs;

use std::net::IpAddr;

use self::line::Line;
use super::authorize::{Approach, Candidate, check_holders, permit};
use super::context::Context;
use super::decision::Decision;
use super::named_pool::NamedPool;
use crate::model::denial::Denial;
use crate::model::sharing::exclusive_addresses;
use crate::model::warning::Warning;

/// `account` is the user name under which the host makes its lookups.
pub(crate) fn decide(context: &Context, account: &str) -> Result<Decision, Denial> {
    if context.previous.is_some() || context.is_dry_run {
        return Ok(Decision::default());
    }
    match recheck(context, account) {
        Ok(()) => Ok(Decision::default()),
        Err(denial) if denial.is_for_lack_of_right() => {
            Ok(Decision { warnings: vec![Warning::NotRechecked(denial)], ..Decision::default() })
        }
        // It is an audit, or it will fail as AlreadyExists.
        Err(_) if context.view.current_service(&context.incoming.key).is_some() => Ok(Decision::default()),
        Err(denial) => Err(denial),
    }
}

fn recheck(context: &Context, account: &str) -> Result<(), Denial> {
    let mut addresses: Vec<_> = exclusive_addresses(context.incoming, context.view.pools()?).collect();
    addresses.sort_unstable();
    addresses.dedup();
    let Some(&first) = addresses.first() else { return Ok(()) };
    let Some(line) = Line::join(context, account)? else { return Ok(()) };

    let (discovered, unsettled) = line.wait(context, &addresses)?;
    let context = &context.knowing(&discovered);
    for (index, &address) in addresses.iter().enumerate() {
        match check(context, &addresses[..index], address) {
            Err(Denial::Held { holder, .. }) => return Err(Denial::Overtaken { address, winner: holder }),
            Err(denial) if denial.reason() == "quota" => return Err(at_quota(context, &line, address, denial)),
            Err(denial @ Denial::LookupFailed { .. }) => return Err(denial),
            // Anything else is the first policy's to judge, and its settings may differ during a rollout.
            Ok(()) | Err(_) => {}
        }
    }
    unsettled.map_or(Ok(()), |earlier| Err(Denial::Undecided { address: first, earlier }))
}

/// The first policy's own check of an address. `own` are those of the Service that have passed it.
fn check(context: &Context, own: &[IpAddr], address: IpAddr) -> Result<(), Denial> {
    let approach = match (context.incoming.was_assigned(address), context.edit.applied().has_assigned) {
        (false, _) => Approach::Request,
        (true, true) => Approach::Restore,
        (true, false) => Approach::Assignment,
    };
    let pools = context.view.pools()?;
    let packing = pools.containing(address).find(|pool| pools.packs(pool, context.namespace()));
    check_holders(context, address, packing, approach)?;
    if pools.containing(address).all(|pool| pool.quota.is_none()) {
        return Ok(());
    }
    let from = NamedPool::of(context)?.filter(|named| named.pool.contains(address));
    match permit(context, own, &Candidate { address, approach, from }) {
        Err(Denial::Held { .. }) => Ok(()),
        result => result.map(|_| ()),
    }
}

fn at_quota(context: &Context, line: &Line, address: IpAddr, denial: Denial) -> Denial {
    let Denial::NotPermitted { pools, .. } = denial else { return denial };
    let stored = context.services().map(|services| services.load_balancers_in(context.namespace())).unwrap_or_default();
    let winner = line.earlier().rev().find(|key| stored.iter().any(|service| service.key == **key));
    Denial::OvertakenAtQuota {
        address,
        winner: winner.map_or_else(|| "another Service".into(), ToString::to_string),
        pools,
    }
}
