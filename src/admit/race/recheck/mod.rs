//! The guards cannot stop every race: two Services with different sharing keys derive different values. So the module
//! runs a second time, as a validating policy, and refuses the later of two racing creates.
//!
//! The API server writes an IPAddress for a new Service's ClusterIP before it calls validating webhooks. So every
//! create in flight has left one, and their `resourceVersion`s put them in one order, like the tickets of a queue. A
//! create waits until each one with an earlier ticket is stored or gone, and is then checked against those that were
//! stored.
//!
//! | An earlier create whose Service is not in the list | The recheck |
//! |---|---|
//! | Cannot take this address, by the settings | Does not wait for it. |
//! | Is in flight | Waits for up to two seconds. Then it refuses, unless its own Service is on its reservation. |
//! | Is over ten seconds older than this one | Reads its Service once. Without one, the IPAddress has leaked. |
//! | Is over two minutes older | Trusts the list. |
//!
//! An update leaves no ticket, and is not rechecked.

mod line;
mod rivals;
mod wait;

use std::net::IpAddr;

use self::line::Line;
use self::rivals::Rivals;
use crate::admit::authorize::{Approach, Candidate, check_holders, key_elsewhere, permit};
use crate::admit::common::{Context, Decision, NamedPool};
use crate::model::sharing::{exclusive_addresses, replaces};
use crate::model::{Denial, ServiceKey, Warning};

/// `account` is the ServiceAccount under which the host makes its lookups.
pub(crate) fn decide(context: &Context, account: &ServiceKey) -> Result<Decision, Denial> {
    if !context.edit.is_create || context.is_dry_run {
        return Ok(Decision::default());
    }
    match recheck(context, account) {
        Ok(()) => Ok(Decision::default()),
        Err(denial) if denial.is_for_lack_of_right() => {
            Ok(Decision { warnings: vec![Warning::NotRechecked(denial)], ..Decision::default() })
        }
        // A Service of this name is already stored, so this request cannot add a holder.
        // Let the API server answer AlreadyExists, which clients know how to handle.
        Err(_) if context.view.current_service(&context.incoming.key).is_some() => Ok(Decision::default()),
        Err(denial) => Err(denial),
    }
}

fn recheck(context: &Context, account: &ServiceKey) -> Result<(), Denial> {
    let pools = context.view.pools()?;
    let mut addresses: Vec<_> = exclusive_addresses(context.incoming, pools).collect();
    addresses.sort_unstable();
    addresses.dedup();
    let Some(&first) = addresses.first() else { return Ok(()) };
    let Some(line) = Line::join(context, account)? else { return Ok(()) };

    let view = context.view.listing(line.cheapest_query());
    let context = &context.seeing(&view);
    let rivals = Rivals::new(pools, &context.incoming.key, &addresses);
    let (discovered, unfinished) = wait::for_earlier(context, &line, &rivals)?;

    let context = &context.knowing(&discovered);
    for (index, &address) in addresses.iter().enumerate() {
        match check(context, &addresses[..index], address) {
            Err(Denial::Held { holder, .. }) => return Err(Denial::Overtaken { address, winner: holder }),
            Err(denial) if denial.reason() == "quota" => return Err(at_quota(context, &line, address, denial)),
            Err(denial @ Denial::LookupFailed { .. }) => return Err(denial),
            // Anything else is the first policy's to judge, and its settings may differ during a rollout.
            Ok(()) | Err(_) => check_partners(context, &line, address)?,
        }
    }
    match unfinished {
        Some(earlier) if !rivals.is_on_its_reservation() => Err(Denial::Undecided { address: first, earlier }),
        _ => Ok(()),
    }
}

/// The first policy's own check of an address. `own` are those of the Service that have passed it.
fn check(context: &Context, own: &[IpAddr], address: IpAddr) -> Result<(), Denial> {
    let approach = approach(context, address)?;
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

fn approach(context: &Context, address: IpAddr) -> Result<Approach, Denial> {
    let takes_over = context.other_holders(address)?.into_iter().any(|holder| replaces(context.incoming, holder));
    Ok(match (context.incoming.was_assigned(address) && !takes_over, context.edit.applied().has_assigned) {
        (false, _) => Approach::Request,
        (true, true) => Approach::Restore,
        (true, false) => Approach::Assignment,
    })
}

/// Two Services with one sharing key pick alike, unless they saw different lists or memories. Then the later is sent
/// back, to join the earlier.
fn check_partners(context: &Context, line: &Line, address: IpAddr) -> Result<(), Denial> {
    // A reservation comes before the key.
    let follows_its_key =
        approach(context, address)? == Approach::Assignment && context.view.pools()?.reserved_for(address).is_empty();
    match key_elsewhere(context, address)? {
        Some((address, partner)) if follows_its_key && line.earlier().any(|key| *key == partner.key) => {
            Err(Denial::PartnerCameFirst { address, partner: partner.key.clone() })
        }
        _ => Ok(()),
    }
}

fn at_quota(context: &Context, line: &Line, address: IpAddr, denial: Denial) -> Denial {
    let Denial::NotPermitted { pools, .. } = denial else { return denial };
    let Ok((services, all)) = context.services().and_then(|services| Ok((services, context.view.pools()?))) else {
        return Denial::NotPermitted { address, pools };
    };
    let mut stored = Vec::new();
    for (pool, quota) in all.containing(address).filter_map(|pool| Some((pool, pool.quota.as_ref()?))) {
        let tenant = |service| context.view.tenant_of(service, quota).ok();
        stored.extend(services.holding_any_of(&pool.addresses).filter(|it| tenant(it) == tenant(context.incoming)));
    }
    let winner = line.earlier().rev().find(|key| stored.iter().any(|service| service.key == **key));
    Denial::OvertakenAtQuota {
        address,
        winner: winner.map_or_else(|| "another Service".into(), ToString::to_string),
        pools,
    }
}
