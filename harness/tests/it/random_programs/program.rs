//! Draws a small key-value store and its workload, and writes it as the steps of `programs/steps.c`.

use std::collections::BTreeMap;

pub const KEYS: [char; 3] = ['a', 'b', 'c'];
/// Drawn values are below this one, so that they recur. A mistake that needs a value of its own takes this.
pub const UNUSED_VALUE: u64 = 3;

pub type Store = BTreeMap<char, u64>;
/// A key with no value is deleted.
pub type Writes = Vec<(char, Option<u64>)>;

/// SplitMix64, so that a seed names the same program for ever.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Files,
    Dump,
    Ledger,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// One file with every key, replaced by a rename.
    Snapshot,
    /// A file for each key, so that no batch is atomic.
    FilePerKey,
    /// Appended records. A torn tail is safe only with a recovery, so `files` never gets this.
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mistake {
    NoFileSync,
    NoDirectorySync,
    UnsyncedDelete,
    AckBeforeSync,
    AckBeforeWrite,
    InPlace,
    HalfABatch,
    IgnoredWriteError,
    IgnoredSyncError,
    RejectApplied,
}

/// How one or two operations are carried out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain,
    /// Acknowledged with no call. In a ledger it announces the value that it read.
    Read,
    Rejected,
    /// Fails before it has any effect, and is given up.
    Failed,
    RejectedThenRetried,
    FailedThenRetried,
    /// Fails before its last sync, and the retry finishes it.
    UnsyncedThenRetried,
    /// Two operations share their last sync.
    Group,
    /// Two operations begin together and commit apart.
    Overlap,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub shape: Shape,
    pub operations: Vec<Writes>,
    /// Made in the first operation.
    pub mistake: Option<Mistake>,
    /// Its bits make the choices that are left to the steps.
    pub choices: u64,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub mode: Mode,
    pub begins: bool,
    pub layout: Layout,
    pub lists_ids: bool,
    pub start: Store,
    pub units: Vec<Unit>,
}

pub fn applied(store: &Store, writes: &[(char, Option<u64>)]) -> Store {
    let mut store = store.clone();
    for (key, value) in writes {
        match value {
            Some(value) => store.insert(*key, *value),
            None => store.remove(key),
        };
    }
    store
}

impl Unit {
    pub fn leaves(&self, store: &Store) -> Store {
        match self.shape {
            Shape::Rejected | Shape::Failed => store.clone(),
            _ => applied(store, &self.operations.concat()),
        }
    }

    fn draw(dice: &mut Dice, program: &Program, store: &Store) -> Self {
        use Shape::*;
        let shapes = [Plain, Plain, Plain, Plain, Read, Rejected, Failed, Group, Overlap];
        let shape = match dice.pick(&shapes) {
            Plain if dice.below(3) == 0 => dice.pick(&[RejectedThenRetried, FailedThenRetried, UnsyncedThenRetried]),
            Overlap if !program.begins => Group,
            shape => shape,
        };
        let mut writes = |store: &Store| -> Writes {
            let count = if program.layout != Layout::FilePerKey && dice.below(3) == 0 { 2 } else { 1 };
            let keys = KEYS.into_iter().cycle().skip(dice.pick(&[0, 0, 1, 2])).take(count);
            let write = |key| match shape {
                Read => (key, store.get(&key).copied()),
                _ if store.contains_key(&key) && dice.below(3) == 0 => (key, None),
                _ => (key, Some(dice.below(UNUSED_VALUE))),
            };
            keys.map(write).collect()
        };
        let mut operations = vec![writes(store)];
        if matches!(shape, Group | Overlap) {
            operations.push(writes(&applied(store, &operations[0])));
        }
        Self { shape, operations, mistake: None, choices: dice.below(u64::MAX) }
    }
}

