//! The items of all benchmarks, and the judgement of whether a document holds one.
//!
//! The question must be there. If it is too short or too common to identify the item, its passage,
//! choices or answer must be beside it. None of those is enough alone: a passage may be from an
//! encyclopedia, and an answer may be a plain fact.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::letters::{Placed, letters_of};
use crate::rivals::{Claim, upheld};
use crate::rules::Rules;
use crate::scanner::{Hit, Seen};
use crate::sharing::{Role, roles_of};
use crate::table::Table;
use crate::text::{Anchor, Copy, DOCUMENT_STEP, SEED, SHORT, SHORTEST_SEEDED, Text, seed_hash};

/// The weight of text that identifies an item: about nine words of English.
const ENOUGH: usize = 40;
/// The most weight that a copy loses for the letters that it lacks.
const MOST_DOUBT: usize = 16;
/// A lighter question may have too little left in a changed copy, so its other parts get seeds too.
const SURELY_ENOUGH: usize = 72;
/// A question of fewer letters says nothing by itself if several items ask it of different things.
const LONGEST_GENERIC: usize = 120;
/// How many letters may lie between a question and its passage or answer.
const NEARBY: usize = 3000;
/// A short answer follows within so many letters, or else within `AFTER_CUE` bytes of a cue.
const NEXT: usize = 24;
const AFTER_CUE: usize = 40;
const CUES: [&str; 4] = ["answer", "solution", "boxed", "####"];
/// Choices of so many letters, if all are there, make up for half of a short question.
const LONG_CHOICES: usize = 48;
/// After a whole question, each choice of a complete list says as much as a word, however short.
const LEAST_CHOICE: usize = 6;
const LONGEST_EXCERPT: usize = 2000;

/// One item, as the caller gives it.
pub struct Item {
    pub benchmark: u32,
    pub question: String,
    pub passage: String,
    pub choices: Vec<String>,
    /// The ways in which its answer may be written.
    pub answers: Vec<String>,
}

/// An item, with numbers in `Items::texts` for its parts.
struct Parts {
    benchmark: u32,
    question: usize,
    passage: Option<usize>,
    /// Those that have letters. `has_choices` is true also if all are symbols.
    choices: Vec<usize>,
    has_choices: bool,
    answers: Vec<usize>,
    /// How many thirds of the question's weight count.
    thirds: usize,
}

/// A text that has seeds.
#[derive(Clone, Default)]
struct Seeded {
    items: Vec<u32>,
    /// A copy meets at least so many of them. This spares aligning every chance hit.
    least_seeds: usize,
}

pub struct Items {
    texts: Vec<Text>,
    parts: Vec<Parts>,
    seeded: Vec<Seeded>,
    /// Each value is `text << 32 | offset`.
    seeds: Table,
    too_short: Vec<bool>,
    pub(crate) rules: Rules,
}

impl Items {
    pub fn new(items: &[Item], threads: usize) -> Self {
        let rules = || Rules::new(items.iter().map(|item| &*item.question));
        std::thread::scope(|scope| {
            let started = (threads > 1).then(|| scope.spawn(rules));
            let (texts, parts) = texts_and_parts(items, threads);
            let (seeded, seeds, too_short) = seed(&texts, &parts);
            let rules =
                started.map_or_else(rules, |rules| rules.join().expect("it does not panic"));
            Self { texts, parts, seeded, seeds, too_short, rules }
        })
    }

    /// For each item, whether it has too little text ever to be found.
    pub fn too_short(&self) -> &[bool] {
        &self.too_short
    }

    /// For each item and rule, how many n-grams of the question were seen, and how many it has.
    pub fn ngram_counts(&self, seen: &Seen) -> Vec<[(usize, usize); 2]> {
        self.rules.counts(&seen.ngrams)
    }

    /// The bytes of a document in which any item can be found whole, even in heavy markup.
    pub(crate) fn window(&self) -> usize {
        16 * NEARBY + 8 * self.texts.iter().map(Text::len).max().unwrap_or(0)
    }

