//! Why the API server gave no useful answer.

use std::time::Duration;

/// Short, because other decisions may be waiting for their turn.
const TIMEOUT: Duration = Duration::from_secs(3);

/// An API server that has just started refuses for a moment what it will allow. A missing right lasts.
pub const LASTING: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// Asking again will not help. It has the API server's own words, which for RBAC name the user and the verb.
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// Asking again may help.
    #[error("{0}")]
    Transient(String),
}

impl Failure {
    pub fn transient(cause: impl ToString) -> Self {
        Self::Transient(cause.to_string())
    }

    pub fn bad_request(cause: impl ToString) -> Self {
        Self::Refused { code: 400, message: cause.to_string() }
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if matches!(status.code, 401 | 408 | 429 | 500..) => {
                Self::Transient(status.message)
            }
            kube::Error::Api(status) => Self::Refused { code: status.code, message: status.message },
            error => Self::transient(error),
        }
    }
}

/// Bounds the time of a request for a single object.
pub async fn briefly<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    let reply = tokio::time::timeout(TIMEOUT, request).await;
    Ok(reply.map_err(|_| Failure::transient("the API server did not answer"))??)
}
