//! The ClusterIP as a guard.
//!
//! Each ClusterIP has an IPAddress object that names its Service, and both can be read past every cache. So this guard
//! also leads from an address to a holder that the list of Services does not show yet.

use std::net::IpAddr;
use std::rc::Rc;

use super::token::{Token, tokens};
use crate::admit::case::Case;
use crate::admit::draft::Draft;
use crate::denial::Denial;
use crate::service::FamilyPolicy;
use crate::service_cidr::Band;
use crate::view::Occupant;
use crate::warning::NoClusterIp;
use crate::{Family, Service, ServiceKey};

/// How many ClusterIPs are tried for one token. Each costs up to two reads from the API server.
const CANDIDATES: usize = 8;

/// A token's ClusterIPs up to the first free one. Racers walk alike, because neither reads from a cache.
#[derive(Default)]
struct Walk {
    passed: Vec<Occupant>,
    free: Option<IpAddr>,
}

fn walk(case: &Case, token: Token, band: Band) -> Result<Walk, NoClusterIp> {
    let mut walk = Walk::default();
    for candidate in token.sequence(band.size).take(CANDIDATES).map(|index| band.nth(index)) {
        let Some(occupant) = case.view.occupant(candidate).map_err(NoClusterIp::Unreadable)? else {
            walk.free = Some(candidate);
            break;
        };
        walk.passed.push(occupant);
    }
    Ok(walk)
}

/// The ClusterIPs for a new Service, the primary family first. None if the guard has no business with the request.
pub(super) fn derive(case: &Case, tokens: &[Token]) -> Result<Vec<IpAddr>, NoClusterIp> {
    let (service, Some(first_token)) = (case.incoming, tokens.first()) else { return Ok(Vec::new()) };
    if !case.view.settings.guards_cluster_ips() || case.previous.is_some() || service.has_cluster_ip {
        return Ok(Vec::new());
    }
    let cidr = case.view.service_cidr().map_err(NoClusterIp::Unreadable)?.ok_or(NoClusterIp::NoRange)?;
    let token_for = |band: Band| tokens.iter().find(|token| Family::of(token.address) == band.family);

    // The API server infers the families from the ClusterIPs, so these must be the ones that it would choose itself.
    let primary = match service.families.first() {
        Some(family) => cidr.band(*family),
        None => cidr.primary(),
    };
    let primary = primary.ok_or(NoClusterIp::NoRange)?;
    let token = token_for(primary).unwrap_or(first_token);
    let mut cluster_ips = vec![walk(case, *token, primary)?.free.ok_or(NoClusterIp::NoneFree)?];

    // Given only the first of two, the API server picks the second.
    if service.family_policy > Some(FamilyPolicy::SingleStack)
        && let Some(secondary) = cidr.band(primary.family.other())
        && let Some(token) = token_for(secondary)
    {
        cluster_ips.extend(walk(case, *token, secondary).ok().and_then(|walk| walk.free));
    }
    Ok(cluster_ips)
}

/// Something about a new address that the decision did not know.
pub(in crate::admit) enum Discovery {
    Holder(Rc<Service>),
    /// Its ClusterIP is taken for a Service that is not stored: one in flight, or one whose refusal leaked it.
    InFlight(IpAddr),
}

/// Reads the ClusterIPs of the addresses that `draft` is about to take.
///
/// A free ClusterIP proves nothing, since older Services have random ones. So what cannot be read is passed over too.
pub(in crate::admit) fn discover(case: &Case, draft: &Draft) -> Result<Vec<Discovery>, Denial> {
    let mut discoveries = Vec::new();
    if !case.view.settings.guards_cluster_ips() {
        return Ok(discoveries);
    }
    for own in tokens(case, draft, case.incoming.first_port().into_iter())? {
        let address = own.address;
        let Ok(Some(cidr)) = case.view.service_cidr() else { break };
        let Some(band) = cidr.band(Family::of(address)).or(cidr.primary()) else { break };

        // A holder that may not share has the token without a port.
        let mut wanted = vec![Token { address, port: None }];
        if own.port.is_some() {
            wanted.push(own);
        }
        for occupant in wanted.into_iter().flat_map(|token| walk(case, token, band).unwrap_or_default().passed) {
            match occupant {
                Occupant::Stored(service) if is_new_holder(case, &service, address) => {
                    discoveries.push(Discovery::Holder(service));
                }
                Occupant::Unstored(key) if is_in_the_way(case, &key, address)? => {
                    discoveries.push(Discovery::InFlight(address));
                }
                _ => {}
            }
        }
    }
    Ok(discoveries)
}

fn is_new_holder(case: &Case, service: &Service, address: IpAddr) -> bool {
    // An update knows its own stored Service. A create needs it, to fail as AlreadyExists and not on a guard.
    let is_known = case.discovered.has_holder(&service.key) || (case.previous.is_some() && case.is_self(&service.key));
    !is_known && service.claims().any(|claim| claim == address)
}

fn is_in_the_way(case: &Case, unstored: &ServiceKey, address: IpAddr) -> Result<bool, Denial> {
    // What an earlier try of this very Service leaked keeps others away, and need not stop the retry.
    if case.is_self(unstored) {
        return Ok(false);
    }
    let owners = case.view.pools()?.reserved_for(address);
    if owners.contains(&case.incoming.key) && !owners.contains(unstored) {
        return Ok(false);
    }
    // vipam's webhook lists the Services that are in flight, so the decision may have weighed this one already.
    Ok(case.other_holders(address)?.iter().all(|holder| holder.key != *unstored))
}
