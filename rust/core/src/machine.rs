//! What the processor and the operating system offer. All of the crate's `unsafe` is in here.

pub(crate) mod compare;
#[allow(unsafe_code)]
pub(crate) mod faults;
#[allow(unsafe_code)]
pub(crate) mod memory;
pub(crate) mod pager;
pub mod parallel;
pub(crate) mod writes;