impl Program {
    pub fn draw(dice: &mut Dice, mode: Mode, begins: bool) -> Self {
        let layouts = [Layout::Snapshot, Layout::FilePerKey, Layout::Log];
        let layout = dice.pick(&layouts[..if mode == Mode::Files { 2 } else { 3 }]);
        let lists_ids = mode == Mode::Ledger && layout == Layout::Log && dice.below(2) == 0;
        let start = KEYS.into_iter().filter_map(|key| (dice.below(2) == 0).then_some((key, 0))).collect();
        let mut program = Self { mode, begins, layout, lists_ids, start, units: Vec::new() };
        for _ in 0..2 + dice.below(3) {
            let unit = Unit::draw(dice, &program, &program.before(program.units.len()));
            program.units.push(unit);
        }
        program
    }

    /// The store before a unit.
    pub fn before(&self, unit: usize) -> Store {
        self.units[..unit].iter().fold(self.start.clone(), |store, unit| unit.leaves(&store))
    }

    pub fn setup(&self) -> Vec<String> {
        let file = |name: &str, text: String| [format!("create {name}"), format!("append {name} {text}")];
        match self.layout {
            Layout::Snapshot => file("all", whole(&self.start)).into(),
            Layout::Log => file("log", whole(&self.start)).into(),
            Layout::FilePerKey => {
                self.start.iter().flat_map(|(key, value)| file(&key.to_string(), format!("{key}={value}\n"))).collect()
            }
        }
    }

    pub fn steps(&self) -> Vec<String> {
        (0..self.units.len()).flat_map(|unit| self.steps_of(unit)).collect()
    }

    pub fn steps_of(&self, index: usize) -> Vec<String> {
        let (Unit { shape, operations, mistake, choices }, store) = (&self.units[index], self.before(index));
        let (id, writes) = (2 * index, &operations[0]);
        let say = |word: &str| self.mark(word, id, writes);
        let begin = || [say("BEGIN"), vec![format!("or FAIL {}", self.words(id, writes))]].concat();
        let commit = || self.commit(id, &store, writes, *mistake);
        let attempt = || [begin(), self.operation(id, &store, writes, *mistake)].concat();
        let no_effect = || match self.layout {
            Layout::Log => vec!["sync log".to_owned()],
            _ => ["create t", "append t scrap", "unlink t"].map(str::to_owned).into(),
        };
        let rejection = || [begin(), if choices % 2 == 0 { no_effect() } else { Vec::new() }, say("REJECT")].concat();
        let mut steps = match shape {
            Shape::Plain => attempt(),
            Shape::Read => [begin(), say("ACK")].concat(),
            Shape::Rejected if mistake.is_some() => [begin(), commit(), say("REJECT")].concat(),
            Shape::Rejected => rejection(),
            Shape::Failed => [begin(), no_effect(), say("FAIL")].concat(),
            Shape::RejectedThenRetried => [rejection(), attempt()].concat(),
            Shape::FailedThenRetried => [begin(), no_effect(), say("FAIL"), attempt()].concat(),
            Shape::UnsyncedThenRetried => {
                let mut unsynced = self.commit(id, &store, writes, None);
                let sync = Vec::from_iter(unsynced.pop());
                [begin(), unsynced, say("FAIL"), begin(), sync, say("ACK")].concat()
            }
            Shape::Group | Shape::Overlap => [say("BEGIN"), self.pair(index)].concat(),
        };
        steps.push("or ".to_owned());
        steps
    }

    /// A group or an overlap, from the second operation's `BEGIN` on.
    fn pair(&self, index: usize) -> Vec<String> {
        let (Unit { shape, operations, mistake, choices }, store) = (&self.units[index], self.before(index));
        let (id, first, second) = (2 * index, &operations[0], &operations[1]);
        let (mut steps, between) = (self.mark("BEGIN", id + 1, second), applied(&store, first));
        if *shape == Shape::Group {
            let mut calls = self.commit(id + 1, &between, second, *mistake);
            if self.layout != Layout::Snapshot {
                let mut earlier = self.commit(id, &store, first, None);
                earlier.pop();
                calls = [earlier, self.commit(id + 1, &between, second, *mistake)].concat();
            }
            return [steps, calls, self.mark("ACK", id, first), self.mark("ACK", id + 1, second)].concat();
        }
        let clients = [self.operation(id, &store, first, *mistake), self.operation(id + 1, &between, second, None)];
        let mut clients = clients.map(Vec::into_iter);
        if self.layout == Layout::FilePerKey && first[0].0 != second[0].0 {
            (0..u64::BITS).for_each(|turn| steps.extend(clients[(choices >> turn) as usize % 2].next()));
        }
        steps.extend(clients.into_iter().flatten());
        steps
    }

