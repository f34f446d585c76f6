//! The module's size counts, and each use of a stable sort adds several kilobytes. This is what the rules need of one.

/// Keeps the order within both parts.
pub(crate) fn move_to_end<T>(items: &mut Vec<T>, goes_last: impl Fn(&T) -> bool) {
    let last: Vec<_> = items.extract_if(.., |item| goes_last(item)).collect();
    items.extend(last);
}
