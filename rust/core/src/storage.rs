//! How bytes reach the disk: new files, the container of every binary file, and its columns.

pub(crate) mod columns;
pub(crate) mod container;
pub(crate) mod files;
pub(crate) mod packed;
pub(crate) mod pages;
pub(crate) mod scratch;
