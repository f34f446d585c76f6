//! The API server gives each ClusterIP to only one Service, so one that is derived from an address guards that address.
//!
//! Each ClusterIP also has an IPAddress object that names its Service, and both can be read past every cache. So before
//! a Service takes an address, the guard reads the IPAddress for it:
//!
//! | What is there | vipam |
//! |---|---|
//! | Nothing | Goes on by its list. Older Services have random ClusterIPs, so this proves nothing. |
//! | A Service that holds the address | Counts it as a holder, as if the list had shown it. |
//! | A Service that does not, or an earlier try of this one | Keeps the address, and goes on to the next of eight ClusterIPs. |
//! | A Service that does not exist: it is in flight, or its IPAddress leaked | Assigns another address, or if only this one will do, refuses. A reservation goes ahead. |

use std::net::IpAddr;

use super::alone;
use super::token::{Guard, Token, tokens};
use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::Context;
use crate::admit::race::discovered::Discovery;
use crate::cluster::Occupant;
use crate::model::{Band, Denial, Family, FamilyPolicy, NoClusterIp, Service, ServiceCidr, ServiceKey};

/// A token's ClusterIPs up to the first free one. Racers walk alike, because neither reads from a cache.
#[derive(Default)]
struct Walk {
    passed: Vec<Occupant>,
    free: Option<IpAddr>,
}

fn walk(context: &Context, token: Token, band: Band) -> Result<Walk, NoClusterIp> {
    let mut walk = Walk::default();
    for candidate in token.cluster_ips(band) {
        let Some(occupant) = context.view.occupant(candidate).map_err(NoClusterIp::Unreadable)? else {
            walk.free = Some(candidate);
            break;
        };
        walk.passed.push(occupant);
    }
    Ok(walk)
}

/// The cluster's ranges, as read or as inferred.
pub(super) fn ranges(context: &Context) -> Result<ServiceCidr, NoClusterIp> {
    match (alone::cause(context), context.view.service_cidr()) {
        (Some(cause), _) => {
            Ok(ServiceCidr { bands: vec![alone::band(context).ok_or(NoClusterIp::Unreadable(cause))?] })
        }
        (None, cidr) => cidr.map_err(NoClusterIp::Unreadable)?.cloned().ok_or(NoClusterIp::NoRange),
    }
}

fn first_free(context: &Context, token: Token, band: Band) -> Result<IpAddr, NoClusterIp> {
    let free = match alone::cause(context).map(|_| context.view.every_service()) {
        Some(Ok(listed)) => token.cluster_ips(band).find(|candidate| listed.holders(*candidate).is_empty()),
        _ => walk(context, token, band)?.free,
    };
    free.ok_or(NoClusterIp::NoneFree)
}

/// The ClusterIPs for a new Service, the primary family first. None if the guard has no business with the request.
pub(crate) fn addresses(context: &Context, tokens: &[Token]) -> Result<Vec<IpAddr>, NoClusterIp> {
    let (service, Some(first_token)) = (context.incoming, tokens.first()) else { return Ok(Vec::new()) };
    if !context.view.settings.guards_cluster_ips() || !context.edit.is_create || service.has_cluster_ip {
        return Ok(Vec::new());
    }
    // A dry run checks a ClusterIP against one of the cluster's ServiceCIDRs, picked at random.
    if context.is_dry_run {
        return Ok(Vec::new());
    }
    let cidr = ranges(context)?;
    let token_for = |band: Band| tokens.iter().find(|token| Family::of(token.address) == band.family);

    // The API server infers the families from the ClusterIPs, so these must be the ones that it would choose itself.
    let primary = service.families.first().map_or(cidr.primary(), |family| cidr.band(*family));
    let primary = primary.ok_or(NoClusterIp::NoRange)?;
    let mut cluster_ips = vec![first_free(context, *token_for(primary).unwrap_or(first_token), primary)?];

    // Given only the first of two, the API server picks the second.
    if service.family_policy > Some(FamilyPolicy::SingleStack)
        && let Some(secondary) = cidr.band(primary.family.other())
        && let Some(token) = token_for(secondary)
    {
        cluster_ips.extend(first_free(context, *token, secondary).ok());
    }
    Ok(cluster_ips)
}

/// Reads the ClusterIPs of the addresses that the Service is about to take.
///
/// A free ClusterIP proves nothing, since older Services have random ones. So what cannot be read is passed over too.
pub(crate) fn discover(context: &Context, outcome: &Outcome) -> Result<Vec<Discovery>, Denial> {
    let mut discoveries = Vec::new();
    if !context.view.settings.guards_cluster_ips() {
        return Ok(discoveries);
    }
    for own in tokens(context, outcome, Guard::ClusterIp, context.incoming.first_port().into_iter())? {
        let address = own.address;
        let Ok(Some(cidr)) = context.view.service_cidr() else { break };
        let Some(band) = cidr.band(Family::of(address)).or(cidr.primary()) else { break };

        // A holder that may not share has the token without a port.
        let mut wanted = vec![Token { address, port: None }];
        if own.port.is_some() {
            wanted.push(own);
        }
        for occupant in wanted.into_iter().flat_map(|token| walk(context, token, band).unwrap_or_default().passed) {
            match occupant {
                Occupant::Stored(service) if is_new_holder(context, &service, address) => {
                    discoveries.push(Discovery::Holder(service));
                }
                Occupant::Unstored(key) if is_in_the_way(context, &key, address)? => {
                    discoveries.push(Discovery::InFlight(address));
                }
                _ => {}
            }
        }
    }
    Ok(discoveries)
}

fn is_new_holder(context: &Context, service: &Service, address: IpAddr) -> bool {
    // An update knows its own stored Service. A create needs it, to fail as AlreadyExists and not on a guard.
    let is_known = context.has_discovered(&service.key) || (!context.edit.is_create && context.is_self(&service.key));
    !is_known && service.holdings().any(|held| held == address)
}

fn is_in_the_way(context: &Context, unstored: &ServiceKey, address: IpAddr) -> Result<bool, Denial> {
    // What an earlier try of this very Service leaked keeps others away, and need not stop the retry.
    if context.is_self(unstored) {
        return Ok(false);
    }
    let owners = context.view.pools()?.reserved_for(address);
    if owners.contains(&context.incoming.key) && !owners.contains(unstored) {
        return Ok(false);
    }
    // vipam's webhook lists the Services that are in flight, so the decision may have weighed this one already.
    Ok(context.other_holders(address)?.iter().all(|holder| holder.key != *unstored))
}
