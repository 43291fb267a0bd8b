//! The runs of tokens whose counts in the corpus say whether a text copies it, or nearly does.

/// Queries packed end to end, each with the number of the text that it asks about.
#[derive(Debug, Default, PartialEq)]
pub struct Windows {
    pub tokens: Vec<u32>,
    pub lengths: Vec<i64>,
    pub owners: Vec<i64>,
}

impl Windows {
    fn add(&mut self, owner: usize, window: &[u32]) {
        self.tokens.extend_from_slice(window);
        self.lengths.push(window.len() as i64);
        self.owners.push(owner as i64);
    }
}

/// For each text, tokenized before and after it grew, the windows of `length` that are new.
pub fn new_windows<'a>(
    texts: impl Iterator<Item = (&'a [u32], &'a [u32])>,
    length: usize,
) -> Windows {
    let mut windows = Windows::default();
    for (owner, (before, after)) in texts.enumerate() {
        let shared = before.iter().zip(after).take_while(|(a, b)| a == b).count();
        for window in after[(shared + 1).saturating_sub(length)..].windows(length) {
            windows.add(owner, window);
        }
    }
    windows
}

/// Flags of a token: its text starts, or ends, with whitespace.
pub const SPACE_FIRST: u8 = 1;
pub const SPACE_LAST: u8 = 2;

/// More text may change the tokens of the last word; in a very long word, this many.
const UNSETTLED: usize = 8;

/// For each text and each of `distances`, its last `distance` tokens, less those that more text may
/// still change. If these are not in the corpus, no copy starts that far back, whatever comes next.
///
/// A text shorter than the distance gets no window. One whose tokens there may all change gets an
/// empty one. The owner of a window is `text * distances.len() + place of its distance`.
pub fn settled_ends<'a>(
    texts: impl Iterator<Item = &'a [u32]>,
    distances: &[usize],
    spacing: &[u8],
) -> Windows {
    let has = |id: u32, flag: u8| spacing.get(id as usize).is_some_and(|flags| flags & flag != 0);
    let mut windows = Windows::default();
    for (number, text) in texts.enumerate() {
        let earliest = text.len().saturating_sub(UNSETTLED);
        let starts_word =
            |&at: &usize| has(text[at], SPACE_FIRST) && !has(text[at - 1], SPACE_LAST);
        let settled = (earliest + 1..text.len()).rfind(starts_word).unwrap_or(earliest);
        for (level, &distance) in distances.iter().enumerate() {
            if let Some(start) = text.len().checked_sub(distance) {
                windows.add(number * distances.len() + level, &text[start.min(settled)..settled]);
            }
        }
    }
    windows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_windows_end_past_the_shared_tokens() {
        let texts: [(&[u32], &[u32]); 3] =
            [(&[1, 2, 3, 4], &[1, 2, 3, 5, 6]), (&[1], &[1, 2]), (&[7, 8, 9], &[7, 8, 9])];
        let windows = new_windows(texts.into_iter(), 3);
        assert_eq!(windows.tokens, [2, 3, 5, 3, 5, 6]);
        assert_eq!(windows.owners, [0, 0]);
    }

    #[test]
    fn settled_ends_leave_out_the_last_word_and_the_space_before_it() {
        let spacing = [0, SPACE_FIRST, SPACE_FIRST | SPACE_LAST];
        let text: &[u32] = &[1, 0, 1, 2, 1, 0];
        let windows = settled_ends([text].into_iter(), &[7, 5, 2], &spacing);
        assert_eq!(windows.tokens, [0, 1]);
        assert_eq!(windows.lengths, [2, 0]);
        assert_eq!(windows.owners, [1, 2]);
    }
}
