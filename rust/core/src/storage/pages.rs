//! A checksum for each page of a file. A page is checked when it is first read.
//!
//! Reading never fails, so that searches stay simple and quick. A bad page is noted, and whoever
//! read the file calls `Container::confirm` before giving an answer.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use bytemuck::Pod;
use xxhash_rust::xxh3::xxh3_64;

use crate::machine::faults::ALARMS;
use crate::machine::memory::{InOrder, Mapped, start_reading};
use crate::machine::pager::PAGE;

/// From a cold disk, fetching each page's checksum could double the reads. So once this many pages
/// of a file have been used, each further one also asks for the next part of all its checksums.
/// A process that asks one query seldom gets so far.
const CHECKS_BEFORE_READ_AHEAD: usize = 256;
/// The kernel reads no more than this for one request, by default.
const REQUEST_BYTES: usize = 128 << 10;
const REQUESTS_PER_CHECK: usize = 8;

/// The checksums of the pages in `bytes`, of which the first has the number `first` in its file.
pub fn checksums(bytes: &[u8], first: usize) -> impl Iterator<Item = u32> {
    bytes.chunks(PAGE).zip(first..).map(|(page, number)| xxh3_64(page) as u32 ^ number as u32)
}

/// One bit for each of some things, which any thread may set. Bits take memory only near those set.
pub struct Bits(Box<[AtomicU64]>);

impl Bits {
    pub fn new(len: usize) -> Self {
        Self(bytemuck::zeroed_slice_box(len.div_ceil(64)))
    }

    #[inline(always)]
    pub fn get(&self, number: usize) -> bool {
        self.0.get(number / 64).is_some_and(|word| word.load(Relaxed) >> (number % 64) & 1 == 1)
    }

    pub fn set(&self, number: usize) {
        self.0[number / 64].fetch_or(1 << (number % 64), Relaxed);
    }
}

/// What is known about the pages of one open file.
pub struct Pages {
    file: Mapped<u8>,
    /// None for a file that has none, whose pages all pass.
    checksums: Option<Mapped<u32>>,
    checked: Bits,
    checks: AtomicUsize,
    /// The bad page that was read last, and the value of `ALARMS` after that read.
    bad_page: AtomicUsize,
    bad_at: AtomicUsize,
}

impl Pages {
    pub fn new(file: Mapped<u8>, checksums: Option<Mapped<u32>>) -> Self {
        let checked = Bits::new(file.len().div_ceil(PAGE));
        let [checks, bad_page, bad_at] = [0, usize::MAX, 0].map(AtomicUsize::new);
        Self { file, checksums, checked, checks, bad_page, bad_at }
    }

    /// A bad page that has been read since `ALARMS` had this value.
    pub fn bad_since(&self, alarms: usize) -> Option<usize> {
        (self.bad_at.load(SeqCst) > alarms).then(|| self.bad_page.load(SeqCst))
    }

    #[inline(never)]
    #[cold]
    fn check(&self, bytes: Range<usize>) {
        let pages = bytes.start / PAGE..bytes.end.min(self.file.len()).div_ceil(PAGE);
        for page in pages.filter(|&page| !self.checked.get(page)) {
            if page != self.bad_page.load(Relaxed) && self.passes(page) {
                self.checked.set(page);
            } else {
                // It stays unchecked, so that every query that reads it comes here, and no other.
                self.bad_page.store(page, SeqCst);
                self.bad_at.fetch_max(ALARMS.fetch_add(1, SeqCst) + 1, SeqCst);
            }
        }
    }

    fn passes(&self, page: usize) -> bool {
        self.checksums.as_ref().is_none_or(|stored| {
            self.read_ahead(bytemuck::cast_slice(stored));
            checksums(&self.file[page * PAGE..], page).next() == stored.get(page).copied()
        })
    }

    fn read_ahead(&self, checksums: &[u8]) {
        if let Some(step) = self.checks.fetch_add(1, Relaxed).checked_sub(CHECKS_BEFORE_READ_AHEAD)
        {
            let requests = checksums.chunks(REQUEST_BYTES).skip(step * REQUESTS_PER_CHECK);
            requests
                .take(REQUESTS_PER_CHECK)
                .for_each(|part| start_reading(part.as_ptr(), part.len()));
        }
    }
}

/// A section of a file, whose pages are checked as its items are read.
pub struct Checked<T: 'static> {
    items: Mapped<T>,
    /// Where the section starts in the file.
    offset: usize,
    pages: Arc<Pages>,
}

impl<T: Pod> Checked<T> {
    pub fn new(items: Mapped<T>, pages: Arc<Pages>) -> Self {
        Self { offset: items.as_ptr().addr() - pages.file.as_ptr().addr(), items, pages }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// For prefetching. The index need not be valid.
    #[inline(always)]
    pub fn address(&self, index: usize) -> *const u8 {
        self.items.as_ptr().wrapping_add(index).cast()
    }

    /// None if the range is out of bounds.
    #[inline(always)]
    pub fn get(&self, range: Range<usize>) -> Option<&[T]> {
        self.items.get(range.clone()).inspect(|_| self.check(range))
    }

    pub fn all(&self) -> &[T] {
        self.check(0..self.len());
        &self.items
    }

    /// For a read whose extent is known only afterwards. The caller must then `check` every item
    /// that its result depends on.
    #[inline(always)]
    pub fn unchecked(&self) -> &[T] {
        &self.items
    }

    #[inline(always)]
    pub fn check(&self, range: Range<usize>) {
        let byte = |index: usize| self.offset.wrapping_add(index.wrapping_mul(size_of::<T>()));
        let (start, end) = (byte(range.start), byte(range.end));
        if (start ^ end.wrapping_sub(1)) >= PAGE || !self.pages.checked.get(start / PAGE) {
            self.pages.check(start..end);
        }
    }

    pub fn read_in_order(&self) -> InOrder {
        self.items.read_in_order()
    }
}
