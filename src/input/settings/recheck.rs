//! Reads the form in which 0.3.0 marked the settings of the recheck. Clusters still have policies in that form.
//!
//! It had no `recheck` key, and said the same in `classes`.

use crate::model::{Coverage, ServiceKey};

/// Followed by the policy-server's ServiceAccount, as `namespace:name`.
const ACCOUNT: &str = "recheck as ";
/// Followed by a class that is served, or by `default` for Services without one.
const CLASS: &str = "recheck of ";

/// Returns the account if `coverage` is in that form, and then leaves the classes that it stands for.
pub(super) fn migrate(coverage: &mut Coverage) -> Option<ServiceKey> {
    let user = coverage.classes.iter().find_map(|name| name.strip_prefix(ACCOUNT))?;
    let (namespace, name) = user.trim_start_matches("system:serviceaccount:").split_once(':').unwrap_or(("", user));
    let account = ServiceKey { namespace: namespace.to_owned(), name: name.to_owned() };
    coverage.classes = coverage.classes.iter().filter_map(|name| name.strip_prefix(CLASS)).map(String::from).collect();
    coverage.classless = coverage.classes.iter().any(|class| class == "default");
    Some(account)
}
