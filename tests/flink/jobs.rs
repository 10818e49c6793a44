//! Builds a job from the steps of a plan case, as `oracle/Plans.java` does with Flink.

use std::collections::{BTreeMap, HashMap};
use std::task::Waker;

use serde::Deserialize;
use stream_dsl::prelude::*;
use stream_dsl::{Inputs, ReadStatus, Resources, SlotSharingGroup, Source, SourceOutput, Split, SplitReader};

pub const KEYS: i64 = 5;
const ODD: OutputTag<Pair> = OutputTag::new("odd");
const HIGH: OutputTag<Pair> = OutputTag::new("high");

type Pair = (i64, i64);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    parallelism: Option<usize>,
    max_parallelism: Option<usize>,
    mode: Option<String>,
    buffer_timeout: Option<i64>,
    chaining: Option<bool>,
    #[serde(default)]
    require_uids: bool,
    steps: Vec<Step>,
    pub flink: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    #[serde(rename = "as")]
    label: String,
    op: String,
    #[serde(rename = "in", default)]
    inputs: Vec<String>,
    #[serde(rename = "loop")]
    head: Option<String>,
    tag: Option<String>,
    name: Option<String>,
    uid: Option<String>,
    parallelism: Option<usize>,
    max_parallelism: Option<usize>,
    buffer_timeout: Option<i64>,
    slot_sharing_group: Option<String>,
    group_cpus: Option<f64>,
    #[serde(default)]
    start_new_chain: bool,
    #[serde(default)]
    disable_chaining: bool,
}

#[derive(Clone)]
enum Built {
    Numbers(DataStream<i64>),
    Pairs(DataStream<Pair>),
    Keyed(KeyedStream<i64, Pair>),
    WithFeedback(Inputs<Either<Pair, Pair>>),
    Sink(StreamSink),
}

impl Case {
    pub fn has(&self, op: &str) -> bool {
        self.steps.iter().any(|step| step.op == op)
    }

    /// The job, and what each of its sinks will receive.
    pub fn build(&self) -> (Job, BTreeMap<String, Collected<Pair>>) {
        let (mut job, mut builder) = (self.empty_job(), Builder::default());
        builder
            .read_tags
            .extend(self.steps.iter().filter_map(|step| Some((step.inputs.first()?.clone(), step.tag.clone()?))));
        for step in &self.steps {
            let built = with_options(builder.build(step), step);
            if let Built::Sink(sink) = &built {
                job = job.add(sink.clone());
            }
            builder.built.insert(step.label.clone(), built);
        }
        (job, builder.received)
    }

    fn empty_job(&self) -> Job {
        let mode = match self.mode.as_deref() {
            None | Some("streaming") => Mode::Streaming,
            Some("batch") => Mode::Batch,
            Some("automatic") => Mode::Automatic,
            Some(other) => panic!("unknown mode {other}"),
        };
        let job = Job::new().name(&self.name).parallelism(self.parallelism.unwrap_or(1)).mode(mode);
        let job = self.max_parallelism.into_iter().fold(job, Job::max_parallelism);
        let job = self.buffer_timeout.map(Millis::new).into_iter().fold(job, Job::buffer_timeout);
        let job = if self.chaining == Some(false) { job.disable_chaining() } else { job };
        if self.require_uids { job.require_uids() } else { job }
    }
}

#[derive(Default)]
struct Builder {
    built: HashMap<String, Built>,
    /// The label of a step, and a tag of it that another step reads.
    read_tags: Vec<(String, String)>,
    received: BTreeMap<String, Collected<Pair>>,
}

