//! Collecting into a B-tree. `collect` sorts first, and each type that it sorts adds 4 KB to the module.

/// Like `collect`, one insertion at a time.
pub(crate) fn gather<C: Default + Extend<T>, T>(items: impl IntoIterator<Item = T>) -> C {
    let mut gathered = C::default();
    gathered.extend(items);
    gathered
}
