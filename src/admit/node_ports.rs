//! Which nodePorts a guard could use. The order of addresses looks at that too, before any guard is derived.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::context::Context;
use super::decision::Slot;
use super::token::Token;
use crate::input::inventory::Services;
use crate::input::settings::RaceGuard;
use crate::model::port::PortRange;

/// Whether the guard for an address would have to walk, because another Service has its first number.
///
/// Racers walk alike only if both see that Service, so an order that is free to choose passes over such an address.
pub(crate) fn obstruction<'a>(context: &'a Context, services: &'a Services) -> impl Fn(IpAddr) -> bool + 'a {
    let options = context.view.options();
    // Partners must arrive at one address whatever each of them sees.
    let applies =
        options.race_guard != RaceGuard::Off && context.consent().key.is_none() && !open_slots(context).is_empty();
    move |address| {
        if !applies {
            return false;
        }
        let Some(first) = sequence(Token { address, port: None }, options.node_port_range).next() else { return false };
        services.with_node_port_in(first..=first).any(|other| !context.is_self(&other.key))
    }
}

/// In the order in which they are to be used.
pub(crate) fn open_slots(context: &Context) -> Vec<Slot> {
    let service = context.incoming;
    let mut slots = Vec::new();
    if !service.forgoes_node_ports || context.view.options().race_guard == RaceGuard::Always {
        // After a PUT, the API server brings stored nodePorts back by port name.
        let stored = context.previous.into_iter().flat_map(|previous| &previous.ports);
        let restored: BTreeSet<_> = stored.filter(|port| port.node_port.is_some()).map(|port| &port.name).collect();
        let ports = service.ports.iter().enumerate();
        let mut open: Vec<_> =
            ports.filter(|(_, port)| port.node_port.is_none() && !restored.contains(&port.name)).collect();

        // Left alone, 53/UDP would get the nodePort that the user set on 53/TCP, so it is the last resort.
        let pinned: BTreeSet<_> =
            service.ports.iter().filter(|each| each.node_port.is_some()).map(|each| each.port.number).collect();
        open.sort_by_key(|(_, each)| pinned.contains(&each.port.number));
        slots.extend(open.into_iter().map(|(index, _)| Slot::Port(index)));
    }
    let has_health_check =
        context.previous.into_iter().chain([service]).any(|each| each.health_check_node_port.is_some());
    if service.local_traffic && !has_health_check {
        slots.push(Slot::HealthCheck);
    }
    slots
}

/// The token's nodePorts. They leave out the low band of the range, which Kubernetes keeps for hand-picked ports.
pub(crate) fn sequence(token: Token, range: PortRange) -> impl Iterator<Item = i32> {
    let size = range.last - range.first + 1;
    let low = Some((size / 32).clamp(16, 128)).filter(|low| *low < size).unwrap_or(0);
    token.sequence((size - low).unsigned_abs()).map(move |index| range.first + low + index as i32)
}
