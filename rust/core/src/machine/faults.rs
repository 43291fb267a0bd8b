//! Keeps the process alive when a mapped file can no longer be read.
//!
//! Reading a page of a file that was truncated, or that another NFS client deleted, raises SIGBUS.
//! For a mapping that has a [`Guard`], the handler here puts zeroes in its place and notes that, so
//! the read goes on. Whoever read the mapping must ask [`Guard::has_faulted`] afterwards.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::{io, mem, ptr};

/// Four times the mappings that Linux allows a process by default. Unused slots take no memory.
const MAX_GUARDS: usize = 1 << 18;

/// A signal handler may take no lock, so the guarded ranges are in a fixed table of atomics.
static SLOTS: [Slot; MAX_GUARDS] = [const { Slot::free() }; MAX_GUARDS];
/// Where the search for a free slot starts.
static NEXT_SLOT: AtomicUsize = AtomicUsize::new(0);
/// The handler that this one replaced.
static PREVIOUS: AtomicPtr<libc::sigaction> = AtomicPtr::new(ptr::null_mut());

/// Grows whenever any file of the process is found to be bad. While it stays the same, nobody
/// needs to ask each file.
pub static ALARMS: AtomicUsize = AtomicUsize::new(0);

struct Slot {
    /// Zero in a free slot. It is set first and cleared last.
    start: AtomicUsize,
    len: AtomicUsize,
    faulted: AtomicBool,
}

impl Slot {
    const fn free() -> Self {
        Self {
            start: AtomicUsize::new(0),
            len: AtomicUsize::new(0),
            faulted: AtomicBool::new(false),
        }
    }

    /// The slot's range, if it holds `address`.
    fn range_around(&self, address: usize) -> Option<(usize, usize)> {
        let (start, len) = (self.start.load(SeqCst), self.len.load(SeqCst));
        // Another thread may have given the slot to a new mapping between the two loads.
        (start > 0 && address.wrapping_sub(start) < len && self.start.load(SeqCst) == start)
            .then_some((start, len))
    }
}

pub struct Guard(&'static Slot);

impl Guard {
    /// # Safety
    /// `mapping` is a whole read-only mapping of a file, which stays mapped until the guard is
    /// dropped, and whose bytes may all be replaced by zeroes.
    pub unsafe fn new(mapping: &[u8]) -> io::Result<Self> {
        install_handler();
        let start = mapping.as_ptr().addr();
        let slot = (0..MAX_GUARDS)
            .map(|_| &SLOTS[NEXT_SLOT.fetch_add(1, SeqCst) % MAX_GUARDS])
            .find(|slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok())
            .ok_or_else(|| io::Error::other("too many files of indexes are open"))?;
        slot.faulted.store(false, SeqCst);
        slot.len.store(mapping.len(), SeqCst);
        Ok(Self(slot))
    }

    pub fn has_faulted(&self) -> bool {
        self.0.faulted.load(SeqCst)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.len.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

/// Put the handler first. Other libraries, such as Python's `faulthandler`, may have set their own
/// since the last call.
pub fn install_handler() {
    // SAFETY: `sigaction` is plain data, for which zeroes are valid, and the handler has the
    // signature that `SA_SIGINFO` calls for.
    unsafe {
        let (mut ours, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &ours, &mut previous);
        if previous.sa_sigaction != ours.sa_sigaction {
            // Never freed, since a handler on another thread may be reading it.
            PREVIOUS.store(Box::into_raw(Box::new(previous)), SeqCst);
        }
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr().addr()) };
    // Otherwise a process sent the signal, and it has no address.
    let is_fault = (libc::BUS_ADRALN..=libc::BUS_OBJERR).contains(&code);
    if is_fault && replace_with_zeroes(address) {
        return;
    }
    // It is not ours, so the previous handler gets it. That one may hand it back, and then finds
    // `PREVIOUS` empty, which ends the process.
    let previous = PREVIOUS.swap(ptr::null_mut(), SeqCst);
    // SAFETY: these calls are allowed in a handler, and `previous` is null or was never freed.
    unsafe {
        if previous.is_null() {
            libc::signal(signal, libc::SIG_DFL);
        } else {
            libc::sigaction(signal, previous, ptr::null_mut());
        }
        // A fault happens again by itself, when the instruction is repeated.
        if !is_fault {
            libc::raise(signal);
        }
    }
}

fn replace_with_zeroes(address: usize) -> bool {
    let found = SLOTS.iter().find_map(|slot| Some((slot, slot.range_around(address)?)));
    let Some((slot, (start, len))) = found else { return false };
    // Noted first, so that no thread can read the zeroes and then find nothing wrong.
    slot.faulted.store(true, SeqCst);
    ALARMS.fetch_add(1, SeqCst);
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: `Guard::new` allows this for the range, and the interrupted thread is reading it, so
    // it is still mapped. `mmap` is a bare system call, which takes no lock of the process.
    let zeroes = unsafe {
        libc::mmap(ptr::without_provenance_mut(start), len, libc::PROT_READ, flags, -1, 0)
    };
    zeroes != libc::MAP_FAILED
}
