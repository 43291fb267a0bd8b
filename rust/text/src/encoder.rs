//! Encoding many texts, or one that arrives in pieces.

use std::borrow::Cow;
use std::ops::Range;

use crate::Result;
use crate::engine::Engine;
use crate::fold::{Folder, fold_text};
use crate::parallel::map_groups;
use crate::seam::Stitcher;

/// A tokenizer model, and whether text is folded for it.
#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    /// The model.
    pub engine: &'a Engine,
    /// Whether every text is folded first.
    pub fold: bool,
}

/// The ids of several texts: number `i` has `ids[offsets[i]..offsets[i + 1]]`.
pub struct Encoded {
    /// All ids, in order.
    pub ids: Vec<u32>,
    /// One entry more than there are texts.
    pub offsets: Vec<usize>,
}

impl Encoded {
    fn with_capacity(ids: usize) -> Self {
        Self { ids: Vec::with_capacity(ids), offsets: vec![0] }
    }

    fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.offsets.windows(2).map(|ends| &self.ids[ends[0]..ends[1]])
    }
}

impl Encoder<'_> {
    /// The ids of each text. `threads` counts the caller's; `None` is one for each core.
    pub fn encode_batch(&self, texts: &[Cow<'_, str>], threads: Option<usize>) -> Result<Encoded> {
        if !self.fold {
            return self.encode_unfolded(texts, threads);
        }
        let fold =
            |group: &[Cow<'_, str>]| Vec::from_iter(group.iter().map(|text| fold_text(text)));
        let folded = map_groups(texts, |text| text.len(), threads, fold);
        self.encode_unfolded(&Vec::from_iter(folded.into_iter().flatten()), threads)
    }

    pub(crate) fn encode_unfolded(
        &self,
        texts: &[impl AsRef<str>],
        threads: Option<usize>,
    ) -> Result<Encoded> {
        let mut stitchers = vec![Stitcher::default(); texts.len()];
        self.advance(texts, &mut stitchers, true, threads)
    }

    /// Encodes the likely windows of all texts in parallel, then joins each text's in order.
    fn advance(
        &self,
        texts: &[impl AsRef<str>],
        stitchers: &mut [Stitcher],
        last: bool,
        threads: Option<usize>,
    ) -> Result<Encoded> {
        let mut windows = Vec::with_capacity(texts.len());
        for (number, text) in texts.iter().map(AsRef::as_ref).enumerate() {
            let likely = stitchers[number].likely_windows(text, last);
            windows.extend(likely.map(|range| (number, range.clone(), &text[range])));
        }
        let groups = map_groups(
            &windows,
            |(_, range, _)| range.len(),
            threads,
            |group| {
                let mut encoded = Encoded::with_capacity(0);
                for (.., window) in group {
                    self.engine.encode_into(window, &mut encoded.ids)?;
                    encoded.offsets.push(encoded.ids.len());
                }
                Ok(encoded)
            },
        );
        let groups: Vec<Encoded> = groups.into_iter().collect::<Result<_>>()?;

        let mut all = Encoded::with_capacity(groups.iter().map(|group| group.ids.len()).sum());
        let mut ready = windows.iter().zip(groups.iter().flat_map(Encoded::iter)).peekable();
        for (number, text) in texts.iter().enumerate() {
            let prepared = |wanted: &Range<usize>| {
                let key = (number, wanted.end);
                while ready.next_if(|((of, range, _), _)| (*of, range.end) < key).is_some() {}
                let found = ready.next_if(|((of, range, _), _)| (*of, range) == (number, wanted));
                found.map(|(_, ids)| ids)
            };
            stitchers[number].advance(self.engine, text.as_ref(), last, prepared, &mut all.ids)?;
            all.offsets.push(all.ids.len());
        }
        Ok(all)
    }
}

/// One text that arrives in pieces, cut anywhere, and is never held whole.
#[derive(Default)]
pub struct Stream {
    folder: Folder,
    stitcher: Stitcher,
    unfinished: String,
}

impl Stream {
    /// The ids that are settled once `piece` is added; all that remain, if it is the `last`.
    pub fn push(
        &mut self,
        encoder: Encoder<'_>,
        piece: &str,
        last: bool,
        threads: Option<usize>,
    ) -> Result<Vec<u32>> {
        if encoder.fold {
            self.folder.push(piece, last, |character, _| self.unfinished.push(character));
        } else {
            self.unfinished.push_str(piece);
        }
        let stitchers = std::slice::from_mut(&mut self.stitcher);
        let encoded = encoder.advance(&[&self.unfinished], stitchers, last, threads)?;
        self.stitcher.discard_finished(&mut self.unfinished);
        Ok(encoded.ids)
    }
}
