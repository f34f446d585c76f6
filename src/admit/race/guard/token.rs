//! What a guard stands for, and the numbers that follow from it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::alone;
use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{Context, move_to_end};
use crate::admit::race::hash;
use crate::model::address::number;
use crate::model::{Band, Denial, Grant, Port, Protocol, Reason};

/// How many ClusterIPs are tried for one token. Each costs up to two reads from the API server.
pub(crate) const CANDIDATES: usize = 8;

/// The value that the API server allocates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Guard {
    ClusterIp,
    NodePort,
}

/// Something that must not be given out twice: an address, or for a Service that may share it, one port on it.
#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub address: IpAddr,
    pub port: Option<Port>,
}

impl Token {
    /// Its ClusterIPs in `band`, in the order in which they are tried.
    pub fn cluster_ips(self, band: Band) -> impl Iterator<Item = IpAddr> {
        self.sequence(band.size).take(CANDIDATES).map(move |index| band.nth(index))
    }

    /// Every index below `size` once, in an order that depends on the token alone.
    ///
    /// Neighbouring addresses start at neighbouring indexes, so racers for different addresses of a pool do not meet.
    pub fn sequence(self, size: u32) -> impl Iterator<Item = u32> {
        let size = u64::from(size);
        let (protocol, port) = self.port.map_or(("", 0), |port| (port.protocol.name(), port.number));
        let offset =
            hash::stable(&[b"guard", &[self.address.is_ipv6().into()], protocol.as_bytes(), &port.to_le_bytes()]);
        let remainder = |value: u128| value.checked_rem(size.into()).unwrap_or(0) as u64;
        let start = remainder(offset) + remainder(number(self.address));
        let wanted_stride = remainder(hash::derive(offset, number(self.address)));
        let stride = (wanted_stride..).find(|stride| gcd(*stride, size) == 1).unwrap_or(1);
        (0..size).map(move |step| ((start + step * stride) % size) as u32)
    }
}

/// The tokens of the new addresses, most important first: IPv4 before IPv6, and `ports` in their order.
pub(crate) fn tokens(
    context: &Context,
    outcome: &Outcome,
    guard: Guard,
    ports: impl Iterator<Item = Port>,
) -> Result<Vec<Token>, Denial> {
    let mut seen = BTreeSet::new();
    let ports: Vec<Port> = ports.filter(|port| seen.insert(*port)).collect();

    let mut grants: Vec<_> = outcome.new_addresses().collect();
    move_to_end(&mut grants, |grant| grant.address.is_ipv6());
    grants.dedup_by_key(|grant| grant.address);
    let mut tokens = Vec::new();
    for grant in grants {
        if may_share(context, grant)? {
            let whole = usize::from(stands_for_all_ports(context, grant, guard)?);
            let each = std::iter::repeat_n(None, whole).chain(ports.iter().copied().map(Some).skip(whole));
            tokens.extend(each.map(|port| Token { address: grant.address, port }));
        } else {
            tokens.push(Token { address: grant.address, port: None });
        }
    }
    Ok(tokens)
}

/// Whether each token of the Service stands for a whole address.
pub(crate) fn is_exclusive(context: &Context, outcome: &Outcome) -> Result<bool, Denial> {
    outcome.new_addresses().try_fold(true, |so_far, grant| Ok(so_far && !may_share(context, grant)?))
}

/// Tokens with a port do not stop an unrelated Service on another port, and without the recheck nothing else does. So
/// the first holder then takes one of its two guards for the whole address. The other is left to a partner
/// of another protocol.
fn stands_for_all_ports(context: &Context, grant: &Grant, guard: Guard) -> Result<bool, Denial> {
    let is_tcp = context.incoming.first_port().is_some_and(|port| port.protocol == Protocol::Tcp);
    let is_its_guard = guard == if is_tcp { Guard::ClusterIp } else { Guard::NodePort };
    Ok(is_its_guard && alone::cause(context).is_some() && alone::is_open_to_racers(context, grant)?)
}

fn may_share(context: &Context, grant: &Grant) -> Result<bool, Denial> {
    let pools = context.view.pools()?;
    let packs = pools
        .containing(grant.address)
        .any(|pool| grant.pool.as_ref() == Some(&pool.name) && pools.packs(pool, context.namespace()));
    let has_several_owners = pools.reserved_for(grant.address).len() > 1;
    // Nobody can join it before it is stored, and tokens without a port never meet within a pool.
    if !has_several_owners && pools.reservations.is_top_level(&context.incoming.key, grant.address) {
        return Ok(false);
    }
    let belongs_with_others = matches!(grant.reason, Reason::Requested | Reason::TakenOverFrom(_))
        || context.consent().key.is_some()
        || has_several_owners;
    Ok((belongs_with_others || packs) && !pools.forbids_sharing(grant.address))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
