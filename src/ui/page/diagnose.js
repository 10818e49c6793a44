// From a job's rates to the two answers at the top of the page.

/** A source that spends this share of its time reading or waiting for later stages never runs dry. */
const SATURATED = 0.75;
/** With too few cores, a source also waits for its next turn, which neither share counts. So less is enough there. */
const SATURATED_IF_CROWDED = 0.4;
const OVERLOADED = 0.85;
/** A thread that is less busy than this is not what the job waits for. */
const EXPLAINS = 0.5;
/** A process is crowded when it has this many busy threads for each core. */
const CROWDED = 1.5;
/** A stage whose subtasks are less busy than this is not what crowds a process. */
const CROWDING = 0.15;
/** So many times the mean is skew, unless there are so few records that it may be chance. */
const [SKEWED, ENOUGH_RECORDS] = [1.5, 50];
/** An input that is this many milliseconds behind another is worth pointing at. */
const NOTABLE_GAP = 2000;

/** The stage and all that lie in `direction` from it, without going into those that `stops` holds for. */
function reach(stage, direction, stops = () => false) {
  const found = new Set([stage]);
  for (const each of found) each[direction].filter((next) => !stops(next)).forEach((next) => found.add(next));
  return [...found];
}

const isSource = (stage) => stage.kind === "Source";
const peak = (stage) => Math.max(0, ...working(stage).map(({ busy }) => busy));
/** A long name is cut short, or it would push the answer out of sight. */
const quote = ({ name }) => `“${[...name].length > 40 ? `${[...name].slice(0, 39).join("")}…` : name}”`;

/** How busy the busiest of a stage's threads is, with all the stages that share it. */
function threadLoad(stage, stages) {
  const sharing = stages.filter(({ slotGroup, isAsync }) => slotGroup === stage.slotGroup && !isAsync);
  // Subtasks of one index share a thread.
  const loads = stage.subtasks.map(({ ended }, at) => (ended ? 0 : sum(sharing.map(({ subtasks }) => subtasks[at]?.busy ?? 0))));
  return Math.max(0, ...loads);
}

/** The subtask that had far more than the mean, and at least `least`, in both halves of the period. One burst is no skew. */
function standsOut(stage, name, least) {
  const hot = greatest(working(stage), (subtask) => subtask[name]);
  const leads = (half) =>
    hot.halves[half][name] >= least && hot.halves[half][name] > SKEWED * mean(working(stage).map(({ halves }) => halves[half][name]));
  return working(stage).length > 1 && [0, 1].every(leads) ? hot : undefined;
}

/** The stages of which one subtask gets most of the records, each with that subtask. */
function findSkew(stages) {
  const pairs = stages.filter(({ maySkew }) => maySkew).map((stage) => [stage, standsOut(stage, "taken", ENOUGH_RECORDS)]);
  return new Map(pairs.filter(([, hot]) => hot));
}

/** Whether more threads were at work than some process has cores, so that waiting for one may pass for work. */
function isCrowded({ processes }, stages) {
  const subtasks = stages.filter(({ isAsync }) => !isAsync).flatMap((stage) => stage.subtasks);
  return processes.some(({ cores }, at) => sum(subtasks.filter(({ process }) => process === at).map(({ busy }) => busy)) > CROWDED * cores);
}

/** How many threads a stage keeps busy. */
const workOf = ({ isAsync, subtasks }) => (isAsync ? 0 : sum(subtasks.map(({ busy }) => busy)));

