//! Mapped files, huge pages and hints about both.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::{Advice, Mmap, MmapMut, UncheckedAdvice};

use super::faults::Guard;
use crate::{Error, Result};

/// A file of the index, mapped to be read a page at a time.
pub struct Mapping {
    /// Declared first, so that it is dropped before the file is unmapped.
    guard: Guard,
    map: Mmap,
}

impl Mapping {
    pub fn new(file: &File) -> io::Result<Arc<Self>> {
        // SAFETY: the bytes should not change while mapped. Index files are written once under a new
        // name, and afterwards only unlinked or renamed over, which leaves a mapping as it was. If
        // another program changes one, its bytes are still valid plain integers, every index into
        // memory that comes from them is bounds-checked, and the answer is discarded.
        let map = unsafe { Mmap::map(file)? };
        map.advise(Advice::Random)?;
        // SAFETY: this is the whole mapping, the guard is dropped first, and zeroes are such a change.
        let guard = unsafe { Guard::new(&map)? };
        Ok(Arc::new(Self { guard, map }))
    }

    /// Whether a read has failed. The mapping then holds only zeroes.
    pub fn has_faulted(&self) -> bool {
        self.guard.has_faulted()
    }
}

impl Deref for Mapping {
    type Target = Mmap;

    fn deref(&self) -> &Mmap {
        &self.map
    }
}

/// A typed part of a mapped file, which keeps the mapping alive.
pub struct Mapped<T: 'static> {
    items: &'static [T],
    map: Arc<Mapping>,
    bytes: Range<usize>,
}

impl<T: Pod> Mapped<T> {
    /// None if the range is out of bounds or misaligned.
    pub fn new(map: &Arc<Mapping>, bytes: Range<usize>) -> Option<Self> {
        let items: &[T] = bytemuck::try_cast_slice(map.get(bytes.clone())?).ok()?;
        // SAFETY: a mapping never moves, `map` keeps it for as long as `self` lives, and `deref`
        // lends the slice for no longer than that.
        let items = unsafe { std::slice::from_raw_parts(items.as_ptr(), items.len()) };
        Some(Self { items, map: map.clone(), bytes })
    }

    pub fn has_faulted(&self) -> bool {
        self.map.has_faulted()
    }

    /// Let the kernel read ahead until the result is dropped, for a pass from end to end.
    pub fn read_in_order(&self) -> InOrder {
        let guard = InOrder { map: self.map.clone(), bytes: self.bytes.clone() };
        guard.advise(Advice::Normal);
        guard
    }

    /// Run `read`, and let what it fetches from disk be cached and mapped in huge pages. Searches
    /// then wait far less for the translation of addresses.
    pub fn in_huge_pages<R>(&self, read: impl FnOnce() -> R) -> R {
        let ahead = self.read_in_order();
        #[cfg(target_os = "linux")]
        ahead.advise(Advice::HugePage);
        let result = read();
        // Or else each later miss would read a huge page. Those that are mapped stay as they are.
        #[cfg(target_os = "linux")]
        ahead.advise(Advice::NoHugePage);
        drop(ahead);
        result
    }
}

impl<T> Deref for Mapped<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.items
    }
}

#[must_use]
pub struct InOrder {
    map: Arc<Mapping>,
    bytes: Range<usize>,
}

impl InOrder {
    fn advise(&self, advice: Advice) {
        // Only a hint, so a refusal costs time and nothing else.
        let _ = self.map.advise_range(advice, self.bytes.start, self.bytes.len());
    }
}

impl Drop for InOrder {
    fn drop(&mut self) {
        self.advise(Advice::Random);
    }
}

/// Zeroed memory on huge pages where there are any, returned to the system when dropped.
pub fn huge_buffer(bytes: usize) -> Result<MmapMut> {
    let buffer = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory(bytes))?;
    prefer_huge_pages(buffer.as_ptr(), bytes);
    Ok(buffer)
}

/// Visit the first `bytes` of a `huge_buffer` in parts, and return each to the system afterwards.
///
/// A file written from the parts is then cached in their pages, which costs less than finding others.
pub fn drain(
    buffer: MmapMut,
    bytes: usize,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    const PART: usize = 8 << 20;
    for start in (0..bytes).step_by(PART) {
        let len = PART.min(bytes - start);
        visit(&buffer[start..][..len])?;
        // SAFETY: this zeroes the part, which nothing borrows now and nothing reads again.
        let _ = unsafe { buffer.unchecked_advise_range(UncheckedAdvice::DontNeed, start, len) };
    }
    Ok(())
}

/// Make room in a vector that may be large, on huge pages since those fault in far less time.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let before = items.capacity();
    let bytes = items.len().saturating_add(more).saturating_mul(size_of::<T>());
    items.try_reserve(more).map_err(|_| Error::OutOfMemory(bytes))?;
    if items.capacity() != before {
        prefer_huge_pages(items.as_ptr(), items.capacity() * size_of::<T>());
    }
    Ok(())
}

fn prefer_huge_pages<T>(start: *const T, bytes: usize) {
    #[cfg(target_os = "linux")]
    if bytes >= 4 << 20 {
        advise(start.cast(), bytes, libc::MADV_HUGEPAGE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (start, bytes);
}

/// Start reading the pages of `bytes` bytes from disk, without waiting.
pub fn start_reading<T>(start: *const T, bytes: usize) {
    advise(start.cast(), bytes, libc::MADV_WILLNEED);
}

fn advise(start: *const u8, bytes: usize, advice: libc::c_int) {
    // SAFETY: `sysconf` reads a constant. Neither advice that this module gives changes the
    // contents of memory, and the kernel refuses an address that is not mapped.
    unsafe {
        let within_page = start.addr() & (libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        let page = start.wrapping_sub(within_page).cast_mut();
        libc::madvise(page.cast(), bytes + within_page, advice);
    }
}

/// Start loading a cache line, without waiting.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults and has no visible effect, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}

/// Start writing a file's dirty pages, so that the sync at its end has less to wait for.
pub fn start_writeback(file: &File) {
    // SAFETY: the descriptor is open, and the call touches none of this process's memory.
    #[cfg(target_os = "linux")]
    unsafe {
        use std::os::fd::AsRawFd;
        libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

/// A number that grows whenever this thread makes the system read from storage.
pub fn storage_reads() -> i64 {
    #[cfg(target_os = "linux")]
    const WHO: libc::c_int = libc::RUSAGE_THREAD;
    #[cfg(not(target_os = "linux"))]
    const WHO: libc::c_int = libc::RUSAGE_SELF;
    // SAFETY: `rusage` is plain integers, so zeroes are valid, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(WHO, &mut usage);
        usage
    };
    usage.ru_majflt + usage.ru_inblock
}
