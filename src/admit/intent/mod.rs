//! What a Service holds already, and what it asks for.

mod create;
mod peer;
mod update;
mod wishes;

pub(crate) use self::wishes::{Completion, Intent, Wish, within_limit};
use super::context::Context;
use crate::model::denial::Denial;
use crate::model::service::UnreadableValue;
use crate::model::warning::Warning;

pub(crate) fn read(context: &Context) -> Result<Intent, Denial> {
    let mut intent = match context.stored {
        None => create::intent(context)?,
        Some(stored) => update::intent(context, stored)?,
    };
    let is_new = |value: &&UnreadableValue| context.stored.is_none_or(|stored| !stored.unreadable.contains(value));
    intent.warnings.extend(context.incoming.unreadable.iter().filter(is_new).cloned().map(Warning::Unreadable));
    intent.warnings.extend(peer::unknown_pools(context));
    let near_misses = context.incoming.near_misses(context.stored, context.peers());
    intent.warnings.extend(near_misses.into_iter().map(Warning::NearMiss));
    Ok(intent)
}
