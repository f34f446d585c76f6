//! The API server gives each nodePort to only one Service, so one that is derived from an address guards that address.
//!
//! It is set on a create, and on an update that has a port without one. If the number is taken, the guard takes the
//! next free one of a fixed sequence.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::token::{Guard, Token, tokens};
use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{Context, Slot, Stale, move_to_end};
use crate::input::inventory::Services;
use crate::input::settings::RaceGuard;
use crate::model::{Denial, PortRange, Warning};

/// The nodePorts to set. If the guard cannot act as it should, that goes into `warnings`.
pub(crate) fn numbers(
    context: &Context,
    outcome: &Outcome,
    stale: &Stale,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(Slot, i32)>, Denial> {
    let options = context.view.options();
    let slots = open_slots(context, &stale.node_ports);
    if options.race_guard == RaceGuard::Off || slots.is_empty() || outcome.new_addresses().next().is_none() {
        return Ok(Vec::new());
    }
    let services = context.services()?;
    let range = options.node_port_range;
    if services.has_node_port_in(1..=i32::MAX) && !services.has_node_port_in(range.first..=range.last) {
        warnings.push(Warning::WrongNodePortRange(range));
        return Ok(Vec::new());
    }

    // The Service's own listed entry counts too, so that creating a name twice still fails as AlreadyExists.
    let held = &context.edit.held;
    let stored = held.ports.iter().filter_map(|port| port.node_port).chain(held.health_check_node_port());
    let mut own: BTreeSet<i32> = stored.chain(context.incoming.node_ports()).collect();
    let unlisted = |number: &i32| !services.has_node_port_in(*number..=*number);
    // Each slot's own port comes before the others.
    let ports = &context.incoming.ports;
    let in_slots = slots.iter().filter_map(|slot| if let Slot::Port(index) = slot { ports.get(*index) } else { None });
    let mut tokens = tokens(context, outcome, Guard::NodePort, in_slots.chain(ports).map(|each| each.port))?;
    if context.edit.is_create && context.incoming.is_labelled() {
        // This may be the policy's own output, which has its guard already.
        tokens.retain(|token| !sequence(*token, range).find(unlisted).is_some_and(|number| own.contains(&number)));
    }
    let mut chosen = Vec::new();
    for (slot, token) in slots.iter().zip(tokens) {
        let Some(number) = sequence(token, range).filter(unlisted).find(|number| !own.contains(number)) else {
            warnings.push(Warning::NoNodePortLeft);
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
pub(crate) fn obstruction<'a>(context: &'a Context, services: &'a Services) -> impl Fn(IpAddr) -> bool + 'a {
    let options = context.view.options();
    // Partners must arrive at one address whatever each of them sees.
    let applies =
        options.race_guard != RaceGuard::Off && context.consent().key.is_none() && !open_slots(context, &[]).is_empty();
    move |address| {
        if !applies {
            return false;
        }
        let Some(first) = sequence(Token { address, port: None }, options.node_port_range).next() else { return false };
        services.with_node_port_in(first..=first).any(|other| !context.is_self(&other.key))
    }
}

/// In the order in which they are to be used. The `stale` ones count as open, whatever is stored there.
fn open_slots(context: &Context, stale: &[Slot]) -> Vec<Slot> {
    let service = context.incoming;
    let mut slots = Vec::new();
    if !service.forgoes_node_ports || context.view.options().race_guard == RaceGuard::Always {
        // After a PUT, the API server brings stored nodePorts back by port name.
        let stored = context.edit.held.ports.iter();
        let restored: BTreeSet<_> = stored.filter(|port| port.node_port.is_some()).map(|port| &port.name).collect();
        let mut open: Vec<_> = service.ports.iter().enumerate().collect();
        open.retain(|(index, port)| {
            port.node_port.is_none() && (!restored.contains(&port.name) || stale.contains(&Slot::Port(*index)))
        });

        // Left alone, 53/UDP would get the nodePort that the user set on 53/TCP, so it is the last resort.
        let set_by_user: BTreeSet<_> =
            service.ports.iter().filter(|each| each.node_port.is_some()).map(|each| each.port.number).collect();
        move_to_end(&mut open, |(_, each)| set_by_user.contains(&each.port.number));
        slots.extend(open.into_iter().map(|(index, _)| Slot::Port(index)));
    }
    let has_health_check = service.health_check_node_port.or(context.edit.held.health_check_node_port()).is_some();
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
