//! Asks for data ahead of its use: from memory when the index is warm, from disk when it is cold.
//!
//! Searches run in rounds that first `request` all they will need and then read it. A processor
//! prefetch is nearly free but cannot start a disk read; a system call can, but costs more than a
//! warm search step. So the pager watches whether rounds reach the disk, and switches.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::memory::{Mapped, prefetch, start_reading, storage_reads};
use crate::{Error, Result, Stop};

pub const PAGE: usize = 4096;
/// Rounds without a disk read after which the index counts as warm.
const ROUNDS_TO_WARM: u8 = 8;
/// No disk answers faster, so a quicker round needs no system call to know that it was warm.
const DISK_LATENCY: Duration = Duration::from_micros(60);

thread_local! {
    static READS_SEEN: Cell<i64> = const { Cell::new(0) };
}

/// How recently an index was seen to be cold, shared by its queries.
pub struct Coldness(AtomicU8);

impl Default for Coldness {
    fn default() -> Self {
        Self(AtomicU8::new(ROUNDS_TO_WARM))
    }
}

pub struct Pager<'a> {
    shared: &'a Coldness,
    stop: Stop<'a>,
    cold: bool,
    round_start: Instant,
}

impl<'a> Pager<'a> {
    pub fn new(shared: &'a Coldness, stop: Stop<'a>) -> Self {
        Self { shared, stop, cold: shared.0.load(Relaxed) > 0, round_start: Instant::now() }
    }

    pub fn is_cold(&self) -> bool {
        self.cold
    }

    /// Ask for the `BYTES` bytes at `address`, which need not be valid.
    #[inline(always)]
    pub fn request<const BYTES: usize>(&self, address: *const u8) {
        if self.cold {
            start_reading(address, BYTES);
        } else {
            for offset in (0..BYTES - 1).step_by(64) {
                prefetch(address.wrapping_add(offset));
            }
            prefetch(address.wrapping_add(BYTES - 1));
        }
    }

    /// Ask the disk for all of a short slice.
    pub fn request_all(&self, bytes: Option<&[u8]>) {
        if let Some(bytes) = bytes {
            start_reading(bytes.as_ptr(), bytes.len());
        }
    }

    /// Between rounds is also where a call can be stopped.
    pub fn end_round(&mut self) -> Result<()> {
        let now = Instant::now();
        if self.cold || now - self.round_start > DISK_LATENCY {
            let reads = storage_reads();
            let coldness = if READS_SEEN.replace(reads) == reads {
                self.shared.0.load(Relaxed).saturating_sub(1)
            } else {
                ROUNDS_TO_WARM
            };
            self.shared.0.store(coldness, Relaxed);
            self.cold = coldness > 0;
        }
        self.round_start = now;
        if (self.stop)() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// Bring a file into memory in large reads, unless a sample of its pages is there already.
pub fn preload(file: &Mapped<u8>, stop: Stop) -> Result<()> {
    let touch = |bytes: &[u8], step| black_box(bytes.iter().step_by(step).fold(0, |a, b| a ^ b));
    let reads = storage_reads();
    touch(file, file.len() / 32 + PAGE);
    if storage_reads() == reads {
        return Ok(());
    }
    file.in_huge_pages(|| {
        file.chunks(16 << 20).try_for_each(|part| {
            touch(part, PAGE);
            if stop() { Err(Error::Cancelled) } else { Ok(()) }
        })
    })
}
