//! The spellings of the terms, each extended by the longer words that begin with it.
//!
//! The end of a spelling does not yet prove that a term was written. With the term "cow", the text
//! "cow" may still become "coward". So the trie holds "coward" too, and a term counts as written
//! when the text leaves every such longer word before its end.

use crate::symbol::{CharacterKind, Place, Symbol, last_word, spell, symbols};
use crate::vocabulary::ModelVocabulary;

pub type NodeId = u32;

/// After the roots of the spellings come those of the numbers, and of the exempt prefixes.
const NUMBER_ROOT: NodeId = Place::Start as NodeId + 1;
pub const EXEMPT_ROOT: NodeId = NUMBER_ROOT + 1;

/// The edge that any run of gaps takes. Other gap characters, as in "A*", are edges like any other.
pub const GAP: Symbol = Symbol { kind: CharacterKind::Gap, character: ' ' };

const FULL_STOP: Symbol = Symbol { kind: CharacterKind::Other, character: '.' };

#[derive(Default)]
pub struct Node {
    /// Sorted by character.
    pub edges: Vec<(Symbol, NodeId)>,
    pub after_gap: bool,
    /// Between two parts of a name: where a capital leads, taken as a middle initial.
    pub initial: Option<NodeId>,
    /// Between two digits of a number, where gaps and punctuation are passed over.
    pub inside_number: bool,
    /// Part of the way through a spelling.
    pub toward_term: bool,
    /// The end of a spelling; or, below `EXEMPT_ROOT`, of an exempt prefix.
    pub ends_term: bool,
    pub ends_longer_word: bool,
    /// On the way from the end of a term to the end of a longer word, the latter included.
    pub toward_longer_word: bool,
    /// Past a term and before the end of a word that the user allows. A token may end here.
    pub inside_allowed_word: bool,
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
    exempt_nodes: usize,
}

/// One space stands for any run of gaps.
pub struct Spellings {
    /// Those that may start at any letter, at a capital after a small letter, and only a word.
    pub by_place: [Vec<String>; 3],
    /// Those of the spellings that may have middle initials.
    pub names: Vec<String>,
    /// Digits alone, which match in any punctuation.
    pub numbers: Vec<String>,
    /// No term starts at the last letter of one: "mcd" keeps "McDonald" from matching "Donald".
    pub exempt_prefixes: Vec<String>,
    /// Single words.
    pub allowed: Vec<String>,
}

impl Trie {
    pub fn new(vocabulary: &ModelVocabulary, spellings: &Spellings) -> Trie {
        let Spellings { by_place, names, numbers, exempt_prefixes, allowed } = spellings;
        let nodes = (0..=EXEMPT_ROOT).map(|_| Node::default()).collect();
        let mut trie = Trie { nodes, depth: 0, exempt_nodes: 0 };
        for prefix in exempt_prefixes {
            if let Some(end) = trie.insert(EXEMPT_ROOT, 0, &symbols(prefix)).pop() {
                trie.nodes[end as usize].ends_term = true;
            }
        }
        trie.exempt_nodes = trie.nodes.len();
        let mut allowed: Vec<String> = allowed.iter().map(|word| spell(&visible(word))).collect();
        allowed.sort_unstable();
        let mut allowed_paths = Vec::new();
        let by_root = by_place.iter().chain([numbers]).zip(0..);
        for (root, text) in by_root.flat_map(|(texts, root)| texts.iter().map(move |t| (root, t))) {
            let spelling = visible(text);
            let mut path = trie.insert(root, 0, &spelling);
            let Some(end) = path.pop() else { continue };
            for id in path {
                trie.nodes[id as usize].toward_term = true;
                trie.nodes[id as usize].inside_number = root == NUMBER_ROOT;
            }
            trie.nodes[end as usize].ends_term = true;
            let mut add_longer_word = |word: &str, stem: &str| {
                let path = trie.insert(end, spelling.len(), &symbols(&word[stem.len()..]));
                for id in &path {
                    let node = &mut trie.nodes[*id as usize];
                    node.toward_longer_word = true;
                    node.ends_longer_word |= path.last() == Some(id);
                }
                path
            };
            let (word, whole) = (spell(last_word(&spelling)), spell(&spelling));
            if !word.is_empty() {
                for longer in vocabulary.words_from(&word) {
                    add_longer_word(longer, &word);
                }
            }
            for stem in [word, whole].iter().filter(|stem| !stem.is_empty()) {
                let first = allowed.partition_point(|word| word < stem);
                let longer = allowed[first..].iter().take_while(|word| word.starts_with(stem));
                allowed_paths.extend(longer.map(|word| add_longer_word(word, stem)));
            }
        }
        names.iter().for_each(|name| trie.add_initials(&visible(name)));
        for path in allowed_paths {
            trie.mark_allowed_word(&path);
        }
        trie
    }

    /// There is a root for each place. These lead to the spellings that may start at this one.
    pub(crate) fn roots(place: Place) -> impl Iterator<Item = NodeId> {
        0..=if place == Place::Start { NUMBER_ROOT } else { place as NodeId }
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

    /// After each gap of a name, a capital with a full stop or a gap leads back to that gap.
    fn add_initials(&mut self, name: &[Symbol]) {
        for root in Trie::roots(Place::Start) {
            let follow = |node: &mut NodeId, &symbol| {
                *node = self.node(*node).child(symbol)?;
                Some(*node)
            };
            for id in Vec::from_iter(name.iter().scan(root, follow)) {
                if self.node(id).after_gap && self.node(id).initial.is_none() {
                    self.nodes[id as usize].initial = Some(self.nodes.len() as NodeId);
                    let edges = vec![(GAP, id), (FULL_STOP, id)];
                    self.nodes.push(Node { edges, toward_term: true, ..Node::default() });
                }
            }
        }
    }

    fn mark_allowed_word(&mut self, path: &[NodeId]) {
        let mut on_term = true;
        for &id in path {
            let node = &mut self.nodes[id as usize];
            on_term = node.ends_term || (on_term && !node.ends_longer_word);
            node.inside_allowed_word |= on_term && !node.ends_term;
        }
    }

    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub(crate) fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The ids of the exempt prefixes' nodes are below this.
    pub(crate) fn exempt_nodes(&self) -> usize {
        self.exempt_nodes
    }

    /// Symbols in the longest path.
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }
}

fn visible(text: &str) -> Vec<Symbol> {
    let mut all = symbols(text);
    all.retain(|symbol| symbol.kind != CharacterKind::Invisible);
    all
}
