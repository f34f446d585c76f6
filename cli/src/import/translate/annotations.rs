//! The annotations of other allocators that vipam does not honour.

use vipam::names;

use super::result::Import;
use super::sources::Sources;

const COUNTERPARTS: [(&str, &str); 7] = [
    ("purelb.io/addresses", names::ADDRESSES),
    ("purelb.io/service-group", names::POOL),
    ("purelb.io/allow-shared-ip", names::SHARING_KEY),
    ("eip.openelb.kubesphere.io/v1alpha1", names::ADDRESSES),
    ("eip.openelb.kubesphere.io/v1alpha2", names::POOL),
    ("eip.porter.kubesphere.io/v1alpha1", names::ADDRESSES),
    ("eip.porter.kubesphere.io/v1alpha2", names::POOL),
];

pub fn report(sources: &Sources, import: &mut Import) {
    for service in sources.load_balancers.values() {
        for key in service.annotations.keys().filter(|key| names::peer_annotations().all(|known| known != *key)) {
            let advice = match COUNTERPARTS.iter().find(|(old, _)| old == key) {
                Some((_, new)) => format!("{key} is not read; write its value to {new}"),
                None => format!("{key} has no counterpart"),
            };
            import.losses.push(format!("Service {}: {advice}", service.key));
        }
    }
}
