//! Keeps simultaneous requests off one address.
//!
//! Two requests in flight cannot see each other, but the API server's nodePort allocator sees both. A new address
//! comes with a nodePort derived from it, so two racers for one address ask for one nodePort and the second is refused.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::case::Case;
use super::draft::Draft;
use super::hash;
use crate::address::number;
use crate::denial::Denial;
use crate::settings::{PortRange, RaceGuard};
use crate::warning::Warning;
use crate::{Grant, Inventory, Port, Reason, Service};

/// A place for a nodePort that neither the user nor the API server has filled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Slot {
    /// An index into `spec.ports`.
    Port(usize),
    HealthCheck,
}

pub(super) fn node_ports(case: &Case, draft: &mut Draft) -> Result<Vec<(Slot, i32)>, Denial> {
    let options = case.view.options();
    let slots = open_slots(case);
    if options.race_guard == RaceGuard::Off || slots.is_empty() || draft.new_addresses().next().is_none() {
        return Ok(Vec::new());
    }
    let (services, range) = (case.view.services()?, options.node_port_range);
    if services.has_node_port_in(1..=i32::MAX) && !services.has_node_port_in(range.first..=range.last) {
        draft.warnings.push(Warning::WrongNodePortRange(range));
        return Ok(Vec::new());
    }

    // The Service's own listed entry counts too, so that creating a name twice still fails as AlreadyExists.
    let mut own: BTreeSet<i32> =
        case.previous.into_iter().chain([case.incoming]).flat_map(Service::node_ports).collect();
    let unlisted = |number: &i32| !services.has_node_port_in(*number..=*number);
    let mut tokens = tokens(case, draft, &slots)?;
    if case.previous.is_none() && case.incoming.is_labelled() {
        // This may be the policy's own output, which has its guard already.
        tokens.retain(|token| !token.sequence(range).find(unlisted).is_some_and(|number| own.contains(&number)));
    }
    let mut chosen = Vec::new();
    for (slot, token) in slots.iter().zip(tokens) {
        let Some(number) = token.sequence(range).filter(unlisted).find(|number| !own.contains(number)) else {
            draft.warnings.push(Warning::NoNodePortLeft);
            break;
        };
        own.insert(number);
        chosen.push((*slot, number));
    }
    Ok(chosen)
}

/// Whether the guard for an address would have to walk, because another Service has its first number.
///
/// Racers walk alike only if both see that Service, so an order that is free to choose passes over such an address.
pub(super) fn obstruction<'a>(case: &'a Case, services: &'a Inventory) -> impl Fn(IpAddr) -> bool + 'a {
    let options = case.view.options();
    // Partners must arrive at one address whatever each of them sees.
    let applies =
        options.race_guard != RaceGuard::Off && case.incoming.consent.key.is_none() && !open_slots(case).is_empty();
    move |address| {
        let mut first = Token { address, port: None }.sequence(options.node_port_range).take(applies.into());
        first.any(|number| services.with_node_port_in(number..=number).any(|other| !case.is_self(&other.key)))
    }
}

fn open_slots(case: &Case) -> Vec<Slot> {
    let service = case.incoming;
    // After a PUT, the API server brings stored nodePorts back by port name.
    let stored = case.previous.into_iter().flat_map(|previous| &previous.ports);
    let restored: BTreeSet<_> = stored.filter(|port| port.node_port.is_some()).map(|port| &port.name).collect();
    let allocates = !service.forgoes_node_ports || case.view.options().race_guard == RaceGuard::Always;
    let mut open: Vec<_> = (0..service.ports.len())
        .filter(|index| {
            allocates && service.ports[*index].node_port.is_none() && !restored.contains(&service.ports[*index].name)
        })
        .collect();
    // Left alone, 53/UDP would get the nodePort that the user set on 53/TCP, so it is the last resort.
    let pinned: BTreeSet<_> =
        service.ports.iter().filter(|each| each.node_port.is_some()).map(|each| each.port.number).collect();
    open.sort_by_key(|index| pinned.contains(&service.ports[*index].port.number));

    let health_check_is_open = service.local_traffic
        && case.previous.into_iter().chain([service]).all(|each| each.health_check_node_port.is_none());
    open.into_iter().map(Slot::Port).chain(health_check_is_open.then_some(Slot::HealthCheck)).collect()
}

/// What must not be given out twice, most important first: IPv4 before IPv6, and each slot's own port before others.
fn tokens(case: &Case, draft: &Draft, slots: &[Slot]) -> Result<Vec<Token>, Denial> {
    let ports = &case.incoming.ports;
    let in_slots = slots.iter().filter_map(|slot| if let Slot::Port(index) = slot { ports.get(*index) } else { None });
    let mut seen = BTreeSet::new();
    let ports: Vec<Port> = in_slots.chain(ports).map(|each| each.port).filter(|port| seen.insert(*port)).collect();

    let mut grants: Vec<_> = draft.new_addresses().collect();
    grants.sort_by_key(|grant| grant.address.is_ipv6());
    grants.dedup_by_key(|grant| grant.address);
    let mut tokens = Vec::new();
    for grant in grants {
        if may_share(case, grant)? {
            tokens.extend(ports.iter().map(|port| Token { address: grant.address, port: Some(*port) }));
        } else {
            tokens.push(Token { address: grant.address, port: None });
        }
    }
    Ok(tokens)
}

fn may_share(case: &Case, grant: &Grant) -> Result<bool, Denial> {
    let pools = case.view.pools()?;
    let packs = pools
        .containing(grant.address)
        .any(|pool| grant.pool.as_ref() == Some(&pool.name) && pools.packs(pool, case.namespace()));
    let belongs_with_others = matches!(grant.reason, Reason::Requested | Reason::TakenOverFrom(_))
        || case.incoming.consent.key.is_some()
        || pools.reserved_for(grant.address).len() > 1;
    Ok((belongs_with_others || packs) && !pools.forbids_sharing(grant.address))
}

/// An address, or for a Service that may share it, one port on it.
struct Token {
    address: IpAddr,
    port: Option<Port>,
}

impl Token {
    /// Every number of the band once, in an order that depends on the token alone.
    ///
    /// Neighbouring addresses start at neighbouring numbers, so racers for different addresses of a pool do not meet.
    fn sequence(&self, range: PortRange) -> impl Iterator<Item = i32> + use<> {
        let (first, size) = band(range);
        let (protocol, port) = self.port.map_or(("", 0), |port| (port.protocol.name(), port.number));
        let offset =
            hash::stable(&[b"guard", &[self.address.is_ipv6().into()], protocol.as_bytes(), &port.to_le_bytes()]);
        let remainder = |value: u128| (value % u128::from(size)) as u64;
        let start = remainder(offset) + remainder(number(self.address));
        let wanted_stride = remainder(hash::derive(offset, number(self.address)));
        let stride = (wanted_stride..).find(|stride| gcd(*stride, size) == 1).unwrap_or(1);
        (0..size).map(move |step| first + ((start + step * stride) % size) as i32)
    }
}

/// The first number and the size of the range without its low band, which Kubernetes keeps for hand-picked ports.
fn band(range: PortRange) -> (i32, u64) {
    let size = range.last - range.first + 1;
    let low = Some((size / 32).clamp(16, 128)).filter(|low| *low < size).unwrap_or(0);
    (range.first + low, (size - low).unsigned_abs().into())
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
