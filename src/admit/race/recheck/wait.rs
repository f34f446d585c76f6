//! Waits until the earlier creates have ended, and collects the Services that they stored.

use std::time::Duration;

use super::line::{Line, current_ticket};
use super::rivals::Rivals;
use crate::admit::common::Context;
use crate::admit::race::discovered::Discovered;
use crate::model::{Denial, Lookup, Service, ServiceKey, Ticket};

/// How long a create can be in flight: a webhook's default timeout. An older ticket without a Service is taken for a
/// leak, which looks the same and which the API server removes only after a minute.
const IN_FLIGHT: Duration = Duration::from_secs(10);

/// A create is waited for until it has been in flight for this long. The wait holds one of the policy-server's workers,
/// which other policies need too, and the create that it waits for may be queued behind it.
const PATIENCE: Duration = Duration::from_secs(2);

/// A create that has had its time still gets this long, since on a busy server it may be about to end.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

/// The pauses between two looks double up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(32);

/// What has become of a create.
enum Progress {
    Stored(Box<Service>),
    Refused,
    InFlight,
}

/// Returns the earlier Services that the list lacks, and a rival that has not ended in time.
pub(super) fn for_earlier(
    context: &Context,
    line: &Line,
    rivals: &Rivals,
) -> Result<(Discovered, Option<ServiceKey>), Denial> {
    let listed = context.services()?;
    let is_listed = |ticket: &&Ticket| listed.holders(ticket.cluster_ip).iter().any(|each| each.key == ticket.service);
    let started = line.cluster.elapsed();
    let mut discovered = Discovered::default();
    let mut unfinished = None;
    for ticket in line.tickets.iter().filter(|ticket| !is_listed(ticket)) {
        if discovered.has_holder(&ticket.service) {
            continue;
        }
        let age = line.own.drawn.duration_since(ticket.drawn).unwrap_or_default();
        // Even one that is no rival gets a look, since it may have been admitted under older settings.
        let matters = ticket.is_allocated && age <= IN_FLIGHT && rivals.include(&ticket.service);
        let deadline = (matters && unfinished.is_none()).then(|| started + patience(age));
        match follow(context, line, ticket, deadline)? {
            Progress::Stored(service) => discovered.holders.add(*service),
            Progress::InFlight if deadline.is_some() => unfinished = Some(ticket.service.clone()),
            Progress::InFlight | Progress::Refused => {}
        }
    }
    Ok((discovered, unfinished))
}

/// Tickets have their time in whole seconds, so `age` may be a second too high.
fn patience(age: Duration) -> Duration {
    PATIENCE.saturating_sub(age.saturating_sub(Duration::from_secs(1))).max(LEAST_PATIENCE)
}

/// Looks until the create has ended or the `deadline` has passed. Without a deadline, it looks once.
fn follow(context: &Context, line: &Line, ticket: &Ticket, deadline: Option<Duration>) -> Result<Progress, Denial> {
    let mut pause = Duration::from_millis(1);
    loop {
        if let Some(service) =
            context.view.cluster.current_service(&ticket.service).map_err(Lookup::Services.failed())?
        {
            return Ok(Progress::Stored(service.into()));
        }
        let Some(deadline) = deadline else { return Ok(Progress::InFlight) };
        if current_ticket(context, ticket.cluster_ip)?.as_ref() != Some(ticket) {
            return Ok(Progress::Refused);
        }
        if line.cluster.elapsed() >= deadline {
            return Ok(Progress::InFlight);
        }
        line.cluster.sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
