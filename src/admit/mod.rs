//! The decision. Each step has a file of its name.

mod audit;
mod case;
mod check;
mod choose;
mod discovered;
mod draft;
mod editor;
mod families;
mod guard;
mod hash;
mod interface;
mod lease;
mod order;
mod permit;
mod release;
mod siblings;
mod vacancies;
mod wish;
mod write;

use self::case::Case;
use self::discovered::Discovered;
use self::draft::Draft;
use self::guard::Discovery;
use crate::denial::Denial;
use crate::request::{Change, Subject};
use crate::view::View;
use crate::warning::Warning;
use crate::{Admission, Cluster, Request, Settings, Verdict};

/// How often a request is decided again with what the ClusterIPs of its addresses revealed.
const MAX_ROUNDS: usize = 32;

/// Decides one request.
pub fn admit(request: &Request, settings: &Settings, cluster: &dyn Cluster) -> Verdict {
    let decision = match &request.0 {
        Subject::Unrelated(warning) => {
            Ok(Admission { warnings: warning.iter().map(Warning::to_string).collect(), ..Admission::default() })
        }
        Subject::Unreadable(denial) => Err(denial.clone()),
        Subject::Change(_) if request.is_routine() => Ok(Admission::default()),
        Subject::Change(change) => decide(change, &View::new(settings, cluster, Some(&change.incoming))),
    };
    decision.map_or_else(|denial| Verdict::Deny(denial.to_string()), Verdict::Admit)
}

fn decide(change: &Change, view: &View) -> Result<Admission, Denial> {
    let nothing = Discovered::default();
    let case = &Case::new(change, view, &nothing);
    if let Some(stored) = case.stored.filter(|stored| !case.incoming.load_balancer && !stored.terminating) {
        release::leave(case, stored)
    } else if !case.view.settings.serves(case.incoming) {
        Ok(Admission::default())
    } else if case.previous.is_some_and(|previous| previous.terminating) {
        release::freeze(case)
    } else if audit::is_replay(case)? {
        audit::verdict(case)
    } else {
        serve(change, view).or_else(|denial| put_off(case, denial))
    }
}

/// A `vipam.io/reassign` that was stored while the policy was away must not get an unrelated update denied.
fn put_off(case: &Case, denial: Denial) -> Result<Admission, Denial> {
    match case.stored {
        Some(stored) if case.incoming.asks_nothing_new(stored) => {
            Ok(Admission { warnings: vec![Warning::PutOff(denial).to_string()], ..Admission::default() })
        }
        _ => Err(denial),
    }
}

fn serve(change: &Change, view: &View) -> Result<Admission, Denial> {
    let mut discovered = Discovered::default();
    for _ in 0..MAX_ROUNDS {
        let case = &Case::new(change, view, &discovered);
        let mut draft = draft(case)?;
        let discoveries = guard::discover(case, &draft)?;
        if discoveries.is_empty() {
            let extras = write::Extras {
                interface: interface::for_service(case, &draft),
                lease: lease::for_service(case, &mut draft)?,
                guards: guard::derive(case, &mut draft)?,
            };
            return write::admission(case, &draft, extras);
        }
        for discovery in discoveries {
            match discovery {
                Discovery::Holder(service) => discovered.add_holder(&service),
                Discovery::InFlight(address) => _ = discovered.in_flight.insert(address),
            }
        }
    }
    Err(Denial::StaleList)
}

fn draft(case: &Case) -> Result<Draft, Denial> {
    let mut draft = wish::of(case)?;
    check::requests(case, &mut draft)
        .and_then(|()| choose::missing_families(case, &mut draft))
        .or_else(|denial| stay_pending(&mut draft, denial))?;
    check::external_ips(case, &mut draft)?;
    check::sharers(case, &mut draft)?;
    Ok(draft)
}

/// A stored Service that has no address and asks for none is no worse off without one.
fn stay_pending(draft: &mut Draft, denial: Denial) -> Result<(), Denial> {
    if !draft.best_effort {
        return Err(denial);
    }
    draft.drop_claims(|_| true);
    draft.warnings.push(Warning::Pending(denial));
    Ok(())
}