impl Builder {
    fn build(&mut self, step: &Step) -> Built {
        let first = step.inputs.first().map(|label| self.built[label].clone());
        Built::Pairs(match (step.op.as_str(), first) {
            ("collection", None) => source(elements((1..=20).map(pair))),
            ("sequence", None) => return Built::Numbers(source(sequence(1..=20))),
            ("unbounded", None) => source(Endless),
            ("pair", Some(Built::Numbers(numbers))) => numbers.map(pair),
            ("feedback_co_map", Some(Built::WithFeedback(head))) => head.map(either),
            ("key_by", Some(Built::Pairs(pairs))) => return Built::Keyed(pairs.key_by(|pair| pair.0)),
            ("with_feedback", Some(Built::Pairs(head))) => return Built::WithFeedback(head.with_feedback()),
            ("close_with", Some(Built::Pairs(feedback))) => {
                return Built::Sink(match self.built[step.head.as_ref().expect("a loop to close")].clone() {
                    Built::Pairs(head) => feedback.close_with(head),
                    Built::WithFeedback(head) => feedback.close_with(head),
                    _ => panic!("{} closes what is no loop", step.label),
                });
            }
            ("print", Some(Built::Pairs(pairs))) => {
                let sink = pairs.collect_into(self.received.entry(step.label.clone()).or_default());
                return Built::Sink(if step.name.is_some() { sink } else { sink.name("Print to Std. Out") });
            }
            (_, Some(Built::Pairs(pairs))) => self.plain(pairs, step),
            (_, Some(Built::Keyed(keyed))) => self.keyed(keyed, step),
            (op, _) => panic!("{op} cannot read {:?}", step.inputs),
        })
    }

    fn plain(&self, first: DataStream<Pair>, step: &Step) -> DataStream<Pair> {
        let mut others = self.other_pairs(step);
        match step.op.as_str() {
            "map" => first.map(|(key, value)| ((key + 1) % KEYS, value)),
            "filter" => first.filter(|pair| pair.0 != 0),
            "flat_map" => first.flat_map(|pair| vec![pair; if pair.0 % 2 == 0 { 2 } else { 1 }]),
            "process" => {
                // Flink drops what goes to a tag that nobody reads, and here that would fail the job.
                let [odd, high] =
                    [ODD, HIGH].map(|tag| self.read_tags.contains(&(step.label.clone(), tag.name().into())));
                first.process(move |pair, ctx| {
                    if odd && pair.0 % 2 == 1 {
                        ctx.emit_to(ODD, pair);
                    }
                    if pair.0 < 3 {
                        ctx.emit(pair);
                    } else if high {
                        ctx.emit_to(HIGH, pair);
                    }
                })
            }
            "side_output" => {
                let tag = [ODD, HIGH].into_iter().find(|tag| Some(tag.name()) == step.tag.as_deref());
                first.side_output(tag.expect("a tag that `process` emits to"))
            }
            "watermarks" => first.watermarks(|pair| pair.1, bounded(Millis::new(0))),
            "forward" => first.forward(),
            "rebalance" => first.rebalance(),
            "rescale" => first.rescale(),
            "shuffle" => first.shuffle(),
            "broadcast" => first.broadcast(),
            "global" => first.global(),
            "partition_custom" => first.partition_custom(|pair, partitions| pair.0 as usize % partitions),
            "union" => first.union(others),
            "window_all_sum" => first.window_all(tumbling(Millis::new(10))).sum(|pair| &mut pair.1),
            "co_map" => first.connect(others.next().unwrap()).map(either),
            "broadcast_process" => {
                first.with_broadcast(others.next().unwrap(), count_rule).process(|pair, _, ctx| ctx.emit(pair))
            }
            "multi_input" => others.fold(first.input(same), |inputs, next| inputs.and_input(next, same)).map(same),
            "iterate" => first.iterate(),
            op => panic!("unknown op {op}"),
        }
    }

