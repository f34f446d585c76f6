//! kube-router's flags.

use super::result::{Import, Pool};
use crate::load::documents::workloads::containers;
use crate::load::documents::{Document, is_true, split};

pub fn translate(documents: &[Document], has_kube_vips_keys: bool, import: &mut Import) {
    for container in containers(documents).filter(|container| container.runs("kube-router")) {
        let addresses: Vec<_> = container.flag("loadbalancer-ip-range").iter().flat_map(|list| split(list)).collect();
        if addresses.is_empty() {
            continue;
        }
        let switch = |name| container.flag(name).pop().and_then(|value| is_true(&value.into()));
        if switch("run-loadbalancer") != Some(true) {
            if has_kube_vips_keys || !import.settings.pools.is_empty() {
                import.lose("kube-router's ranges: without --run-loadbalancer, it gives out no address");
                continue;
            }
            // Its allocator may have been stopped for this very migration.
            import.change("kube-router's ranges come into use, though it runs without --run-loadbalancer");
        }
        import.add_pool(Pool::new("kube-router".into(), addresses));
        import.leaves_status_allocator(&["kube-router"], switch("loadbalancer-default-class") != Some(false));
    }
}