/** The stage that the job waits for, if it waits. */
function findSuspect(live, stages) {
  const enough = isCrowded(live, stages) ? SATURATED_IF_CROWDED : SATURATED;
  const hasBacklog = (source) => source.subtasks.some(({ busy, blocked }) => busy + blocked >= enough);
  const saturated = stages.filter(isSource).filter(hasBacklog);
  // Sources that have ended show no backlog: what is left of it lies in the stages that still work.
  const isDraining = (stage) =>
    (stage.isAsync ? peak(stage) : threadLoad(stage, stages)) >= SATURATED &&
    reach(stage, "inputs").filter(isSource).every(({ ended }) => ended);
  const heldUp = new Set([...saturated.flatMap((source) => reach(source, "outputs")), ...stages.filter(isDraining)]);
  // An asynchronous stage is busy with a single request under way, and also while its answers wait for a full thread.
  const feedsFullThread = (stage) => reach(stage, "outputs").some((later) => threadLoad(later, stages) >= OVERLOADED);
  const load = (stage) => peak(stage) * (!stage.isAsync ? 1 : feedsFullThread(stage) ? 0 : SATURATED);
  // Stages that share a thread can fill it together, while the sources show no backlog.
  const hasFullThread = (stage) => !stage.isAsync && threadLoad(stage, stages) >= OVERLOADED;
  const suspects = stages.filter((stage) => !stage.ended && (heldUp.has(stage) || hasFullThread(stage)));
  // One subtask may lose its core in any stage. What keeps the cores full is the stage with the most work in all.
  const heaviest = greatest(suspects, workOf);
  return heaviest?.busy >= CROWDING && !heaviest.isAsync && isCrowded(live, stages) ? heaviest : greatest(suspects, load);
}

function findBottleneck(live, stages) {
  const stage = findSuspect(live, stages);
  if (!stage) return isCrowded(live, stages) ? inCrowd(stages) : withoutBottleneck(stages);
  if (threadLoad(stage, stages) < EXPLAINS && peak(stage) < EXPLAINS && !isCrowded(live, stages)) {
    const detail = `No stage is busier than ${percent(peak(stage))}. The job may be waiting for a checkpoint, the network or a core.`;
    return { tone: "warn", headline: "Sources are held back, and no stage explains it", detail };
  }
  const sources = reach(stage, "inputs").filter((source) => isSource(source) && source !== stage);
  const waiting = greatest(sources, ({ blocked }) => blocked);
  const hot = isCrowded(live, stages) ? undefined : standsOut(stage, "busy", EXPLAINS);
  const work = hot
    ? `Its load is skewed: subtask ${hot.index} is busy ${percent(hot.busy)} of the time, against a mean of ${percent(stage.busy)}.`
    : `It is busy ${percent(stage.busy)} of the time.`;
  const effect = waiting?.blocked >= 0.1 ? ` ${quote(waiting)} is back-pressured ${percent(waiting.blocked)} of the time.` : "";
  return { tone: "bad", stage, headline: `${quote(stage)} is the bottleneck`, detail: `${work}${effect} See ${stage.place}.` };
}

/** A source that waits for its turn looks like one that has run dry, so nothing shows that the job keeps up. */
function inCrowd(stages) {
  const stage = greatest(stages, workOf);
  const detail = `It is busy ${percent(stage.busy)} of the time. With more threads at work than cores, the readings cannot tell whether the job keeps up.`;
  return { headline: `${quote(stage)} has the most work`, detail };
}

function withoutBottleneck(stages) {
  const busiest = greatest(stages, peak);
  const detail = peak(busiest) < 0.01 ? "Every stage is nearly idle." : `The busiest stage is ${quote(busiest)}, at ${percent(peak(busiest))}.`;
  // A source that keeps up has a few unread records too. Whether their number grows cannot be told within seconds:
  // Kafka's falls as records are read, and jumps each time that the end is looked up.
  const behind = stages.find((stage) => stage.unread > stage.outRate * WINDOW_SECONDS);
  if (behind) {
    return { tone: "warn", headline: `${quote(behind)} is behind`, detail: `It has ${plural(behind.unread, "record")} to read. ${detail}` };
  }
  if (stages.every(({ out, in: given }) => out + given === 0)) return { headline: "Waiting for the first record", detail };
  // A source that cannot reach its server reads like one that has run dry.
  if (stages.every(({ inRate, outRate }) => inRate + outRate === 0)) {
    return { headline: "No bottleneck, but no records arrive", detail: "The inputs are silent, or out of reach. The log says if one is retrying." };
  }
  return { tone: "good", headline: "No bottleneck: the job keeps up", detail };
}

