//! The spellings of the terms, each extended by the longer words that excuse it.
//!
//! A walk that reaches the end of a spelling is *in debt*. The debt is cleared where the walk goes
//! on to spell a longer word, so "cow" runs one up and "coward" clears it.

use crate::symbol::{Kind, Place, Symbol, last_word, spell, symbols};
use crate::vocabulary::Vocabulary;

pub type NodeId = u32;

/// The root of the shields, after those of the spellings.
pub const SHIELDS: NodeId = Place::Start as NodeId + 1;

/// The edge that any run of gaps takes. Other gap characters, as in "A*", are edges like any other.
pub const GAP: Symbol = Symbol { kind: Kind::Gap, character: ' ' };

#[derive(Default)]
pub struct Node {
    /// Sorted by character.
    pub edges: Vec<(Symbol, NodeId)>,
    pub after_gap: bool,
    /// Part of the way through a spelling.
    pub toward_term: bool,
    pub completes: bool,
    pub excuses: bool,
    /// On the way from a term to a word that excuses it, that word's end included.
    pub toward_excuse: bool,
    /// Past a term and short of a word that the user allows. A token may end here, though in debt.
    pub midway: bool,
}

impl Node {
    fn find(&self, symbol: Symbol) -> Result<usize, usize> {
        self.edges.binary_search_by_key(&symbol.character, |edge| edge.0.character)
    }

    pub fn child(&self, symbol: Symbol) -> Option<NodeId> {
        self.find(symbol).ok().map(|edge| self.edges[edge].1)
    }
}

pub struct Trie {
    nodes: Vec<Node>,
    depth: usize,
    shield_nodes: usize,
}

impl Trie {
    /// Each spelling comes with the least place that it may start at. In a spelling, one space
    /// stands for any run of gaps. An allowed word has no spaces. A shield is the start of a word,
    /// as "mcd", at whose last letter no term starts.
    pub fn new(
        vocabulary: &Vocabulary,
        spellings: &[(Place, String)],
        shields: &[String],
        allowed: &[String],
    ) -> Trie {
        let nodes = (0..=SHIELDS).map(|_| Node::default()).collect();
        let mut trie = Trie { nodes, depth: 0, shield_nodes: 0 };
        for shield in shields {
            if let Some(end) = trie.insert(SHIELDS, 0, &symbols(shield)).pop() {
                trie.nodes[end as usize].completes = true;
            }
        }
        trie.shield_nodes = trie.nodes.len();
        let mut allowed: Vec<String> = allowed.iter().map(|word| spell(&visible(word))).collect();
        allowed.sort_unstable();
        let mut allowed_paths = Vec::new();
        for (place, text) in spellings {
            let spelling = visible(text);
            let mut path = trie.insert(*place as NodeId, 0, &spelling);
            let Some(end) = path.pop() else { continue };
            for id in path {
                trie.nodes[id as usize].toward_term = true;
            }
            trie.nodes[end as usize].completes = true;
            let mut excuse = |word: &str, stem: &str| {
                let path = trie.insert(end, spelling.len(), &symbols(&word[stem.len()..]));
                for id in &path {
                    let node = &mut trie.nodes[*id as usize];
                    node.toward_excuse = true;
                    node.excuses |= path.last() == Some(id);
                }
                path
            };
            let (word, whole) = (spell(last_word(&spelling)), spell(&spelling));
            if !word.is_empty() {
                for longer in vocabulary.words_from(&word) {
                    excuse(longer, &word);
                }
            }
            for stem in [word, whole].iter().filter(|stem| !stem.is_empty()) {
                let first = allowed.partition_point(|word| word < stem);
                let longer = allowed[first..].iter().take_while(|word| word.starts_with(stem));
                allowed_paths.extend(longer.map(|word| excuse(word, stem)));
            }
        }
        for path in allowed_paths {
            trie.mark_midway(&path);
        }
        trie
    }

    /// There is a root for each place. These lead to the spellings that may start at this one.
    pub(crate) fn roots(place: Place) -> impl Iterator<Item = NodeId> {
        0..=place as NodeId
    }

    /// The nodes along `symbols` from `node`, which is `depth` symbols from the root.
    fn insert(&mut self, mut node: NodeId, depth: usize, symbols: &[Symbol]) -> Vec<NodeId> {
        self.depth = self.depth.max(depth + symbols.len());
        let follow = |&symbol: &Symbol| {
            let new = self.nodes.len() as NodeId;
            let parent = &mut self.nodes[node as usize];
            node = match parent.find(symbol) {
                Ok(edge) => parent.edges[edge].1,
                Err(place) => {
                    parent.edges.insert(place, (symbol, new));
                    self.nodes.push(Node { after_gap: symbol == GAP, ..Node::default() });
                    new
                }
            };
            node
        };
        symbols.iter().map(follow).collect()
    }

    fn mark_midway(&mut self, path: &[NodeId]) {
        let mut in_debt = true;
        for &id in path {
            let node = &mut self.nodes[id as usize];
            in_debt = node.completes || (in_debt && !node.excuses);
            node.midway |= in_debt && !node.completes;
        }
    }

    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub(crate) fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The ids of the shields' nodes are below this.
    pub(crate) fn shield_nodes(&self) -> usize {
        self.shield_nodes
    }

    /// Symbols in the longest path.
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }
}

fn visible(text: &str) -> Vec<Symbol> {
    let mut all = symbols(text);
    all.retain(|symbol| symbol.kind != Kind::Invisible);
    all
}
