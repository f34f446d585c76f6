//! Everything that reaches the terminal.

mod console;
pub mod output;

pub use self::console::Console;
pub use self::output::{Format, NO_CSV, labelled, paint, progress, safe, table};