    /// The best copy of each item that this text holds.
    pub(crate) fn search(&self, number: usize, text: &str, seen: &mut Seen) -> Vec<Hit> {
        let document = &Placed::new(text);
        let (anchors, mut hits) = (self.anchors(&document.letters), Vec::new());
        let mut claims = Vec::new();
        for of_text in anchors.chunk_by(|a, b| a.0 == b.0) {
            let (found, seeded) = (of_text[0].0, &self.seeded[of_text[0].0]);
            let reach = self.texts[found].reach();
            let clusters = of_text.chunk_by(|a, b| b.1.at - a.1.at <= reach);
            for cluster in clusters.filter(|cluster| cluster.len() >= seeded.least_seeds) {
                let anchors = Vec::from_iter(cluster.iter().map(|anchor| anchor.1));
                for copy in self.texts[found].copies(document, &anchors) {
                    for &item in &seeded.items {
                        let parts = &self.parts[item as usize];
                        let question = &self.texts[parts.question];
                        let asked = match found == parts.question {
                            true => vec![copy.clone()],
                            false => self.questions_beside(parts, document, &copy),
                        };
                        for asked in asked {
                            if asked.matched.letters == question.len() {
                                seen.questions.insert(item);
                            }
                            if let Some(answered) = self.judge(parts, document, &asked) {
                                let overlap = asked.matched.letters as f32 / question.len() as f32;
                                let excerpt = excerpt(document, &asked.span);
                                claims.push(self.claim(parts, asked));
                                hits.push(Hit {
                                    document: number,
                                    item,
                                    answered,
                                    overlap,
                                    excerpt,
                                });
                            }
                        }
                    }
                }
            }
        }
        let mut upheld = upheld(&claims).into_iter();
        hits.retain(|_| upheld.next() == Some(true));
        hits.sort_by_key(|hit| (hit.item, !hit.answered, !hit.overlap.to_bits()));
        hits.dedup_by_key(|hit| hit.item);
        hits
    }

    /// The copies of an item's question that lie near this copy of another of its parts.
    fn questions_beside(&self, parts: &Parts, document: &Placed<'_>, other: &Copy) -> Vec<Copy> {
        let question = &self.texts[parts.question];
        let mut copies = question.find(document, around(&other.span, question));
        let choices = self.letters_in(&parts.choices);
        if choices >= LONG_CHOICES && question.len() < LONGEST_GENERIC {
            let before = other.span.start.saturating_sub(100 + 2 * (choices + question.len()));
            let has_all = |asked: &Copy| {
                self.choices_after(parts, document, asked).len() == parts.choices.len()
            };
            copies.extend(question.find_half(document, before..other.span.start).filter(has_all));
        }
        copies
    }

    fn letters_in(&self, texts: &[usize]) -> usize {
        texts.iter().map(|&text| self.texts[text].len()).sum()
    }

    /// The first copy of each choice that follows the question.
    fn choices_after(&self, parts: &Parts, document: &Placed<'_>, asked: &Copy) -> Vec<Copy> {
        let room = asked.span.end..asked.span.end + 100 + 2 * self.letters_in(&parts.choices);
        let first =
            |&text: &usize| self.texts[text].find(document, room.clone()).into_iter().next();
        parts.choices.iter().filter_map(first).collect()
    }

    fn claim(&self, parts: &Parts, Copy { span, matched }: Copy) -> Claim {
        Claim {
            benchmark: parts.benchmark,
            lacks: self.texts[parts.question].lacks(matched),
            adds: span.len().saturating_sub(matched.letters),
            choice: parts.answers.first().copied().filter(|_| !parts.choices.is_empty()),
            span,
        }
    }

    /// Every seed in these letters, with its text, in order.
    fn anchors(&self, letters: &[u8]) -> Vec<(usize, Anchor)> {
        let mut anchors = Vec::new();
        let hash_at = |at: usize| seed_hash(&letters[at..at + SEED]);
        let starts = (letters.len() + 1).saturating_sub(SEED).div_ceil(DOCUMENT_STEP);
        for place in self.seeds.candidates(starts, |place| hash_at(place * DOCUMENT_STEP)) {
            let at = place * DOCUMENT_STEP;
            for (_, value) in self.seeds.get(hash_at(at)) {
                let (text, offset) = ((value >> 32) as usize, value as u32 as usize);
                if self.texts[text].fits(letters, Anchor { at, offset }) {
                    anchors.push((text, Anchor { at, offset }));
                }
            }
        }
        anchors.sort_unstable();
        anchors
    }

