//! What a Service holds already, and what it asks for.

mod create;
mod naming;
mod result;
mod update;

pub(crate) use self::result::{Fill, Intent, ManagedBy, RequestedAddress, within_limit};
use super::common::context::Context;
use crate::model::reply::{Denial, PassedOver, Warning};
use crate::model::service::UnreadableValue;

pub(crate) fn read(context: &Context) -> Result<Intent, Denial> {
    let mut intent = match context.stored {
        None => create::intent(context)?,
        Some(stored) => update::intent(context, stored)?,
    };
    let is_new = |value: &&UnreadableValue| context.stored.is_none_or(|stored| !stored.unreadable.contains(value));
    intent.warnings.extend(context.incoming.unreadable.iter().filter(is_new).cloned().map(Warning::Unreadable));
    for pool in &context.edit.new_peer_pools {
        if context.view.pools().is_ok_and(|pools| pools.named(&pool.text).is_none()) {
            intent.warnings.push(Warning::PassedOver {
                place: pool.annotation,
                value: pool.text.clone(),
                why: PassedOver::NoSuchPool,
            });
        }
    }
    let near_misses = context.incoming.near_misses(context.stored, context.peers());
    intent.warnings.extend(near_misses.into_iter().map(Warning::NearMiss));
    Ok(intent)
}
