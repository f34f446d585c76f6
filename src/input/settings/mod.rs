//! The policy's settings.

mod entries;
mod kube_vip;
mod options;
mod pool;
mod read;
mod recheck;
mod reservations;
mod selector;
mod top;
mod values;

pub(crate) use self::kube_vip::read_config_map;
pub(crate) use self::options::{OnConflict, Options, OutsidePools, RaceGuard, WhenFull};
pub use self::top::Settings;
pub(crate) use self::top::Source;