    fn keyed(&self, first: KeyedStream<i64, Pair>, step: &Step) -> DataStream<Pair> {
        let mut others = step.inputs[1..].iter().map(|label| match &self.built[label] {
            Built::Keyed(keyed) => keyed.clone(),
            _ => panic!("{label} is not keyed"),
        });
        match step.op.as_str() {
            "sum" => first.sum(|pair| &mut pair.1),
            "reduce" => first.reduce(|a, b| (a.0, a.1.max(b.1))),
            "keyed_process" => first.process(|pair, _: &mut Option<()>, ctx| ctx.emit(pair)),
            "window_sum" => first.window(tumbling(Millis::new(10))).sum(|pair| &mut pair.1),
            "keyed_co_process" => {
                first.connect(others.next().unwrap()).process(|pair, _: &mut Option<()>, ctx| ctx.emit(either(pair)))
            }
            "keyed_broadcast_process" => first
                .with_broadcast(self.other_pairs(step).next().unwrap(), count_rule)
                .process(|pair, _, _: &mut Option<()>, ctx| ctx.emit(pair)),
            "keyed_multi_input" => others.fold(first.input(same), |all, next| all.and_input(next, same)).map(same),
            op => panic!("unknown keyed op {op}"),
        }
    }

    fn other_pairs(&self, step: &Step) -> impl Iterator<Item = DataStream<Pair>> {
        step.inputs[1..].iter().map(|label| match &self.built[label] {
            Built::Pairs(pairs) => pairs.clone(),
            _ => panic!("{label} is no plain stream of pairs"),
        })
    }
}

fn pair(number: i64) -> Pair {
    (number % KEYS, number)
}

fn same(pair: Pair) -> Pair {
    pair
}

fn either((Either::Left(pair) | Either::Right(pair)): Either<Pair, Pair>) -> Pair {
    pair
}

fn count_rule(_: Pair, rules: &mut u64) {
    *rules += 1;
}

fn with_options(built: Built, step: &Step) -> Built {
    let group = step.slot_sharing_group.as_ref().map(SlotSharingGroup::new).map(|group| match step.group_cpus {
        Some(cores) => group.resources(Resources::new(cores, 100)),
        None => group,
    });
    // Streams and sinks have these methods, but no trait in common.
    macro_rules! apply {
        ($stage:expr) => {{
            let stage = step.name.iter().fold($stage, |stage, name| stage.name(name));
            let stage = step.uid.iter().fold(stage, |stage, uid| stage.uid(uid));
            let stage = step.parallelism.iter().fold(stage, |stage, &count| stage.parallelism(count));
            let stage = step.max_parallelism.iter().fold(stage, |stage, &count| stage.max_parallelism(count));
            let stage = step.buffer_timeout.iter().fold(stage, |stage, &ms| stage.buffer_timeout(Millis::new(ms)));
            let stage = group.into_iter().fold(stage, |stage, group| stage.slot_sharing_group(group));
            let stage = if step.start_new_chain { stage.start_new_chain() } else { stage };
            if step.disable_chaining { stage.disable_chaining() } else { stage }
        }};
    }
    match built {
        Built::Numbers(numbers) => Built::Numbers(apply!(numbers)),
        Built::Pairs(pairs) => Built::Pairs(apply!(pairs)),
        Built::Sink(sink) => Built::Sink(apply!(sink)),
        Built::Keyed(_) | Built::WithFeedback(_) => built,
    }
}

/// A user's own parallel source that never ends.
struct Endless;

impl Source for Endless {
    type Record = Pair;
    type Position = ();
    type Reader = Self;

    fn is_bounded(&self) -> bool {
        false
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<()>>, BoxError> {
        Ok(vec![Split::new("silence", ())])
    }

    fn open(&self, _: Split<()>, _: Waker) -> Result<Self, BoxError> {
        Ok(Self)
    }
}

impl SplitReader for Endless {
    type Record = Pair;
    type Position = ();

    fn poll(&mut self, _: &mut SourceOutput<Pair>) -> Result<ReadStatus, BoxError> {
        Ok(ReadStatus::Pending)
    }

    fn position(&self) {}
}
