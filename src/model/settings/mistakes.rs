//! What is wrong with settings.

use std::fmt::{self, Display, Formatter};

use crate::model::text::joined;

/// More than anyone fixes in one go; the rest are counted.
pub(crate) const SHOWN_MISTAKES: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mistake {
    pub path: String,
    pub problem: String,
}

impl Display for Mistake {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.path.is_empty() { "settings" } else { &self.path }, self.problem)
    }
}

/// Everything that is wrong with some settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Mistakes(pub(crate) Vec<Mistake>);

impl Mistakes {
    /// Each mistake as `path: problem`.
    pub fn iter(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Mistake::to_string)
    }
}

impl Display for Mistakes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&joined(self.0.iter().take(SHOWN_MISTAKES), "; "))?;
        match self.0.len().saturating_sub(SHOWN_MISTAKES) {
            0 => Ok(()),
            more => write!(f, "; and {more} more"),
        }
    }
}

impl std::error::Error for Mistakes {}