    /// Whether the answer is beside this copy of the question; `None` if too little of the item is.
    fn judge(&self, parts: &Parts, document: &Placed<'_>, asked: &Copy) -> Option<bool> {
        // The more of a question is missing, the likelier it is that the rest agrees by chance.
        let missing = self.texts[parts.question].len() - asked.matched.letters;
        let weight = asked.matched.weight() * parts.thirds / 3;
        let mut weight = weight.saturating_sub((missing / 2).min(MOST_DOUBT));
        if let Some(passage) =
            parts.passage.map(|text| &self.texts[text]).filter(|_| weight < ENOUGH)
        {
            let copies = passage.find(document, around(&asked.span, passage));
            weight += copies.first().map_or(0, |copy| copy.matched.letters);
        }

        // The right choice is among the others, so only what follows them can be an answer.
        let mut end = asked.span.end;
        let listed = self.choices_after(parts, document, asked);
        let is_listed = listed.len() > 1 && 2 * listed.len() > parts.choices.len();
        if is_listed {
            let is_whole = missing == 0 && listed.len() == parts.choices.len();
            let least = if is_whole { LEAST_CHOICE } else { 0 };
            weight += listed.iter().map(|copy| copy.matched.letters.max(least)).sum::<usize>();
            end = listed.iter().map(|copy| copy.span.end).fold(end, usize::max);
        }

        let answers = parts.answers.iter().map(|&text| &self.texts[text]);
        let may_come_first = !is_listed && parts.passage.is_none();
        let answer = answers.filter_map(|answer| {
            let start =
                if may_come_first { around(&asked.span, answer).start } else { asked.span.start };
            answer_in(document, answer, start..asked.span.start, end)
        });
        let answer = answer.max();
        weight += answer.filter(|_| missing == 0).unwrap_or(0);
        (weight >= ENOUGH).then_some(answer.is_some())
    }
}

/// The letters of a copy of the answer that lies `before` the question, or after letter `end`.
fn answer_in(
    document: &Placed<'_>,
    answer: &Text,
    before: Range<usize>,
    end: usize,
) -> Option<usize> {
    let mut after = answer.find(document, end..end + NEARBY).into_iter();
    let copy = if answer.len() >= SHORT {
        let earlier =
            || answer.find(document, before.clone()).into_iter().find(|c| c.span.end <= before.end);
        after.find(|copy| copy.span.start >= end).or_else(earlier)
    } else {
        // A number or a word could be there by chance, or be the answer to the next question.
        after.find(|copy| {
            let stop = document.end_of(copy.span.end - 1);
            let between = &document.text[document.start_of(end)..stop];
            let start = (document.start_of(copy.span.start)).saturating_sub(AFTER_CUE);
            let lead = document.text.as_bytes()
                [start.max(document.end_of(end - 1).min(stop))..stop]
                .to_ascii_lowercase();
            let is_cued =
                CUES.iter().any(|cue| memchr::memmem::find(&lead, cue.as_bytes()).is_some());
            !between.contains('?') && (copy.span.start <= end + NEXT || is_cued)
        })
    };
    copy.map(|copy| copy.matched.letters)
}

/// Where a copy of `text` may start, if it belongs with these letters.
fn around(span: &Range<usize>, text: &Text) -> Range<usize> {
    span.start.saturating_sub(NEARBY + 2 * text.len())..span.end + NEARBY
}

fn excerpt(document: &Placed<'_>, span: &Range<usize>) -> String {
    let text = &document.text[document.start_of(span.start)..document.end_of(span.end - 1)];
    text.chars().take(LONGEST_EXCERPT).collect()
}

