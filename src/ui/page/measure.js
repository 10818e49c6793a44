// From readings of the job to its rates. Each subtask's go by the clock of its own process.

const WINDOW_SECONDS = 5;
/** The least time that a rate, and a verdict, are taken over. */
const [RATE_SECONDS, VERDICT_SECONDS] = [0.4, 3];

/** The readings of the last few seconds in which every process ran without a break. */
class Readings {
  all = [];

  add(live) {
    const startsOf = ({ processes }) => String(processes.map((process) => process?.runningSince));
    const last = this.all.at(-1);
    if (last && (startsOf(last) !== startsOf(live) || live.elapsed - last.elapsed > WINDOW_SECONDS)) this.all = [];
    this.all = live.condition.isRunning ? [...this.all, live] : [];
    while (this.all.length > 1 && live.elapsed - this.all[1].elapsed >= WINDOW_SECONDS) this.all.shift();
  }

  get seconds() {
    return this.all.length ? this.all.at(-1).elapsed - this.all[0].elapsed : 0;
  }

  /** The first reading, one in the middle, and the last. */
  get marks() {
    return [this.all[0], this.all[this.all.length >> 1], this.all.at(-1)];
  }
}

/** The job's stages by id, each with the stages that it reads and that read it. */
function link(job) {
  const inOrder = job.stages.toSorted((a, b) => (a.kind === "IterationSink") - (b.kind === "IterationSink"));
  const stages = new Map(inOrder.map((stage) => [stage.id, { ...stage, inputs: [], outputs: [] }]));
  for (const { from, to } of job.diagram.links.filter(({ kind }) => kind !== "Feedback")) {
    stages.get(from).outputs.push(stages.get(to));
    stages.get(to).inputs.push(stages.get(from));
  }
  return stages;
}

/** The subtasks that a stage's means are taken over. Those that have ended would pull the means down. */
const working = (stage) => stage.subtasks.filter(({ ended }) => stage.ended || !ended);

const NO_RATES = { taken: null, inRate: null, outRate: null, busy: null, blocked: null };

/** What one subtask did between two readings. */
function ratesOf(position, index, before, after) {
  if (!before || !after) return NO_RATES;
  const process = index % after.processes.length;
  const seconds = after.processes[process].uptime - before.processes[process].uptime;
  if (seconds < RATE_SECONDS) return NO_RATES;
  // A job that runs has all its subtasks, so each is at its index.
  const [from, to] = [before, after].map(({ stages }) => stages[position].subtasks[index][1]);
  const perSecond = (name) => (to[name] - from[name]) / seconds;
  return {
    taken: to.in - from.in,
    inRate: perSecond("in"),
    outRate: perSecond("out"),
    busy: Math.min(1, perSecond("busy")),
    blocked: Math.min(1, perSecond("blocked")),
  };
}

/** Gives each stage its readings `now`, with its rates, which are `null` until they have been measured. */
function measure(stages, now, readings) {
  const [first, middle, last] = readings.marks;
  return now.stages.map(({ id, total, subtasks }, position) => {
    const withRates = ([index, own]) => ({
      ...own,
      ...ratesOf(position, index, first, last),
      index,
      process: index % now.processes.length,
      halves: [ratesOf(position, index, first, middle), ratesOf(position, index, middle, last)],
    });
    const stage = Object.assign(stages.get(id), total, { subtasks: subtasks.map(withRates) });
    const isMeasured = subtasks.length > 0 && stage.subtasks.every(({ busy }) => busy !== null);
    const combine = (how, parts, name) => (isMeasured ? how(parts.map((part) => part[name])) : null);
    return Object.assign(stage, {
      taken: combine(sum, stage.subtasks, "taken"),
      inRate: combine(sum, stage.subtasks, "inRate"),
      outRate: combine(sum, stage.subtasks, "outRate"),
      busy: combine(mean, working(stage), "busy"),
      blocked: combine(mean, working(stage), "blocked"),
      stands: first?.stages[position].total.watermark === total.watermark,
    });
  });
}

