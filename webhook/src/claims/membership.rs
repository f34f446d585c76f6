//! Whether a replica may decide, and with whom.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::{Failure, LASTING};

#[derive(Clone, Debug, PartialEq)]
pub enum Membership {
    /// The replica has neither shared claims yet, nor learnt that it may not.
    Starting {
        cause: String,
        refused_since: Option<Instant>,
    },
    /// The replica may not use the Lease, and has never seen a sign of another replica.
    Alone,
    Shared,
    /// The replica has shared claims, and has not been able to write any `since`.
    CutOff {
        cause: String,
        since: Instant,
    },
}

impl Default for Membership {
    fn default() -> Self {
        Self::Starting { cause: "starting".into(), refused_since: None }
    }
}

impl Membership {
    /// After a `failure` on the Lease. `may_be_alone` says that it is the refusal which a lone replica would get.
    pub fn after(&self, failure: &Failure, may_be_alone: bool) -> Self {
        let cause = failure.to_string();
        match *self {
            Self::Alone => Self::Alone,
            Self::Shared => Self::CutOff { cause, since: Instant::now() },
            Self::CutOff { since, .. } => Self::CutOff { cause, since },
            Self::Starting { .. } if !may_be_alone => Self::Starting { cause, refused_since: None },
            Self::Starting { refused_since: Some(since), .. } if since.elapsed() >= LASTING => Self::Alone,
            Self::Starting { refused_since, .. } => {
                Self::Starting { cause, refused_since: refused_since.or_else(|| Some(Instant::now())) }
            }
        }
    }

    /// A replica stays ready through a short outage, since a 429 is retried and a refused connection is not.
    pub fn readiness(&self, patience: Duration) -> Result<(), String> {
        match self {
            Self::Alone | Self::Shared => Ok(()),
            Self::CutOff { since, .. } if since.elapsed() <= patience => Ok(()),
            Self::Starting { cause, .. } | Self::CutOff { cause, .. } => Err(format!("cannot share claims: {cause}")),
        }
    }
}
