//! The container that every binary file of an index uses, and the columns stored in it.

pub(crate) mod columns;
pub(crate) mod container;
pub(crate) mod packed;
