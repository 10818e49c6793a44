// Asks for the job's status again and again, and shows it.

/** The job takes 2 s to notice a frozen process, and the page must say so within 3 s. */
const POLL_MILLIS = 750;
/** When a request has had no answer for so long, the page says that its numbers are old. */
const PATIENCE_MILLIS = 1500;
const RATES_KEPT = 160;
/** A graph of more pixels than this gets the whole width of the page. */
const WIDE_GRAPH = 700;
/** A bottleneck with no more subtasks opens by itself. */
const FEW_SUBTASKS = 8;

/** By id, the stages that are open or have been closed. They outlast a run. */
const openStages = new Map();

/** The page for one job. */
class Dashboard {
  readings = new Readings();
  rates = [];

  constructor(job) {
    this.job = job;
    this.stages = link(job);
    document.title = `${visible(job.name)} · stream-dsl`;
    document.querySelector("main").hidden = false;
    fill(byId("name"), job.name);
    fill(byId("settings"), job.settings.map(([name, text]) => [element("dt", name), element("dd", text)]));
    fill(byId("parameters"), job.parameters.map((name) => element("li", name)));
    byId("parameters-panel").hidden = !job.parameters.length;
    document.body.style.setProperty("--graph-width", `${job.diagram.width}px`);
    document.querySelector("main").classList.toggle("stacked", job.diagram.width > WIDE_GRAPH);
    this.showGraph = drawGraph(job.diagram, this.stages);
  }

  take(live) {
    this.live = live;
    this.readings.add(live);
    const speed = inputRate(measure(this.stages, live, this.readings).filter(isSource));
    this.rates = speed === null ? [] : [...this.rates, speed].slice(-RATES_KEPT);
    this.show();
  }

  /** The last reading stays on the page, with no rate and no verdict. */
  markStale(headline, cause, silence) {
    const takenAt = this.live.takenAt ?? this.live.now;
    const detail = `${cause}The numbers below are from ${moment(takenAt)}, ${duration(silence)} ago.`;
    const condition = { tone: "bad", isRunning: false, isStale: true, headline, detail };
    this.take({ ...this.live, takenAt, now: takenAt + silence, condition });
  }

  show() {
    const { job, live, readings } = this;
    const stages = measure(this.stages, live, readings);
    const verdicts = diagnose(job, live, stages, readings);
    const slow = verdicts.speed.stage;
    if (slow?.parallelism <= FEW_SUBTASKS && !openStages.has(slow.id)) openStages.set(slow.id, true);

    const facts = [
      `up ${duration(live.elapsed * 1000)}`,
      `parallelism ${job.parallelism}`,
      job.processes > 1 && `${live.processes.filter(Boolean).length} of ${job.processes} processes, seen from process ${job.process}`,
      live.restarts > 0 && plural(live.restarts, "restart"),
    ];
    fill(byId("facts"), facts.filter(Boolean).join(" · "));
    const period = readings.seconds < RATE_SECONDS ? "No rates yet" : `Last ${Math.max(1, Math.round(readings.seconds))} s`;
    document.querySelectorAll(".period").forEach((place) => fill(place, period));
    showVerdict("bottleneck", verdicts.speed);
    showVerdict("time", verdicts.time);
    showThroughput(stages.filter(isSource), this.rates);
    this.showGraph(verdicts);
    const rows = [...this.stages.values()].map((stage) => stageRows(job, stage, openStages.get(stage.id) ?? false, verdicts));
    fill(byId("stages"), byId("stages").tHead.cloneNode(true), rows);
    showState(live, stages);
    showCheckpoints(job, live);
    showCounters(stages);
    showWarnings(live);
    showCondition(live.condition);
    document.body.classList.toggle("stale", live.condition.isStale ?? false);
  }
}

let dashboard;
let lastAnswer = performance.now();
/** When the oldest unanswered request was sent. Timing from the last answer would blame the job for a slow browser. */
let askedAt = null;
let isRefused = false;

/** The next reading may do better than one that fails, and until then the old numbers must not pass for new. */
function guarded(work) {
  try {
    work();
  } catch (error) {
    console.error(error);
    document.body.classList.add("stale");
    showCondition({ tone: "bad", headline: "Out of date", detail: "The page cannot show the latest reading. The browser's console says why." });
  }
}

function checkSilence() {
  const silence = performance.now() - lastAnswer;
  if (!isRefused && (askedAt === null || performance.now() - askedAt < PATIENCE_MILLIS)) return;
  const headline = isRefused ? "Ended or out of reach" : "Not answering";
  const cause = isRefused ? "" : "The job's process is frozen or out of reach. ";
  if (!dashboard?.live) return showCondition({ tone: "bad", headline, detail: cause });
  dashboard.markStale(headline, cause, silence);
}

async function poll() {
  let status;
  askedAt ??= performance.now();
  try {
    status = await (await fetch("status.json", { signal: AbortSignal.timeout(10 * POLL_MILLIS) })).json();
    [lastAnswer, askedAt, isRefused] = [performance.now(), null, false];
  } catch (error) {
    isRefused = error.name !== "TimeoutError";
    return;
  }
  guarded(() => {
    if (JSON.stringify(dashboard?.job) !== JSON.stringify(status.job)) dashboard = new Dashboard(status.job);
    dashboard.take(status.live);
  });
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const [id, isCard] = [Number(button.dataset.stage), button.matches(".card")];
  if (button.id === "exact") button.ariaPressed = wantsExact = !wantsExact;
  else openStages.set(id, isCard || !openStages.get(id));
  guarded(() => dashboard?.show());
  if (isCard) document.querySelector(`#stages [data-key="${id}"]`).scrollIntoView({ block: "nearest" });
});
setInterval(() => guarded(checkSilence), POLL_MILLIS / 4);
for (;;) {
  await poll();
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLIS));
}
