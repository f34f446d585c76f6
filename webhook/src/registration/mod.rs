//! Sees to it that the API server can reach the webhook, and that nobody else can.
//!
//! Argo CD and `helm template` cannot keep a secret from one render to the next. So the replicas themselves add the
//! secrets to the MutatingWebhookConfiguration that the chart has made.

mod certificate;
mod repair;
mod secret_route;

pub use self::repair::{Reachability, Repairer};
pub use self::secret_route::SecretRoute;
