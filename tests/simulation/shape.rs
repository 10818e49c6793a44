//! What a seed makes of a job: its inputs and its stages.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row {
    pub key: u8,
    /// Always the same as its timestamp.
    pub time: i64,
    pub value: u32,
}

/// The value of a pair. It differs if the two are swapped.
pub fn mix(left: u32, right: u32) -> u32 {
    left.wrapping_mul(31).wrapping_add(right) % 10_007
}

#[derive(Clone, Debug)]
pub struct Input {
    pub splits: Vec<Vec<Row>>,
    /// No row is further behind the latest before it in its split.
    pub disorder: i64,
    pub kind: InputKind,
    pub stamping: Stamping,
}

impl Input {
    fn is_bounded(&self) -> bool {
        matches!(self.kind, InputKind::Bounded | InputKind::Striped { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputKind {
    Bounded,
    /// Each split is read as stripes with blocks of so many rows.
    Striped {
        block: usize,
    },
    /// Rows arrive while the job runs.
    Live,
    /// Whole splits appear while the job runs, in the order of their time. The job has no end.
    Watched,
    /// The first split, and then the others as they arrive.
    HistoryThenLive,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamping {
    BySource,
    AtOnce,
    AfterRebalance,
    AfterKeyedStage,
    /// Whole blocks and splits may then have no timestamp.
    AfterFilter,
}

/// The numbers name earlier stages.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Input(usize),
    /// Of each row and the one before it with its key and split, so it shows their order. It follows an input.
    InFileOrder(usize),
    Sliding {
        of: usize,
        size: i64,
        slide: i64,
        folds: bool,
    },
    Session {
        of: usize,
        gap: i64,
    },
    Union(usize, usize),
    WindowJoin {
        left: usize,
        right: usize,
        size: i64,
    },
    IntervalJoin {
        left: usize,
        right: usize,
        before: i64,
        after: i64,
    },
    /// Written with timers.
    LeftJoin {
        left: usize,
        right: usize,
        size: i64,
    },
    /// Adds what the rows of a bounded input add up to for its key.
    Broadcast {
        of: usize,
        rules: usize,
    },
    /// Each row goes round up to three times.
    Loop(usize),
    Burst {
        of: usize,
        copies: u32,
    },
    /// New watermarks for the results of a tumbling window.
    Restamp(usize),
    /// The number of full windows of so many rows, for each key, at the end.
    CountWindow {
        of: usize,
        size: usize,
    },
    Rekey(usize),
    /// Adds a value from a table that lacks one key.
    Lookup(usize),
    /// Of the count, sum, least value, different values and last time. `gaps` is the limit of `fill_gaps`.
    Summary {
        of: usize,
        size: i64,
        slide: i64,
        gaps: Option<i64>,
    },
    /// The last of each key's rolling counts and sums.
    Rolling(usize),
    /// Of the two greatest values.
    Top {
        of: usize,
        size: i64,
    },
    OuterJoin {
        left: usize,
        right: usize,
        before: i64,
        after: i64,
        keeps_rights: bool,
    },
    AsOfJoin {
        left: usize,
        right: usize,
        max_age: Option<i64>,
    },
    Distinct {
        of: usize,
        span: i64,
    },
    /// Of each row and the one before it with its key, by time.
    Sorted(usize),
    /// After sorting, a global window gives its count whenever the value has moved by 40, and starts anew.
    Moves(usize),
    /// Two even values, no multiple of 5, and an odd value that is greater than the first. Also its time-outs.
    Pattern {
        of: usize,
        within: i64,
        skips: bool,
    },
}

impl Row {
    /// Rows of one key and time become equal, for the stages to which their order of arrival would show.
    pub fn without_ties(self) -> Self {
        Self { value: mix(self.key.into(), (self.time as u32).wrapping_mul(37)) % 101, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub inputs: Vec<Input>,
    pub stages: Vec<Stage>,
    /// The stages that have a sink.
    pub outputs: Vec<usize>,
}

impl Shape {
    pub fn new(random: &mut Rng) -> Self {
        let is_endless = random.u8(..8) == 0;
        let inputs: Vec<_> = (0..random.usize(1..=3)).map(|_| input(random, is_endless)).collect();
        let mut stages = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let keeps_order = matches!(input.stamping, Stamping::BySource | Stamping::AtOnce);
            stages.push(Stage::Input(index));
            stages.extend((keeps_order && random.u8(..3) == 0).then_some(Stage::InFileOrder(stages.len() - 1)));
        }
        let mut pairings = 0;
        for _ in 0..random.usize(2..=6) {
            let stage = stage(random, &stages, &inputs, is_endless);
            // Rows multiply in these, and three in a row would be millions.
            let multiplies = matches!(
                stage,
                Stage::WindowJoin { .. } | Stage::IntervalJoin { .. } | Stage::OuterJoin { .. } | Stage::Burst { .. }
            );
            pairings += usize::from(multiplies);
            // After those, one key may have more partial matches than a pattern allows.
            let is_too_dense = matches!(stage, Stage::Pattern { .. }) && pairings > 1;
            if (pairings <= 2 || !multiplies) && !is_too_dense {
                stages.push(stage);
            }
        }
        let is_read = |index: &usize| stages.iter().any(|stage| stage.inputs().contains(index));
        let outputs = (0..stages.len()).filter(|index| !is_read(index) || random.u8(..8) == 0).collect();
        Self { inputs, stages, outputs }
    }

    /// Batch mode needs inputs that end, has no loops, and gives records in time order.
    pub fn suits_batch_mode(&self) -> bool {
        self.inputs.iter().all(Input::is_bounded)
            && !self.stages.iter().any(|stage| matches!(stage, Stage::Loop(_) | Stage::InFileOrder(_)))
    }

    pub fn is_endless(&self) -> bool {
        self.inputs.iter().any(|input| input.kind == InputKind::Watched)
    }
}

impl Stage {
    fn inputs(self) -> Vec<usize> {
        match self {
            Self::Input(_) => Vec::new(),
            Self::InFileOrder(of) | Self::Loop(of) | Self::Restamp(of) | Self::Rekey(of) => vec![of],
            Self::Sliding { of, .. } | Self::Session { of, .. } | Self::Burst { of, .. } => vec![of],
            Self::CountWindow { of, .. } | Self::Broadcast { of, .. } => vec![of],
            Self::Union(left, right) | Self::WindowJoin { left, right, .. } => vec![left, right],
            Self::IntervalJoin { left, right, .. } | Self::LeftJoin { left, right, .. } => vec![left, right],
            Self::Lookup(of) | Self::Rolling(of) | Self::Sorted(of) | Self::Moves(of) | Self::Pattern { of, .. } => {
                vec![of]
            }
            Self::Summary { of, .. } | Self::Top { of, .. } | Self::Distinct { of, .. } => vec![of],
            Self::OuterJoin { left, right, .. } | Self::AsOfJoin { left, right, .. } => vec![left, right],
        }
    }
}

/// Later than every other row and window. In a job that has no end, a last row of this time fires all before it.
pub const FAR: i64 = 1_000_000;

fn input(random: &mut Rng, is_endless: bool) -> Input {
    let kind = match random.u8(..8) {
        _ if is_endless => InputKind::Watched,
        0..3 => InputKind::Bounded,
        3..5 => InputKind::Striped { block: random.usize(1..8) },
        5..7 => InputKind::Live,
        _ => InputKind::HistoryThenLive,
    };
    let (disorder, mut time) = (random.i64(..).rem_euclid(3) * 10, random.i64(0..300));
    let is_consecutive = matches!(kind, InputKind::Watched | InputKind::HistoryThenLive) || random.bool();
    let mut splits = Vec::new();
    for index in 0..random.usize(1..=5) {
        time = if is_consecutive { time } else { random.i64(0..300) };
        let (length, pace) = ([0, 3, 15, 50][random.usize(..4)], random.i64(2..30));
        let rows = (0..length).map(|_| {
            time += random.i64(0..pace);
            // The split shows in the value, so that `InFileOrder` can tell its rows from others.
            Row {
                key: random.u8(..4),
                time: time - random.i64(0..=disorder),
                value: random.u32(..100) * 8 + index as u32,
            }
        });
        splits.push(rows.collect());
    }
    splits.extend(is_endless.then(|| vec![Row { key: 0, time: FAR, value: 7 }]));
    let stampings = [
        Stamping::BySource,
        Stamping::AtOnce,
        Stamping::AtOnce,
        Stamping::AfterRebalance,
        Stamping::AfterKeyedStage,
        Stamping::AfterFilter,
    ];
    Input { splits, disorder, kind, stamping: stampings[random.usize(..stampings.len())] }
}

fn stage(random: &mut Rng, stages: &[Stage], inputs: &[Input], is_endless: bool) -> Stage {
    let last = stages.len() - 1;
    let (of, other) = (if random.bool() { last } else { random.usize(..=last) }, random.usize(..=last));
    let size = [10, 20, 60, 100][random.usize(..4)];
    let is_bounded = |input: &usize| inputs[*input].is_bounded();
    match random.u8(..26) {
        0 => Stage::Sliding { of, size, slide: size / 2, folds: random.bool() },
        1 | 2 => Stage::Session { of, gap: size / 2 },
        3 | 4 => Stage::Union(of, other),
        5 => Stage::WindowJoin { left: of, right: other, size: size.min(20) },
        6 => Stage::IntervalJoin { left: of, right: other, before: random.i64(0..15), after: random.i64(0..15) },
        7 => Stage::LeftJoin { left: of, right: other, size },
        8 if let Some(rules) = Some(random.usize(..inputs.len())).filter(is_bounded) => Stage::Broadcast { of, rules },
        9 => Stage::Loop(of),
        10 => Stage::Burst { of, copies: random.u32(2..6) },
        // The window of the last row never fires, so nothing would move the new watermarks past the one before.
        11 if !is_endless => Stage::Restamp(of),
        12 if !is_endless => Stage::CountWindow { of, size: random.usize(1..5) },
        13 => Stage::Rekey(of),
        14 => Stage::Lookup(of),
        15 | 16 => {
            let gaps = random.bool().then(|| random.i64(1..150));
            Stage::Summary { of, size, slide: size / random.i64(1..=2), gaps }
        }
        17 => Stage::Top { of, size },
        18 => {
            let (before, after) = (random.i64(0..15), random.i64(0..15));
            Stage::OuterJoin { left: of, right: other, before, after, keeps_rights: random.bool() }
        }
        19 => Stage::AsOfJoin { left: of, right: other, max_age: random.bool().then_some(size) },
        20 => Stage::Distinct { of, span: size },
        21 => Stage::Sorted(of),
        // Its results need new watermarks too.
        22 if !is_endless => Stage::Moves(of),
        24 if !is_endless => Stage::Rolling(of),
        23 => Stage::Pattern { of, within: size * 2, skips: random.bool() },
        _ => Stage::Sliding { of, size, slide: size, folds: random.bool() },
    }
}
