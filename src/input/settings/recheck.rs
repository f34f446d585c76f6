//! How the settings say that the module runs as the recheck.
//!
//! They say it in `classes`, and not in a key of their own. A chart can meet an older module, which would refuse a new
//! key and so stop the whole policy-server. These names match no Service, so such a module admits everything.

use crate::model::service::Coverage;

/// Followed by the user name of the policy-server's ServiceAccount.
const ACCOUNT: &str = "recheck as ";
/// Followed by a class that is served, or by `default` for Services without one.
const CLASS: &str = "recheck of ";

/// Returns the account if these are the recheck's settings, and then leaves the classes that they stand for.
pub(super) fn unwrap(coverage: &mut Coverage) -> Option<String> {
    let account = coverage.classes.iter().find_map(|name| name.strip_prefix(ACCOUNT))?.to_owned();
    coverage.classes = coverage.classes.iter().filter_map(|name| name.strip_prefix(CLASS)).map(String::from).collect();
    coverage.classless = coverage.classes.iter().any(|class| class == "default");
    Some(account)
}
