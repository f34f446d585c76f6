//! Finds the creates that came before this one, in the host's list of IPAddresses.

use std::net::IpAddr;
use std::time::Duration;

use crate::admit::common::Context;
use crate::cluster::{LiveCluster, Needs};
use crate::input::ip_address::RecentTickets;
use crate::model::reply::{Denial, Lookup, is_not_served};
use crate::model::{ServiceKey, Ticket};

/// How far back the line reaches. After an API server has restarted, Kubewarden's list of Services can be this far
/// behind: its watch backs off twice, for up to a minute each time.
const RECENT: Duration = Duration::from_secs(120);

/// A healthy watch is milliseconds behind. One that lacks our own ticket after this long is backing off.
const CATCH_UP: Duration = Duration::from_millis(500);

/// A policy cannot restart a watch, but it can open another, which begins with a new list. Kubewarden never closes
/// one, so there are only this many spares, and each is opened only when all before it are behind.
const SPARE_WATCHES: u8 = 16;

/// One get of a Service takes Kubewarden about as long as listing this many.
const LISTED_PER_GET: usize = 100;

pub(super) struct Line<'a> {
    pub cluster: &'a dyn LiveCluster,
    pub own: Ticket,
    /// The recent tickets that are earlier than ours, in their order.
    pub tickets: Vec<Ticket>,
    /// How many IPAddresses the cluster has, which is about the number of its Services.
    cluster_size: usize,
}

impl<'a> Line<'a> {
    /// `None` if the Service has no ticket, as before Kubernetes 1.33.
    pub fn join(context: &Context<'a>, account: &ServiceKey) -> Result<Option<Self>, Denial> {
        let (Some(cluster), Some(own)) = (context.view.cluster.live(), own_ticket(context)?) else { return Ok(None) };
        // A list that RBAC forbids would hang, and take the worker with it.
        if !cluster.may_watch_ip_addresses(account).map_err(Lookup::AccessReview.failed())? {
            return Err(Lookup::IpAddresses.failed()(format!("listing or watching them is forbidden to {account}")));
        }
        let deadline = cluster.elapsed() + CATCH_UP;
        let mut pause = Duration::from_millis(1);
        while cluster.elapsed() < deadline {
            if let Some(line) = Self::as_listed(context, cluster, &own, 0)? {
                return Ok(Some(line));
            }
            cluster.sleep(pause.min(deadline.saturating_sub(cluster.elapsed())));
            pause *= 2;
        }
        for watch in 0..=SPARE_WATCHES {
            if let Some(line) = Self::as_listed(context, cluster, &own, watch)? {
                return Ok(Some(line));
            }
        }
        Err(Denial::StaleTickets)
    }

    /// `None` if that watch has not come as far as our `own` ticket. Once it has, it shows every earlier one.
    fn as_listed(
        context: &Context,
        cluster: &'a dyn LiveCluster,
        own: &Ticket,
        watch: u8,
    ) -> Result<Option<Self>, Denial> {
        let list = cluster.ip_address_list(watch).map_err(Lookup::IpAddresses.failed())?;
        let RecentTickets { mut tickets, listed } =
            RecentTickets::read(&list, own.drawn.checked_sub(RECENT).unwrap_or(own.drawn));
        if tickets.iter().all(|ticket| ticket.number < own.number) {
            return Ok(None);
        }
        tickets.retain(|ticket| ticket.number < own.number && !context.is_self(&ticket.service));
        tickets.sort_unstable_by_key(|ticket| ticket.number);
        Ok(Some(Self { cluster, own: own.clone(), tickets, cluster_size: listed }))
    }

    pub fn earlier(&self) -> impl DoubleEndedIterator<Item = &ServiceKey> {
        self.tickets.iter().map(|ticket| &ticket.service)
    }

    /// The first policy has looked at the older ClusterIP Services, so the short list without them is enough. But each
    /// recent one then takes a get.
    pub fn cheapest_query(&self) -> Needs<'static> {
        if self.tickets.len() * LISTED_PER_GET < self.cluster_size { Needs::Exposed } else { Needs::All }
    }
}

/// The ticket is read past the cache, since the list may still have that of an earlier try under the same name.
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

pub(super) fn current_ticket(context: &Context, cluster_ip: IpAddr) -> Result<Option<Ticket>, Denial> {
    match context.view.cluster.current_ip_address(cluster_ip) {
        Ok(object) => Ok(object.and_then(|object| object.ticket)),
        Err(cause) if is_not_served(&cause) => Ok(None),
        Err(cause) => Err(Lookup::IpAddresses.failed()(cause)),
    }
}
