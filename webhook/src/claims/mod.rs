//! A list of Services lacks those that were admitted but are not stored yet. So before a replica admits a request, it
//! records a claim: the Service as it is about to be stored. The module sees claims as if they were stored Services.
//!
//! All claims lie in one Lease, and are written by compare-and-swap. A replica that loses the swap decides again with
//! the winner's claim in the module's list. Dry runs write nothing, and neither does a create of a name that exists.
//!
//! | A claim ends when | Because |
//! |---|---|
//! | A watch shows its Service. | The Lease then notes that `resourceVersion`, and a replica whose watch has not come so far lists anew. |
//! | An IPAddress has come and gone for each try of a create. | The API server has refused them, as for a ResourceQuota. This takes Kubernetes 1.33. |
//! | It is `--remember` seconds old, and the API server has said what came of it. | The API server allows a request 34 seconds, however slow its later webhooks are. |
//!
//! A deletion leaves no claim, so a list that lags may show a holder that is gone. Before a denial that rests on the
//! list, the replica therefore reads a new watch for 200 ms, and decides again if that shows a change. An API server
//! whose own cache lags by more can still cause such a denial.
//!
//! Only the nodePort guard holds for the requests in flight if:
//!
//! - the Lease is deleted while no replica that knew it can read it, or is lost beside a replica of an earlier release;
//! - an earlier ledger is written back by hand, or a new etcd gives the Lease the very version that a replica last read;
//! - a create of the same name that is no LoadBalancer is refused, and a watch shows its IPAddress only after the claim.

mod claim;
mod lease;
mod ledger;
mod membership;
mod store;
mod sweeper;

pub use claim::Claim;
pub use ledger::Ledger;
pub use membership::Membership;
pub use store::{READ_EVERY, Store};
pub use sweeper::Sweeper;
