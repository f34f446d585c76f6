//! The guards that an export brings along for an address which it does not get back.
//!
//! Whoever has that address now has the same ClusterIP and nodePort, so the API server would refuse the export for ever.

use std::net::IpAddr;

use super::outcome::Outcome;
use crate::admit::context::Context;
use crate::admit::decision::{Slot, Stale};
use crate::admit::edit::Kind;
use crate::admit::node_ports::sequence;
use crate::admit::token::{CANDIDATES, Token};
use crate::model::address::{Family, Item, MAX_PER_SERVICE};
use crate::model::denial::Denial;
use crate::model::service::Service;

/// The values that vipam derived from the addresses which the export loses. One that its manifest has is the user's.
pub(crate) fn guards(context: &Context, outcome: &Outcome) -> Result<Stale, Denial> {
    if context.edit.kind != Kind::Restore || context.previous.is_some() {
        return Ok(Stale::default());
    }
    let service = context.incoming;
    let lost = service.addresses().filter(|address| !outcome.has(&Item::Address(*address)));
    let ports = || service.ports.iter().take(MAX_PER_SERVICE).map(|each| Some(each.port)).chain([None]);
    let tokens: Vec<_> = lost.flat_map(|address| ports().map(move |port| Token { address, port })).collect();
    if tokens.is_empty() {
        return Ok(Stale::default());
    }

    let services = context.services()?;
    let range = context.view.options().node_port_range;
    // A later number of a sequence is more likely to be the user's by chance, so that goes only if it is in the way.
    let is_derived = |number: i32| {
        let depth = if services.has_node_port_in(number..=number) { CANDIDATES } else { 1 };
        !context.edit.applied().node_ports.contains(&number)
            && tokens.iter().any(|token| sequence(*token, range).take(depth).any(|each| each == number))
    };
    let in_ports =
        service.ports.iter().take(MAX_PER_SERVICE).enumerate().map(|(index, port)| (Slot::Port(index), port.node_port));
    let slots = in_ports.chain([(Slot::HealthCheck, service.health_check_node_port)]);
    Ok(Stale {
        node_ports: slots.filter(|(_, number)| number.is_some_and(is_derived)).map(|(slot, _)| slot).collect(),
        cluster_ips: !context.edit.applied().has_cluster_ip
            && service.cluster_ips.iter().any(|cluster_ip| stands_for(context, *cluster_ip, &tokens)),
    })
}

fn stands_for(context: &Context, cluster_ip: IpAddr, tokens: &[Token]) -> bool {
    let band = context.view.service_cidr().ok().flatten().and_then(|cidr| cidr.band(Family::of(cluster_ip)));
    band.is_some_and(|band| tokens.iter().any(|token| token.cluster_ips(band).any(|each| each == cluster_ip)))
}

/// `service` as if its client had left the `stale` values unset.
pub(crate) fn without(stale: &Stale, mut service: Service) -> Service {
    for slot in &stale.node_ports {
        match slot {
            Slot::Port(index) => service.ports[*index].node_port = None,
            Slot::HealthCheck => service.health_check_node_port = None,
        }
    }
    if stale.cluster_ips {
        service.cluster_ips.clear();
        service.has_cluster_ip = false;
    }
    service
}
