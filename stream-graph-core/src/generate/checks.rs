//! The refusals that need no edges, and those that need the whole graph.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use stream_operators::batch::RecordType;

use super::inventory::{Inventory, descends_from};
use crate::GraphErrorKind as Refusal;
use crate::options::Options;
use crate::transformation::{Logic, Physical, Transformation, TransformationKind};
use crate::work::Role;
use crate::{GraphError, JobSettings, Mode, Stage, StreamGraph, StreamNode};

const PARALLELISM_LIMIT: usize = 32768;

type Checked = Result<(), Refusal>;

fn check(holds: bool, refusal: impl FnOnce() -> Refusal) -> Checked {
    if holds { Ok(()) } else { Err(refusal()) }
}

fn invalid(problem: &str) -> impl FnOnce() -> Refusal {
    || Refusal::InvalidArgument { problem: problem.to_owned() }
}

/// Streaming or batch.
pub(super) fn mode(inventory: &Inventory<'_>, settings: &JobSettings) -> Result<Mode, GraphError> {
    let is_unbounded = |logic: &Logic| matches!(&logic.work.role, Role::Source(source) if !source.is_bounded());
    match (settings.mode, inventory.all().find(|t| t.logic().is_some_and(is_unbounded))) {
        (Mode::Batch, Some(source)) => source.refuse(Refusal::UnboundedInBatch),
        (Mode::Batch | Mode::Automatic, None) => Ok(Mode::Batch),
        _ => Ok(Mode::Streaming),
    }
}

pub(super) fn before_translation(
    inventory: &Inventory<'_>,
    settings: &JobSettings,
    mode: Mode,
) -> Result<(), GraphError> {
    job(inventory, settings).map_err(GraphError::of_job)?;
    for t in inventory.all() {
        let options = t.options().clone();
        let checked = match &t.kind {
            TransformationKind::Physical(_, logic) => physical(t, logic, &options, inventory, settings),
            _ => match options.given.first() {
                Some(option) => Err(Refusal::OptionWithoutNode { option, stage: t.spelling }),
                None => loop_part(t, inventory, mode),
            },
        };
        checked.or_else(|refusal| t.refuse(refusal))?;
    }
    side_outputs(inventory)
}

fn job(inventory: &Inventory<'_>, settings: &JobSettings) -> Checked {
    check(inventory.all().any(|t| matches!(t.kind, TransformationKind::Physical(Physical::Sink, _))), || {
        Refusal::NoSink
    })?;
    parallelism(settings.parallelism, None)?;
    parallelism(1, settings.max_parallelism)?;
    check(settings.buffer_timeout.get() >= 0, invalid(NEGATIVE_TIMEOUT))?;
    check(settings.state_memory != Some(0), invalid("the memory for state is 0; give a size such as 512MB"))?;
    if let Some(url) = settings.state_dir.as_ref().filter(|dir| stream_operators::is_url(dir)) {
        return Err(invalid(&format!("{url:?} is a URL, and state spills to a local disk; give a folder"))());
    }
    let checkpoints = &settings.checkpoints;
    check(checkpoints.interval.get() >= 0, invalid("the checkpoint interval is negative; give 0ms or more"))?;
    check(checkpoints.keep > 0, invalid("a job cannot keep 0 checkpoints; keep 1 or more"))?;
    for place in [&checkpoints.dir, &checkpoints.restore].into_iter().flatten() {
        crate::settings::check_checkpoint_place(place).map_err(|problem| invalid(&problem)())?;
    }
    check(
        checkpoints.restart.attempts == 0 || checkpoints.dir.is_some(),
        invalid("a restart policy needs checkpoints to resume from; give `--checkpoint-dir` or `Job::checkpoint_dir`"),
    )
}

const NEGATIVE_TIMEOUT: &str = "the buffer timeout is negative; give 0ms or more";

fn parallelism(parallelism: usize, maximum: Option<usize>) -> Checked {
    let maximum = maximum.unwrap_or(PARALLELISM_LIMIT);
    check(parallelism > 0, || Refusal::ZeroParallelism)?;
    check((1..=PARALLELISM_LIMIT).contains(&maximum), || Refusal::InvalidMaxParallelism { maximum })?;
    check(parallelism <= maximum, || Refusal::ParallelismAboveMaximum { parallelism, maximum })
}

fn physical(
    t: &Transformation,
    logic: &Logic,
    options: &Options,
    inventory: &Inventory<'_>,
    settings: &JobSettings,
) -> Checked {
    let facts = inventory.facts(t);
    logic.problem.as_deref().map_or(Ok(()), |problem| Err(invalid(problem)()))?;
    let mut given = HashSet::new();
    options.given.iter().try_for_each(|option| check(given.insert(option), || Refusal::OptionTwice { option }))?;
    check(!logic.non_parallel || facts.parallelism <= 1, || Refusal::NotParallel { parallelism: facts.parallelism })?;
    parallelism(facts.parallelism, options.max_parallelism.or(settings.max_parallelism))?;
    check(!settings.require_uids || options.uid.is_some() || options.uid_hash.is_some(), || Refusal::MissingUid)?;
    if let Some(hash) = &options.uid_hash {
        let valid = hash.len() == 32 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
        check(valid, || Refusal::InvalidUidHash { hash: hash.clone() })?;
    }
    let of_group = options.slot_sharing_group.as_ref().and_then(|group| group.resources).map(|both| (both, both));
    let mut resources = options.resources.into_iter().chain(of_group);
    check(resources.all(|(least, most)| least.is_valid() && least.fits_in(most)), || Refusal::InvalidResources)?;
    check(options.managed_memory != Some(0), invalid("a managed-memory weight of 0 is none; give 1 or more"))?;
    check(options.buffer_timeout.is_none_or(|timeout| timeout.get() >= 0), invalid(NEGATIVE_TIMEOUT))?;
    own_options(t, logic, options)?;
    // A join waits for both of its inputs, so one without time would stall it.
    let timed = t.inputs.iter().all(|input| inventory.facts(&input.transformation).has_event_time);
    check(!logic.needs_event_time || timed, || Refusal::NoEventTime)
}

