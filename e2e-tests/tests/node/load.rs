//! Clients that keep going while something else happens.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use vipam_e2e::{Api, addresses, in_parallel, load_balancer};

/// Calls `step` with 0, 1 and so on until `change` is done, and returns what it gave.
pub fn during<T: Send>(step: impl Fn(usize) -> T + Sync, change: impl FnOnce()) -> Vec<T> {
    const MAX_STEPS: usize = 10_000;
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let steps = scope.spawn(|| (0..MAX_STEPS).take_while(|_| !done.load(Ordering::Relaxed)).map(&step).collect());
        let guard = Done(&done);
        change();
        drop(guard);
        steps.join().unwrap()
    })
}

/// The address annotation of each LoadBalancer, by name.
pub fn holdings(api: &Api) -> BTreeMap<String, String> {
    api.load_balancers()
        .iter()
        .map(|service| (service["metadata"]["name"].as_str().unwrap().to_owned(), addresses(service)))
        .collect()
}

/// Creates three Services at once, again and again, and replaces those that were there. None may move or clash.
pub fn moves_and_duplicates_nothing(api: &Api, what: &str, change: impl FnOnce()) {
    let (before, name) = (holdings(api), |round: usize, number: usize| format!("default/load-{round}-{number}x"));
    assert!(!before.is_empty());
    let round = |round: usize| {
        let created = in_parallel(3, 3, |number| api.create(&load_balancer(&name(round, number), "")).succeeded());
        let old = before.keys().nth(round % before.len()).unwrap();
        api.replace(&load_balancer(&format!("default/{old}"), ""));
        let now = holdings(api);
        assert!(before.iter().all(|(name, address)| now[name] == *address), "{what} moved one: {now:?}");
        assert!(now.values().all(|address| !address.is_empty()), "{what} let one through without an address: {now:?}");
        assert_eq!(now.values().collect::<BTreeSet<_>>().len(), now.len(), "{what} gave a duplicate: {now:?}");
        (0..3).for_each(|number| _ = api.delete(&name(round, number)));
        thread::sleep(Duration::from_millis(200));
        created
    };
    let created = during(round, change).concat();
    let stored = created.iter().filter(|stored| **stored).count();
    println!("seen: {what}: {stored} of {} creates stored, no duplicate, nothing moved", created.len());
    assert!(stored > 0);
}
