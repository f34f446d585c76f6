//! Some requests must not be given an address, whatever they ask for. Each file answers one kind, in place of the stages.

pub(crate) mod audit;
pub(crate) mod name_taken;
pub(crate) mod release;
