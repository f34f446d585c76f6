//! A Service may not have every address that it names. This stage checks what the request introduces, and nothing that
//! was there before, so that a change of the pools never gets an unrelated update denied.

mod address;
mod external;
mod quota;
mod requests;
mod sharers;

pub(crate) use self::address::{Approach, Candidate, check_holders, is_open_to_sharers, permit};
pub(crate) use self::external::{External, external_ips};
pub(crate) use self::quota::QuotaUse;
pub(crate) use self::requests::{Authorized, is_substituted, requests};
pub(crate) use self::sharers::{key_elsewhere, lease_name, sharers};
