//! Tokens sorted by a key, so that those whose keys start alike lie together.

pub(crate) struct TokenTree<T>(Vec<(Box<[T]>, u32)>);

/// The tokens whose keys share their first `depth` items.
#[derive(Clone, Copy)]
pub(crate) struct Branch<'a, T> {
    tokens: &'a [(Box<[T]>, u32)],
    depth: usize,
}

impl<T: Ord + Copy> TokenTree<T> {
    /// `keys` are in the order of the ids.
    pub fn new(keys: impl Iterator<Item = Box<[T]>>) -> Self {
        let mut tokens = Vec::from_iter(keys.zip(0..));
        tokens.sort_unstable();
        TokenTree(tokens)
    }

    pub fn root(&self) -> Branch<'_, T> {
        Branch { tokens: &self.0, depth: 0 }
    }
}

impl<'a, T: Ord + Copy> Branch<'a, T> {
    pub fn ids(self) -> impl Iterator<Item = u32> {
        self.tokens.iter().map(|token| token.1)
    }

    /// Those whose keys have nothing more.
    pub fn ending_here(self) -> impl Iterator<Item = u32> {
        self.tokens.iter().take_while(move |token| token.0.len() == self.depth).map(|token| token.1)
    }

    pub fn children(self) -> impl Iterator<Item = (T, Branch<'a, T>)> {
        let mut rest = &self.tokens[self.ending_here().count()..];
        std::iter::from_fn(move || {
            let item = rest.first()?.0[self.depth];
            let tokens;
            (tokens, rest) = rest.split_at(rest.partition_point(|t| t.0[self.depth] == item));
            Some((item, Branch { tokens, depth: self.depth + 1 }))
        })
    }
}