/// The distinct texts, questions first, and those of each item.
fn texts_and_parts(items: &[Item], threads: usize) -> (Vec<Text>, Vec<Parts>) {
    let (mut questions, mut numbers) = (Vec::new(), HashMap::default());
    let asked = Vec::from_iter(items.iter().map(|item| {
        let question = Placed::new(&item.question);
        *numbers.entry((item.benchmark, question.letters.clone())).or_insert_with(|| {
            questions.push((item.benchmark, question));
            questions.len() - 1
        })
    }));
    let roles = roles_of(&questions, threads);
    let own = questions.into_iter().zip(roles);
    let mut texts =
        Vec::from_iter(own.map(|((_, placed), roles)| Text::new(placed.letters, roles)));

    let mut numbers = HashMap::default();
    let mut add = |text: &String| {
        let letters = Some(letters_of(text)).filter(|letters| !letters.is_empty())?;
        Some(*numbers.entry(letters).or_insert_with_key(|letters| {
            texts.push(Text::new(letters.clone(), vec![Role::default(); letters.len()]));
            texts.len() - 1
        }))
    };
    let mut parts = Vec::from_iter(items.iter().zip(asked).map(|(item, question)| Parts {
        benchmark: item.benchmark,
        question,
        passage: add(&item.passage),
        choices: item.choices.iter().filter_map(&mut add).collect(),
        has_choices: !item.choices.is_empty(),
        answers: item.answers.iter().filter_map(&mut add).collect(),
        // The start of a sentence that the choices complete may well be in a textbook by chance.
        thirds: if item.choices.is_empty() || item.question.contains(['?', '？']) { 3 } else { 2 },
    }));

    let mut subjects: HashMap<usize, HashSet<_>> = HashMap::default();
    for item in parts.iter().filter(|item| texts[item.question].len() < LONGEST_GENERIC) {
        let mut choices = item.choices.clone();
        choices.sort_unstable();
        subjects.entry(item.question).or_default().insert((item.passage, choices));
    }
    for item in &mut parts {
        if subjects.get(&item.question).is_some_and(|subjects| subjects.len() > 2) {
            item.thirds = 0;
        }
    }
    (texts, parts)
}

/// Gives seeds to the texts through which each item can be found, and says which cannot be.
fn seed(texts: &[Text], parts: &[Parts]) -> (Vec<Seeded>, Table, Vec<bool>) {
    let mut seeded = vec![Seeded::default(); texts.len()];
    let too_short = Vec::from_iter(parts.iter().zip(0..).map(|(item, number)| {
        let size = |text: &usize| texts[*text].len();
        let weight = texts[item.question].weight() * item.thirds / 3;
        let mut through = Vec::new();
        if weight < SURELY_ENOUGH && size(&item.question) > 0 {
            let others = item.passage.iter().chain(&item.choices).chain(&item.answers);
            through.extend(others.filter(|text| size(text) >= SHORTEST_SEEDED));
        }
        if size(&item.question) >= SHORTEST_SEEDED && (item.thirds > 0 || through.is_empty()) {
            through.push(item.question);
        }
        through.iter().for_each(|&text: &usize| seeded[text].items.push(number));
        // A question with choices is often published without its answer, and must be found so too.
        let after = match item.choices.len() {
            _ if !item.has_choices => item.answers.first().map_or(0, size),
            0 | 1 => 0,
            _ => item.choices.iter().map(|text| size(text).max(LEAST_CHOICE)).sum(),
        };
        through.is_empty() || weight + item.passage.as_ref().map_or(0, size) + after < ENOUGH
    }));
    let mut rows = Vec::new();
    for (text, seeded) in seeded.iter_mut().enumerate().filter(|text| !text.1.items.is_empty()) {
        let seeds = texts[text].seeds();
        seeded.items.dedup();
        seeded.least_seeds = seeds.len() / DOCUMENT_STEP / 6;
        rows.extend(seeds.into_iter().map(|(hash, offset)| (hash, (text << 32 | offset) as u64)));
    }
    (seeded, Table::new(rows), too_short)
}
