//! A cluster in memory, for tools that must know what the policy would do without asking a real one.
//!
//! [`Simulator`] stores objects and applies requests through the engine. The other files put questions to it. None of
//! them keeps a rule of its own, or chooses an address.

mod addresses;
mod find_duplicate;
mod gap;
mod pair;
mod provenance;
mod quotas;
mod recreation;
mod requests;
mod settings_warnings;
mod state;

pub use self::addresses::{Availability, Usage};
pub use self::gap::Gap;
pub use self::pair::Pair;
pub use self::quotas::QuotaUsage;
pub use self::state::Simulator;
