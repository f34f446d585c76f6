//! What a new Service wants.

use super::peer;
use super::wishes::{Completion, Intent, Wish, require_agreement, within_limit};
use crate::admit::allotment::Origin;
use crate::admit::context::Context;
use crate::model::denial::Denial;
use crate::model::service::Service;

pub(crate) fn intent(context: &Context) -> Result<Intent, Denial> {
    let incoming = context.incoming;
    let mut wishes = Vec::new();
    if let Some(list) = &incoming.annotation {
        within_limit(list.items.len())?;
        require_agreement(list, incoming.load_balancer_ip.as_ref())?;
        for item in &list.items {
            let origin = if incoming.has_assigned(item) {
                Origin::Assigned
            } else if context.ours_on_incoming.addresses.contains(item) {
                Origin::Copied
            } else {
                Origin::Typed
            };
            wishes.push(Wish::new(item.clone(), origin));
        }
    } else if let Some(field) = &incoming.load_balancer_ip {
        wishes.push(Wish::new(field.clone(), Origin::Copied));
    }
    let mut intent = Intent {
        completion: Completion::of(&wishes, Completion::Fill),
        wishes,
        annotation: incoming.annotation.clone(),
        field: incoming.load_balancer_ip.clone(),
        ..Intent::default()
    };
    peer::follow_addresses(context, &mut intent)?;
    if intent.wishes.is_empty() && context.stored.is_none_or(Service::is_pending) {
        intent.external_wishes = context.users_external_ips().into_iter().collect();
    }
    intent.reassign(incoming);
    Ok(intent)
}
