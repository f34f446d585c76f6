//! Reordering short lists.

/// Keeps the order within both parts. A stable sort would too, but each one adds several kilobytes to the module.
pub(crate) fn move_to_end<T>(items: &mut Vec<T>, goes_last: impl Fn(&T) -> bool) {
    let last: Vec<_> = items.extract_if(.., |item| goes_last(item)).collect();
    items.extend(last);
}
