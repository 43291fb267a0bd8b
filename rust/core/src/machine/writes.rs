//! Learns at once that a program on this machine has written to one of some files.

use std::os::fd::OwnedFd;
use std::path::Path;

/// An inotify queue. Its events are never read, so a forked child that shares it loses none.
pub struct Writes(Option<OwnedFd>);

impl Writes {
    /// None if the system has no such service, or the user has too many watches already.
    #[cfg(target_os = "linux")]
    pub fn watch<'a>(paths: impl Iterator<Item = &'a Path>) -> Option<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
        let writes = Self(Some(inotify::init(CreateFlags::CLOEXEC).ok()?));
        for path in paths {
            inotify::add_watch(writes.0.as_ref()?, path, WatchFlags::MODIFY).ok()?;
        }
        Some(writes)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn watch<'a>(_: impl Iterator<Item = &'a Path>) -> Option<Self> {
        None
    }

    /// Whether the queue holds an event. This is one system call, however many files there are.
    pub fn any(&self) -> bool {
        self.0.iter().any(|queue| rustix::io::ioctl_fionread(queue).is_ok_and(|bytes| bytes > 0))
    }
}

impl Drop for Writes {
    fn drop(&mut self) {
        // Closing the queue waits about 10 ms for the kernel, so another thread does it.
        let queue = self.0.take();
        let _ = std::thread::Builder::new().spawn(move || drop(queue));
    }
}
