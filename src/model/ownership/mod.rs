//! vipam and the user write to the same fields, and vipam may change only its own values. These types tell the two apart.

mod applied;
mod notes;
pub(crate) mod older_services;
mod record;
mod written;

pub(crate) use self::applied::{Applied, Traces};
pub(crate) use self::notes::Notes;
pub(crate) use self::written::{Author, Conventions, Written};
