//! The decision. A request flows one way through the stages, and each hands the next a type of its own:
//!
//! | Stage | Question | Answer |
//! |---|---|---|
//! | `edit` | What does the request do to the stored Service? | `Edit` |
//! | `intent` | What does the Service hold, and what does it ask for? | `Intent` |
//! | `authorize` | May it have that? | `Authorized` |
//! | `allocate` | What does it get for each family that is still missing? | `Allocation` |
//! | `derive` | Which fields follow from those addresses? | `Decision` |
//! | `patch` | What changes in the object? | `Admission` |
//!
//! The stages decide as if no other request were under way. `race` has all that they do about those that are.
//! If a guard discovers a holder that the list of Services lacks, the request passes `authorize` and `allocate` again.

mod allocate;
mod authorize;
mod common;
mod derive;
mod edit;
mod intent;
mod patch;
pub(crate) mod questions;
mod race;
mod special_cases;

use self::allocate::Allocation;
use self::allocate::outcome::Outcome;
pub(crate) use self::common::{Context, Decision};
use self::edit::Edit;
use self::intent::{Fill, Intent};
use self::race::discovered::Discovered;
use self::race::{guard, recheck};
use self::special_cases::{audit, name_taken, release};
use crate::cluster::{Cluster, View};
use crate::input::request::{Change, Request, Subject};
use crate::input::settings::Settings;
use crate::model::{Admission, Denial, Refusal, Traces, Warning};

/// How often a request is decided again with what the ClusterIPs of its addresses revealed.
const MAX_ROUNDS: usize = 32;

/// Decides one request.
pub fn admit(request: &Request, settings: &Settings, cluster: &dyn Cluster) -> Result<Admission, Refusal> {
    let admission = match &request.0 {
        Subject::Unrelated(warning) => {
            Ok(Admission { warnings: warning.iter().map(Warning::to_string).collect(), ..Admission::default() })
        }
        Subject::Unreadable(denial) => Err(denial.clone()),
        Subject::Change(..) if request.is_routine() => Ok(Admission::default()),
        Subject::Change(change, objects) => {
            decide(change, &objects.traces(change), &View::new(settings, cluster, Some(&change.incoming)))
                .and_then(|decision| patch::admission(objects.new, &change.incoming, decision))
        }
    };
    admission.map_err(|denial| {
        let code = if settings.recheck_as.is_some() && !denial.is_invalid_request() { 409 } else { 400 };
        Refusal { message: denial.to_string(), reason: denial.reason(), code }
    })
}

/// What is to become of a Service, short of editing its JSON.
pub(crate) fn decide(change: &Change, traces: &Traces, view: &View) -> Result<Decision, Denial> {
    if !edit::concerns_vipam(change, view) {
        return Ok(Decision::default());
    }
    let edit = Edit::of(change, traces, view);
    let context = &Context::new(change, &edit, view);
    if let Some(account) = &view.settings.recheck_as {
        return recheck::decide(context, account);
    }
    if !change.incoming.is_load_balancer() {
        return Ok(release::leave(context));
    }
    // Its spec has never been checked, and whatever vipam took out of that would stay.
    if change.is_status_write && !edit.was_served {
        return Err(Denial::ServedThroughStatus);
    }
    if edit.is_terminating {
        return Ok(release::freeze(context));
    }
    if audit::is_replay(context)? {
        return audit::check(context).map(|()| Decision::default());
    }
    match serve(context) {
        // A `vipam.io/reassign` that was stored while the policy was away must not get an unrelated update denied.
        Err(denial) if edit.asks_nothing_new() => {
            Ok(Decision { warnings: vec![Warning::ReassignPostponed(denial)], ..Decision::default() })
        }
        result => result.or_else(|denial| name_taken::in_place_of(denial, context)),
    }
}

fn serve(context: &Context) -> Result<Decision, Denial> {
    let intent = intent::read(context)?;
    authorize::lease_name(context)?;

    let mut discovered = Discovered::default();
    for _ in 0..MAX_ROUNDS {
        let context = &context.knowing(&discovered);
        let allocation = addresses(context, &intent)?;
        let external = authorize::external_ips(context, &allocation.allocated)?;
        let sharing_warnings = authorize::sharers(context, &intent, &allocation.allocated)?;
        let outcome = Outcome::new(&intent, &allocation.allocated, &external);

        // The list of Services may be behind, so the new addresses are checked against the API server itself.
        let discoveries = guard::discover(context, &outcome)?;
        if discoveries.is_empty() {
            let mut decision = derive::decision(context, &outcome)?;
            decision.warnings =
                [&intent.warnings[..], &allocation.warnings, &external.warnings, &sharing_warnings, &decision.warnings]
                    .concat();
            return Ok(decision);
        }
        discovered.extend(discoveries);
    }
    Err(Denial::StaleList)
}

fn addresses(context: &Context, intent: &Intent) -> Result<Allocation, Denial> {
    let authorized = authorize::requests(context, intent);
    match authorized.and_then(|authorized| allocate::missing_families(context, intent, authorized)) {
        Err(denial) if intent.fill == Fill::IfPossible => {
            Ok(Allocation { allocated: Vec::new(), warnings: vec![Warning::Pending(denial)] })
        }
        result => result,
    }
}
