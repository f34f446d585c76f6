//! Why a request has no verdict.

use crate::cluster::Failure;

#[derive(Debug, thiserror::Error)]
pub enum Undecided {
    /// The client is told to send it again.
    #[error("{0}")]
    Later(String),
    /// The API server would say the same, but only after the request had claimed an address.
    #[error("services {0:?} already exists")]
    Exists(String),
    /// A trap or a timeout, which is a denial as in Kubewarden.
    #[error("the policy failed: {0:#}")]
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Undecided {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Failed)
    }
}

impl From<Failure> for Undecided {
    fn from(failure: Failure) -> Self {
        Self::Later(format!("cannot agree with the webhook's other replicas: {failure}"))
    }
}
