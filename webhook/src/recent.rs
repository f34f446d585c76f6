//! Services that were just admitted and that the watch has not shown yet.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::cache::Item;
use crate::review::Request;

/// What tells a watch event to be the result of an admitted request.
#[derive(Debug, Default)]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    pub generate_name: String,
    pub version: Option<u64>,
    pub annotations: String,
}

impl Identity {
    pub fn of(object: &Value) -> Self {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default().to_owned();
        Self {
            namespace: field("namespace"),
            name: field("name"),
            generate_name: field("generateName"),
            version: field("resourceVersion").parse().ok(),
            annotations: String::new(),
        }
    }
}

struct Admitted {
    item: Item,
    /// For an update, the version that it builds on.
    replaces: Option<u64>,
    until: Instant,
}

/// They are listed beside the stored Services, never in their place, since the API server may yet refuse them.
#[derive(Default)]
pub struct Recent(Vec<Admitted>);

impl Recent {
    pub fn add(&mut self, item: Item, replaces: Option<&str>, time: Duration) {
        self.0.push(Admitted {
            item,
            replaces: replaces.and_then(|version| version.parse().ok()),
            until: Instant::now() + time,
        });
    }

    pub fn observed(&mut self, seen: &Identity) {
        self.0.retain(|Admitted { item: Item { identity: own, .. }, replaces, .. }| {
            let same_name =
                if own.name.is_empty() { own.generate_name == seen.generate_name } else { own.name == seen.name };
            let is_result =
                own.annotations == seen.annotations && replaces.is_none_or(|version| seen.version > Some(version));
            !(own.namespace == seen.namespace && same_name && is_result)
        });
    }

    /// Goes by the watch's last sign of life, not by the clock: while it is stalled, its silence proves nothing.
    pub fn expire(&mut self, contact: Instant) {
        self.0.retain(|admitted| admitted.until > contact);
    }

    /// A request never sees an earlier try of its own. If the guard refused that try, the retry would step past its
    /// nodePort, and so past the one thing that keeps it off the winner's address.
    pub fn shown_to(&self, request: &Request) -> impl Iterator<Item = &str> {
        let is_own =
            |own: &Identity| !own.name.is_empty() && (&own.namespace, &own.name) == (&request.namespace, &request.name);
        self.0.iter().filter(move |admitted| !is_own(&admitted.item.identity)).map(|admitted| &*admitted.item.json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(3600);

    fn identity(name: &str, annotations: &str, version: u64) -> Identity {
        Identity { name: name.into(), annotations: annotations.into(), version: Some(version), ..Identity::default() }
    }

    fn recent(name: &str, replaces: Option<&str>, time: Duration) -> Recent {
        let mut recent = Recent::default();
        recent.add(Item { identity: identity(name, "new", 0), json: "{}".into() }, replaces, time);
        recent
    }

    fn shown(recent: &Recent, name: &str) -> usize {
        recent.shown_to(&Request { name: name.into(), ..Request::default() }).count()
    }

    #[test]
    fn a_retry_does_not_see_its_first_try_but_a_generated_name_sees_its_siblings() {
        assert_eq!(shown(&recent("web", None, LONG), "web"), 0);
        assert_eq!(shown(&recent("web", None, LONG), "other"), 1);
        assert_eq!(shown(&recent("", None, LONG), ""), 1);
    }

    #[test]
    fn an_update_is_shown_until_its_own_result_arrives() {
        let mut recent = recent("web", Some("7"), LONG);
        recent.observed(&identity("web", "new", 7));
        recent.observed(&identity("web", "old", 8));
        assert_eq!(shown(&recent, "other"), 1);
        recent.observed(&identity("web", "new", 9));
        assert_eq!(shown(&recent, "other"), 0);
    }

    #[test]
    fn what_is_never_stored_is_forgotten_but_not_while_the_watch_is_silent() {
        let (stalled_since, mut recent) = (Instant::now(), recent("web", None, LONG));
        recent.expire(stalled_since);
        assert_eq!(shown(&recent, "other"), 1);
        recent.expire(Instant::now() + LONG);
        assert_eq!(shown(&recent, "other"), 0);
    }
}
