//! The `order` setting.

/// Which of a pool's free addresses a Service gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    Spread,
    Random,
    Ascending,
    Descending,
}
