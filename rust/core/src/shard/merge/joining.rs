//! Copies the documents of the old shards into the new one, and remembers where they went.

use std::ops::Range;
use std::path::Path;

use super::{MAX_MERGED_UNITS, MergeInput, Progress, order, slices};
use crate::machine::memory::InOrder;
use crate::machine::parallel;
use crate::shard::Shard;
use crate::shard::suffixes::overlap_start;
use crate::shard::writer::ShardWriter;
use crate::storage::container::Container;
use crate::{Error, Result};

/// Units that are copied between two chances to stop.
const COPY_UNITS: usize = 1 << 24;

/// An old shard, and the places of its whole documents in the new one.
pub struct Source {
    pub shard: Shard,
    /// Documents that were neighbours share an entry. Parts of a joined document have none.
    moves: Vec<Move>,
    _ahead: [InOrder; 2],
}

struct Move {
    /// With the separators.
    old: Range<usize>,
    new_start: usize,
}

pub struct Joined {
    pub writer: ShardWriter,
    pub sources: Vec<Source>,
    pub overlap: usize,
}

pub fn join(folder: &Path, inputs: &[MergeInput], progress: Progress) -> Result<Joined> {
    let sources = inputs.iter().map(|input| Source::open(folder, input));
    let mut sources = sources.collect::<Result<Vec<_>>>()?;
    let units: usize = sources.iter().map(|source| source.shard.text.unit_count()).sum();
    if units > MAX_MERGED_UNITS {
        return Err(Error::Argument(format!("a merge takes {MAX_MERGED_UNITS} units at most")));
    }
    let first = inputs.first().filter(|input| !input.without.contains(&0));
    let continues_at = first.map_or(0, |input| input.shard.summary.continues_at);
    let mut writer = ShardWriter::new(units + order::PADDING, continues_at)?;
    // If the last document so far goes on in the next shard: whether it was kept.
    let mut unfinished = None;
    let mut overlap = 0;
    for (number, (source, input)) in sources.iter_mut().zip(inputs).enumerate() {
        let (summary, kept) = (input.shard.summary, kept_documents(input)?);
        let joins_previous = number > 0 && summary.continues_at > 0;
        let joins_next = number + 1 < inputs.len() && summary.overlap > 0;
        if unfinished != joins_previous.then(|| kept.first() == Some(&true)) {
            return Err(Error::Argument("the parts of a split document do not agree".into()));
        }
        source.copy(&mut writer, &kept, joins_previous, joins_next, progress)?;
        let last_is_kept = kept.last() == Some(&true);
        unfinished = joins_next.then_some(last_is_kept);
        overlap = if last_is_kept { summary.overlap } else { 0 };
    }
    Ok(Joined { writer, sources, overlap })
}

fn kept_documents(input: &MergeInput) -> Result<Vec<bool>> {
    let mut kept = vec![true; input.shard.summary.documents];
    for &document in &input.without {
        let unknown = || Error::Argument(format!("a shard has no document {document}"));
        *kept.get_mut(document).ok_or_else(unknown)? = false;
    }
    Ok(kept)
}

impl Source {
    fn open(folder: &Path, input: &MergeInput) -> Result<Self> {
        let shard = Shard::open(&folder.join(&input.shard.name))?;
        input.shard.require(&shard)?;
        // Other shards are checked page by page as they are read.
        if !input.shard.checked {
            shard.text.verify().and_then(|()| shard.suffixes.file.verify())?;
        }
        let ahead = [&shard.text.file, &shard.suffixes.file].map(|f| f.whole().read_in_order());
        Ok(Self { shard, moves: Vec::new(), _ahead: ahead })
    }

    fn copy(
        &mut self,
        writer: &mut ShardWriter,
        kept: &[bool],
        joins_previous: bool,
        joins_next: bool,
        progress: Progress,
    ) -> Result<()> {
        let text = &self.shard.text;
        for (document, mut old) in text.document_ranges().enumerate().filter(|(n, _)| kept[*n]) {
            let is_end = joins_previous && document == 0;
            let is_start = joins_next && document + 1 == kept.len();
            if is_start {
                old.end = overlap_start(text.units.all(), text.summary.overlap);
            }
            if !is_end {
                writer.begin_document(text.label(document))?;
            }
            let new_start = writer.units() - 1;
            for start in old.clone().step_by(COPY_UNITS) {
                progress(0.0)?;
                let part = text.units.get(start..old.end.min(start + COPY_UNITS));
                writer.extend_units(part.unwrap_or_default())?;
            }
            match self.moves.last_mut() {
                _ if is_start || is_end => {}
                Some(last) if last.old.end == old.start => last.old.end = old.end + 1,
                _ => self.moves.push(Move { old: old.start..old.end + 1, new_start }),
            }
        }
        self.confirm()
    }

    /// Fails if what has been read from the shard may be wrong.
    pub fn confirm(&self) -> Result<()> {
        self.shard.files().try_for_each(Container::confirm)
    }

    /// The units of the new shard that its whole documents fill.
    pub fn extent(&self) -> Range<usize> {
        let ends = self.moves.first().zip(self.moves.last());
        ends.map_or(0..0, |(first, last)| first.new_start..last.new_start + last.old.len())
    }

    /// Whether all of its suffixes are kept.
    pub fn is_whole(&self) -> bool {
        self.extent().len() == self.shard.text.unit_count()
    }

    /// Give `emit` the new positions of the suffixes of its whole documents, in order.
    pub fn kept_suffixes(
        &self,
        threads: usize,
        mut emit: impl FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        let positions = &self.shard.suffixes.positions;
        let moved = |old: usize| {
            let later = self.moves.partition_point(|entry| entry.old.start <= old);
            let entry = &self.moves[later.checked_sub(1)?];
            (old < entry.old.end).then(|| old - entry.old.start + entry.new_start)
        };
        let filter = |first: usize| {
            let ranks = first..positions.len().min(first + slices::SUFFIXES);
            Ok(positions.range(ranks).filter_map(moved).collect::<Vec<_>>())
        };
        let firsts = (0..positions.len()).step_by(slices::SUFFIXES);
        parallel::in_order(threads, firsts, filter, |kept| emit(&kept))
    }
}
