// The panels around the graph.

const CHECKPOINT_ROWS = 4;
const WARNINGS_SHOWN = 20;

function showVerdict(id, { tone, headline, detail }) {
  const box = byId(id);
  box.className = `verdict ${tone ?? ""}`;
  fill(box.querySelector("strong"), headline);
  fill(box.querySelector("p"), detail);
}

function showCondition({ tone, headline, detail }) {
  fill(byId("state"), headline).className = tone;
  fill(byId("why"), detail).className = tone;
}

const inputRate = (sources) => (sources.some(({ outRate }) => outRate === null) ? null : sum(sources.map(({ outRate }) => outRate)));

/** `rates` has the records per second of each reading so far. */
function showThroughput(sources, rates) {
  const shares = sources.map(({ progress }) => progress);
  const progress = shares.includes(null) ? "" : `, ${percent(Math.min(...shares))} of all`;
  showVerdict("throughput", {
    headline: `${rate(inputRate(sources))} records/s`,
    detail: `${count(sum(sources.map(({ out }) => out)))} read in this run${progress}`,
  });
  const top = Math.max(1, ...rates) * 1.15;
  const line = rates.map((value, at) => `${(100 * at) / (rates.length - 1)} ${30 - (29 * value) / top}`).join("L");
  document.querySelector("#throughput .line").setAttribute("d", rates.length > 1 ? `M${line}` : "");
  document.querySelector("#throughput .area").setAttribute("d", rates.length > 1 ? `M0 30L${line}V30z` : "");
}

function showState({ processes }, stages) {
  const saved = stages.map((stage) => stage.saved).filter((size) => size !== null);
  fill(byId("state-size"), saved.length > 0 && `${bytes(sum(saved))} in the last checkpoint`);
  if (!processes.some((process) => process?.state)) {
    return fill(byId("memory"), element("p.empty", "It is all in memory, and is weighed only with the feature disk-state."));
  }
  const row = (process, at) => {
    const { memory = null, limit = null, disk = null } = process?.state ?? {};
    return [`Process ${at}`, bytes(memory), bytes(limit), disk > 0 ? element("em", bytes(disk)) : disk === 0 ? "nothing" : NONE];
  };
  fill(byId("memory"), table(["Now", "In memory, about", "Spills past", "Spilled to disk"], processes.map(row)));
}

function showCheckpoints(job, { checkpoints, resumedFrom, now }) {
  const { history = [], complete = 0, failed = 0, resumedOneAt = null } = checkpoints ?? {};
  const failures = failed > 0 && element("em", `, ${count(failed)} failed`);
  fill(byId("checkpoint-count"), complete + failed > 0 && [`In this run: ${count(complete)} complete`, failures]);
  const age = resumedOneAt !== null && `, written ${ago(resumedOneAt, now)}`;
  const resumed = resumedFrom && keyed(element("p.empty", `Resumed from ${resumedFrom}`, age, "."), "resumed");
  if (!history.length) {
    const reason = !job.takesCheckpoints ? "This job takes none. Give it a folder with --checkpoint-dir."
      : !checkpoints ? "Process 0, which takes them, has not been heard." : !resumed && "None yet.";
    return fill(byId("checkpoints"), resumed, reason && element("p.empty", reason));
  }
  const longest = Math.max(...history.map((it) => it.duration));
  const bar = (it) => titled(styled(element("i"), { height: percent(it.duration / longest) }), `${it.name}: ${duration(it.duration)}`);
  const row = (it) => [it.name, titled(element("span", ago(it.completed, now)), moment(it.completed)), bytes(it.bytes), duration(it.duration), duration(it.pause)];
  fill(byId("checkpoints"), resumed,
    element("div.bars", history.map(bar), element("small", `took up to ${duration(longest)}`)),
    element("div.scrolls", table(["Latest", "Complete", "Wrote", "Took", "Pause"], history.slice(-CHECKPOINT_ROWS).reverse().map(row))));
}

function showCounters(stages) {
  const rows = stages.flatMap((stage) => stage.counters.map(([name, value]) => [name, stage.name, exact(value)]));
  byId("counters-panel").hidden = !rows.length;
  fill(byId("counters"), table(["Name", "Stage", "Count"], rows));
}

function showWarnings({ processes, now }) {
  const all = processes.flatMap((process, from) => process?.warnings.map((warning) => ({ ...warning, from })).reverse() ?? []);
  const shown = all.sort((a, b) => (b.overAt === null) - (a.overAt === null) || b.at - a.at).slice(0, WARNINGS_SHOWN);
  const total = sum(processes.map((process) => process?.warningCount ?? 0));
  fill(byId("warning-count"), total > shown.length && `The last ${shown.length} of ${count(total)}`);
  byId("warnings-panel").hidden = !shown.length;
  fill(byId("warnings"), shown.map(({ text, at, overAt, from }) => {
    const facts = [moment(at), ago(at, now), processes.length > 1 && `process ${from}`, overAt !== null && `over since ${moment(overAt)}`];
    return keyed(element(overAt === null ? "li" : "li.over", element("small", facts.filter(Boolean).join(" · ")), text), `${from} ${at}`);
  }));
}

