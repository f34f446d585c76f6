//! A manifest can ask for an address in several ways, which may disagree. This stage makes one list of them.

mod create;
mod naming;
mod result;
mod update;

pub(crate) use self::result::{Fill, Intent, ManagedBy, RequestedAddress, within_limit};
use super::common::Context;
use crate::model::{Denial, PassedOver, Warning};

pub(crate) fn read(context: &Context) -> Result<Intent, Denial> {
    let mut intent = if context.edit.was_served { update::intent(context)? } else { create::intent(context)? };
    intent.warnings.extend(context.edit.new_unreadable_values().cloned().map(Warning::Unreadable));
    for pool in &context.edit.new_peer_pools {
        if context.view.pools().is_ok_and(|pools| pools.named(&pool.text).is_none()) {
            intent.warnings.push(Warning::PassedOver {
                place: pool.annotation,
                value: pool.text.clone(),
                why: PassedOver::NoSuchPool,
            });
        }
    }
    intent.warnings.extend(context.edit.new_near_misses());
    Ok(intent)
}
