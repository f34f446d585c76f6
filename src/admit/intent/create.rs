//! A new Service holds nothing, so every address that it names is a request, even one from a backup.

use super::naming;
use super::result::{Fill, Intent, RequestedAddress, within_limit};
use crate::admit::common::Context;
use crate::admit::edit::{Field, Origin};
use crate::model::Denial;

pub(crate) fn intent(context: &Context) -> Result<Intent, Denial> {
    let edit = context.edit;
    let requested = match (&context.incoming.annotation, edit.load_balancer_ip) {
        (Some(list), _) => {
            within_limit(list.items.len())?;
            list.items.iter().map(|item| RequestedAddress::new(item.clone(), edit.origin(item))).collect()
        }
        (None, Field::Exported(field)) => vec![RequestedAddress::new(field.clone(), Origin::Copied)],
        (None, _) => Vec::new(),
    };
    let annotation = context.incoming.annotation.clone();
    let mut intent = Intent { addresses: requested, annotation, fill: Fill::Yes, ..Intent::default() };
    naming::follow(context, &mut intent)?;
    intent.reassign(context.incoming);
    Ok(intent)
}