/// The options that only some stages take.
fn own_options(t: &Transformation, logic: &Logic, options: &Options) -> Checked {
    if let Some((tag, given)) = options.late_to {
        let Some(late) = logic.late_type else {
            let problem = format!(
                "no record is late for `{}`; put `.late_to` on a window of time, a join or a pattern",
                t.spelling
            );
            return Err(invalid(&problem)());
        };
        check(late.id == given.id, || Refusal::InvalidArgument {
            problem: format!(
                "its late records are `{}`, and {tag:?} is a tag for `{}`; change the tag's type",
                late.name, given.name
            ),
        })?;
    }
    if let Some(age) = options.max_age {
        check(t.spelling == "join_as_of", invalid("`.max_age` is an option of `join_as_of`; move it there"))?;
        check(age.get() >= 0, invalid("give `max_age` 0ms or more"))?;
    }
    let Some(period) = options.reload_every else { return Ok(()) };
    check(logic.work.table.is_some(), invalid("`.reload_every` is an option of `lookup`; move it there"))?;
    check(period.get() > 0, invalid("give `reload_every` 1ms or more"))
}

fn loop_part(t: &Transformation, inventory: &Inventory<'_>, mode: Mode) -> Checked {
    match t.kind {
        TransformationKind::CoFeedback { follows_iterate: false } => Err(Refusal::NotALoop { stage: "with_feedback" }),
        TransformationKind::Feedback | TransformationKind::CoFeedback { .. } => {
            check(mode != Mode::Batch, || Refusal::LoopInBatch)?;
            check(!inventory.feedback(t).is_empty(), || Refusal::LoopNotClosed)
        }
        TransformationKind::CloseLoop => {
            let is_loop =
                matches!(t.input(1).kind, TransformationKind::Feedback | TransformationKind::CoFeedback { .. });
            check(is_loop, || Refusal::NotALoop { stage: t.spelling })?;
            check(descends_from(t.input(0), t.input(1)), || Refusal::FeedbackFromElsewhere)?;
            let [feedback, head] = [0, 1].map(|index| inventory.facts(t.input(index)).parallelism);
            check(feedback == head, || Refusal::FeedbackParallelism { head, feedback })
        }
        _ => Ok(()),
    }
}

fn side_outputs(inventory: &Inventory<'_>) -> Result<(), GraphError> {
    let mut read: HashMap<(u64, &str), RecordType> = HashMap::new();
    for t in inventory.all() {
        let (TransformationKind::SideOutput(tag), Some(second)) = (&t.kind, t.output_type) else { continue };
        let logic = t.input(0).logic();
        let own = t.input(0).own_tags().find(|(name, _)| name == tag);
        if own.is_none() && !logic.is_some_and(|logic| logic.emits_any_tag) {
            return t.refuse(Refusal::NoSuchSideOutput { tag });
        }
        let first = read.entry((t.input(0).made, tag)).or_insert(own.map_or(second, |(_, own_type)| own_type));
        if first.id != second.id {
            return t.refuse(Refusal::SideOutputTypes { tag, first: first.name, second: second.name });
        }
    }
    inventory.all().try_for_each(|t| match t.own_tags().find(|(tag, _)| !read.contains_key(&(t.made, tag))) {
        Some((tag, _)) => t.refuse(Refusal::UnreadSideOutput { tag }),
        None => Ok(()),
    })
}

pub(super) fn after_translation(graph: &mut StreamGraph) -> Result<(), GraphError> {
    let (mut uids, mut co_located, mut declared) = Default::default();
    for node in graph.nodes() {
        let refuse = |refusal| Err(GraphError::at(node.stage.clone(), refusal));
        // Either kind names the stage's state, so one stage's uid must not be another's hash.
        for uid in [node.uid(), node.uid_hash()].into_iter().flatten() {
            if let Some(first) = disagreement(&mut uids, uid, node.id, node) {
                return refuse(Refusal::DuplicateUid { uid: uid.to_owned(), first });
            }
        }
        if let Some(group) = node.co_location_group()
            && let Some(first) = disagreement(&mut co_located, group, node.slot_sharing_group(), node)
        {
            return refuse(Refusal::CoLocationAcrossGroups { group: group.to_owned(), first });
        }
        if let Some(group) = &node.options.slot_sharing_group
            && let Some(resources) = group.resources
            && let Some(first) = disagreement(&mut declared, &group.name, resources, node)
        {
            return refuse(Refusal::ConflictingGroupResources { group: group.name.clone(), first });
        }
    }
    graph.group_resources = declared.into_iter().map(|(name, (resources, _))| (name.to_owned(), resources)).collect();
    Ok(())
}

/// Notes that `node` gives `name` this value. Returns the earlier stage that gave it another.
fn disagreement<'g, V: PartialEq>(
    seen: &mut HashMap<&'g str, (V, &'g StreamNode)>,
    name: &'g str,
    value: V,
    node: &'g StreamNode,
) -> Option<Stage> {
    match seen.entry(name) {
        Entry::Occupied(first) => (first.get().0 != value).then(|| first.get().1.stage.clone()),
        Entry::Vacant(entry) => {
            entry.insert((value, node));
            None
        }
    }
}
