//! People type settings by hand, and a mistake stops a policy-server. So each key is declared once, for its reader and
//! its schema, and every mistake is reported with its path.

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
pub(crate) use self::options::{OnConflict, Options, OutsidePools, RaceGuard, Scan, WhenFull};
pub use self::top::Settings;
pub(crate) use self::top::Source;
