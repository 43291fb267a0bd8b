//! The router: which shards could hold a window of units, with no false "none".
//!
//! Every window has one minimizer, a k-mer chosen by the window's content alone, and neighbouring
//! windows mostly share theirs. The router is a table from minimizers to the shards that have them.
//!
//! A minimizer is *crowded* if many shards have it, as they have a licence phrase or an indent. The
//! window around it may still be in none of them. So a router may *refine* a crowded minimizer: it
//! then also has an entry for each whole window with that minimizer.

mod crowd;
pub(crate) mod hits;
mod keys;
pub(crate) mod minimizers;
mod sources;
pub(crate) mod table;
pub(crate) mod verify;
pub(crate) mod writer;

use std::path::{Path, PathBuf};

use super::{Derived, Size};
use crate::{Result, Text};
use minimizers::Scheme;
use table::Router;

const LONG_WINDOW: usize = 50;
const SHORT_WINDOW: usize = 16;
/// The short router takes several times the space, which only pays where it spares many shards.
const MIN_SHARDS_FOR_SHORT: usize = 32;

/// Routers as a derived structure. The variant of one is its window.
pub(crate) struct Routers;

impl Routers {
    pub const KIND: &str = "router";
}

impl Derived for Routers {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn variants(&self, shards: usize) -> &'static [usize] {
        match shards {
            0 => &[],
            1..MIN_SHARDS_FOR_SHORT => &[LONG_WINDOW],
            _ => &[LONG_WINDOW, SHORT_WINDOW],
        }
    }

    fn size(&self, window: usize, tokens: f64) -> Size {
        // Measured on prose. The short router's keys include the windows of crowded minimizers.
        let keys = tokens * if refines(window) { 0.42 } else { 0.075 };
        Size { disk: keys * 2.8, scratch: keys * 8.0 }
    }

    fn prepare(&self, window: usize, stem: &Path, threads: usize, memory: usize) -> Result<()> {
        let (text, scheme) = (Text::open_unchecked(stem)?, Scheme::for_window(window)?);
        keys::load(stem, &text, scheme, threads.min(memory / keys::THREAD_MEMORY)).map(drop)
    }

    fn write(
        &self,
        window: usize,
        path: &Path,
        stems: &[PathBuf],
        previous: Option<&Path>,
        threads: usize,
        memory: usize,
    ) -> Result<()> {
        writer::write_router(path, window, stems, previous, threads, memory)
    }

    fn verify(&self, path: &Path, stems: &[PathBuf], threads: usize) -> Result<()> {
        verify::verify_router(path, stems, threads)
    }

    fn is_current(&self, path: &Path) -> bool {
        matches!(Router::open_partial(path, &[]), Ok(Some(router)) if router.is_current())
    }
}

/// Whether the router of this window refines crowded minimizers.
///
/// A long window's minimizer has too many windows to store, so the short router is asked about those.
fn refines(window: usize) -> bool {
    window <= SHORT_WINDOW
}