/** The two answers at the top of the page, and the stages that are skewed. */
function diagnose(job, live, stages, readings) {
  if (readings.seconds < VERDICT_SECONDS || stages.some(({ busy }) => busy === null)) {
    const none = live.condition.isRunning
      ? { headline: "Measuring", detail: `A verdict takes ${VERDICT_SECONDS} seconds of readings.` }
      : { headline: "No verdict", detail: "It needs readings from the whole job while that runs." };
    return { speed: none, time: none, skew: new Map() };
  }
  const [speed, skew] = [findBottleneck(live, stages), findSkew(stages)];
  for (const [stage, hot] of [...skew].slice(0, 1)) {
    speed.detail += ` ${quote(stage)} is skewed: subtask ${hot.index} gets ${percent(hot.taken / stage.taken)} of its records.`;
  }
  return { speed, time: findLaggard(job, stages), skew };
}

function findLaggard(job, stages) {
  if (job.batch) return { headline: "Batch mode waits for no watermark", detail: "Windows and timers fire when the input has ended." };
  // A stage's watermarks count as far as the next stage that makes its own.
  const ruled = (origin) => reach(origin, "outputs", ({ makesWatermarks }) => makesWatermarks);
  const origins = stages.filter((stage) => stage.makesWatermarks && ruled(stage).some(({ outputs }) => !outputs.length));
  if (!origins.length) return { headline: "This job has no event time", detail: "No stage makes watermarks." };
  const awaited = origins.filter(({ idle, ended }) => !idle && !ended);

  const timeless = (stage) => stage.inputs.find((input) => !origins.some((origin) => ruled(origin).includes(input)));
  const isStarved = (stage) =>
    timeless(stage) && origins.every((origin) => origin.watermark !== null || !ruled(origin).includes(stage));
  const starved = stages.find((it) => it.slowestInput && it.watermark === null && !it.makesWatermarks && isStarved(it));
  if (starved) {
    const detail = `${quote(starved)} waits for ${starved.slowestInput}. Give that input a watermarks stage.`;
    return { tone: "warn", stage: timeless(starved), headline: "An input without watermarks holds time back", detail };
  }
  if (!awaited.length) return { tone: "good", headline: "No input holds time back", detail: "Every input is idle or has ended." };

  const inputOf = (origin) => {
    const sources = reach(origin, "inputs").filter(isSource);
    return sources.length === 1 ? sources[0] : origin;
  };
  const gap = ([slow, fast]) => (fast.watermark === null ? 0 : fast.watermark - (slow.watermark ?? -Infinity));
  const meet = ([a, b]) => ruled(a).some((stage) => ruled(b).includes(stage));
  const pair = greatest(awaited.flatMap((a) => awaited.map((b) => [a, b])).filter(meet), gap);
  const isBehind = gap(pair) >= NOTABLE_GAP;
  // The parts of a job that never meet each have a slowest input, and any of those may stand still.
  const isSlowest = (own) => !awaited.some((other) => meet([own, other]) && gap([other, own]) > 0);
  const standing = awaited.find((it) => it.stands && it.watermark !== null && isSlowest(it));
  const origin = isBehind ? pair[0] : standing ?? greatest(awaited, ({ watermark }) => -(watermark ?? -Infinity));
  const stage = inputOf(origin);
  const state = origin.watermark === null
    ? "It has no watermark yet"
    : `Its watermark is at ${moment(origin.watermark)}, ${duration(Math.abs(origin.lag))} ${origin.lag < 0 ? "ahead of" : "behind"} the clock`;
  const split = origin.slowestInput?.startsWith("the split") ? ` Furthest behind is ${origin.slowestInput}.` : "";
  const holds = (detail) => ({ tone: "warn", stage, headline: `${quote(stage)} holds time back`, detail: detail + split });
  if (isBehind) {
    const other = quote(inputOf(pair[1]));
    const lead = origin.watermark === null ? `, though ${other} has` : ` and ${duration(gap(pair))} behind ${other}`;
    return holds(`${state}${lead}. Later windows and timers wait for it.`);
  }
  if (standing) return holds(`${state}, and stands still.`);
  return { tone: origin.watermark === null ? undefined : "good", headline: `Time follows ${quote(stage)}`, detail: `${state}.${split}` };
}