    /// An operation's calls and its `ACK`.
    fn operation(&self, id: usize, store: &Store, writes: &Writes, mistake: Option<Mistake>) -> Vec<String> {
        let mut steps = self.commit(id, store, writes, mistake);
        let place = match mistake {
            Some(Mistake::AckBeforeWrite) => 0,
            Some(Mistake::AckBeforeSync) => steps.len() - 1,
            _ => steps.len(),
        };
        steps.splice(place..place, self.mark("ACK", id, writes));
        steps
    }

    /// The calls that apply some writes. With no mistake, the last is the sync that makes them durable.
    fn commit(&self, id: usize, store: &Store, writes: &Writes, mistake: Option<Mistake>) -> Vec<String> {
        if mistake == Some(Mistake::HalfABatch) {
            let (first, rest) = (writes[..1].to_vec(), writes[1..].to_vec());
            return [self.commit(id, store, &first, None), self.commit(id, &applied(store, &first), &rest, None)]
                .concat();
        }
        let replace = |name: &str, text: String| {
            let path = if mistake == Some(Mistake::InPlace) { name.to_owned() } else { format!("t{}", id % 2) };
            let mut steps = vec![format!("create {path}"), format!("append {path} {text}"), format!("sync {path}")];
            steps.extend((path != name).then(|| format!("rename {path} {name}")));
            steps.push("sync .".to_owned());
            steps
        };
        let mut steps = match (self.layout, writes[0]) {
            (Layout::Log, _) => vec![format!("append log #{id} {}", record(writes)), "sync log".to_owned()],
            (Layout::Snapshot, _) => replace("all", whole(&applied(store, writes))),
            (Layout::FilePerKey, (key, Some(_))) => replace(&key.to_string(), record(writes)),
            (Layout::FilePerKey, (key, None)) => vec![format!("unlink {key}"), "sync .".to_owned()],
        };
        let last = steps.len() - 1;
        match mistake {
            Some(Mistake::NoFileSync) => steps.retain(|step| !step.starts_with("sync") || step == "sync ."),
            Some(Mistake::NoDirectorySync | Mistake::UnsyncedDelete) => steps.truncate(last),
            Some(Mistake::IgnoredSyncError) => steps[last].insert(0, '-'),
            Some(Mistake::IgnoredWriteError) => {
                steps.iter_mut().filter(|step| step.starts_with("append")).for_each(|step| step.insert(0, '-'));
            }
            _ => {}
        }
        steps
    }

    fn mark(&self, word: &str, id: usize, writes: &Writes) -> Vec<String> {
        Vec::from_iter((self.begins || word != "BEGIN").then(|| format!("say {word} {}", self.words(id, writes))))
    }

    fn words(&self, id: usize, writes: &Writes) -> String {
        let pair = |(key, value): &(char, Option<u64>)| match value {
            Some(value) => format!(" key={key} value={value}"),
            None => format!(" key={key}"),
        };
        format!("{id}{}", String::from_iter(writes.iter().filter(|_| self.mode == Mode::Ledger).map(pair)))
    }
}

fn record(writes: &[(char, Option<u64>)]) -> String {
    let word =
        |(key, value): &(char, Option<u64>)| format!("{key}={}", value.map_or(String::new(), |it| it.to_string()));
    Vec::from_iter(writes.iter().map(word)).join(" ") + "\n"
}

fn whole(store: &Store) -> String {
    record(&KEYS.map(|key| (key, store.get(&key).copied())))
}

/// The verb of a step that is a call.
pub fn call(step: &str) -> Option<&str> {
    step.trim_start_matches('-').split(' ').next().filter(|verb| !["say", "or"].contains(verb))
}
