//! Several fields follow from a Service's addresses, and must change with them. This stage works them all out.

mod fields;
mod interface;
mod lease;
mod notes;

use super::allocate::outcome::Outcome;
use super::common::{Context, Decision};
use super::edit::Origin;
use super::race::guard;
use crate::model::{Author, Denial, Service, Written};

pub(crate) fn decision(context: &Context, outcome: &Outcome) -> Result<Decision, Denial> {
    let (field, field_author) = fields::load_balancer_ip(context, outcome).unzip();
    let (external_ips, our_external_ips) = fields::external_ips(context, outcome);
    let (lease, lease_author) = lease::name(context, outcome)?.unzip();
    let (interface, interface_author) = interface::name(context, outcome)?.unzip();

    let ours = outcome.allocated.iter().filter(|each| each.origin != Origin::Typed);
    let mut written = Written {
        addresses: ours.map(|each| each.item.clone()).collect(),
        load_balancer_ip: if_ours(&field, field_author),
        external_ips: our_external_ips,
        lease: if_ours(&lease, lease_author),
        interface: if_ours(&interface, interface_author),
        ..Written::default()
    };
    let mut service = Service {
        annotation: fields::annotation(context, outcome),
        assigned: fields::assigned(context, outcome, field.is_some()),
        labels: fields::labels(context, outcome),
        load_balancer_ip: field,
        external_ips,
        lease,
        interface,
        reassign: None,
        ..context.incoming.clone()
    };
    written.notes = notes::notes(context, outcome, !written.requested(&service, context.peers()).is_empty());
    service.record = context.edit.record(&written, &service, context.view);

    let mut warnings = lease::warnings(context, outcome, &service);
    warnings.extend(notes::warning(context, outcome));
    let guards = guard::guards(context, outcome, &mut warnings)?;
    let grants = outcome.grants().cloned().collect();
    let external_grants = outcome.external.grants.clone();
    Ok(Decision { service: Some(service), guards, warnings, grants, external_grants })
}

fn if_ours<T: Clone>(value: &Option<T>, author: Option<Author>) -> Option<T> {
    if author == Some(Author::Vipam) { value.clone() } else { None }
}
