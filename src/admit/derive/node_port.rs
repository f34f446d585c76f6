//! The nodePort as a guard.

use std::collections::BTreeSet;

use super::outcome::Outcome;
use crate::admit::context::Context;
use crate::admit::decision::Slot;
use crate::admit::node_ports::{open_slots, sequence};
use crate::input::settings::RaceGuard;
use crate::model::denial::Denial;
use crate::model::service::Service;
use crate::model::warning::Warning;

/// The nodePorts to set. If the guard cannot act as it should, that goes into `warnings`.
pub(crate) fn numbers(
    context: &Context,
    outcome: &Outcome,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(Slot, i32)>, Denial> {
    let options = context.view.options();
    let slots = open_slots(context);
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
    let mut own: BTreeSet<i32> =
        context.previous.into_iter().chain([context.incoming]).flat_map(Service::node_ports).collect();
    let unlisted = |number: &i32| !services.has_node_port_in(*number..=*number);
    // Each slot's own port comes before the others.
    let ports = &context.incoming.ports;
    let in_slots = slots.iter().filter_map(|slot| if let Slot::Port(index) = slot { ports.get(*index) } else { None });
    let mut tokens = outcome.tokens(context, in_slots.chain(ports).map(|each| each.port))?;
    if context.previous.is_none() && context.incoming.is_labelled() {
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
