//! The nodePort as a guard.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::token::{Token, tokens};
use crate::Service;
use crate::admit::case::Case;
use crate::admit::draft::Draft;
use crate::denial::Denial;
use crate::inventory::Services;
use crate::settings::{PortRange, RaceGuard};
use crate::warning::Warning;

/// A place for a nodePort that neither the user nor the API server has filled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::admit) enum Slot {
    /// An index into `spec.ports`.
    Port(usize),
    HealthCheck,
}

pub(super) fn derive(case: &Case, draft: &mut Draft) -> Result<Vec<(Slot, i32)>, Denial> {
    let options = case.view.options();
    let slots = open_slots(case);
    if options.race_guard == RaceGuard::Off || slots.is_empty() || draft.new_addresses().next().is_none() {
        return Ok(Vec::new());
    }
    let (services, range) = (case.services()?, options.node_port_range);
    if services.has_node_port_in(1..=i32::MAX) && !services.has_node_port_in(range.first..=range.last) {
        draft.warnings.push(Warning::WrongNodePortRange(range));
        return Ok(Vec::new());
    }

    // The Service's own listed entry counts too, so that creating a name twice still fails as AlreadyExists.
    let mut own: BTreeSet<i32> =
        case.previous.into_iter().chain([case.incoming]).flat_map(Service::node_ports).collect();
    let unlisted = |number: &i32| !services.has_node_port_in(*number..=*number);
    // Each slot's own port comes before the others.
    let ports = &case.incoming.ports;
    let in_slots = slots.iter().filter_map(|slot| if let Slot::Port(index) = slot { ports.get(*index) } else { None });
    let mut tokens = tokens(case, draft, in_slots.chain(ports).map(|each| each.port))?;
    if case.previous.is_none() && case.incoming.is_labelled() {
        // This may be the policy's own output, which has its guard already.
        tokens.retain(|token| !sequence(*token, range).find(unlisted).is_some_and(|number| own.contains(&number)));
    }
    let mut chosen = Vec::new();
    for (slot, token) in slots.iter().zip(tokens) {
        let Some(number) = sequence(token, range).filter(unlisted).find(|number| !own.contains(number)) else {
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
pub(in crate::admit) fn obstruction<'a>(case: &'a Case, services: &'a Services) -> impl Fn(IpAddr) -> bool + 'a {
    let options = case.view.options();
    // Partners must arrive at one address whatever each of them sees.
    let applies =
        options.race_guard != RaceGuard::Off && case.incoming.consent.key.is_none() && !open_slots(case).is_empty();
    move |address| {
        let mut first = sequence(Token { address, port: None }, options.node_port_range).take(applies.into());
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

/// The token's nodePorts. They leave out the low band of the range, which Kubernetes keeps for hand-picked ports.
fn sequence(token: Token, range: PortRange) -> impl Iterator<Item = i32> {
    let size = range.last - range.first + 1;
    let low = Some((size / 32).clamp(16, 128)).filter(|low| *low < size).unwrap_or(0);
    token.sequence((size - low).unsigned_abs()).map(move |index| range.first + low + index as i32)
}
