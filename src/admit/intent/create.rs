//! What a Service wants that has no address.

use super::naming;
use super::wishes::{Fill, Intent, Wish, within_limit};
use crate::admit::allotment::Origin;
use crate::admit::context::Context;
use crate::admit::edit::Field;
use crate::model::denial::Denial;

pub(crate) fn intent(context: &Context) -> Result<Intent, Denial> {
    let edit = context.edit;
    let wishes = match (&context.incoming.annotation, edit.load_balancer_ip) {
        (Some(list), _) => {
            within_limit(list.items.len())?;
            list.items.iter().map(|item| Wish::new(item.clone(), edit.origin(item))).collect()
        }
        (None, Field::Exported(field)) => vec![Wish::new(field.clone(), Origin::Copied)],
        (None, _) => Vec::new(),
    };
    let annotation = context.incoming.annotation.clone();
    let mut intent = Intent { wishes, annotation, fill: Fill::Yes, ..Intent::default() };
    naming::follow(context, &mut intent)?;
    intent.reassign(context.incoming);
    Ok(intent)
}
