//! kube-router's flags.

use super::result::{Import, Pool};
use super::workloads::{containers, flag, is_true, split};
use crate::documents::Document;

pub fn translate(documents: &[Document], import: &mut Import) {
    for container in containers(documents, "kube-router") {
        let addresses: Vec<_> = flag(container, "loadbalancer-ip-range").iter().flat_map(|list| split(list)).collect();
        if addresses.is_empty() {
            continue;
        }
        let mut pool = Pool { name: "kube-router".into(), addresses, ..Pool::default() };
        pool.set("allowZeroAnd255", true);
        import.add_pool(pool);
        import.leaves_status_allocator();
        import.add_classes(&["kube-router"]);
        if flag(container, "loadbalancer-default-class").pop().and_then(|value| is_true(&value.into())) == Some(false) {
            import.set("classless", false);
        }
    }
}
