//! The guards that a request has for an address which the Service loses.
//!
//! An export that does not get its address back has the ClusterIP and nodePort of whoever has that address now, so the
//! API server would refuse it for ever. A Service that moves needs its nodePort as the guard of its new address.

use std::net::IpAddr;

use super::cluster_ip;
use super::node_port::sequence;
use super::token::{CANDIDATES, Token};
use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{Context, Slot, Stale};
use crate::admit::edit::Kind;
use crate::model::address::{Item, MAX_PER_SERVICE};
use crate::model::{Denial, Service, ServicePort};

/// The values that vipam derived from the addresses which the Service loses. One that a manifest has is the user's.
pub(crate) fn guards(context: &Context, outcome: &Outcome) -> Result<Stale, Denial> {
    let edit = context.edit;
    match edit.kind {
        Kind::Restore if edit.is_create => of_export(context, outcome),
        _ if edit.was_served && outcome.new_addresses().next().is_some() => of_move(context, outcome),
        _ => Ok(Stale::default()),
    }
}

fn of_export(context: &Context, outcome: &Outcome) -> Result<Stale, Denial> {
    let service = context.incoming;
    let applied = context.edit.applied();
    let tokens = lost_tokens(service.addresses(), &service.ports, outcome);
    let in_ports = service.ports.iter().enumerate().map(|(index, port)| (Slot::Port(index), port.node_port));
    let mut node_ports = Vec::new();
    for (slot, number) in in_ports.take(MAX_PER_SERVICE).chain([(Slot::HealthCheck, service.health_check_node_port)]) {
        if let Some(number) = number.filter(|number| !tokens.is_empty() && !applied.node_ports.contains(number))
            && (is_first_free(context, number, &tokens)? || is_in_the_way(context, number, &tokens)?)
        {
            node_ports.push(slot);
        }
    }
    let is_derived = |cluster_ip: &IpAddr| !tokens.is_empty() && stands_for(context, *cluster_ip, &tokens);
    Ok(Stale { node_ports, cluster_ips: !applied.has_cluster_ip && service.cluster_ips.iter().any(is_derived) })
}

/// The API server lets an update change neither a ClusterIP nor the nodePort for health checks.
fn of_move(context: &Context, outcome: &Outcome) -> Result<Stale, Denial> {
    let applied = context.edit.applied();
    let held = &context.edit.held;
    let tokens = lost_tokens(held.addresses(), held.ports, outcome);
    let mut stale = Stale::default();
    for (index, port) in context.incoming.ports.iter().enumerate().take(MAX_PER_SERVICE) {
        let before = held.ports.iter().find(|before| before.name == port.name).and_then(|before| before.node_port);
        let Some(number) = before.filter(|_| !tokens.is_empty()) else { continue };
        let is_ours = match port.node_port {
            None => true,
            // Without `managedFields`, nothing shows that no client has set it.
            Some(sent) => {
                let is_unowned = applied.owned_node_ports.as_ref().is_some_and(|owned| !owned.contains(&port.port));
                sent == number && is_unowned && !applied.node_ports.contains(&number)
            }
        };
        if is_ours && is_first_free(context, number, &tokens)? {
            stale.node_ports.push(Slot::Port(index));
        }
    }
    Ok(stale)
}

fn lost_tokens(addresses: impl Iterator<Item = IpAddr>, ports: &[ServicePort], outcome: &Outcome) -> Vec<Token> {
    let lost = addresses.filter(|address| !outcome.has(&Item::Address(*address))).take(MAX_PER_SERVICE);
    let ports = || ports.iter().take(MAX_PER_SERVICE).map(|each| Some(each.port)).chain([None]);
    lost.flat_map(|address| ports().map(move |port| Token { address, port })).collect()
}

/// Whether the guard of one of `tokens` would arrive at `number`. A later one is more likely the user's by chance.
fn is_first_free(context: &Context, number: i32, tokens: &[Token]) -> Result<bool, Denial> {
    let services = context.services()?;
    let ends_the_walk = |each: &i32| *each == number || !services.has_node_port_in(*each..=*each);
    Ok(tokens.iter().any(|token| candidates(context, *token).find(ends_the_walk) == Some(number)))
}

fn is_in_the_way(context: &Context, number: i32, tokens: &[Token]) -> Result<bool, Denial> {
    Ok(context.services()?.has_node_port_in(number..=number)
        && tokens.iter().any(|token| candidates(context, *token).any(|each| each == number)))
}

fn candidates(context: &Context, token: Token) -> impl Iterator<Item = i32> {
    sequence(token, context.view.options().node_port_range).take(CANDIDATES)
}

fn stands_for(context: &Context, cluster_ip: IpAddr, tokens: &[Token]) -> bool {
    let mut bands = cluster_ip::ranges(context).into_iter().flat_map(|cidr| cidr.bands);
    bands.any(|band| tokens.iter().any(|token| token.cluster_ips(band).any(|each| each == cluster_ip)))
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
