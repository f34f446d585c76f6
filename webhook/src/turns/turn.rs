//! One request's turn. The API server may yet refuse any request that has a claim, so a claim must keep others off its
//! address without getting them denied. [`Turn::take`] lists the ways in which a turn can end.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::admission::Undecided;
use crate::claims::{Claim, Ledger, Sweeper};
use crate::cluster::Cluster;
use crate::policy::{Evaluator, Listing, Review, Run};

/// The most namespaces that are tried for being in one request's way. Each takes a run, for which all others wait.
const MAX_SUSPECTS: usize = 8;

/// The ledger as a batch of requests is changing it.
pub struct Draft {
    pub ledger: Ledger,
    pub must_be_written: bool,
}

pub struct Turn<'a, E> {
    pub evaluator: &'a E,
    pub cluster: &'a Cluster,
    pub sweeper: &'a Sweeper,
    pub review: &'a Arc<Review>,
    pub draft: &'a mut Draft,
}

impl<E: Evaluator> Turn<'_, E> {
    /// `earlier` is a run from before the turn, if the ledger has not changed since.
    pub async fn take(mut self, earlier: Option<&Run>) -> Result<Run, Undecided> {
        let request = &self.review.request;
        if let Some(cause) = self.draft.ledger.obstacle_to(request) {
            return Err(Undecided::Later(cause.into()));
        }
        let mut run = match earlier {
            Some(run) if run.verdict.shortfall() == 0 => run.clone(),
            // A denial or a warning may be due to a claim that has ended since.
            _ => self.evaluator.validate_in_turn(self.review, self.draft.ledger.clone().into()).await?,
        };
        match run.trace.listing.clone() {
            // The module did not look at other Services, so no claim can matter.
            None => Ok(run),
            // The answer would be better without the unfinished requests, so the client is to wait for those.
            Some(listing) if listing.had_claims && self.does_better_without(&run, |_| true).await? => {
                Err(self.defer(&run).await?)
            }
            // A denial or a dry run takes no address.
            Some(_) if !run.verdict.accepted || !request.may_be_stored() => Ok(run),
            Some(listing) => self.claim(&mut run, &listing).await.map(|()| run),
        }
    }

    async fn does_better_without(&self, run: &Run, is_refused: impl Fn(&Claim) -> bool) -> Result<bool, Undecided> {
        if run.verdict.shortfall() == 0 {
            return Ok(false);
        }
        let other = self.evaluator.validate_in_turn(self.review, self.draft.ledger.without(is_refused).into()).await?;
        Ok(other.conclusive()?.verdict.shortfall() < run.verdict.shortfall())
    }

    /// A namespace whose claims linger in the way gets no new ones for a while, or it could hold a pool for ever.
    async fn defer(&mut self, run: &Run) -> Result<Undecided, Undecided> {
        let (request, verdict) = (&self.review.request, &run.verdict);
        let lingering = self.draft.ledger.claims().filter(|claim| self.sweeper.is_lingering(claim));
        let mut suspects: BTreeSet<_> = lingering.map(|claim| claim.namespace.clone()).collect();
        suspects.retain(|namespace| *namespace != request.namespace && request.may_be_stored());
        for namespace in suspects.into_iter().take(MAX_SUSPECTS) {
            if self.does_better_without(run, |claim| claim.namespace == namespace).await? {
                self.draft.ledger.give_way(namespace);
                self.draft.must_be_written = true;
            }
        }
        let cause = verdict.message.clone().or_else(|| Some(verdict.warnings.as_ref()?.join("; "))).unwrap_or_default();
        let holders = holders(&self.draft.ledger);
        Ok(Undecided::Later(format!("unfinished requests for {holders} stand in the way: {cause}")))
    }

    async fn claim(&mut self, run: &mut Run, listing: &Listing) -> Result<(), Undecided> {
        let (request, ledger) = (&self.review.request, &mut self.draft.ledger);
        run.verdict.generate_name(request);
        // An earlier Service of this name may have come and gone unseen. Its creation must not pass for this one's.
        let is_retry = request.is_create() && ledger.claims().any(|it| it.is_of(&request.namespace, &request.name));
        let listed = if is_retry { self.cluster.current_version().await? } else { listing.version.max(ledger.past()) };
        let mut claim = Claim::new(request, &run.verdict, &listing.cache, listed).map_err(anyhow::Error::from)?;
        // Nor must the IPAddress of an earlier Service that was no LoadBalancer, and so had no claim.
        let marked = self.cluster.ip_addresses()?.version();
        claim.marks_after = claim.marks_after.filter(|_| marked > 0).map(|after| after.max(marked));
        if !ledger.add(claim) {
            let cause = "too many requests from this namespace, or for this name, are unfinished";
            return Err(Undecided::Later(cause.into()));
        }
        self.draft.must_be_written = true;
        Ok(())
    }
}

/// Names the oldest claims, which are the likeliest to be in the way.
fn holders(ledger: &Ledger) -> String {
    const NAMED: usize = 3;
    let name = |claim: &Claim| format!("{}/{}", claim.namespace, claim.name).escape_debug().to_string();
    let names = ledger.claims().take(NAMED).map(name).collect::<Vec<_>>().join(", ");
    match ledger.claims().count().saturating_sub(NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
