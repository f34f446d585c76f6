//! The creates that came before this one, and the wait for them.
//!
//! A policy has no clock and cannot sleep. It pauses by reading from the API server, and counts its patience in reads.

use std::net::IpAddr;
use std::time::Duration;

use super::signs::Signs;
use crate::admit::context::Context;
use crate::admit::discovered::Discovered;
use crate::input::ip_address::tickets_since;
use crate::model::denial::{Denial, Lookup};
use crate::model::service::ServiceKey;
use crate::model::ticket::Ticket;

/// The create of a ticket that is older than ours by more than this is taken to have ended: it is listed, or has leaked.
const IN_FLIGHT: Duration = Duration::from_secs(5);

/// How often the list is fetched until it has our own ticket. The pauses between double.
const LISTINGS: u32 = 8;

/// How often in all to look again for creates that have not ended. A request that waits holds one of the host's workers,
/// and the create that it waits for may be queued behind it.
const PATIENCE: usize = 40;

/// The recent tickets that are earlier than ours, in their order.
pub(super) struct Line(Vec<Ticket>);

impl Line {
    /// `None` if the Service has no ticket, as before Kubernetes 1.33.
    pub fn join(context: &Context, account: &str) -> Result<Option<Self>, Denial> {
        let cluster = context.view.cluster;
        let Some(own) = own_ticket(context)? else { return Ok(None) };
        // A list that RBAC forbids would hang, and take the worker with it.
        if !cluster.may_watch_ip_addresses(account).map_err(Lookup::AccessReview.failed())? {
            return Err(Lookup::IpAddresses.failed()(format!("listing or watching them is forbidden to {account}")));
        }
        let since = own.drawn.checked_sub(IN_FLIGHT).unwrap_or(own.drawn);
        for listing in 0..LISTINGS {
            let mut tickets = tickets_since(&cluster.ip_address_list().map_err(Lookup::IpAddresses.failed())?, since);
            // The list follows one watch. Once it has come as far as our ticket, it has every earlier one.
            if tickets.iter().any(|ticket| ticket.number >= own.number) {
                tickets.retain(|ticket| ticket.number < own.number && !context.is_self(&ticket.service));
                tickets.sort_unstable_by_key(|ticket| ticket.number);
                return Ok(Some(Self(tickets)));
            }
            for _ in 0..1 << listing {
                current_ticket(context, own.cluster_ip)?;
            }
        }
        Err(Denial::StaleTickets)
    }

    pub fn earlier(&self) -> impl DoubleEndedIterator<Item = &ServiceKey> {
        self.0.iter().map(|ticket| &ticket.service)
    }

    /// Returns the earlier Services that the list lacks, and one that may want any of `addresses` and did not end in time.
    pub fn wait(&self, context: &Context, addresses: &[IpAddr]) -> Result<(Discovered, Option<ServiceKey>), Denial> {
        let listed = context.services()?;
        let is_listed =
            |ticket: &&Ticket| listed.holders(ticket.cluster_ip).iter().any(|each| each.key == ticket.service);
        let signs = Signs::new(context, addresses);
        let mut discovered = Discovered::default();
        let mut patience = 0..PATIENCE;
        for ticket in self.0.iter().filter(|ticket| !is_listed(ticket) && !signs.rule_out(ticket)) {
            loop {
                match context.view.cluster.current_service(&ticket.service).map_err(Lookup::Services.failed())? {
                    Some(service) => {
                        discovered.holders.add(service);
                        break;
                    }
                    None if !ticket.is_allocated
                        || current_ticket(context, ticket.cluster_ip)?.as_ref() != Some(ticket) =>
                    {
                        break;
                    }
                    None if patience.next().is_none() => return Ok((discovered, Some(ticket.service.clone()))),
                    None => {}
                }
            }
        }
        Ok((discovered, None))
    }
}

/// It is read past the cache, since the list may still have that of an earlier try, with the same name and ClusterIP.
///
/// A dual-stack Service draws two in either order. The lower one counts, so that two racers agree on who came first.
fn own_ticket(context: &Context) -> Result<Option<Ticket>, Denial> {
    let mut cluster_ips = context.incoming.cluster_ips.clone();
    cluster_ips.dedup();
    let mut tickets = Vec::new();
    for cluster_ip in cluster_ips.into_iter().take(2) {
        tickets.extend(current_ticket(context, cluster_ip)?.filter(|ticket| context.is_self(&ticket.service)));
    }
    Ok(tickets.into_iter().min_by_key(|ticket| ticket.number))
}

fn current_ticket(context: &Context, cluster_ip: IpAddr) -> Result<Option<Ticket>, Denial> {
    match context.view.cluster.current_ip_address(cluster_ip) {
        Ok(object) => Ok(object.and_then(|object| object.ticket)),
        // Kubewarden's words for a kind that the cluster does not serve.
        Err(cause) if cause.contains("Cannot find resource") => Ok(None),
        Err(cause) => Err(Lookup::IpAddresses.failed()(cause)),
    }
}
