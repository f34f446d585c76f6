//! Ordering by a yes or a no. A stable sort would do, but each use of one adds 4 KB to the module.

/// Moves the items for which `is_last` holds to the end. Both parts keep their order.
pub(crate) fn move_to_end<T>(items: &mut Vec<T>, is_last: impl Fn(&T) -> bool) {
    let last: Vec<T> = items.extract_if(.., |item| is_last(item)).collect();
    items.extend(last);
}
